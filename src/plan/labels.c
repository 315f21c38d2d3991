/* When each row gets an order of its own, the labels of the sorted axis no longer fit any of them. */
#include "plan/neighbours.h"

static bool mixes_axis(const sort_plan *plan) {
    return plan->shape.dims > 1 && plan_sorts(plan) && !plan->spec.only && !plan_leaves_all(plan);
}

/* Whether the dataset has the dimension, and keeps its order. */
static bool stays_along(const sort_plan *plan, node *dataset, dimension sorted) {
    bool has_it = false;
    for (int axis = 0; axis < dataset->dims; axis++)
        has_it |= dimension_same(sorted, formats_dimension(dataset, axis));
    return has_it && !plan_moves(plan, &dataset->place) &&
           !(formats_role(dataset) == ROLE_PRIVATE && node_says(dataset, "CLASS", "DIMENSION_SCALE"));
}

bool plan_relabels_axis(const sort_plan *plan) {
    node *key_node = mixes_axis(plan) ? plan_places(plan).key : NULL;
    const dimension sorted = formats_dimension(key_node, plan->axis);
    const node_list all = key_node && key_node->scales && key_node->scales[plan->axis] != HADDR_UNDEF
                              ? node_descendants(node_root(key_node))
                              : (node_list){0};
    for (size_t i = 0; i < all.count; i++)
        if (stays_along(plan, all.items[i], sorted))
            return true;
    return false;
}

status plan_check_labels(sort_plan *plan) {
    const key_places places = plan_places(plan);
    const dimension sorted = mixes_axis(plan) ? formats_dimension(places.key, plan->axis) : (dimension){0};
    const node_list all = node_descendants(sorted.home);
    for (size_t i = 0; i < all.count; i++) {
        node *label = all.items[i];
        if (stays_along(plan, label, sorted) && !parts_axes(&places, label) &&
            !plan_leaves(plan, label, NULL))
            return fail(
                STATUS_BAD_INPUT,
                "each row of %s would get its own order of the %s, which %s labels, and the format has "
                "no way to say so; --write-ranks gives their ranks instead, and --only writes the "
                "sorted rows without those labels",
                places.key->place.path, sorted.name, label->place.path);
    }
    return tree_status(plan->tree);
}
