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

static status set_count(stale_query *query, const node *header, const char *name, size_t type,
                        uint64_t count) {
    const node_attribute *counts = node_find_attribute(header, name);
    return counts && counts->is_number && type < counts->count
               ? stale_set_integer(query, header, name, type, count)
               : STATUS_OK;
}

/* Totals are split in two words, unless the first is wide enough, as SWIFT's own list is. */
static status set_total(stale_query *query, const node *header, size_t type, uint64_t total) {
    const bool is_split = node_find_attribute(header, "NumPart_Total_HighWord");
    TRY(set_count(query, header, "NumPart_Total", type, is_split ? total & UINT32_MAX : total));
    TRY(set_count(query, header, "TotalNumberOfParticles", type, total));
    return set_count(query, header, "NumPart_Total_HighWord", type, total >> 32);
}

static bool has_other_match(const stale_query *query, const node *sibling, size_t type) {
    const char *path =
        tree_format(sibling->tree, "%.*sPartType%zu",
                    (int)(path_name(sibling->place.path) - sibling->place.path), sibling->place.path, type);
    for (size_t i = 0; i < query->other_matches->count; i++)
        if (normal_path_is_within(query->other_matches->items[i], path))
            return true;
    return false;
}

/* With another number of particles, the file is no longer a part of its snapshot, but a snapshot itself. */
static status mend_header(stale_query *query, const node *type) {
    const node *header = node_sibling(type, "Header");
    const node_attribute *counts = node_find_attribute(header, "NumPart_ThisFile");
    const bool resizes = query->axis == 0 && (query->new_length != query->length || query->is_all_joined) &&
                         query->new_length != UNKNOWN_LENGTH && !query->is_summary;
    for (size_t t = 0; counts && t < min_u64(counts->count, NUMBERS_KEPT); t++) {
        const node *group = node_sibling(type, tree_format(type->tree, "PartType%zu", t));
        if (group != type && has_other_match(query, type, t))
            continue;
        const bool is_dropped = query->only && !stale_in_output(query, group);
        const uint64_t count = is_dropped                 ? 0
                               : resizes && group == type ? query->new_length
                                                          : (uint64_t)counts->numbers[t];
        if (resizes || is_dropped) {
            TRY(set_count(query, header, "NumPart_ThisFile", t, count));
            TRY(set_total(query, header, t, count));
        }
    }
    return resizes ? set_count(query, header, "NumFilesPerSnapshot", 0, 1) : STATUS_OK;
}

static status find_stale(stale_query *query) {
    node *type = find_type(query->dataset), *cells = node_sibling(type, "Cells");
    if (!query->as_named)
        TRY(mend_header(query, type));
    return node_child(cells, "Counts") && query->axis == 0
               ? stale_remove(query, cells, NULL,
                              "holds SWIFT's cell tables, which say where each region's particles are stored")
               : STATUS_OK;
}

const format_rules gadget_format = {.role = role, .dimension = find_dimension, .find_stale = find_stale};
