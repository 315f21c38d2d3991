/* A small seeded generator (SplitMix64), so that every run sees the same cases. */
#ifndef ROWSORT_TESTS_RANDOM_H
#define ROWSORT_TESTS_RANDOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline uint64_t random_bits(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

static inline size_t random_below(uint64_t *state, size_t limit) {
    return limit == 0 ? 0 : random_bits(state) % limit;
}

static inline bool one_in(uint64_t *state, size_t odds) {
    return random_below(state, odds) == 0;
}

#endif
