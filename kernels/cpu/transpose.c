/* Copies a tile of word-sized elements from or to its array, a square of vectors at a time. */
#include "variant.h"

/* Fields need no alignment, so these addresses are not pointers to words. */
ALWAYS_INLINE void transpose_square(const char *from, size_t from_step, char *to, size_t to_step) {
    vector v[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        memcpy(&v[i], from + i * from_step, sizeof(vector));
    }
    transpose(v);
    UNROLLED for (size_t i = 0; i < LANES; i++) {
        memcpy(to + i * to_step, &v[i], sizeof(vector));
    }
}

/* The processor cannot foresee accesses that are a long step apart. */
ALWAYS_INLINE void fetch_elements(const tile_copy *copy, size_t first) {
    const size_t width = copy->row_count * sizeof(word);
    for (size_t i = first; width <= TILE_WIDTH && i < smaller(first + LANES, copy->length); i++) {
        const char *elements = copy->array + i * copy->array_step;
        for (size_t byte = 0; byte < width; byte += CACHE_LINE)
            __builtin_prefetch(elements + byte, 0, 2);
        __builtin_prefetch(elements + width - 1, 0, 2);
    }
}

bool VARIANT(transpose_tile)(const tile_copy *given) {
    const tile_copy copy = *given;
    if (copy.row_count < LANES || copy.length < LANES)
        return false;
    /* The last square of each direction overlaps the one before it. */
    for (size_t next_element = 0; next_element < copy.length; next_element += LANES) {
        const size_t element = smaller(next_element, copy.length - LANES);
        fetch_elements(&copy, next_element + TILE_LOOKAHEAD);
        for (size_t next_row = 0; next_row < copy.row_count; next_row += LANES) {
            const size_t row = smaller(next_row, copy.row_count - LANES);
            char *in_array = copy.array + element * copy.array_step + row * sizeof(word);
            char *in_tile = copy.tile + row * copy.tile_step + element * sizeof(word);
            if (copy.into_array)
                transpose_square(in_tile, copy.tile_step, in_array, copy.array_step);
            else
                transpose_square(in_array, copy.array_step, in_tile, copy.tile_step);
        }
    }
    return true;
}
