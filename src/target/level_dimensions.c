/* A netCDF dimension without coordinates has no values to move, but it must be as long as the uneven rows
 * along it, which --top shortens. */
#include "hdf5/scale.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "target/target.h"

static status add_dimension(sort_plan *plan, size_t user, const char *path) {
    for (size_t t = plan->data_target_count; t < plan->target_count; t++)
        if (strcmp(plan->targets[t].layout.place.path, path) == 0)
            return STATUS_OK;
    array *origin = pool_alloc(plan->owner, 1, sizeof *origin);
    TRY_ALLOC(origin);
    TRY(array_open_path(plan->input, path, origin));
    output_target target = {*origin, TARGET_RECREATED, origin, false};
    array_resize(&target.layout, 0, plan->targets[user].layout.extent.count[0]);
    return plan_add_target(plan, &target,
                           (target_source){.kind = &level_dimension_targets,
                                           .timing = AT_LAYOUT,
                                           .column = user,
                                           .may_resize = true,
                                           .level = plan->sources[user].level},
                           false);
}

static status add(sort_plan *plan) {
    if (!(plan_resizes_axis(plan) || plan->spec.split) || plan_leaves_all(plan))
        return STATUS_OK;
    for (size_t t = 0, count = plan->target_count; t < count; t++) {
        scale_list scales = {0};
        if (plan->sources[t].level && !plan->sources[t].is_offsets)
            TRY(array_scales(plan->owner, plan->targets[t].origin, 0, &scales));
        if (scales.count > 0 && formats_role(tree_find(plan->tree, scales.names[0])) == ROLE_PRIVATE)
            TRY(add_dimension(plan, t, scales.names[0]));
    }
    return STATUS_OK;
}

static status write_nothing(const sort_plan *plan, size_t target, const array *to) {
    (void)plan, (void)target, (void)to;
    return STATUS_OK;
}

const target_kind level_dimension_targets = {.add = add, .write_whole = write_nothing};
