/* What a sort does to the meaning of the datasets that it moves. */
#include "hdf5/scale.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"

static status check_scales(sort_plan *plan, const array *data, bool relabels, text_list *stale) {
    scale_list scales;
    TRY(array_scales(plan->owner, data, plan->axis, &scales));
    if (data->place.external && H5Aexists(data->dataset, "DIMENSION_LIST") > 0)
        TRY(plan_warn(plan, "%s comes from another file, and will have no dimension scales here",
                      data->place.path));
    if (relabels || plan_resizes_axis(plan)) /* the axis gets a new scale */
        return STATUS_OK;
    /* A netCDF dimension without coordinates has no values to go stale. */
    for (size_t i = 0; i < scales.count; i++)
        if (!plan_moves(plan, &(location){.link = scales.names[i], .address = scales.addresses[i]}) &&
            (data->place.external || formats_role(tree_find(plan->tree, scales.names[i])) != ROLE_PRIVATE))
            TRY(text_list_add_once(plan->owner, stale, scales.names[i]));
    return STATUS_OK;
}

/* A format that names the axes has settled this. */
static status check_square(sort_plan *plan, node *dataset) {
    if (plan->shape.dims != 1 || !dataset || dataset->dims != 2 || dataset->sides[0] != dataset->sides[1] ||
        dataset->sides[0] < 2 || formats_dimension(dataset, 0).name || formats_holds_vectors(dataset) ||
        node_same(dataset, plan_places(plan).key))
        return STATUS_OK;
    return plan_warn_of_breaking(
        plan, "%s is square, and nothing says which axis is the key's: its rows move, and its columns stay",
        dataset->place.path);
}

status plan_check_stale(sort_plan *plan) {
    H5_LOCKED;
    const sort_spec *spec = &plan->spec;
    text_list stale = {0};
    const bool relabels = plan_relabels_axis(plan);
    TRY(plan_check_labels(plan));
    TRY(plan_check_vectors(plan));
    for (const column *moved = plan->columns;
         !spec->write_ranks && moved < plan->columns + plan->column_count; moved++) {
        if (moved->internal)
            continue;
        TRY(check_square(plan, plan_find(plan, &moved->data.place)));
        if (!spec->only)
            TRY(check_scales(plan, &moved->data, relabels, &stale));
    }
    if (stale.count > 0)
        TRY(plan_warn(plan, "the dimension scale%s %s will be stale: the sorted axis no longer follows %s",
                      stale.count == 1 ? "" : "s", join_names(plan->owner, &stale),
                      stale.count == 1 ? "it" : "them"));
    /* All that stays keeps the old dimension of an axis that gets a new one. */
    if (!plan_sorts(plan) || relabels)
        return tree_status(plan->tree);
    return plan_check_left_behind(plan);
}
