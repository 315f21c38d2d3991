/* A computed key is not stored, but the sorted datasets give it again. It is then checked as a column is,
 * which proves the order of a long row in full. */
#include "plan/keys/computed.h"
#include "target/target.h"
#include "verify/verifier.h"

static size_t find_whole_column(const sort_plan *plan, const array *data) {
    size_t t = 0;
    while (t < plan->target_count &&
           !(plan->sources[t].is_column && plan->sources[t].kind == &column_targets &&
             location_same(&plan->columns[plan->sources[t].column].data.place, &data->place)))
        t++;
    return t;
}

static bool is_in_targets(const sort_plan *plan, const computed *call) {
    bool all = call && !plan->spec.to_soa && !plan->row_width && computed_survives(call, false, true);
    for (size_t r = 0; all && r < call->read_count; r++)
        all = find_whole_column(plan, &call->reads[r].data) < plan->target_count;
    return all;
}

static void *copy_with_room(pool *owner, const void *items, size_t count, size_t size) {
    void *copy = pool_alloc(owner, count + ROWSORT_MAX_KEYS, size);
    return copy ? memcpy(copy, items, count * size) : NULL;
}

status add_computed_targets(verifier *check) {
    pool *owner = check->sorted.owner;
    const sort_plan *given = check->plan;
    sort_plan *plan = NULL;
    for (size_t k = 0; check->against && k < given->key_count; k++) {
        const size_t c = given->keys[k].column;
        if (!is_in_targets(given, plan_key_call(given, k)))
            continue;
        if (!plan) {
            TRY_ALLOC(check->plan = plan = copy_with_room(owner, given, 1, sizeof *given));
            TRY_ALLOC(plan->columns =
                          copy_with_room(owner, given->columns, given->column_count, sizeof(column)));
            TRY_ALLOC(plan->targets =
                          copy_with_room(owner, given->targets, given->target_count, sizeof(output_target)));
            TRY_ALLOC(plan->sources =
                          copy_with_room(owner, given->sources, given->target_count, sizeof(target_source)));
        }
        plan->columns[c].internal = false;
        plan->targets[plan->target_count].layout = given->columns[c].data;
        plan->sources[plan->target_count++] =
            (target_source){&column_targets, .is_column = true, .column = c};
    }
    return STATUS_OK;
}

static const array *find_sorted(const void *context, const array *stored) {
    const verifier *check = context;
    return &check->targets[find_whole_column(check->plan, stored)];
}

status open_computed_target(verifier *check, size_t target) {
    computed *again;
    TRY(computed_copy(check->sorted.owner, computed_of(&check->plan->targets[target].layout), find_sorted,
                      check, &again));
    check->targets[target] = again->result.value.data;
    return STATUS_OK;
}
