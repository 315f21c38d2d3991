/* AnnData's .h5ad files. Version 0.8 and later keep a categorical or nullable column in a group. In 0.7 a
 * categorical is a dataset of codes that refers to its categories. Before that obs and var were compound
 * datasets, with their categories under /uns. */
#include "formats/format.h"

static bool is_categorical(const node *group) {
    return node_says(group, "encoding-type", "categorical") ||
           (node_child(group, "codes") && node_child(group, "categories"));
}

static bool is_nullable(const node *group) {
    return strncmp(node_text(group, "encoding-type"), "nullable-", strlen("nullable-")) == 0;
}

static bool holds_codes(const node *dataset, const char *member) {
    if (member)
        return name_is_one_of(dataset->name, "obs var raw.var") &&
               node_sibling(dataset, tree_format(dataset->tree, "uns/%s_categories", member));
    const node_attribute *categories = node_find_attribute(dataset, "categories");
    return (node_is_named(dataset, "codes") && is_categorical(dataset->parent)) ||
           (categories && categories->target != HADDR_UNDEF);
}

static status read_values(value_query *query) {
    const node *dataset = query->dataset, *mask = NULL;
    if (query->read.kind == NUMBER_SIGNED && holds_codes(dataset, query->member))
        values_imply_gap(query, -1);
    if (node_is_named(dataset, "values") && is_nullable(dataset->parent))
        mask = node_sibling(dataset, "mask");
    if (mask)
        query->meaning.mask = mask->place.path;
    return STATUS_OK;
}

const format_rules anndata_format = {.read_values = read_values};
