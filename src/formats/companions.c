#include "formats/companions.h"

const char *const naming_attributes[] = {
    "coordinates",  "ancillary_variables", "bounds",        "climatology",
    "grid_mapping", "cell_measures",       "formula_terms", NULL};

static void add_datasets(node_list *found, node *item) {
    const node_list all = node_is_group(item) ? node_descendants(item) : (node_list){&item, 1};
    for (size_t i = 0; i < all.count; i++)
        if (node_is_dataset(all.items[i]))
            node_list_add(found, all.items[i]);
}

static void add_index(node_list *found, node *frame) {
    if (*node_text(frame, "_index"))
        add_datasets(found, node_child(frame, node_text(frame, "_index")));
}

node_list companions_index(node *frame) {
    node_list found = {0};
    add_index(&found, frame);
    return found;
}

static bool is_pandas_frame(const node *group) {
    return name_is_one_of(node_text(group, "pandas_type"), "frame series");
}

node_list companions_of_places(node *dataset) {
    dataset = node_resolved(dataset);
    node *group = dataset->parent;
    const bool in_column = formats_is_column(group);
    node_list found = companions_index(in_column ? group->parent : group);
    const node *home = formats_dimension(sparse_is_matrix(group) ? group : dataset, 0).home;
    add_index(&found, node_child(home, "obs"));
    add_index(&found, node_child(home, "var"));
    if (is_pandas_frame(group) || (in_column && node_child(group, "mask")))
        add_datasets(&found, group);
    if (sparse_is_matrix(group) && name_is_one_of(dataset->name, "data indices")) {
        node_list_add(&found, node_child(group, "data"));
        node_list_add(&found, node_child(group, "indices"));
    }
    netcdf_find_named(dataset, "bounds", &found);
    netcdf_find_named(dataset, "climatology", &found);
    return found;
}

node_list companions_of_entries(node *dataset) {
    static const char *const matrix[] = {"data", "indices", "indptr"}, *const graph[] = {"a", "b", "w"};
    const bool in_matrix = node_is_named(dataset, "indices") && sparse_is_matrix(dataset->parent);
    const bool in_graph = name_is_one_of(dataset->name, "a b") && node_sibling(dataset, "a") &&
                          node_sibling(dataset, "b") && formats_positions(dataset).name &&
                          formats_positions(dataset).home == node_root(dataset) &&
                          node_child(node_root(dataset), "col_attrs");
    node_list found = {0};
    for (size_t i = 0; (in_matrix || in_graph) && i < sizeof matrix / sizeof *matrix; i++)
        node_list_add(&found, node_sibling(dataset, in_matrix ? matrix[i] : graph[i]));
    return found;
}

node_list companions_named(node *dataset) {
    node_list found = {0};
    for (const char *const *name = naming_attributes; *name; name++)
        netcdf_find_named(node_resolved(dataset), *name, &found);
    return found;
}

node_list companions_labels(node *dataset) {
    dataset = node_resolved(dataset);
    node_list found = formats_labels(dataset);
    if (formats_is_column(dataset->parent))
        node_list_add(&found, node_sibling(dataset, "categories"));
    if (node_is_named(dataset, "indptr") && sparse_is_matrix(dataset->parent))
        node_list_add(&found, node_sibling(dataset, "shape"));
    return found;
}

static void add_dimension(dimension added, dimension *found, size_t *count) {
    for (size_t i = 0; i < *count; i++)
        if (dimension_same(found[i], added))
            return;
    if (added.home && added.exhaustive && *count < MOST_DIMENSIONS)
        found[(*count)++] = added;
}

void companions_dimensions(node *dataset, dimension *found, size_t *count) {
    static const char *const tables[] = {"obs", "var", "row_attrs", "col_attrs"};
    node *item = sparse_is_matrix(dataset->parent) && name_is_one_of(dataset->name, "data indices indptr")
                     ? dataset->parent
                     : dataset;
    for (int axis = 0; axis < (item == dataset ? dataset->dims : 2); axis++)
        add_dimension(formats_dimension(item, axis), found, count);
    const node *home = formats_dimension(item, 0).home;
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        add_dimension(formats_dimension(node_child(home, tables[i]), 0), found, count);
}

void companions_along(dimension along, node_list *found) {
    const node_list all = node_descendants(along.home);
    for (size_t i = 0; i < all.count; i++) {
        node *item = all.items[i];
        const dimension second = formats_dimension(item, 1);
        if (dimension_same(along, formats_dimension(item, 0)) && !formats_offsets(item).dataset &&
            (!second.name || dimension_same(along, second)))
            node_list_add(found, item);
    }
}

static const char *first_lacking(node_list needed) {
    for (size_t i = 0; i < needed.count; i++)
        if (!needed.items[i]->copy && formats_role(needed.items[i]) != ROLE_PRIVATE)
            return needed.items[i]->place.path;
    return NULL;
}

const char *companions_lacking(node *group) {
    if (node_find_attribute(group, "nwb_version"))
        return "the rest of the session";
    const node_list members = node_children(group);
    bool has_any = false;
    for (size_t i = 0; i < members.count; i++)
        has_any |= members.items[i]->copy != NULL;
    node_list needed = has_any ? companions_index(group) : (node_list){0};
    if (is_pandas_frame(group) || name_starts_with(node_text(group, "encoding-type"), "nullable-") ||
        (sparse_is_matrix(group) && node_find_attribute(group, "encoding-type")))
        add_datasets(&needed, group);
    if (node_says(group, "encoding-type", "MuData")) {
        const node_list modalities = node_children(node_child(group, "mod"));
        add_index(&needed, node_child(group, "obs"));
        for (size_t i = 0; i < modalities.count; i++)
            add_index(&needed, node_child(modalities.items[i], "obs"));
    }
    if (!group->parent && node_child(group, "row_attrs") && node_child(group, "col_attrs")) {
        node_list_add(&needed, node_child(group, "matrix"));
        node_list_add(&needed, node_child(group, "row_attrs"));
        node_list_add(&needed, node_child(group, "col_attrs"));
    }
    return first_lacking(needed);
}

bool companions_is_rigid(node *dataset, int axis) {
    node *group = formats_is_column(dataset->parent) ? dataset->parent->parent : dataset->parent;
    return node_find_attribute(group, "pandas_type") || node_find_attribute(group, "column-order") ||
           (sparse_is_matrix(group) && node_find_attribute(group, "encoding-type")) ||
           (dataset->member_count > 0 && formats_dimension(dataset, axis).home && node_is_named(group, ""));
}

bool companions_is_mark(const char *attribute) {
    return name_is_one_of(attribute, "encoding-type encoding-version _index column-order mod-order "
                                     "h5sparse_format h5sparse_shape pandas_type nwb_version neurodata_type "
                                     "namespace object_id colnames");
}
