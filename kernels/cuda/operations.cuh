/* Queues each kind of task. These may leave parts of the workspace taken. */
#pragma once

#include "codec.cuh"
#include "queue.cuh"

namespace rowsort {

inline Rows rows_of(const rowsort_job &job) {
    return {job.row_count, job.row_length, job.offsets, job.element_count};
}

inline Indices indices_of(const rowsort_job &job) {
    return {job.indices, int(rowsort_type_size(job.index_type))};
}

/* These need an `inner` of 1. */
void queue_sort(Queue &queue, const sort_task &task);
void queue_top_k(Queue &queue, const sort_task &task);
void queue_quantiles(Queue &queue, const sort_task &task);
void queue_ranks(Queue &queue, const sort_task &task);
void queue_operation(Queue &queue, const sort_task &task);

/* Any operation on rows along a middle axis. */
void queue_along_middle_axis(Queue &queue, const sort_task &task);

} // namespace rowsort
