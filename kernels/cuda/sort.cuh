/* The steps of a sort, of which the other operations are made too. */
#pragma once

#include "operations.cuh"

namespace rowsort {

void sort_by_key(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort);

/* The longest row that one block sorts: a power of two. */
size_t block_capacity(const Queue &queue, size_t width, bool indexed);

/* For a list of rows of at most this length, which fits a block. */
void sort_listed(Queue &queue, const Work &work, size_t length, size_t width, const KeySort &key_sort);

/* Writes the stable permutation of the task's rows, and nothing else. */
void find_order(Queue &queue, const sort_task &task, Indices order);

/* The kernels that sort and select cannot handle gap values. So a key that has some is replaced by its stable
 * codes in the workspace: unsigned integers with the same order, and with no output. */
sort_key without_gap_values(Queue &queue, const sort_key &key, size_t element_count);

void move_fields(Queue &queue, const sort_task &task, Indices order);

const char *sort_method(const Queue &queue, const sort_task &task);

} // namespace rowsort
