/* MATLAB's files of version 7.3. Each array has its axes reversed, and its class in an attribute. */
#include "formats/format.h"

bool matlab_wrote(const node *dataset) {
    return node_find_attribute(dataset, "MATLAB_class") != NULL;
}

/* Text, objects and empty arrays are all stored as integers. */
static object_role role(node *item) {
    if (node_is_named(item, "#refs#") || node_is_named(item, "#subsystem#"))
        return ROLE_PRIVATE;
    return node_says(item, "MATLAB_class", "char") || node_find_attribute(item, "MATLAB_empty") ||
                   node_find_attribute(item, "MATLAB_object_decode") ||
                   node_find_attribute(item, "MATLAB_sparse")
               ? ROLE_FIXED
               : ROLE_DATA;
}

/* A sparse matrix has its columns' offsets in jc, and its row numbers in ir. */
static bool describe_offsets(row_offsets *found) {
    found->target = found->dataset->parent;
    return node_is_named(found->dataset, "jc") && node_find_attribute(found->target, "MATLAB_sparse");
}

const format_rules matlab_format = {.role = role, .describe_offsets = describe_offsets};
