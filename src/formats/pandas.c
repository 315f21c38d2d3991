/* pandas' HDFStore. Its table format is one PyTables table, whose attributes give each member's type. Its
 * fixed format has a block of values for each type, with the labels of the rows and columns beside them. */
#include "formats/format.h"

static bool is_time_type(const char *type) {
    return strncmp(type, "datetime64", strlen("datetime64")) == 0 ||
           strncmp(type, "timedelta64", strlen("timedelta64")) == 0;
}

static const char *member_text(const value_query *query, const char *suffix) {
    return node_text(query->dataset, tree_format(query->dataset->tree, "%s_%s", query->member, suffix));
}

/* In the fixed format, a MultiIndex has codes in datasets such as axis1_label0. */
static bool holds_index_codes(const node *dataset) {
    return node_find_attribute(dataset->parent, "pandas_type") && strstr(dataset->name, "_label");
}

static status read_values(value_query *query) {
    const node *dataset = query->dataset;
    const char *type = query->member ? member_text(query, "dtype") : node_text(dataset, "value_type");
    const char *index_type = query->member ? member_text(query, "kind") : node_text(dataset, "kind");
    if (is_time_type(type) || is_time_type(index_type) || node_says(dataset, "index_class", "period"))
        values_imply_not_a_time(query);
    if (query->member ? strcmp(member_text(query, "meta"), "category") == 0 : holds_index_codes(dataset))
        values_imply_gap(query, -1);
    return STATUS_OK;
}

const format_rules pandas_format = {.read_values = read_values};
