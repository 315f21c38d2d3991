/* What vector.h asks for, in AVX2. Masks and permutations treat a 64-bit lane as two 32-bit slots. */
#ifndef ROWSORT_CPU_VECTOR_AVX2_H
#define ROWSORT_CPU_VECTOR_AVX2_H

#include <immintrin.h>

enum { SLOTS_PER_LANE = WORD_BITS / 32 };

ALWAYS_INLINE void order_lanes(vector *low, vector *high) {
    const __m256i a = (__m256i)*low, b = (__m256i)*high;
#if WORD_BITS == 32
    *low = (vector)_mm256_min_epi32(a, b);
    *high = (vector)_mm256_max_epi32(a, b);
#else
    const vector change = (vector)_mm256_and_si256(_mm256_xor_si256(a, b), _mm256_cmpgt_epi64(a, b));
    *low ^= change;
    *high ^= change;
#endif
}

ALWAYS_INLINE unsigned greater_lanes(vector a, vector b) {
    return (unsigned)(WORD_BITS == 32 ? _mm256_movemask_ps((__m256)(a > b))
                                      : _mm256_movemask_pd((__m256d)(a > b)));
}

ALWAYS_INLINE __m256i first_lanes(size_t count) {
    static const int32_t window[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return _mm256_loadu_si256((const __m256i *)(window + 8 - count * SLOTS_PER_LANE));
}

ALWAYS_INLINE vector load_first(const word *words, size_t count) {
    const __m256i mask = first_lanes(count);
    return (vector)_mm256_maskload_epi32((const int *)words, mask) | (~(vector)mask & LARGEST_WORD);
}

ALWAYS_INLINE void store_first(word *words, size_t count, vector v) {
    _mm256_maskstore_epi32((int *)words, first_lanes(count), (__m256i)v);
}

ALWAYS_INLINE vector load_halves(const word *low, const word *high) {
    return (vector)_mm256_loadu2_m128i((const __m128i *)high, (const __m128i *)low);
}

ALWAYS_INLINE void store_halves(word *low, word *high, vector v) {
    _mm256_storeu2_m128i((__m128i *)high, (__m128i *)low, (__m256i)v);
}

ALWAYS_INLINE void trade_halves(vector *a, vector *b) {
    const __m256i first = (__m256i)*a, second = (__m256i)*b;
    *a = (vector)_mm256_inserti128_si256(first, _mm256_castsi256_si128(second), 1);
    *b = (vector)_mm256_permute2x128_si256(first, second, 0x31);
}

ALWAYS_INLINE void transpose_halves(vector v[HALF]) {
    __m256i pairs[HALF];
    UNROLLED for (size_t i = 0; i < HALF; i++) {
#if WORD_BITS == 32
        const __m256i a = (__m256i)v[i % 2 * 2], b = (__m256i)v[i % 2 * 2 + 1];
        pairs[i] = i & 2 ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
#else
        pairs[i] = (__m256i)v[i];
#endif
    }
    UNROLLED for (size_t i = 0; i < HALF; i += 2) {
        v[i] = (vector)_mm256_unpacklo_epi64(pairs[i], pairs[i + 1]);
        v[i + 1] = (vector)_mm256_unpackhi_epi64(pairs[i], pairs[i + 1]);
    }
}

ALWAYS_INLINE void split_first(vector v, size_t count, vector pivot, free_space *ends) {
    const unsigned counted = (1u << count * SLOTS_PER_LANE) - 1;
    const unsigned above = (unsigned)_mm256_movemask_ps((__m256)(v > pivot)) & counted;
    const size_t above_count = (size_t)__builtin_popcount(above) / SLOTS_PER_LANE;
    const __m256i order = _mm256_srlv_epi32(_mm256_set1_epi32((int)rowsort_cpu_split_orders[above]),
                                            _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    const vector split = (vector)_mm256_permutevar8x32_epi32((__m256i)v, order);
    store(ends->left, split);
    store(ends->right - LANES, split);
    ends->left += count - above_count;
    ends->right -= above_count;
}

#endif
