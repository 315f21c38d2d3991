/* What a sort does to the meaning of the datasets that it moves. */
#include "hdf5/scale.h"
#include "plan/concat.h"
#include "plan/neighbours.h"
#include "plan/records.h"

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

/* CF's auxiliary coordinates that have the sorted dimension, but too few of the key's others to move with it.
 * Those that could move are named with all else that is left behind. */
static status check_coordinates(sort_plan *plan) {
    const key_places places = plan_places(plan);
    const dimension sorted = formats_dimension(places.key, plan->axis);
    node_list named = {0};
    netcdf_find_named(node_resolved(places.key), "coordinates", &named);
    for (size_t i = 0; i < named.count; i++) {
        node *coordinate = named.items[i];
        bool follows_axis = false;
        for (int axis = 0; axis < coordinate->dims; axis++)
            follows_axis |= dimension_same(sorted, formats_dimension(coordinate, axis));
        if (follows_axis && !node_says(coordinate, "CLASS", "DIMENSION_SCALE") &&
            !parts_axes(&places, coordinate) && !plan_moves(plan, &coordinate->place) &&
            !plan_leaves(plan, coordinate, NULL))
            TRY(plan_warn(plan, "the coordinate %s will be stale: the sorted axis no longer follows it",
                          coordinate->place.path));
    }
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

static status check_mask(sort_plan *plan, const array *moved) {
    const node *mask = formats_mask(plan_find(plan, &moved->place));
    if (!mask || plan_moves(plan, &mask->place) || plan_leaves(plan, mask, NULL))
        return STATUS_OK;
    return plan_warn(
        plan,
        "--only leaves out %s, so the gaps of %s will look like values; name it with --carry or --leave",
        mask->place.path, moved->place.path);
}

/* Without --only, a mask is named with all else that is left behind. */
static status check_masks(sort_plan *plan) {
    for (const column *moved = plan->columns; moved < plan->columns + plan->column_count; moved++)
        if (!moved->internal)
            TRY(check_mask(plan, &moved->data));
    for (size_t d = 0; plan->records && d < plan->records->dataset_count; d++)
        TRY(check_mask(plan, &plan->records->datasets[d]->data));
    return STATUS_OK;
}

status plan_check_stale(sort_plan *plan) {
    H5_LOCKED;
    const sort_spec *spec = &plan->spec;
    text_list stale = {0};
    const bool relabels = plan_relabels_axis(plan);
    TRY(plan_check_labels(plan));
    TRY(plan_check_vectors(plan));
    if (spec->concat && !spec->write_ranks)
        TRY(concat_warn(plan));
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
    if (plan_sorts(plan) && spec->only)
        TRY(check_masks(plan));
    /* All that stays keeps the old dimension of an axis that gets a new one. */
    if (!plan_sorts(plan) || relabels)
        return tree_status(plan->tree);
    if (!spec->only && !plan_resizes_axis(plan))
        TRY(check_coordinates(plan));
    return plan_check_left_behind(plan);
}
