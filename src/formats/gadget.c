/* The snapshots of Gadget and of the simulation codes that follow it, such as Arepo, GIZMO and SWIFT. Each
 * type of particle has a group, from PartType0 on. */
#include "formats/format.h"

static node *find_type(const node *item) {
    for (node *group = item->parent; group; group = group->parent)
        if (name_starts_with(group->name, "PartType") &&
            !node_is_within(group, node_child(node_root(item), "Cells")))
            return group;
    return NULL;
}

uint64_t gadget_file_count(const node *dataset) {
    long double count = 0;
    node_number(node_sibling(find_type(dataset), "Header"), "NumFilesPerSnapshot", &count);
    return count > 0 && count < UINT32_MAX ? (uint64_t)count : 0;
}

static object_role role(node *item) {
    if (node_is_named(item, "Cells") && node_child(item, "Counts"))
        return ROLE_PRIVATE;
    if (item->dims > 1 && find_type(item))
        return ROLE_VECTORS;
    return name_is_one_of(item->name, "Header SubgridScheme") && node_is_group(item) ? ROLE_FIXED : ROLE_DATA;
}

static dimension find_dimension(node *item, int axis) {
    return dimension_in(axis == 0 ? find_type(item) : NULL, "particles");
}

static status find_stale(stale_query *query) {
    const node *type = find_type(query->dataset), *cells = node_sibling(type, "Cells");
    if (query->only || !node_child(cells, "Counts"))
        return STATUS_OK;
    return format_warn(query, type,
                       "SWIFT's cell tables in %s will be stale for %s, so reading a region of space will "
                       "give the wrong particles",
                       cells->place.path, type->place.path);
}

const format_rules gadget_format = {.role = role, .dimension = find_dimension, .find_stale = find_stale};
