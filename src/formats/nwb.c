/* Neurodata Without Borders, and the HDMF tables that it is made of. A table is a group with the attribute
 * colnames. An uneven column NAME has its rows' ends in NAME_index, which may have a NAME_index_index. */
#include "formats/format.h"

static bool is_table(const node *group) {
    return node_find_attribute(group, "colnames") != NULL;
}

static bool is_time_series(const node *group) {
    return node_find_attribute(group, "neurodata_type") && node_child(group, "data") &&
           (node_child(group, "timestamps") || node_child(group, "starting_time"));
}

/* An AlignedDynamicTable has more columns in tables of its own. */
static node *outermost_table(node *table) {
    return is_table(table->parent) && node_find_attribute(table->parent, "categories") ? table->parent
                                                                                       : table;
}

/* An ordinary column may be called NAME_index too, but its type then says that it is data. */
static bool may_be_index(const node *dataset) {
    return dataset && !node_says(dataset, "neurodata_type", "VectorData") &&
           !node_says(dataset, "data_type", "VectorData");
}

static bool has_index(const node *column) {
    return may_be_index(node_sibling(column, tree_format(column->tree, "%s_index", column->name)));
}

/* The dataset NAME beside one that is called NAME and then this ending, or NULL. */
static node *find_stem(const node *item, const char *ending) {
    if (!name_ends_with(item->name, ending))
        return NULL;
    const int length = (int)(strlen(item->name) - strlen(ending));
    return node_sibling(item, tree_format(item->tree, "%.*s", length, item->name));
}

/* The numbers of an enumerated column NAME stand for the entries of NAME_elements. */
static bool is_enumerated(const node *column) {
    return node_find_attribute(column, "elements") && is_table(column->parent);
}

/* Spike times and the like are a table's data, though all else in the file keeps its order. */
static object_role role(node *item) {
    if (node_is_named(item, "specifications") && node_find_attribute(item->parent, ".specloc"))
        return ROLE_PRIVATE;
    if (is_table(item->parent) && is_enumerated(find_stem(item, "_elements")))
        return ROLE_PRIVATE;
    if (is_table(item))
        return ROLE_BLOCK;
    return !item->parent && node_find_attribute(item, "nwb_version") ? ROLE_FIXED : ROLE_DATA;
}

/* A series may link to the timestamps or the data of another, and then has that one's times. */
static dimension times_of(node *series) {
    enum { MOST_LINKS = 8 };
    if (series->tree->older_rules)
        return dimension_in(series, "times");
    node *owner = series, *timestamps = NULL;
    for (int link = 0; link < MOST_LINKS; link++) {
        node *data = node_resolved(node_child(owner, "data"));
        timestamps = node_resolved(node_child(owner, "timestamps"));
        node *next = timestamps && timestamps->parent != owner ? timestamps->parent : data->parent;
        if (next == owner || !is_time_series(next))
            break;
        owner = next;
    }
    dimension times = dimension_in(owner, "times");
    times.id = timestamps && !timestamps->place.external ? timestamps->place.address : times.id;
    return times;
}

static dimension find_dimension(node *item, int axis) {
    node *group = item->parent;
    if (axis == 0 && is_table(group) && !node_is_group(item)) {
        if (!has_index(item))
            return dimension_in(outermost_table(group), "rows");
        /* Uneven columns often have equal offsets, but only those can tell. */
        return (dimension){"elements of uneven rows", group->place.address, group, .is_guess = true};
    }
    if (!is_time_series(group))
        return (dimension){0};
    if (axis == 0 && name_is_one_of(item->name, "data timestamps control"))
        return times_of(group);
    const char *with_channels =
        axis == 0 ? "electrodes channel_conversion rois source_channels features feature_units" : "data";
    return dimension_in(axis < 2 && name_is_one_of(item->name, with_channels) ? group : NULL, "channels");
}

/* A DynamicTableRegion. */
static dimension positions(node *dataset) {
    const node_attribute *table = node_find_attribute(dataset, "table");
    if (!table || table->target == HADDR_UNDEF)
        return (dimension){0};
    return (dimension){.name = "rows", .id = table->target, .exhaustive = true};
}

/* Each element of a TimeSeriesReferenceVectorData is a stretch of some series' times. */
static bool refers_to_times(node *item, dimension along) {
    if (!node_find_member(item, "idx_start") || !node_find_member(item, "timeseries") ||
        strcmp(along.name, "times") != 0)
        return false;
    const node_list all = node_descendants(node_root(item));
    for (size_t i = 0; i < all.count; i++)
        if (is_time_series(all.items[i]) && dimension_same(along, times_of(all.items[i])) &&
            references_lead_to(item, "timeseries", all.items[i]->place.address))
            return true;
    return false;
}

static const char *depends_on(node *item, dimension along) {
    if (refers_to_times(item, along))
        return "it refers to stretches of the series by their positions";
    if (!is_time_series(item))
        return NULL;
    /* Its links lead to two series, and only one has the sorted times. */
    const bool has_times = dimension_same(along, formats_dimension(node_child(item, "timestamps"), 0));
    if (node_child(item, "timestamps") &&
        has_times != dimension_same(along, formats_dimension(node_child(item, "data"), 0)))
        return "it shares its data with one series and its timestamps with another";
    return NULL;
}

/* The reader shows data * conversion + offset. The attributes stay, so only the direction matters. */
static status read_values(value_query *query) {
    const node *data = query->dataset;
    long double conversion;
    if (node_is_named(data, "data") && is_time_series(data->parent) && !data->tree->older_rules &&
        node_number(data, "conversion", &conversion) && conversion < 0)
        query->meaning.scale = -1;
    return STATUS_OK;
}

static void find_labels(const node *column, node_list *labels) {
    if (is_enumerated(column))
        node_list_add(labels, node_sibling(column, tree_format(column->tree, "%s_elements", column->name)));
}

static bool describe_offsets(row_offsets *found) {
    const node *index = found->dataset;
    if (may_be_index(index) && (is_table(index->parent) || node_find_attribute(index, "target")))
        found->target = find_stem(index, "_index");
    return found->target != NULL;
}

static status find_stale(stale_query *query) {
    const node *data = query->dataset;
    if (query->axis != 0 || query->only || query->as_named || !node_is_named(data, "data") ||
        !is_time_series(data->parent))
        return STATUS_OK;
    return stale_refuse(query, node_sibling(data, "starting_time"), "rate", "claims evenly spaced times");
}

const format_rules nwb_format = {.find_stale = find_stale,
                                 .role = role,
                                 .dimension = find_dimension,
                                 .positions = positions,
                                 .read_values = read_values,
                                 .depends_on = depends_on,
                                 .find_labels = find_labels,
                                 .describe_offsets = describe_offsets};
