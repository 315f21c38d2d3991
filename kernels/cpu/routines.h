/* The vector code, which is compiled once for each method and word size. */
#ifndef ROWSORT_CPU_ROUTINES_H
#define ROWSORT_CPU_ROUTINES_H

#include "batch.h"
#include "streak.h"
#include "tuning.h"

/* A copy between neighbouring rows of an array, whose elements lie a step apart, and a tile that holds the
 * same rows one after the other. */
typedef struct tile_copy {
    char *array, *tile;
    size_t array_step, tile_step; /* bytes: to a row's next element, and to the tile's next row */
    size_t row_count, length;
    size_t element_size;
    bool into_array;
} tile_copy;

typedef void batch_routine(const row_batch *batch);

typedef struct word_routines {
    /* These three need a word that holds a whole code of the first key, and write the job's outputs.
     * lone_top_k leaves no room between output rows for padding. */
    batch_routine *lone, *lone_top_k, *quantiles;

    /* Finds the rows' stable order. */
    row_order (*order)(const row_batch *batch);
    /* Shortcuts to it, for one key and at most INT32_MAX elements. They fill the batch's words, as 32-bit
     * ones, with bare indices, or else return false. The first needs a word that holds a whole code, and only
     * narrow words have the second. */
    bool (*order_monotone)(const row_batch *batch), (*order_by_counting)(const row_batch *batch);
    /* Writes the outputs of a sort, from an order in words of this size. */
    void (*apply_order)(const row_batch *batch, row_order order);

    /* For one key with no gap values, whose code a word holds. Fills the batch's words, as 64-bit ones, with
     * the index of the first element in the order of each row that is not empty. */
    batch_routine *find_firsts;

    /* For at most FILTERED_ROWS rows, and a word that holds a whole code. Fills the batch's words, as 64-bit
     * ones, with each row's candidates: rising indices that include those of its first k elements. */
    void (*find_candidates)(const row_batch *batch, size_t *counts);
    /* Puts each row's candidates in their stable order. The indices keep index_bits_of(batch) bits. */
    void (*order_candidates)(const row_batch *batch, const size_t *counts);

    /* Writes the quantiles of these groups. Needs a word that holds a whole code. */
    void (*slide_windows)(const group_streak *streak);

    /* For elements of the size of a word. Does nothing, and returns false, if the tile is too small. */
    bool (*transpose_tile)(const tile_copy *copy);
} word_routines;

/* Whether looking for candidates first is quicker than sorting everything. */
static inline bool is_worth_filtering(size_t element_count, size_t row_count, size_t k) {
    const size_t length = element_count / row_count;
    return length >= SHORTEST_FILTERED_ROW && length / FILTERED_ROW_PER_KEPT >= k;
}

#endif
