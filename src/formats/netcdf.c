/* netCDF-4 and the CF conventions. */
#include "formats/netcdf.h"

bool netcdf_wrote(const node *variable) {
    const node *root = node_root(variable);
    return node_find_attribute(root, "_NCProperties") || node_find_attribute(root, "_nc3_strict") ||
           node_find_attribute(variable, "_Netcdf4Dimid") ||
           node_find_attribute(variable, "_Netcdf4Coordinates");
}

static bool is_scale(const node *item) {
    return node_says(item, "CLASS", "DIMENSION_SCALE");
}

bool netcdf_is_bare_dimension(const node *item) {
    return is_scale(item) && name_starts_with(node_text(item, "NAME"), "This is a netCDF dimension but not");
}

static bool is_character(const node *item) {
    return item->dims > 0 && item->type->class == TYPE_STRING && item->type->size == 1;
}

bool netcdf_has_string_axis(node *variable) {
    if (!is_character(variable) || is_scale(variable))
        return is_character(variable) && variable->dims == 2;
    const haddr_t last = variable->scales ? variable->scales[variable->dims - 1] : HADDR_UNDEF;
    const node_list beside = last == HADDR_UNDEF ? (node_list){0} : node_children(variable->parent);
    for (size_t i = 0; i < beside.count; i++) {
        const node *other = beside.items[i];
        if (other->place.address == last && !netcdf_is_bare_dimension(other))
            return false;
        for (int axis = 0; other->scales && axis < other->dims - is_character(other); axis++)
            if (other->scales[axis] == last)
                return false;
    }
    return last != HADDR_UNDEF;
}

static object_role role(node *item) {
    if (is_scale(item))
        return netcdf_is_bare_dimension(item) ? ROLE_PRIVATE : ROLE_COORDINATE;
    if (name_is_one_of(node_text(item, "standard_name"), "latitude longitude") ||
        name_starts_with(node_text(item, "units"), "degrees_") || node_find_attribute(item, "axis"))
        return node_is_dataset(item) ? ROLE_COORDINATE : ROLE_DATA;
    return ROLE_DATA;
}

/* Outside netCDF, two scales may describe the same places in different units. */
static dimension dimension_of_scale(const node *variable, haddr_t scale) {
    if (scale == HADDR_UNDEF)
        return (dimension){0};
    return (dimension){.name = "places", .id = scale, .exhaustive = netcdf_wrote(variable)};
}

static dimension find_dimension(node *item, int axis) {
    if (is_scale(item) && axis == 0)
        return dimension_of_scale(item, item->place.address);
    return item->scales && !item->place.external ? dimension_of_scale(item, item->scales[axis])
                                                 : (dimension){0};
}

/* The dimension that an attribute names is in the variable's group, or in one above it. */
static dimension named_dimension(const node *variable, const char *attribute) {
    const char *name = node_text(variable, attribute);
    for (const node *at = variable; *name && at; at = at->parent)
        if (is_scale(node_sibling(at, name)))
            return dimension_of_scale(variable, node_sibling(at, name)->place.address);
    return (dimension){0};
}

node *netcdf_find_variable(const node *from, const char *name) {
    node *found = *name == '/' ? tree_find(from->tree, name) : NULL;
    for (const node *at = from; !found && at; at = at->parent)
        found = node_sibling(at, name);
    return node_is_dataset(found) ? found : NULL;
}

/* Names are separated by spaces, and a grid mapping's may end with a colon. */
void netcdf_find_named(const node *variable, const char *attribute, node_list *named) {
    const char *text = node_text(variable, attribute);
    for (text += strspn(text, " :"); *text; text += strspn(text, " :")) {
        const int length = (int)strcspn(text, " :");
        node *found = netcdf_find_variable(variable, tree_format(variable->tree, "%.*s", length, text));
        if (found && !node_list_has(named, found))
            node_list_add(named, found);
        text += length;
    }
}

bool netcdf_is_auxiliary(node *variable) {
    /* xarray lists in a group the coordinates that no variable names. */
    node_tree *tree = variable->tree;
    const char *listed = tree_format(tree, " %s ", node_text(variable->parent, "coordinates"));
    const node_list beside = node_children(variable->parent);
    node_list named = {0};
    for (size_t i = 0; i < beside.count; i++)
        netcdf_find_named(beside.items[i], "coordinates", &named);
    return node_list_has(&named, variable) || strstr(listed, tree_format(tree, " %s ", variable->name));
}

/* CF's indexed ragged arrays, and its compression by gathering. */
static dimension positions(node *dataset) {
    const dimension instances = named_dimension(dataset, "instance_dimension");
    return instances.name ? instances : named_dimension(dataset, "compress");
}

/* A list that gathers several dimensions counts through all of them. */
static const char *depends_on(node *item, dimension along) {
    node_list gathered = {0};
    netcdf_find_named(item, "compress", &gathered);
    for (size_t i = 0; gathered.count > 1 && i < gathered.count; i++)
        if (dimension_same(along, formats_dimension(gathered.items[i], 0)))
            return "it holds positions that count through several dimensions";
    return NULL;
}

/* CF's contiguous ragged arrays. */
static bool describe_offsets(row_offsets *found) {
    found->elements = named_dimension(found->dataset, "sample_dimension");
    found->are_counts = true;
    return found->elements.name != NULL;
}

static bool summarises_times(const stale_query *query) {
    const node_list beside = query->is_summary ? node_children(query->dataset->parent) : (node_list){0};
    for (size_t i = 0; i < beside.count; i++)
        if (is_scale(beside.items[i]) && dimension_same(query->sorted, find_dimension(beside.items[i], 0)))
            return strstr(node_text(beside.items[i], "units"), " since ");
    return false;
}

/* The extent and the steps of the coordinates, in the attributes of the ACDD convention and of CMIP. */
static status find_stale(stale_query *query) {
    static const char *const steps[] = {"frequency", "time_coverage_resolution"};
    const char *units = node_text(query->dataset, "units");
    node *root = node_root(query->dataset);
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++)
        if (!root->tree->older_rules && *node_text(root, steps[i]) && summarises_times(query))
            TRY(stale_remove(query, root, steps[i], "describes the input's times"));
    for (size_t i = 0; stale_values_change(query) && i < root->attribute_count; i++) {
        const char *name = root->attributes[i].name;
        const bool is_covered =
            name_starts_with(name, "time_coverage_")
                ? query->is_joined || strstr(units, " since ")
                : name_starts_with(name, "geospatial_") &&
                      (name_starts_with(units, "degree") || node_find_attribute(query->dataset, "positive"));
        if (is_covered && name_has_word(name, "start end duration min max bounds") &&
            !name_has_word(name, "crs"))
            TRY(stale_remove(query, root, name, "describes the input's values"));
    }
    return STATUS_OK;
}

const format_rules netcdf_format = {.find_stale = find_stale,
                                    .read_values = netcdf_read_values,
                                    .role = role,
                                    .dimension = find_dimension,
                                    .positions = positions,
                                    .depends_on = depends_on,
                                    .describe_offsets = describe_offsets};
