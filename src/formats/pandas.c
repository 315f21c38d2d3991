/* pandas' HDFStore. Its table format is one PyTables table, whose attributes give each member's type. Its
 * fixed format has a block of values for each type, with the labels of the rows and columns beside them. */
#include "formats/format.h"

static bool is_in_store(const node *dataset) {
    return node_find_attribute(dataset->parent, "pandas_type") != NULL;
}

static bool is_time_type(const char *type) {
    return name_starts_with(type, "datetime64") || name_starts_with(type, "timedelta64");
}

static const char *member_text(const node *table, const char *member, const char *suffix) {
    return node_text(table, tree_format(table->tree, "%s_%s", member, suffix));
}

const char *pandas_time_type(const node *dataset, const char *member) {
    const char *type = member ? member_text(dataset, member, "dtype") : node_text(dataset, "value_type");
    const char *index_type = member ? member_text(dataset, member, "kind") : node_text(dataset, "kind");
    return is_time_type(type) ? type : is_time_type(index_type) ? index_type : "";
}

/* In the fixed format, a MultiIndex has codes in datasets such as axis1_label0. */
static bool holds_index_codes(const node *dataset) {
    return is_in_store(dataset) && strstr(dataset->name, "_label");
}

static status read_values(value_query *query) {
    const node *dataset = query->dataset;
    if (*pandas_time_type(dataset, query->member) || node_says(dataset, "index_class", "period"))
        values_imply_not_a_time(query);
    if (query->member ? strcmp(member_text(dataset, query->member, "meta"), "category") == 0
                      : holds_index_codes(dataset))
        values_imply_gap(query, -1);
    return STATUS_OK;
}

const char *pandas_missing_text(const node *table, const char *member) {
    const node_attribute *text = node_find_attribute(table->parent, "nan_rep");
    if (!is_in_store(table) || !member || strcmp(member, "index") == 0 || table->tree->older_rules)
        return NULL;
    return text && text->text && strcmp(text->text, "N.") != 0 ? text->text : "nan"; /* the pickle of None */
}

static bool is_fixed_frame(const node *group) {
    return name_is_one_of(node_text(group, "pandas_type"), "frame series");
}

static object_role role(node *item) {
    if (node_is_named(item, "meta") && is_in_store(item))
        return ROLE_PRIVATE; /* a table's categories */
    if (!is_fixed_frame(item->parent))
        return ROLE_DATA;
    if (name_starts_with(item->name, "axis0") || strstr(item->name, "_items") || strstr(item->name, "_level"))
        return ROLE_PRIVATE;
    if (node_says(item, "PSEUDOATOM", "object"))
        return ROLE_OPAQUE; /* one pickle of the whole block */
    return name_starts_with(item->name, "block") ? ROLE_BLOCK : ROLE_DATA;
}

static dimension find_dimension(node *item, int axis) {
    if (!is_fixed_frame(item->parent))
        return (dimension){0};
    return dimension_in(item->parent, axis == 0 && role(item) != ROLE_PRIVATE ? "rows" : "columns");
}

/* The dataset that has another word in its name, as block0_items is to block0_values. */
static node *find_renamed(const node *dataset, const char *word, const char *other) {
    const char *name = dataset->name, *at = strstr(name, word);
    if (!at)
        return NULL;
    return node_sibling(
        dataset, tree_format(dataset->tree, "%.*s%s%s", (int)(at - name), name, other, at + strlen(word)));
}

static void find_labels(const node *dataset, node_list *labels) {
    if (!is_in_store(dataset))
        return;
    node_list_add(labels, find_renamed(dataset, "_values", "_items"));
    node_list_add(labels, find_renamed(dataset, "_label", "_level"));
    for (size_t m = 0; m < dataset->member_count; m++)
        node_list_add(labels, node_sibling(dataset, tree_format(dataset->tree, "meta/%s/meta/table",
                                                                dataset->members[m].name)));
}

/* These give the unit and the zone of times, the length of periods, and the names of the columns in a table's
 * member. Only of plain times and durations is `freq` known to be a mere hint. A table has it in `info`. */
static bool explains_values(const node *holder, const char *attribute) {
    if (node_find_attribute(holder, "pandas_type"))
        return name_is_one_of(attribute, "info nan_rep encoding");
    return is_in_store(holder) &&
           (name_is_one_of(attribute, "value_type kind index_class tz") ||
            name_ends_with(attribute, "_dtype") || name_ends_with(attribute, "_kind") ||
            name_ends_with(attribute, "_meta") ||
            (strcmp(attribute, "freq") == 0 &&
             (node_says(holder, "index_class", "period") || !*pandas_time_type(holder, NULL))));
}

/* The attribute is a pickle, and "N." is that of None. */
static status find_stale(stale_query *query) {
    node *index = query->dataset;
    if (!is_fixed_frame(index->parent) || node_says(index, "freq", "N.") ||
        node_says(index, "index_class", "period"))
        return STATUS_OK;
    return stale_remove(query, index, "freq", "claims evenly spaced times");
}

const format_rules pandas_format = {.find_stale = find_stale,
                                    .read_values = read_values,
                                    .role = role,
                                    .dimension = find_dimension,
                                    .find_labels = find_labels,
                                    .explains_values = explains_values};
