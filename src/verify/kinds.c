/* The check of each kind of target. A kind that is missing here is reported as not checked. */
#include "target/axis_labels.h"
#include "verify/records/records.h"
#include "verify/rest/compare.h"

/* This proves that the target holds what the plan computes for it, and not that the plan computes it right.
 */
static status check_copy(verifier *check, size_t target) {
    return compare_contents(&check->job->resources, check->plan->sources[target].from,
                            &check->targets[target]);
}

/* It has no values, but must be as long as a variable that uses it. */
static status check_dimension(verifier *check, size_t target) {
    const array *found = &check->targets[target],
                *user = &check->targets[check->plan->sources[target].column];
    if (found->extent.count[0] != user->extent.count[0])
        return fail(STATUS_WRONG_RESULT, "the dimension %s is not as long as %s", found->place.path,
                    user->place.path);
    return STATUS_OK;
}

static const target_check checks[] = {
    {&column_targets, .rows = &sort_check},
    {&index_targets, .rows = &sort_check},
    {&mask_targets, .rows = &sort_check},
    {&quantile_targets, .rows = &quantile_check},
    {&ranking_targets, .rows = &ranking_check},
    {&group_value_targets, .alone = check_copy},
    {&axis_label_targets, .alone = check_copy},
    {&split_list_targets, .alone = check_copy},
    {&rewritten_targets, .alone = check_copy},
    {&record_targets, .alone = check_record_target},
    {&level_offsets_targets, .alone = check_level_offsets},
    {&pruned_targets, .alone = check_pruned_target},
    {&level_dimension_targets, .alone = check_dimension},
    {&variable_targets, .alone = check_variable_target},
    {&small_targets, .alone = check_small_target},
    {&offsets_targets, .alone = check_offsets},
    {&count_targets, .alone = check_offsets},
    {&new_offsets_targets, .alone = check_new_offsets},
    {&rank_scale_targets, .alone = check_rank_scale},
    {&row_scale_targets, .alone = check_row_scale},
    {&quantile_scale_targets, .alone = check_quantile_scale},
};

const target_check *target_check_for(const target_kind *kind) {
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++)
        if (checks[i].kind == kind)
            return &checks[i];
    return NULL;
}
