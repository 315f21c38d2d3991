#include "formats/belongings.h"

enum { DEEPEST_NESTING = 8 };

static dimension sorted_dimension(const key_places *places) {
    return formats_dimension(places->key, places->axis);
}

/* Whether a like shape can count as evidence. */
static bool may_be_same(dimension ours, dimension theirs) {
    return dimension_same(ours, theirs) || (!ours.exhaustive && !theirs.exhaustive);
}

static bool is_excluded(const key_places *places, node *dataset) {
    return formats_role(dataset) == ROLE_PRIVATE && formats_role(places->key) != ROLE_PRIVATE;
}

/* The axes that the format gives the sorted dimension, whatever their length. */
static uint32_t named_axes(const key_places *places, node *dataset) {
    const dimension sorted = sorted_dimension(places);
    uint32_t axes = 0;
    for (int axis = 0; sorted.name && axis < dataset->dims; axis++)
        axes |= (uint32_t)dimension_same(sorted, formats_dimension(dataset, axis)) << axis;
    return axes;
}

static bool declares(const key_places *places, node *dataset) {
    return !sorted_dimension(places).is_guess && named_axes(places, dataset);
}

static bool has_other_dimensions(const key_places *places, node *dataset) {
    for (int axis = 0; axis < places->dims; axis++)
        if (!may_be_same(formats_dimension(places->key, axis), formats_dimension(dataset, axis)))
            return true;
    return false;
}

uint32_t belonging_axes(const key_places *places, node *dataset) {
    const uint32_t own = 1U << places->axis;
    if (node_same(dataset, places->key))
        return own;
    if (!node_is_dataset(dataset) || is_excluded(places, dataset) || formats_offsets(dataset).dataset ||
        formats_role(dataset) == ROLE_OPAQUE)
        return 0;
    uint32_t axes = named_axes(places, dataset);
    for (int axis = 0; axis < dataset->dims; axis++)
        if (dataset->sides[axis] != places->key->sides[places->axis])
            axes &= ~(1U << axis);
    /* Each row of a matrix gets an order of its own, so only what has the same rows can follow. */
    if (places->dims == 1 && axes)
        return axes;
    if (!node_fits(dataset, places->key, places->dims))
        return 0;
    if (axes && !(axes & own))
        return axes;
    return has_other_dimensions(places, dataset) ? 0 : own;
}

uint32_t belonging_likely_axes(const key_places *places, node *dataset) {
    const uint64_t length = places->key->sides[0];
    uint32_t axes = 0;
    for (int axis = 0; places->dims == 1 && length > 1 && dataset && axis < dataset->dims; axis++)
        if (dataset->sides[axis] == length && !formats_dimension(dataset, axis).name &&
            !(axis > 0 && axis == dataset->dims - 1 && formats_is_named_vectors(dataset)))
            axes |= 1U << axis;
    if (!axes || node_same(dataset, places->key) || formats_offsets(dataset).dataset)
        return 0;
    /* Notes and bookkeeping have any shape. */
    const object_role role = formats_role(dataset);
    if (role == ROLE_PRIVATE || (role == ROLE_FIXED && !formats_dimension(dataset, 0).name))
        return 0;
    return axes & ~belonging_axes(places, dataset);
}

bool belonging_labels_axis(const key_places *places, node *dataset) {
    return node_is_dataset(dataset) && !is_excluded(places, dataset) && named_axes(places, dataset) &&
           belonging_axes(places, dataset) != 1U << places->axis && !belonging_obstacle(places, dataset);
}

static bool has_row_for_each_place(const key_places *places, const row_offsets *offsets) {
    const uint64_t count = offsets->dataset->sides[0], length = places->key->sides[0];
    return ((count == length && !offsets->needs_zero) || (count == length + 1 && !offsets->are_counts)) &&
           (!node_same(offsets->dataset, places->key) ||
            (offsets->are_counts && !places->key->tree->older_rules)) &&
           may_be_same(sorted_dimension(places), formats_dimension(offsets->dataset, 0));
}

/* Follows a dataset's offsets outward, until some have a row for each place. */
static bool find_offsets(const key_places *places, node *dataset, int depth, belonging *part) {
    const offsets_list all = depth < DEEPEST_NESTING ? offsets_of(dataset) : (offsets_list){0};
    for (size_t i = 0; i < all.count; i++) {
        const row_offsets *offsets = all.items[i];
        /* Only the likeliest is followed further, which bounds the search. */
        if (!(i == 0 && offsets->declared && find_offsets(places, offsets->dataset, depth + 1, part)) &&
            !has_row_for_each_place(places, offsets) &&
            !(i == 0 && !offsets->declared && find_offsets(places, offsets->dataset, depth + 1, part)))
            continue;
        const bool is_outermost = part->offsets.count == 0;
        if (offsets->member || (offsets->are_counts && !is_outermost) || part->by_counts)
            part->obstacle =
                tree_format(dataset->tree, "its rows are given by %s, which is no dataset of offsets",
                            offsets_path(offsets));
        part->by_counts |= offsets->are_counts;
        if (is_outermost)
            part->is_declared = declares(places, offsets->dataset);
        part->is_declared &= offsets->declared;
        node_list_add(&part->offsets, offsets->dataset);
        return true;
    }
    return false;
}

