/* Checks what a job says about its groups. */
#include <inttypes.h>

#include "task.h"

rowsort_status rowsort_read_groups(rowsort_job *job) {
    if (job->group_count == 0) {
        if (job->group_offsets != NULL || job->group_places != NULL || job->longest_group != 0 ||
            job->window != 0)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                                "group_offsets, group_places, longest_group and window need a group_count");
        return ROWSORT_OK;
    }
    if (job->offsets != NULL)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "groups need rows of one length, not offsets");
    if (job->window != 0 && job->window % 2 == 0)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "window is %zu; it must be odd", job->window);
    if (job->longest_group > job->row_length || (job->longest_group == 0 && job->row_length != 0))
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "longest_group is %zu, but the rows have %zu places",
                            job->longest_group, job->row_length);
    /* From this width on, every window is the whole row. */
    if (job->window / 2 >= job->row_length)
        job->window = job->row_length != 0 ? 2 * job->row_length - 1 : 1;
    job->window += job->window == 0;
    if (job->element_count > MOST_ELEMENTS / 8 / job->window ||
        job->group_count > MOST_ELEMENTS / (job->row_count | 1) / (job->quantile_count | 1))
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "the groups and their windows are too large to address");
    return ROWSORT_OK;
}

/* One to one, so that the sum over other places than the row's almost surely differs. */
static uint64_t scrambled(uint64_t place) {
    place = (place ^ place >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return (place ^ place >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
}

rowsort_status rowsort_check_groups(const rowsort_job *job) {
    const int64_t *offsets = job->group_offsets, *places = job->group_places;
    if (offsets[0] != 0 || (uint64_t)offsets[job->group_count] != job->row_length)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "group_offsets run from %" PRId64 " to %" PRId64
                            ", not from 0 to row_length, %zu",
                            offsets[0], offsets[job->group_count], job->row_length);
    for (size_t group = 0; group < job->group_count; group++) {
        if (offsets[group + 1] < offsets[group])
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "group_offsets decrease at group %zu", group);
        if ((uint64_t)(offsets[group + 1] - offsets[group]) > job->longest_group)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "group %zu has more places than longest_group, %zu",
                                group, job->longest_group);
    }
    uint64_t balance = 0;
    for (size_t i = 0; i < job->row_length; i++) {
        if ((uint64_t)places[i] >= job->row_length)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                                "group_places has %" PRId64 ", which is outside the rows", places[i]);
        balance += scrambled((uint64_t)places[i]) - scrambled(i);
    }
    if (balance != 0)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "group_places has a place twice");
    return ROWSORT_OK;
}
