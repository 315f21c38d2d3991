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

static dimension find_dimension(node *item, int axis) {
    node *group = item->parent;
    if (node_is_group(item))
        return is_matrix(item) ? dimension_in(item, axis == 0 ? "barcodes" : "features") : (dimension){0};
    if (axis == 0 && node_is_named(group, "features") && is_matrix(group->parent))
        return dimension_in(group->parent, "features");
    if (axis == 0 && name_is_one_of(item->name, "barcodes genes gene_names") && is_matrix(group))
        return dimension_in(group, node_is_named(item, "barcodes") ? "barcodes" : "features");
    return (dimension){0};
}

const format_rules tenx_format = {.role = role, .dimension = find_dimension};
