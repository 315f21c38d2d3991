#include "plan/split.h"
#include "target/merged.h"
#include "target/record_steps.h"

/* Targets are numbered in this order, and stored pieces and addresses rely on their numbers. So the kinds
 * that a stored job may have must keep their order. Those that are written AT_LAYOUT come last. */
static const target_kind *const kinds[] = {&column_targets,
                                           &index_targets,
                                           &mask_targets,
                                           &quantile_targets,
                                           &ranking_targets,
                                           &group_value_targets,
                                           &source_targets,
                                           &record_targets,
                                           &level_offsets_targets,
                                           &pruned_targets,
                                           &split_list_targets,
                                           &rewritten_targets,
                                           &offsets_targets,
                                           &count_targets,
                                           &new_offsets_targets,
                                           &source_name_targets,
                                           &variable_targets,
                                           &variable_group_value_targets,
                                           &small_targets,
                                           &level_dimension_targets,
                                           &scale_targets,
                                           &kept_targets,
                                           &joined_attribute_targets,
                                           &attribute_targets,
                                           &removed_targets};

status targets_add(sort_plan *plan) {
    H5_LOCKED;
    if (plan->merged)
        return merged_add_targets(plan);
    TRY(plan_split(plan));
    TRY(plan_shape_output(plan));
    TRY(records_add_steps(plan));
    for (size_t k = 0; k < sizeof kinds / sizeof(target_kind *); k++)
        TRY(tree_settle(plan->tree, kinds[k]->add(plan)));
    if (groups_lie_apart(plan))
        TRY(groups_redirect_columns(plan));
    TRY(variable_add_steps(plan));
    size_t offset;
    if (plan_sorts(plan) && !plan->columns[plan->keys[0].column].internal)
        plan->stamped_target = plan_key_target(plan, &plan->keys[0], &offset);
    return STATUS_OK;
}

status target_write_copy(const sort_plan *plan, size_t target, const array *to) {
    return array_copy(plan->sources[target].from, to);
}

status targets_lay_out_some(const sort_plan *plan, const bool *wanted, output *file) {
    for (size_t t = 0; t < plan->target_count; t++) {
        const target_kind *kind = plan->sources[t].kind;
        if (plan->sources[t].timing == AT_LAYOUT && !kind->write_share && (!wanted || wanted[t]))
            TRY(kind->write_whole ? kind->write_whole(plan, t, &file->arrays[t])
                                  : kind->write_in_file(plan, t, file));
    }
    H5_LOCKED;
    for (size_t k = 0; plan->tree && k < sizeof kinds / sizeof(target_kind *); k++)
        if (kinds[k]->finish_layout)
            TRY(kinds[k]->finish_layout(plan, file));
    return STATUS_OK;
}

status targets_lay_out(const sort_plan *plan, output *file) {
    return plan->merged ? merged_lay_out(plan, file) : targets_lay_out_some(plan, NULL, file);
}
