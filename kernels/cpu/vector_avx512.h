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

ALWAYS_INLINE vector load_halves(const word *low, const word *high) {
    return (vector)_mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)low)),
                                      _mm256_loadu_si256((const __m256i *)high), 1);
}

ALWAYS_INLINE void store_halves(word *low, word *high, vector v) {
    _mm256_storeu_si256((__m256i *)low, _mm512_castsi512_si256((__m512i)v));
    _mm256_storeu_si256((__m256i *)high, _mm512_extracti64x4_epi64((__m512i)v, 1));
}

ALWAYS_INLINE void trade_halves(vector *a, vector *b) {
    const __m512i first = (__m512i)*a, second = (__m512i)*b;
    *a = (vector)_mm512_shuffle_i64x2(first, second, _MM_SHUFFLE(1, 0, 1, 0));
    *b = (vector)_mm512_shuffle_i64x2(first, second, _MM_SHUFFLE(3, 2, 3, 2));
}

/* Interleaving the first half of a square's rows with the second, log2(HALF) times, transposes it. */
ALWAYS_INLINE void transpose_halves(vector v[HALF]) {
    const vector front = (LANE_NUMBERS & HALF) + LANE_NUMBERS % HALF / 2 + LANE_NUMBERS % 2 * LANES;
    const vector back = front + HALF / 2;
    UNROLLED for (int round = 0; round < __builtin_ctz(HALF); round++) {
        vector mixed[HALF];
        UNROLLED for (size_t i = 0; i < HALF; i++) {
            const __m512i a = (__m512i)v[i / 2], b = (__m512i)v[i / 2 + HALF / 2];
            mixed[i] = (vector)FOR_WORDS(permutex2var)(a, (__m512i)(i % 2 ? back : front), b);
        }
        UNROLLED for (size_t i = 0; i < HALF; i++) {
            v[i] = mixed[i];
        }
    }
}

#if WORD_BITS == 64
/* With eight lanes, one permutation from a table does the work of two compressions. */
ALWAYS_INLINE void split_first(vector v, size_t count, vector pivot, free_space *ends) {
    const unsigned above = greater_lanes(v, pivot) & first_lanes(count);
    const size_t above_count = (size_t)__builtin_popcount(above);
    const __m512i order = _mm512_srlv_epi32(_mm512_set1_epi32((int)rowsort_cpu_split_orders[above]),
                                            (__m512i)(4 * LANE_NUMBERS));
    const vector split = (vector)_mm512_permutexvar_epi64(order, (__m512i)v);
    store(ends->left, split);
    store(ends->right - LANES, split);
    ends->left += count - above_count;
    ends->right -= above_count;
}
#else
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

#endif
