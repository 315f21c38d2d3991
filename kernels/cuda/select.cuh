/* Finds the elements that would sort first in each row, without sorting. */
#pragma once

#include "codec.cuh"
#include "queue.cuh"

namespace rowsort {

/* The k elements of each row that sort first, in the workspace. They are still in their input's order, so
 * that a stable sort of them is stable for the row. Even rows give rows of k, and uneven ones keep their
 * offsets. */
struct Selected {
    void *keys;
    uint32_t *positions; /* in the input's rows */
};

/* A key without gap values, in rows of more than k elements and at most MAX_INDEXED_LENGTH. */
struct SelectTask {
    Rows rows;
    sort_key key;
    bool is_lone;
    size_t k;
    size_t skipped_length = 0; /* a power of two, at least k: uneven rows up to this length are left out */
};

size_t largest_k_for_tiles(const Queue &queue, size_t width);
Selected select_in_tiles(Queue &queue, const SelectTask &task);

/* For even rows and any k, at the cost of several passes. */
Selected select_by_threshold(Queue &queue, const SelectTask &task);

/* Does what sort_by_key does where a small k is kept of short even rows, but faster. */
bool suits_small_k(const Rows &rows, size_t k);
void sort_small_k(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort);

} // namespace rowsort
