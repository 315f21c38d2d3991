/* Quantiles and ranks within the groups of even rows. */
#pragma once

#include "operations.cuh"

namespace rowsort {

/* Whatever the caller's arrays hold, these give only places in the row. */
struct Groups {
    size_t count, row_length;
    const int64_t *offsets, *places;
    size_t window;

    explicit Groups(const rowsort_job &job)
        : count(job.group_count), row_length(job.row_length), offsets(job.group_offsets),
          places(job.group_places), window(job.window) {}

    /* Where a group begins among `places`. */
    DEVICE_INLINE size_t start(size_t group) const {
        return smaller(size_t(offsets[group]), row_length);
    }
    /* The window around one of `places`, cut off at the row's ends. */
    DEVICE_INLINE Span window_of(size_t index) const {
        const size_t middle = size_t(places[index]), first = middle - smaller(middle, window / 2);
        return middle < row_length ? Span{first, smaller(middle + window / 2 + 1, row_length) - first}
                                   : Span{0, 0};
    }
};

/* One kernel for quantiles, when a warp can sort all the windows of a group. It takes any `inner`. */
bool suits_short_groups(const sort_task &task);
void queue_short_groups(Queue &queue, const sort_task &task);

/* This needs an `inner` of 1. */
void queue_groups(Queue &queue, const sort_task &task);

} // namespace rowsort
