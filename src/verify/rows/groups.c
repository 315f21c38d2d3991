/* Checks the groups along an axis. Each group of a row, with its windows, is copied together, and checked as
 * a row of its own. */
#include "verify/verifier.h"

/* Returns how many items it has copied. */
static uint64_t copy_windows(const axis_groups *groups, uint64_t group, uint64_t length, const char *row,
                             size_t size, char *to) {
    const uint64_t reach = groups->window / 2;
    uint64_t count = 0;
    for (int64_t i = groups->offsets[group]; i < groups->offsets[group + 1]; i++) {
        const uint64_t middle = (uint64_t)groups->places[i], first = middle - min_u64(middle, reach);
        const uint64_t brought = min_u64(middle + reach + 1, length) - first;
        copy_item(to + count * size, row + first * size, brought * size);
        count += brought;
    }
    return count;
}

static status check_group(verifier *check, check_buffers *buffers, char *const *rows, uint64_t row,
                          uint64_t group) {
    const sort_plan *plan = check->plan;
    const axis_groups *groups = &plan->groups;
    const uint64_t length = plan->shape.count[plan->axis], quantiles = plan->spec.quantiles.count;
    uint64_t brought = 0;
    char *copy = buffers->spare.data;
    for (size_t a = 0; a < check->array_count; a++) {
        const size_t size = check->arrays[a].item_size;
        if (check->arrays[a].has_group_axis) {
            buffers->items[a] = rows[a] + (row * groups->count + group) * quantiles * size;
            continue;
        }
        buffers->items[a] = copy;
        brought = copy_windows(groups, group, length, rows[a] + row * length * size, size, copy);
        copy += round_up(brought * size, sizeof(double));
    }
    row_group alone = {buffers, &brought, 1, brought, quantiles ? quantiles : brought, 0};
    const status outcome = check->rows->whole(check, &alone);
    return outcome == STATUS_WRONG_RESULT
               ? fail(outcome, "in its group %" PRIu64 " %s", group, status_message())
               : outcome;
}

status check_groups(verifier *check, row_group *rows) {
    const axis_groups *groups = &check->plan->groups;
    check_buffers *buffers = rows->buffers;
    uint64_t bytes = 0;
    for (size_t a = 0; a < check->array_count; a++)
        bytes += round_up(groups->longest * groups->window * check->arrays[a].item_size, sizeof(double));
    TRY(buffer_reserve(&buffers->spare, bytes));
    /* Each key may have a mask, and nothing is carried. */
    char *copies[2 * ROWSORT_MAX_KEYS + 1], **items = buffers->items;
    buffers->items = copies;
    status outcome = STATUS_OK;
    for (uint64_t n = 0; outcome == STATUS_OK && n < rows->count * groups->count; n++) {
        rows->current = n / groups->count;
        outcome = check_group(check, buffers, items, rows->current, n % groups->count);
    }
    buffers->items = items;
    return outcome;
}
