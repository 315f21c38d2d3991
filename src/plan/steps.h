/* Steps: sorts that a job needs before its own, such as the one that finds each record's new position.
 *
 * A step has a plan of its own, which all ranks run. Its results wait in their memory or on their GPUs, or
 * else in a file in the partial folder, which --resume takes over. The steps run in the order in which they
 * were added, before the job chooses its batches or lays out its output. So a later step, a column and any
 * target may be made from a step's results, though these can be read only once it has run.
 *
 * Steps that are added to a step's own plan serve only that step. They run before it, unless it is taken
 * over, and each may add more when it finishes. So their sizes can depend on the data.
 *
 * Example: the new position of every element, by two steps.
 *
 *     step_add(plan, "order", &order);      step_add(plan, "inverse", &inverse);
 *     step_copy_keys(order, plan);          step_add_key(inverse, &old_positions, NULL);
 *     step_indices(order, &old_positions);  step_indices(inverse, &new_positions);
 */
#ifndef PLAN_STEPS_H
#define PLAN_STEPS_H

#include "plan/plan.h"
#include "plan/rows/marks.h"

typedef struct step_result {
    target_source source; /* without a kind for a sorted column and for the indices */
    array stored;         /* it can be read once the step has run */
    row_lengths *lengths; /* optional: its source needs their marks */
} step_result;

typedef struct plan_step {
    /* It names the step's file, so within one job it must always stand for the same results. */
    const char *name;
    sort_plan plan;
    const sort_plan *user; /* of its results, if that is a match and not the plan of the job that runs it */
    bool only_for_writing, only_for_checking;
    bool reads_output; /* so no later attempt takes it over */
    bool is_read_at_random;
    uint64_t weight; /* optional: it goes to a file, which can be taken over, if results of this size would */
    step_result **results;
    size_t result_count;
    bool has_run; /* in this attempt, or in one that it has taken over */
    /* Optional and collective: comes just before the step runs, so not if it is taken over. */
    status (*prepare)(void *context, const rank_group *ranks, const char *folder);
    /* Optional: every rank calls it once the results can be read. */
    status (*finish)(void *context);
    void *context;
} plan_step;

/* Adds a step with the parent's rows, whose survey must be set. It keeps whole rows, whatever --top says. */
status step_add(sort_plan *parent, const char *name, plan_step **step);
/* Adds a step with one row of this length. With `offsets`, that row is cut into uneven ones. */
status step_add_table(sort_plan *parent, const char *name, uint64_t length, const selection *offsets,
                      plan_step **step);

/* Adds the parent's keys, and keeps them sorted, by which verify proves the step. */
status step_copy_keys(plan_step *step, const sort_plan *parent);
/* Adds an ascending key of numbers, without gaps. `sorted` is as below. */
status step_add_key(plan_step *step, const array *numbers, array *sorted);
/* Adds a column, whose shape begins with the step's. Unless `sorted` is NULL, the step keeps the sorted
 * column, and that array reads it. */
status step_add_column(plan_step *step, const array *data, array *sorted);
/* Keeps each element's old position in its row: int32 if that holds them all, else int64. */
status step_indices(plan_step *step, array *indices);
/* Keeps a dataset with the type and shape of `like`, made by a kind of target. A step whose results are all
 * AT_LAYOUT needs no keys, and is a way to have the root rank compute something once. */
status step_add_result(plan_step *step, const array *like, target_source source, array *result);

/* Another array that reads a result. */
array step_read_result(const step_result *result);

/* An array of this shape, whose elements are computed. Their type is the standard one of that name. */
array computed_numbers(const char *path, const char *type_name, const box *shape,
                       status (*compute)(const array *, const box *, char *, chunk_space *),
                       const void *context);

#endif
