/* Finds the elements that would sort first in each row, without sorting. */
#pragma once

#include "codec.cuh"
#include "queue.cuh"

namespace rowsort {

/* Elements of each row, still in their input's order, so that a stable sort of them is stable for the row. */
struct Selected {
    Rows rows;
    void *keys;
    uint32_t *positions; /* in the input's rows */
};

/* Whether select_first can take these rows, and would save time. */
bool suits_selection(const Queue &queue, const Rows &rows, size_t width, size_t k);

/* The first k elements of each row, or all of a shorter one. The key has no gap values. The result is in the
 * workspace: even rows give rows of k, and uneven ones stay at their offsets. */
Selected select_first(Queue &queue, const Rows &rows, const sort_key &key, bool is_lone, size_t k);

/* For a small k and short even rows, one kernel writes the first k of the sort, as rows of k. */
bool suits_small_k(const Rows &rows, size_t k);
void sort_small_k(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort, size_t k);

} // namespace rowsort
