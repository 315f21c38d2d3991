/* Puts each question to every format. */
#include "formats/format.h"

/* Where formats disagree, the earlier one wins. netCDF comes first because _Unsigned decides how every other
 * value is read. */
static const format_rules *const formats[] = {
    &netcdf_format, &ugrid_format,   &sparse_format,   &awkward_format, &anndata_format, &mudata_format,
    &nwb_format,    &pandas_format,  &pytables_format, &loom_format,    &tenx_format,    &openpmd_format,
    &gadget_format, &physics_format, &matlab_format,   &odim_format};
enum { FORMAT_COUNT = sizeof formats / sizeof(format_rules *) };

status formats_read_values(value_query *query) {
    for (size_t f = 0; f < FORMAT_COUNT; f++)
        if (formats[f]->read_values)
            TRY(formats[f]->read_values(query));
    return tree_status(query->dataset->tree);
}

object_role formats_role(node *item) {
    for (item = node_resolved(item); item; item = item->parent)
        for (size_t f = 0; f < FORMAT_COUNT; f++) {
            const object_role role = formats[f]->role ? formats[f]->role(item) : ROLE_DATA;
            if (role != ROLE_DATA)
                return role;
        }
    return ROLE_DATA;
}

bool formats_is_column(node *group) {
    for (size_t f = 0; node_is_group(group) && f < FORMAT_COUNT; f++)
        if (formats[f]->is_column && formats[f]->is_column(node_resolved(group)))
            return true;
    return false;
}

dimension formats_dimension(node *item, int axis) {
    dimension found = {0};
    if (!item || (node_is_dataset(item) && axis >= item->dims))
        return found;
    item = node_resolved(item);
    for (size_t f = 0; item->parent && !found.name && f < FORMAT_COUNT; f++)
        found = formats[f]->dimension ? formats[f]->dimension(item, axis) : found;
    return found;
}

static dimension find_positions(node *dataset) {
    dimension found = {0};
    for (size_t f = 0; !found.name && f < FORMAT_COUNT; f++)
        found = formats[f]->positions ? formats[f]->positions(node_resolved(dataset)) : found;
    return found.name ? found : (dimension){0};
}

dimension formats_positions(node *dataset) {
    return node_is_dataset(dataset) && dataset->is_integer ? find_positions(dataset) : (dimension){0};
}

const char *formats_depends_on(node *item, dimension along) {
    if (node_is_dataset(item) && item->is_float && dimension_same(along, find_positions(item)))
        return "it holds positions, but not as integers";
    const char *reason = NULL;
    for (size_t f = 0; item && item->parent && !item->unreadable && along.name && !reason && f < FORMAT_COUNT;
         f++)
        reason = formats[f]->depends_on ? formats[f]->depends_on(node_resolved(item), along) : NULL;
    return reason;
}

node *formats_mask(node *dataset) {
    node *found = NULL;
    for (size_t f = 0; node_is_dataset(dataset) && !found && f < FORMAT_COUNT; f++)
        found = formats[f]->mask ? formats[f]->mask(node_resolved(dataset)) : NULL;
    return found;
}

node_list formats_labels(node *dataset) {
    node_list labels = {0};
    for (size_t f = 0; node_is_dataset(dataset) && f < FORMAT_COUNT; f++)
        if (formats[f]->find_labels)
            formats[f]->find_labels(node_resolved(dataset), &labels);
    return labels;
}

bool formats_explains_values(node *holder, const char *attribute) {
    for (size_t f = 0; holder && f < FORMAT_COUNT; f++)
        if (formats[f]->explains_values && formats[f]->explains_values(node_resolved(holder), attribute))
            return true;
    return false;
}

row_offsets formats_offsets(node *dataset) {
    for (size_t f = 0; node_is_dataset(dataset) && dataset->dims == 1 && f < FORMAT_COUNT; f++) {
        row_offsets found = {.dataset = node_resolved(dataset), .declared = true};
        if (formats[f]->describe_offsets && formats[f]->describe_offsets(&found) &&
            (found.member ? found.member->type->is_integer : dataset->is_integer))
            return found;
    }
    return (row_offsets){0};
}

status formats_find_stale(stale_query *query) {
    for (size_t f = 0; f < FORMAT_COUNT; f++)
        if (formats[f]->find_stale)
            TRY(formats[f]->find_stale(query));
    TRY(stale_settle_claims(query));
    return tree_status(query->dataset->tree);
}
