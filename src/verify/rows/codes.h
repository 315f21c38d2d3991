/* Keys as unsigned words that compare in the sorted order. Equal keys get equal words, and so do all gaps. */
#ifndef VERIFY_CODES_H
#define VERIFY_CODES_H

#include "plan/plan.h"

#define GAP_CODE UINT64_MAX
/* A 64-bit integer leaves no code free for its gaps, so it gets a word before it that tells them. */
enum { WIDEST_CODE = 2 * ROWSORT_MAX_KEYS };

/* Where a key lies among the arrays of a batch. */
typedef struct key_place {
    size_t array, offset, stride;
    size_t mask_array; /* if it has a mask */
} key_place;

typedef struct coded_key {
    const key *wanted;
    key_place place;
    bool has_gaps;                            /* other than NaN */
    uint64_t gaps[MAX_GAPS], lowest, highest; /* as ascending codes */
    size_t width;
    /* For --shuffle: the place holds indices of this format, whose hashes with this seed are the keys. */
    const number_format *indices;
    uint64_t seed;
} coded_key;

typedef struct key_coder {
    coded_key keys[ROWSORT_MAX_KEYS];
    size_t count;
    size_t width; /* the words of all keys */
} key_coder;

void coder_add(key_coder *coder, const key *wanted, key_place place);
/* Gives `width` words for each of the places from `first` on. */
void codes_load(const key_coder *coder, char *const *items, uint64_t first, uint64_t count, uint64_t *codes);
/* The first key's unpacked values. What its gaps get has no meaning. */
void values_load(const key_coder *coder, char *const *items, uint64_t first, uint64_t count, double *values);
/* Stored numbers of up to 8 bytes, in this machine's byte order. */
void words_load(const number_format *format, const char *from, size_t stride, uint64_t count,
                uint64_t *words);
/* Stored integers. A negative one becomes too large to be a position. */
void integers_load(const number_format *format, const char *from, size_t stride, uint64_t count,
                   uint64_t *values);

static inline bool first_key_is_gap(const key_coder *coder, const uint64_t *code) {
    const coded_key *first = &coder->keys[0];
    return *code == GAP_CODE && (first->has_gaps || first->wanted->value.format.kind == NUMBER_FLOAT);
}

static inline int codes_compare(const uint64_t *a, const uint64_t *b, size_t width) {
    size_t w = 0;
    while (w + 1 < width && a[w] == b[w])
        w++;
    return (a[w] > b[w]) - (a[w] < b[w]);
}

/* Whether the first word of every code exceeds `limit`. Under a small --top, most blocks end here. */
static inline bool codes_all_above(const uint64_t *codes, uint64_t count, size_t width, uint64_t limit) {
    /* The top bit of each term is the borrow of limit - code. Unlike a comparison, SSE2 can compute it. */
    uint64_t borrows = UINT64_MAX;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t code = codes[i * width];
        borrows &= (~limit & code) | (~(limit ^ code) & (limit - code));
    }
    return borrows >> 63;
}

/* The first place whose code is below the one before it, or `count`. */
uint64_t codes_find_descent(const uint64_t *codes, uint64_t count, size_t width);

/* A one-to-one hash, so that a change to one word always changes a sum of these. */
static inline uint64_t mix(uint64_t word) {
    word = (word ^ word >> 32) * 0x9e3779b97f4a7c15;
    word = (word ^ word >> 29) * 0xbf58476d1ce4e5b9;
    return word ^ word >> 32;
}

/* A float's stored bits, but the same for both zeros and for all NaNs. */
uint64_t canonical_bits(const number_format *format, const char *stored);

#endif
