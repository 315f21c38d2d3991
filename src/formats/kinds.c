/* Puts each question to every format. */
#include "formats/format.h"

/* Where formats disagree, the earlier one wins. netCDF comes first because _Unsigned decides how every other
 * value is read. */
static const format_rules *const formats[] = {&netcdf_format, &anndata_format, &pandas_format, &odim_format};
enum { FORMAT_COUNT = sizeof formats / sizeof(format_rules *) };

status formats_read_values(value_query *query) {
    for (size_t f = 0; f < FORMAT_COUNT; f++)
        if (formats[f]->read_values)
            TRY(formats[f]->read_values(query));
    return tree_status(query->dataset->tree);
}

object_role formats_role(node *item) {
    item = node_resolved(item);
    object_role role = item && item->parent ? formats_role(item->parent) : ROLE_DATA;
    for (size_t f = 0; item && role == ROLE_DATA && f < FORMAT_COUNT; f++)
        role = formats[f]->role ? formats[f]->role(item) : ROLE_DATA;
    return role;
}

bool formats_is_column(node *group) {
    for (size_t f = 0; node_is_group(group) && f < FORMAT_COUNT; f++)
        if (formats[f]->is_column && formats[f]->is_column(node_resolved(group)))
            return true;
    return false;
}

const char *formats_dimension(node *dataset, int axis) {
    const char *name = NULL;
    for (size_t f = 0; node_is_dataset(dataset) && axis < dataset->dims && !name && f < FORMAT_COUNT; f++)
        name = formats[f]->dimension ? formats[f]->dimension(node_resolved(dataset), axis) : NULL;
    return name;
}

node_list formats_relatives(node *dataset) {
    node_list relatives = {0};
    for (size_t f = 0; dataset && f < FORMAT_COUNT; f++)
        if (formats[f]->add_relatives)
            formats[f]->add_relatives(node_resolved(dataset), &relatives);
    return relatives;
}

status formats_find_stale(stale_query *query) {
    for (size_t f = 0; f < FORMAT_COUNT; f++)
        if (formats[f]->find_stale)
            TRY(formats[f]->find_stale(query));
    return tree_status(query->key->tree);
}
