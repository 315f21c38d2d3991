/* ODIM_H5, the format of weather radars. A dataset's attributes are in a group named "what" beside it, or
 * beside one of its ancestors. */
#include "formats/format.h"

static bool is_odim(const node *item) {
    return name_starts_with(node_text(node_root(item), "Conventions"), "ODIM_H5");
}

static const node *find_holder(const node *dataset, const char *name) {
    /* A quality field does not inherit from the quantity that it rates. */
    for (const node *at = dataset; at;
         at = name_has_word(at->parent ? at->parent->name : "", "quality") ? NULL : at->parent)
        if (node_find_attribute(node_sibling(at, "what"), name))
            return node_sibling(at, "what");
    return NULL;
}

/* "undetect" is a measurement, of no echo, so it is left to the warning about gap markers. */
static status read_values(value_query *query) {
    long double nodata;
    if (!is_odim(query->dataset) || !query->dataset->is_number)
        return STATUS_OK;
    if (node_number(find_holder(query->dataset, "nodata"), "nodata", &nodata))
        values_imply_gap(query, nodata);
    values_set_packing(query, find_holder(query->dataset, "gain"), "gain", "offset");
    return STATUS_OK;
}

static object_role role(node *item) {
    return !item->parent && is_odim(item) ? ROLE_FIXED : ROLE_DATA;
}

const format_rules odim_format = {.read_values = read_values, .role = role};
