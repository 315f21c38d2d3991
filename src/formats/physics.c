/* Three layouts of events in particle physics.
 *
 * - IceTray has a table NAME with several records for each event, and their start and stop in
 *   /__I3Index__/NAME.
 * - In LEGEND's LH5, an uneven column is a group with flattened_data and cumulative_length.
 * - SPANet has padded matrices of jets under /INPUTS, and under /TARGETS each event's positions of jets. */
#include "formats/format.h"

static bool is_lh5_column(node *group) {
    return node_child(group, "flattened_data") && node_child(group, "cumulative_length");
}

static size_t count_matrix_groups(node *inputs) {
    const node_list groups = node_children(inputs);
    size_t count = 0;
    for (size_t i = 0; i < groups.count; i++) {
        const node_list members = node_children(groups.items[i]);
        count += members.count > 0 && members.items[0]->dims > 1;
    }
    return count;
}

/* With several kinds of jet, SPANet's positions count through all of them, which --remap cannot follow. */
static object_role role(node *item) {
    if (node_is_named(item, "INPUTS") && node_sibling(item, "TARGETS") && count_matrix_groups(item) > 1)
        return ROLE_FIXED;
    return node_is_named(item, "__I3Index__") ? ROLE_PRIVATE : ROLE_DATA;
}

static bool describe_offsets(row_offsets *found) {
    const node *dataset = found->dataset;
    if (node_is_named(dataset, "cumulative_length")) {
        found->target = node_sibling(dataset, "flattened_data");
        if (is_lh5_column(found->target))
            found->target = node_child(found->target, "cumulative_length");
    } else if (node_is_named(dataset->parent, "__I3Index__")) {
        found->member = node_find_member(dataset, "stop");
        found->target = found->member ? node_sibling(dataset->parent, dataset->name) : NULL;
    }
    return found->target != NULL;
}

static bool is_in_slot(node *item, const char *slot) {
    const node *root = node_root(item);
    return node_is_named(node_below(root, item), slot) && node_child(root, "INPUTS") &&
           node_child(root, "TARGETS");
}

static dimension find_dimension(node *item, int axis) {
    node *table = item->parent->parent;
    if (axis == 0 && table && node_is_named(item, "flattened_data") && is_lh5_column(item->parent))
        return (dimension){"elements of uneven rows", table->place.address, table, .is_guess = true};
    if (axis != 1 || !is_in_slot(item, "INPUTS"))
        return (dimension){0};
    node *root = node_root(item);
    return (dimension){.name = "jets",
                       .id = root->place.address,
                       .is_guess = role(node_child(root, "INPUTS")) == ROLE_FIXED};
}

static dimension positions(node *dataset) {
    if (!is_in_slot(dataset, "TARGETS") || name_is_one_of(dataset->name, "MASK WEIGHT"))
        return (dimension){0};
    return (dimension){.name = "jets", .id = node_root(dataset)->place.address};
}

const format_rules physics_format = {
    .role = role, .dimension = find_dimension, .positions = positions, .describe_offsets = describe_offsets};
