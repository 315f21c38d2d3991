/* Ranks that depend only on how many keys are smaller or equal, for even rows that fit shared memory. */
#pragma once

#include "operations.cuh"

namespace rowsort {

bool suits_ranks_by_search(const Queue &queue, const sort_task &task);
void queue_ranks_by_search(Queue &queue, const sort_task &task);

} // namespace rowsort
