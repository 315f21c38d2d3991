#pragma once

#include "queue.cuh"

namespace rowsort {

/* Replaces each value by the sum of those before it. */
void sum_in_place(Queue &queue, int64_t *values, size_t count);

/* Writes the offsets that the rows have when each is cut short after k elements. */
void write_offsets_of_first(Queue &queue, const Rows &rows, size_t k, int64_t *offsets);

} // namespace rowsort