/* Inner offsets belong to the part whose rows they cut. */
static bool serves_as_offsets(const key_places *places, node *dataset) {
    const row_offsets *offsets = offsets_in(dataset);
    belonging outer = {0};
    return offsets && !offsets->member && (offsets->declared || !offsets->are_counts) &&
           !node_same(dataset, places->key) &&
           (offsets->declared || has_row_for_each_place(places, offsets) ||
            find_offsets(places, dataset, 1, &outer));
}

const char *belonging_obstacle(const key_places *places, node *dataset) {
    const dimension sorted = sorted_dimension(places);
    if (dataset->unreadable) {
        /* netCDF names dimensions in attributes, which are out of reach too. */
        const dimension theirs = formats_dimension(dataset, places->axis);
        return may_be_same(sorted, theirs) || !sorted.home ? dataset->unreadable : NULL;
    }
    /* netCDF shows a variable at its dimensions' full length, though it stores only the steps written. */
    if (!sorted.exhaustive || !named_axes(places, dataset))
        return NULL;
    for (int axis = 0; places->dims > 1 && axis < places->dims; axis++)
        if (!dimension_same(formats_dimension(places->key, axis), formats_dimension(dataset, axis)))
            return NULL;
    if (node_says(dataset, "PSEUDOATOM", "object"))
        return "it is a pickle, which pandas avoids when it saves with format='table'";
    return formats_role(dataset) == ROLE_OPAQUE
               ? "its format stores it in a form that rowsort cannot take apart"
               : "it has the key's dimensions, but is stored with another length";
}

/* Beside the key, offsets that nothing ties to a dataset of the table's length fit the key just as well. */
static bool may_be_column(const key_places *places, const belonging *part) {
    const row_offsets *inner = offsets_in(part->offsets.items[part->offsets.count - 1]);
    return part->axes && part->dataset->sides[0] > 1 &&
           node_same(part->dataset->parent, places->key->parent) && inner && !inner->declared &&
           !node_same(inner->target, part->dataset) && !places->key->tree->older_rules;
}

/* False if the dataset has nothing to do with the places. */
static bool describe_part(const key_places *places, node *dataset, belonging *part) {
    *part = (belonging){.dataset = dataset};
    if (!dataset || node_is_group(dataset))
        return false;
    part->holds_positions = dimension_same(sorted_dimension(places), formats_positions(dataset));
    if (is_excluded(places, dataset))
        return part->is_declared = part->holds_positions;
    if (node_is_dataset(dataset) && places->dims == 1 && serves_as_offsets(places, dataset))
        return false;
    part->axes = belonging_axes(places, dataset);
    /* Uneven rows may happen to have as many elements as there are places. */
    if (places->dims == 1 && !node_same(dataset, places->key) && formats_role(dataset) != ROLE_OPAQUE &&
        !(part->axes && sorted_dimension(places).name && named_axes(places, dataset)) &&
        find_offsets(places, dataset, 0, part)) {
        part->may_be_column = may_be_column(places, part);
        part->axes = 0;
    }
    if (!part->axes && !part->offsets.count)
        part->obstacle = belonging_obstacle(places, dataset);
    if (!part->offsets.count)
        part->is_declared =
            part->axes || part->obstacle ? declares(places, dataset) : !sorted_dimension(places).is_guess;
    return part->axes || part->offsets.count || part->holds_positions || part->obstacle;
}

belonging_list belongings_below(const key_places *places, node *group) {
    belonging_list parts = {0};
    const node_list all = node_descendants(group);
    for (size_t i = 0; i < all.count; i++) {
        belonging part;
        if (describe_part(places, all.items[i], &part) &&
            tree_note(group->tree, POOL_EXTEND(group->tree->file.owner, parts.items, parts.count)))
            parts.items[parts.count++] = part;
    }
    return parts;
}

node *belongings_home(const key_places *places) {
    node *home = sorted_dimension(places).home, *group = places->key->parent;
    if (home)
        return home;
    /* A vector may be a group of its components, in any format. */
    const bool is_component = name_is_one_of(places->key->name, "x y z") && node_child(group, "x") &&
                              node_child(group, "y") && node_children(group).count <= 4;
    return group->parent && (is_component || formats_is_column(group)) ? group->parent : group;
}
