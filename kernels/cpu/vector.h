/* Vectors of signed words, for the method and word size that this file is being compiled for.
 *
 * Besides what is here, each method's header defines:
 *   order_lanes(low, high)              leaves each lane's smaller word in *low and its larger in *high
 *   greater_lanes(a, b)                 a bit for each lane in which a > b
 *   load_first(words, count)            the first count <= LANES words, then LARGEST_WORD; reads no others
 *   store_first(words, count, v)        writes only the first count <= LANES lanes
 *   load_halves(low, high)              HALF words from each place
 *   store_halves(low, high, v)          the reverse
 *   trade_halves(a, b)                  swaps the high half of *a with the low half of *b
 *   transpose_halves(v)                 of HALF vectors: the square of their low halves, and of their high
 *   split_first(v, count, pivot, ends)  of the first count lanes, appends those above the pivot to the
 *                                       right end and the rest to the left. It may overwrite a whole
 *                                       vector at each end, so these must coincide or lie apart. */
#ifndef ROWSORT_CPU_VECTOR_H
#define ROWSORT_CPU_VECTOR_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if WORD_BITS == 32
typedef int32_t word;
typedef uint32_t unsigned_word;
#define SMALLEST_WORD INT32_MIN
#define LARGEST_WORD INT32_MAX
#else
typedef int64_t word;
typedef uint64_t unsigned_word;
#define SMALLEST_WORD INT64_MIN
#define LARGEST_WORD INT64_MAX
#endif

#define LANES (VECTOR_BITS / WORD_BITS)
#define HALF (LANES / 2)
typedef word vector __attribute__((vector_size(VECTOR_BITS / 8)));

/* Gives an external name its own spelling in each compilation. */
#define VARIANT(name) VARIANT_OF(name, METHOD, WORD_BITS)
#define VARIANT_OF(name, method, bits) JOIN_VARIANT(name, method, bits)
#define JOIN_VARIANT(name, method, bits) rowsort_cpu_##name##_##method##_##bits

/* An array of vectors stays in registers only if every index into it ends up a constant. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 64")
#endif

/* Lets a loop be vectorised whose output may be its input. */
#ifdef __clang__
#define ELEMENTWISE _Pragma("clang loop vectorize(assume_safety)")
#else
#define ELEMENTWISE _Pragma("GCC ivdep")
#endif

/* Words are signed because AVX2 has no unsigned comparison. These keep the order of unsigned codes. */
ALWAYS_INLINE word word_of_code(unsigned_word code) {
    return (word)code ^ SMALLEST_WORD;
}

ALWAYS_INLINE unsigned_word code_of_word(word value) {
    return (unsigned_word)(value ^ SMALLEST_WORD);
}

ALWAYS_INLINE vector broadcast(word value) {
    return (vector){0} + value;
}

ALWAYS_INLINE vector load(const word *words) {
    vector v;
    memcpy(&v, words, sizeof v);
    return v;
}

ALWAYS_INLINE void store(word *words, vector v) {
    memcpy(words, &v, sizeof v);
}

/* The free space of a partition under way, which fills from both ends. */
typedef struct free_space {
    word *left, *right;
} free_space;

/* For each mask of 8 slots, the permutation that puts its clear slots first: a source slot per nibble. */
extern const uint32_t rowsort_cpu_split_orders[256];

#if VECTOR_BITS == 512
#include "vector_avx512.h"
#elif VECTOR_BITS == 256
#include "vector_avx2.h"
#else
#include "vector_portable.h"
#endif

ALWAYS_INLINE void transpose(vector v[LANES]) {
    UNROLLED for (size_t i = 0; i < HALF; i++) {
        trade_halves(&v[i], &v[HALF + i]);
    }
    transpose_halves(v);
    transpose_halves(v + HALF);
}

/* One level of a bitonic merge in each lane. */
ALWAYS_INLINE void order_at_distance(vector *v, size_t count, size_t distance) {
    UNROLLED for (size_t i = 0; i < count; i++) {
        if ((i & distance) == 0 && i + distance < count)
            order_lanes(&v[i], &v[i + distance]);
    }
}

/* All its levels, for up to 16 vectors. */
ALWAYS_INLINE void merge_vectors(vector *v, size_t count) {
    UNROLLED for (size_t level = 1; level <= 4; level++) {
        order_at_distance(v, count, 16 >> level);
    }
}

#endif
