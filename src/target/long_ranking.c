/* --write-ranks for rows that are too long for a batch, by steps (see plan/steps.h):
 *
 * 1. Sort the keys with their positions.
 * 2. Give each sorted place its rank. See sorted_ranks.c.
 * 3. Sort the ranks by those positions. The output is a copy of the result.
 *
 * Groups that lie apart need the third step at any length, but short ones get their ranks in batches. */
#include "plan/moves/records.h"
#include "target/sorted_ranking.h"
#include "target/target.h"

/* Adds a step with the plan's rows, keys and columns. It keeps those sorted, unless `sorted` is NULL. */
static status add_key_step(sort_plan *plan, const char *name, array *sorted, plan_step **step) {
    TRY(step_add(plan, name, step));
    for (size_t c = 0; c < plan->column_count; c++)
        TRY(step_add_column(*step, &plan->columns[c].data, sorted ? &sorted[c] : NULL));
    memcpy((*step)->plan.keys, plan->keys, sizeof plan->keys);
    (*step)->plan.key_count = plan->key_count;
    return STATUS_OK;
}

static status rank_by_scans(sort_plan *plan, const sort_plan *described, array *positions, array *ranks) {
    plan_step *step;
    array *columns = pool_alloc(plan->owner, plan->column_count, sizeof *columns);
    TRY_ALLOC(columns);
    TRY(add_key_step(plan, "keys", columns, &step));
    TRY(groups_lie_apart(plan) ? step_add_column(step, &plan->records->groups.origins, positions)
                               : step_indices(step, positions));
    return sorted_ranks_add_steps(plan, described, columns, ranks);
}

static status rank_in_batches(sort_plan *plan, array *positions, array *ranks) {
    plan_step *step;
    TRY(add_key_step(plan, "group-ranks", NULL, &step));
    step->plan.spec.write_ranks = plan->spec.write_ranks;
    step->plan.spec.ties = plan->spec.ties;
    step->plan.result_format = plan->result_format;
    *positions = plan->records->groups.origins;
    return step_add_result(step, &plan->targets[plan->stamped_target].layout,
                           plan->sources[plan->stamped_target], ranks);
}

status ranking_use_steps(sort_plan *plan, bool rows_are_long) {
    sort_plan *described = pool_alloc(plan->owner, 1, sizeof *described);
    array *in_input_order = pool_alloc(plan->owner, 1, sizeof *in_input_order), positions, ranks;
    target_source *sources = pool_alloc(plan->owner, plan->target_count, sizeof *sources);
    TRY_ALLOC(described);
    TRY_ALLOC(in_input_order);
    TRY_ALLOC(sources);
    *described = *plan;
    TRY(rows_are_long ? rank_by_scans(plan, described, &positions, &ranks)
                      : rank_in_batches(plan, &positions, &ranks));

    plan_step *step;
    const char *name = rows_are_long ? "ranks" : "ungrouped-ranks"; /* their runs differ */
    TRY(groups_lie_apart(plan) ? step_add_table(plan, name, plan->shape.count[0], NULL, &step)
                               : step_add(plan, name, &step));
    TRY(step_add_key(step, &positions, NULL));
    TRY(step_add_column(step, &ranks, in_input_order));

    plan->sources = memcpy(sources, plan->sources, plan->target_count * sizeof *sources);
    sources[plan->stamped_target].timing = COPIED;
    sources[plan->stamped_target].from = in_input_order;
    plan->key_count = plan->column_count = 0;
    plan->described = described;
    return STATUS_OK;
}
