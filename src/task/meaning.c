#include "task/meaning.h"

#include <math.h>

static ordinal ordinal_of(const number_format *format, long double value) {
    char stored[sizeof(uint64_t)];
    number_store(format, value, stored);
    return number_ordinal(format, stored);
}

gap_test gap_test_for(const value_meaning *meaning, const number_format *format) {
    /* With no upper limit, only NaN is too high. */
    gap_test test = {.lowest = -ORDINAL_OF_NAN, .highest = ORDINAL_OF_NAN - 1, .count = meaning->gap_count};
    if (meaning->has_range && meaning->lowest > -INFINITY)
        test.lowest = ordinal_of(format, meaning->lowest);
    if (meaning->has_range && meaning->highest < INFINITY)
        test.highest = ordinal_of(format, meaning->highest);
    for (size_t g = 0; g < meaning->gap_count; g++)
        test.listed[g] = ordinal_of(format, meaning->gaps[g]);
    return test;
}
