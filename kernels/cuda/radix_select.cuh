/* Finds the keys at a few places of each sorted row, without sorting. The rows are long and even, and the key
 * has no gap values. */
#pragma once

#include "quantiles.cuh"

namespace rowsort {

bool suits_radix_select(const sort_task &task);
void radix_select(Queue &queue, const Rows &rows, const sort_key &key, const Quantiles &quantiles);

/* Writes one key for each row. */
void find_key_at(Queue &queue, const Rows &rows, const sort_key &key, size_t place, void *found);

} // namespace rowsort
