#pragma once

#include "queue.cuh"

namespace rowsort {

/* Replaces each value by the sum of those before it. */
void sum_in_place(Queue &queue, int64_t *values, size_t count);

} // namespace rowsort
