/* Seeded keys and row lengths that are known to trouble sorts. */
#ifndef ROWSORT_TESTS_PATTERNS_H
#define ROWSORT_TESTS_PATTERNS_H

#include "reference.h"

typedef enum key_pattern {
    KEYS_RANDOM,
    KEYS_EXTREMES, /* zeros, infinities, NaNs, and the largest and smallest values, which look like padding */
    KEYS_SPRINKLED, /* random, with some extremes */
    KEYS_SORTED,
    KEYS_NEARLY_SORTED, /* the last key, and a rare other, is out of place */
    KEYS_REVERSED,
    KEYS_CONSTANT,
    KEYS_ALL_PADDING,
    KEYS_FEW_VALUES,
    KEYS_SMALL,
    KEYS_CLUSTERED,     /* close together but for a rare outlier */
    KEYS_SHARED_PREFIX, /* a few far-apart groups that differ only in their last bits */
    KEYS_NEAR_TWINS,    /* random, but some differ from a neighbour only in the last bits */
    KEYS_ANY_MAGNITUDE,
    KEYS_ORGAN_PIPE,
    KEYS_BINARY_COUNTER, /* rows of 16 count up in binary: 2^16 of them prove a sorting network right */
    KEYS_MOSTLY_GAPS,    /* long stretches of NaNs or of one integer, which a case then lists as a gap */
    KEYS_MONOTONE_ROWS,  /* each even row rises or falls */
    KEYS_RUNS,           /* a few stretches in each even row, of any length, that rise, fall or are random */
    KEYS_STRAYS,         /* even rows rise or fall, but for keys from anywhere */
    KEYS_JITTER,         /* even rows rise or fall, but each key is a few places off */
    KEYS_SOME_VALUES,    /* from 2 to 511 of them, some extreme */
    KEY_PATTERN_COUNT
} key_pattern;

typedef enum row_pattern {
    ROWS_EVEN, /* no offsets */
    ROWS_EQUAL,
    ROWS_UNIFORM,
    ROWS_MOSTLY_EMPTY,
    ROWS_HEAVY_TAIL,
    ROWS_ANY_MAGNITUDE,
    ROWS_NEAR_POWERS_OF_TWO,
    ROW_PATTERN_COUNT
} row_pattern;

extern const char *const key_pattern_names[KEY_PATTERN_COUNT];
extern const char *const row_pattern_names[ROW_PATTERN_COUNT];

uint64_t extreme_value(const type_facts *type, uint64_t *random);

/* A NaN, or for integers a value in the middle of their range. */
static inline uint64_t usual_gap(const type_facts *type) {
    return type->infinity + 7;
}

void fill_keys(void *keys, size_t count, size_t row_length, const type_facts *type, key_pattern pattern,
               uint64_t *random);

/* Writes row_count + 1 offsets from `first` on. One row has the longest length, and none is longer. */
void fill_offsets(int64_t *offsets, size_t row_count, size_t first, size_t longest, row_pattern pattern,
                  uint64_t *random);

#endif
