/* Loom files: a matrix of genes by cells, with attributes and graphs for its rows and for its columns. */
#include "formats/format.h"

static bool is_loom(const node *item) {
    const node *root = node_root(item);
    return node_child(root, "row_attrs") && node_child(root, "col_attrs");
}

/* Only the attributes of the cells and of the genes make sense as keys. */
static object_role role(node *item) {
    return item->parent && !item->parent->parent && !name_is_one_of(item->name, "row_attrs col_attrs") &&
                   is_loom(item)
               ? ROLE_FIXED
               : ROLE_DATA;
}

static dimension find_dimension(node *item, int axis) {
    if (!is_loom(item))
        return (dimension){0};
    node *root = node_root(item);
    const char *slot = node_below(root, item)->name;
    if (axis < 2 && name_is_one_of(slot, "matrix layers"))
        return dimension_in(root, axis == 0 ? "genes" : "cells");
    if (axis == 0 && name_is_one_of(slot, "row_attrs col_attrs"))
        return dimension_in(root, *slot == 'r' ? "genes" : "cells");
    return (dimension){0};
}

/* A graph's edges go from a to b. */
static dimension positions(node *dataset) {
    const node *graphs = dataset->parent->parent;
    if (!graphs || !name_is_one_of(dataset->name, "a b") ||
        !name_is_one_of(graphs->name, "row_graphs col_graphs row_edges col_edges") || !is_loom(dataset))
        return (dimension){0};
    return dimension_in(node_root(dataset), *graphs->name == 'r' ? "genes" : "cells");
}

const format_rules loom_format = {.role = role, .dimension = find_dimension, .positions = positions};
