/* AnnData's .h5ad files. Version 0.8 and later keep a categorical or nullable column in a group. In 0.7 a
 * categorical is a dataset of codes that refers to its categories. Before that obs and var were compound
 * datasets, with their categories under /uns. */
#include "formats/format.h"

static bool is_categorical(const node *group) {
    if (node_find_attribute(group, "encoding-type"))
        return node_says(group, "encoding-type", "categorical");
    return node_child(group, "codes") && node_child(group, "categories");
}

static bool is_nullable(const node *group) {
    return name_starts_with(node_text(group, "encoding-type"), "nullable-");
}

static node *find_member_categories(const node *table, const char *member) {
    if (!name_is_one_of(table->name, "obs var raw.var"))
        return NULL;
    return node_sibling(table, tree_format(table->tree, "uns/%s_categories", member));
}

static bool holds_codes(const node *dataset, const char *member) {
    if (member)
        return find_member_categories(dataset, member) != NULL;
    const node_attribute *categories = node_find_attribute(dataset, "categories");
    return (node_is_named(dataset, "codes") && is_categorical(dataset->parent)) ||
           (categories && categories->target != HADDR_UNDEF);
}

static void find_labels(const node *dataset, node_list *labels) {
    for (size_t m = 0; m < dataset->member_count; m++)
        node_list_add(labels, find_member_categories(dataset, dataset->members[m].name));
    if (!holds_codes(dataset, NULL))
        return;
    node *categories =
        node_sibling(dataset, is_categorical(dataset->parent)
                                  ? "categories"
                                  : tree_format(dataset->tree, "__categories/%s", dataset->name));
    /* Categories that are nullable strings are a group in their turn. */
    node_list_add(labels, node_is_group(categories) ? node_child(categories, "values") : categories);
}

static node *find_mask(const node *dataset) {
    return node_is_named(dataset, "values") && is_nullable(dataset->parent) ? node_sibling(dataset, "mask")
                                                                            : NULL;
}

static status read_values(value_query *query) {
    const node *dataset = query->dataset, *mask = find_mask(dataset);
    if (query->read.kind == NUMBER_SIGNED && holds_codes(dataset, query->member))
        values_imply_gap(query, -1);
    if (mask)
        query->meaning.mask = mask->place.path;
    return STATUS_OK;
}

static bool is_column(node *group) {
    return is_categorical(group) || is_nullable(group);
}

/* A file of MuData has several, each in a group. */
static node *find_anndata(const node *item) {
    for (node *group = item->parent; group; group = group->parent)
        if (name_is_one_of(node_text(group, "encoding-type"), "anndata MuData") ||
            (!group->parent && node_child(group, "obs") && node_child(group, "var")))
            return group;
    return NULL;
}

static object_role role(node *item) {
    if (node_is_named(item, "__categories") ||
        (node_is_named(item, "categories") && is_categorical(item->parent)))
        return ROLE_PRIVATE;
    if (!item->parent || !node_same(find_anndata(item), item->parent))
        return ROLE_DATA;
    if (node_is_named(item, "uns"))
        return ROLE_FIXED;
    return name_is_one_of(item->name, "X layers raw raw.X obsm varm raw.varm obsp varp") ? ROLE_BLOCK
                                                                                         : ROLE_DATA;
}

static dimension find_dimension(node *item, int axis) {
    node *home = find_anndata(item);
    if (!home)
        return (dimension){0};
    const node *top = node_below(home, item);
    const char *slot = top->name, *variables = "variables";
    if (node_is_named(top, "raw") || name_starts_with(slot, "raw.")) {
        slot = top == item || !node_is_named(top, "raw") ? strchrnul(slot, '.') : node_below(top, item)->name;
        slot += *slot == '.';
        variables = "raw variables";
    }
    /* Before version 0.7, scanpy kept its graphs under /uns. */
    if (node_is_named(top, "uns") && node_is_named(item->parent, "neighbors") &&
        name_is_one_of(item->name, "connectivities distances"))
        slot = "obsp";
    const int axes = name_is_one_of(slot, "X layers obsp varp") ? 2 : 1;
    if (axis >= axes)
        return (dimension){0};
    if (name_is_one_of(slot, "X layers"))
        return mudata_dimension(home, axis == 0 ? "observations" : variables);
    if (name_is_one_of(slot, "obs obsm obsp obsmap"))
        return mudata_dimension(home, "observations");
    return name_is_one_of(slot, "var varm varp varmap") ? mudata_dimension(home, variables) : (dimension){0};
}

/* The cell at which scanpy's pseudotime begins. */
static dimension positions(node *dataset) {
    node *home = node_is_named(dataset, "iroot") && node_is_named(dataset->parent, "uns")
                     ? find_anndata(dataset)
                     : NULL;
    return home && !home->tree->older_rules ? mudata_dimension(home, "observations") : (dimension){0};
}

static node *find_index(node *table) {
    node *names = node_is_group(table) ? node_child(table, node_text(table, "_index")) : table;
    names = node_is_group(names) ? node_child(names, node_child(names, "codes") ? "codes" : "values") : names;
    return node_is_dataset(names) ? names : NULL;
}

node *anndata_names_of_cells(node *group) {
    node *table = node_child(group, "obs");
    return table && node_same(find_anndata(table), group) ? find_index(table) : NULL;
}

node *anndata_names(dimension variables) {
    if (!variables.home || !name_has_word(variables.name, "variables"))
        return NULL;
    const bool raw = name_has_word(variables.name, "raw");
    return find_index(node_child(variables.home, raw ? "raw/var" : "var"));
}

/* Version 0.7 gave raw a shape of its own. */
static status find_stale(stale_query *query) {
    node *raw = node_below(find_anndata(query->dataset), query->dataset);
    const node_attribute *shape = node_is_named(raw, "raw") ? node_find_attribute(raw, "shape") : NULL;
    if (!shape || shape->count != 2 || query->as_named || query->new_length == query->length ||
        query->new_length == UNKNOWN_LENGTH || !query->sorted.name ||
        !name_has_word(query->sorted.name, "observations variables"))
        return STATUS_OK;
    return stale_set_integer(query, raw, "shape", name_has_word(query->sorted.name, "variables"),
                             query->new_length);
}

const format_rules anndata_format = {.find_stale = find_stale,
                                     .read_values = read_values,
                                     .role = role,
                                     .is_column = is_column,
                                     .dimension = find_dimension,
                                     .positions = positions,
                                     .mask = find_mask,
                                     .find_labels = find_labels};
