/* One kernel for the quantiles of short even rows, or for a lone key's sort along a middle axis. */
#pragma once

#include "operations.cuh"

namespace rowsort {

bool suits_short_rows(const sort_task &task);
void queue_short_rows(Queue &queue, const sort_task &task);

} // namespace rowsort
