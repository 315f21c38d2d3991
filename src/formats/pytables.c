/* PyTables. A table is a compound dataset NAME, and the group _i_NAME has indexes of some of its members. */
#include "formats/format.h"

bool pytables_wrote(const node *dataset) {
    return name_is_one_of(node_text(dataset, "CLASS"), "TABLE ARRAY CARRAY EARRAY") &&
           node_find_attribute(node_root(dataset), "PYTABLES_FORMAT_VERSION") && !dataset->tree->older_rules;
}

static object_role role(node *item) {
    return name_is_one_of(node_text(item, "CLASS"), "TINDEX INDEX") ||
                   (node_is_group(item) && name_starts_with(item->name, "_i_"))
               ? ROLE_PRIVATE
               : ROLE_DATA;
}

/* PyTables does not use an index that is marked dirty, so queries stay right. */
static status find_stale(stale_query *query) {
    const node *table = query->dataset;
    if (table->member_count == 0 && !node_find_attribute(table, "CLASS"))
        return STATUS_OK;
    TRY(stale_mend_length(query, table, "NROWS"));
    node *indexes = node_sibling(table, tree_format(table->tree, "_i_%s", table->name));
    if (query->only || !node_is_group(indexes))
        return STATUS_OK;
    const node_list all = node_descendants(indexes);
    for (size_t i = 0; i < all.count; i++)
        if (node_says(all.items[i], "CLASS", "INDEX"))
            TRY(stale_set_integer(query, all.items[i], "DIRTY", 0, 1));
    return format_warn(query, table,
                       "the PyTables index %s will be stale, and is marked dirty; rebuild it with reindex()",
                       indexes->place.path);
}

const format_rules pytables_format = {.role = role, .find_stale = find_stale};
