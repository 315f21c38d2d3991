/* MuData's .h5mu files: an AnnData in each group of `mod`, and tables of all their observations and
 * variables. obsmap/NAME has each observation's place in the modality NAME, counted from 1, or 0; likewise
 * varmap. A modality whose map is 1, 2, 3 and so on shares that dimension with the whole. */
#include "formats/format.h"
#include "formats/integers.h"

static const char *maps_of(const char *dimension_name) {
    return strcmp(dimension_name, "observations") == 0 ? "obsmap"
           : strcmp(dimension_name, "variables") == 0  ? "varmap"
                                                       : NULL;
}

static node *find_map(const node *modality, const char *dimension_name) {
    const char *maps = maps_of(dimension_name);
    if (!maps || !node_is_named(modality->parent, "mod") || modality->tree->older_rules)
        return NULL;
    node *map = node_child(node_sibling(modality->parent, maps), modality->name);
    return map && map->is_integer ? map : NULL;
}

static status read_whether_in_order(const node *map, bool *in_order) {
    SCOPED_INTEGER_READER(reader);
    TRY(integer_reader_open(map, NULL, &reader));
    bool same = true;
    for (uint64_t i = 0; same && i < box_volume(&reader.data.extent); i++) {
        int64_t value;
        TRY(integer_reader_get(&reader, i, &value));
        same = (uint64_t)value == i + 1;
    }
    *in_order = same;
    return STATUS_OK;
}

static bool is_in_order(node *map) {
    static const bool answers[] = {false, true};
    bool in_order = false;
    if (!node_notes(map, &mudata_format)) {
        tree_note(map->tree, read_whether_in_order(map, &in_order));
        node_set_notes(map, &mudata_format, &answers[in_order]);
    }
    return *(const bool *)node_notes(map, &mudata_format);
}

dimension mudata_dimension(node *anndata, const char *name) {
    node *map = find_map(anndata, name);
    return map && is_in_order(map) ? mudata_dimension(anndata->parent->parent, name)
                                   : dimension_in(anndata, name);
}

static dimension positions(node *dataset) {
    const char *name = node_is_named(dataset->parent, "obsmap") ? "observations" : "variables";
    node *modality = node_child(node_sibling(dataset->parent, "mod"), dataset->name);
    if (!node_is_group(modality) || find_map(modality, name) != dataset)
        return (dimension){0};
    dimension along = mudata_dimension(modality, name);
    along.home = modality;
    along.first = 1;
    return along;
}

static const char *depends_on(node *item, dimension along) {
    if (!node_is_group(item) || !node_is_named(item->parent, "mod") || !maps_of(along.name) ||
        !dimension_same(along, mudata_dimension(item->parent->parent, along.name)) ||
        dimension_same(along, mudata_dimension(item, along.name)))
        return NULL;
    return tree_format(item->tree, "that modality has other %s, or another order, so it cannot follow",
                       along.name);
}

static status read_values(value_query *query) {
    if (positions(query->dataset).name)
        values_imply_gap(query, 0);
    return STATUS_OK;
}

const format_rules mudata_format = {
    .read_values = read_values, .positions = positions, .depends_on = depends_on};
