#include "target/target.h"

/* Targets are numbered in this order, and stored pieces and addresses rely on their numbers. So the kinds
 * that a stored job may have must keep their order. Those that are written AT_LAYOUT come last. */
static const target_kind *const kinds[] = {&column_targets, &index_targets, &offsets_targets};

status targets_add(sort_plan *plan) {
    H5_LOCKED;
    plan->out_shape = plan->shape;
    plan->out_shape.count[plan->axis] =
        plan->uneven ? plan->survey.kept_elements : min_u64(plan->survey.longest, plan->top);
    for (size_t k = 0; k < sizeof kinds / sizeof(target_kind *); k++)
        TRY(kinds[k]->add(plan));
    size_t offset;
    if (!plan->columns[plan->keys[0].column].internal)
        plan->stamped_target = plan_key_target(plan, &plan->keys[0], &offset);
    return STATUS_OK;
}
