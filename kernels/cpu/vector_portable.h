/* What vector.h asks for, in the compiler's own vector notation, which becomes SSE2, NEON or scalar code. */
#ifndef ROWSORT_CPU_VECTOR_PORTABLE_H
#define ROWSORT_CPU_VECTOR_PORTABLE_H

ALWAYS_INLINE void order_lanes(vector *low, vector *high) {
    const vector change = (*low ^ *high) & (*low > *high);
    *low ^= change;
    *high ^= change;
}

ALWAYS_INLINE unsigned greater_lanes(vector a, vector b) {
    unsigned lanes = 0;
    UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
        lanes |= (unsigned)(a[lane] > b[lane]) << lane;
    }
    return lanes;
}

ALWAYS_INLINE vector load_first(const word *words, size_t count) {
    vector v = broadcast(LARGEST_WORD);
    UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
        if (lane < count)
            v[lane] = words[lane];
    }
    return v;
}

ALWAYS_INLINE void store_first(word *words, size_t count, vector v) {
    UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
        if (lane < count)
            words[lane] = v[lane];
    }
}

typedef uint64_t two_halves __attribute__((vector_size(sizeof(vector))));

ALWAYS_INLINE vector load_halves(const word *low, const word *high) {
    uint64_t first, second;
    memcpy(&first, low, sizeof first);
    memcpy(&second, high, sizeof second);
    return (vector)(two_halves){first, second};
}

ALWAYS_INLINE void store_halves(word *low, word *high, vector v) {
    const uint64_t first = ((two_halves)v)[0], second = ((two_halves)v)[1];
    memcpy(low, &first, sizeof first);
    memcpy(high, &second, sizeof second);
}

ALWAYS_INLINE void trade_halves(vector *a, vector *b) {
    const two_halves first = (two_halves)*a, second = (two_halves)*b;
    *a = (vector)(two_halves){first[0], second[0]};
    *b = (vector)(two_halves){first[1], second[1]};
}

ALWAYS_INLINE void transpose_halves(vector v[HALF]) {
#if HALF == 2
    const vector a = v[0], b = v[1];
    v[0] = (vector){a[0], b[0], a[2], b[2]};
    v[1] = (vector){a[1], b[1], a[3], b[3]};
#else
    (void)v;
#endif
}

ALWAYS_INLINE void split_first(vector v, size_t count, vector pivot, free_space *ends) {
    UNROLLED for (size_t lane = 0; lane < LANES; lane++) {
        if (lane < count) {
            const size_t above = v[lane] > pivot[0];
            ends->left[0] = ends->right[-1] = v[lane];
            ends->left += 1 - above;
            ends->right -= above;
        }
    }
}

#endif
