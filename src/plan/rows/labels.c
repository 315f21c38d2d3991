/* When each row gets an order of its own, the labels of the sorted axis no longer fit any of them. Nor does
 * what is left fit an axis that --top resizes. */
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"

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

static bool is_used_by_what_stays(const sort_plan *plan, node *moved) {
    const dimension sorted = formats_dimension(moved, plan->axis);
    const node_list all = node_descendants(node_root(moved));
    for (size_t i = 0; i < all.count; i++)
        if (stays_along(plan, all.items[i], sorted))
            return true;
    return false;
}

bool plan_relabels_axis(const sort_plan *plan) {
    haddr_t checked = HADDR_UNDEF;
    for (size_t c = 0; mixes_axis(plan) && c < plan->column_count; c++) {
        node *moved = plan_find(plan, &plan->columns[c].data.place);
        const haddr_t scale = moved && moved->scales ? moved->scales[plan->axis] : HADDR_UNDEF;
        if (scale == HADDR_UNDEF || scale == checked)
            continue;
        if (is_used_by_what_stays(plan, moved))
            return true;
        checked = scale;
    }
    return false;
}

/* A joined or split output omits what is left. Its reader does without a netCDF variable, and without any
 * part of AnnData but an index. */
static bool can_be_omitted(const sort_plan *plan, dimension sorted, node *item) {
    const node *holder = formats_is_column(item->parent) ? item->parent : item;
    return (plan->spec.concat || plan->spec.split) && (item->scales || anndata_names_of_cells(sorted.home)) &&
           !node_says(item, "CLASS", "DIMENSION_SCALE") && !node_says(holder->parent, "_index", holder->name);
}

/* A reader takes no table whose parts differ in length. Simulation codes read each dataset by itself. */
static status check_left_lengths(sort_plan *plan) {
    const dimension sorted = formats_dimension(plan_places(plan).key, plan->axis);
    const bool resizes =
        plan->spec.top && plan_resizes_axis(plan) && !plan->spec.only && !plan_leaves_all(plan);
    const node_list all =
        node_descendants(resizes && sorted.exhaustive && plan->left.count > 0 ? sorted.home : NULL);
    for (size_t i = 0; i < all.count && strcmp(sorted.name, "particles") != 0; i++) {
        node *item = all.items[i];
        const bool is_matrix = sparse_is_matrix(item);
        const node *part = is_matrix ? node_child(item, "indices") : item;
        if (!plan_leaves(plan, part, NULL) || plan_moves(plan, &part->place) ||
            records_find(plan, &part->place) || formats_role(item) == ROLE_PRIVATE ||
            formats_offsets(item).dataset || node_is_named(node_below(sorted.home, item), "uns") ||
            can_be_omitted(plan, sorted, item))
            continue;
        for (int axis = 0; axis < (is_matrix ? 2 : item->dims); axis++)
            if (dimension_same(sorted, formats_dimension(item, axis)))
                return fail(
                    STATUS_BAD_INPUT,
                    "%s is left, so it would keep the old number of %s, and the format's reader takes no "
                    "such file; --only writes the result without it",
                    item->place.path, sorted.name);
    }
    return STATUS_OK;
}

status plan_check_labels(sort_plan *plan) {
    const key_places places = plan_places(plan);
    const dimension sorted = mixes_axis(plan) ? formats_dimension(places.key, plan->axis) : (dimension){0};
    const node_list all = node_descendants(sorted.home);
    for (size_t i = 0; i < all.count; i++) {
        node *label = all.items[i];
        if (stays_along(plan, label, sorted) && !belonging_axes(&places, label) &&
            !plan_leaves(plan, label, NULL))
            return fail(
                STATUS_BAD_INPUT,
                "each row of %s would get its own order of the %s, which %s labels, and the format has "
                "no way to say so; --write-ranks gives their ranks instead, and --only writes the "
                "sorted rows without those labels",
                places.key->place.path, sorted.name, label->place.path);
    }
    TRY(check_left_lengths(plan));
    return tree_status(plan->tree);
}
