/* What vector.h asks for, in AVX-512. */
#ifndef ROWSORT_CPU_VECTOR_AVX512_H
#define ROWSORT_CPU_VECTOR_AVX512_H

#include <immintrin.h>

#if WORD_BITS == 32
#define FOR_WORDS(operation) _mm512_##operation##_epi32
#define COMPARE_GREATER _mm512_cmpgt_epi32_mask
typedef __mmask16 lane_mask;
#define LANE_NUMBERS ((vector){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#else
#define FOR_WORDS(operation) _mm512_##operation##_epi64
#define COMPARE_GREATER _mm512_cmpgt_epi64_mask
typedef __mmask8 lane_mask;
#define LANE_NUMBERS ((vector){0, 1, 2, 3, 4, 5, 6, 7})
#endif

/* Intel cores have one port for 512-bit min and max but two for logic, and a ^ b ^ min is the max. */
ALWAYS_INLINE void order_lanes(vector *low, vector *high) {
    enum { XOR_OF_THREE = 0x96 };
    const __m512i a = (__m512i)*low, b = (__m512i)*high, least = FOR_WORDS(min)(a, b);
    *low = (vector)least;
    *high = (vector)_mm512_ternarylogic_epi32(a, b, least, XOR_OF_THREE);
}

ALWAYS_INLINE unsigned greater_lanes(vector a, vector b) {
    return COMPARE_GREATER((__m512i)a, (__m512i)b);
}

ALWAYS_INLINE lane_mask first_lanes(size_t count) {
    return (lane_mask)((1u << count) - 1);
}

ALWAYS_INLINE vector load_first(const word *words, size_t count) {
    return (vector)FOR_WORDS(mask_loadu)((__m512i)broadcast(LARGEST_WORD), first_lanes(count), words);
}

ALWAYS_INLINE void store_first(word *words, size_t count, vector v) {
    FOR_WORDS(mask_storeu)(words, first_lanes(count), (__m512i)v);
}

/* Interleaving the first half of the vectors with the second, log2(LANES) times, transposes them. */
ALWAYS_INLINE void transpose(vector v[LANES]) {
    const vector front = (LANE_NUMBERS >> 1) + (LANE_NUMBERS & 1) * LANES, back = front + LANES / 2;
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++) {
        vector mixed[LANES];
        UNROLLED for (size_t i = 0; i < LANES; i++) {
            const __m512i a = (__m512i)v[i / 2], b = (__m512i)v[i / 2 + LANES / 2];
            mixed[i] = (vector)FOR_WORDS(permutex2var)(a, (__m512i)(i % 2 ? back : front), b);
        }
        UNROLLED for (size_t i = 0; i < LANES; i++) {
            v[i] = mixed[i];
        }
    }
}

/* Compresses in registers, since compressing straight to memory is microcoded on AMD's Zen 4. */
ALWAYS_INLINE void split_first(vector v, size_t count, vector pivot, free_space *ends) {
    const lane_mask above = (lane_mask)(greater_lanes(v, pivot) & first_lanes(count));
    const size_t above_count = (size_t)__builtin_popcount(above);
    store(ends->left, (vector)FOR_WORDS(maskz_compress)((lane_mask)~above, (__m512i)v));
    ends->left += count - above_count;
    ends->right -= above_count;
    store_first(ends->right, above_count, (vector)FOR_WORDS(maskz_compress)(above, (__m512i)v));
}

#endif
