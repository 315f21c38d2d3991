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

ALWAYS_INLINE void transpose(vector v[LANES]) {
    vector columns[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
#if LANES == 4
        columns[i] = (vector){v[0][i], v[1][i], v[2][i], v[3][i]};
#else
        columns[i] = (vector){v[0][i], v[1][i]};
#endif
    }
    memcpy(v, columns, sizeof columns);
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
