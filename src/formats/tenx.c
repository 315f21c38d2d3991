/* The matrices of 10x Genomics' Cell Ranger: a sparse matrix whose indptr runs along the barcodes, in one
 * group with those and with the features, which version 2 called genes. */
#include "formats/format.h"

static bool is_matrix(const node *group) {
    return node_child(group, "barcodes") && sparse_is_matrix(group);
}

static object_role role(node *item) {
    return node_is_named(item, "_all_tag_keys") || node_is_named(item, "target_sets") ? ROLE_PRIVATE
                                                                                      : ROLE_DATA;
}

/* A column that a tool has added goes by its length, unless both axes have that. */
static dimension dimension_of_extra(node *item) {
    node *group = item->parent;
    const bool of_barcodes = node_fits(item, node_child(group, "barcodes"), 1);
    const bool of_features = node_fits(item, node_child(group, "features/id"), 1) ||
                             node_fits(item, node_child(group, "genes"), 1);
    return dimension_in(of_barcodes != of_features && !item->tree->older_rules ? group : NULL,
                        of_barcodes ? "barcodes" : "features");
}

static dimension find_dimension(node *item, int axis) {
    node *group = item->parent;
    if (node_is_group(item))
        return is_matrix(item) ? dimension_in(item, axis == 0 ? "barcodes" : "features") : (dimension){0};
    if (axis == 0 && node_is_named(group, "features") && is_matrix(group->parent))
        return dimension_in(group->parent, "features");
    if (axis == 0 && name_is_one_of(item->name, "barcodes genes gene_names") && is_matrix(group))
        return dimension_in(group, node_is_named(item, "barcodes") ? "barcodes" : "features");
    return axis == 0 && is_matrix(group) && !node_is_named(item, "shape") ? dimension_of_extra(item)
                                                                          : (dimension){0};
}

/* Each of features/target_sets lists the features of one panel. */
static dimension positions(node *dataset) {
    const node *sets = dataset->parent;
    const bool is_set = node_is_named(sets, "target_sets") && node_is_named(sets->parent, "features") &&
                        is_matrix(sets->parent->parent) && !sets->tree->older_rules;
    return dimension_in(is_set ? sets->parent->parent : NULL, "features");
}

const format_rules tenx_format = {.role = role, .dimension = find_dimension, .positions = positions};
