/* What a key's stored numbers mean to the reader of its format: which are gaps, and what the others stand
 * for.
 *
 * A stored number is read in the key's number format, which already allows for _Unsigned. It is a gap if it
 * is NaN, is one of `gaps`, lies outside [lowest, highest], or has a nonzero entry in `mask`. Otherwise the
 * reader shows stored * scale + offset. */
#ifndef TASK_MEANING_H
#define TASK_MEANING_H

#include "array/number.h"
#include "rowsort.h"

/* The user and the attributes may list ROWSORT_MAX_GAPS values, and a format may imply a few more. */
enum { MAX_GAPS = ROWSORT_MAX_GAPS + 4 };

/* When all its members are zero, every number but NaN stands for itself. */
typedef struct value_meaning {
    long double gaps[MAX_GAPS];
    size_t gap_count;
    size_t implied_gaps; /* how many of those no attribute or option lists */
    bool has_range;
    long double lowest, highest; /* infinite where there is no limit */
    const char *mask;            /* the path of a dataset of the key's shape, or NULL */
    double scale, offset;
    const char *packing_holder; /* the path of a group that has the scale and offset, if the key has not */
    bool packed;                /* it has a scale or an offset */
} value_meaning;

static inline double meaning_unpack(const value_meaning *meaning, double stored) {
    return meaning->packed ? stored * meaning->scale + meaning->offset : stored;
}

/* The gaps in a form that is quick to test for. It does not include the mask. */
typedef struct gap_test {
    ordinal listed[MAX_GAPS], lowest, highest;
    size_t count;
} gap_test;

gap_test gap_test_for(const value_meaning *meaning, const number_format *format);

/* `value` is from number_ordinal. */
static inline bool gap_test_matches(const gap_test *test, ordinal value) {
    bool matches = value < test->lowest || value > test->highest;
    for (size_t g = 0; g < test->count; g++)
        matches |= value == test->listed[g];
    return matches;
}

#endif
