/* openPMD. A species of particles is a group of records. A vector record is a group with a dataset for each
 * component, and a constant is a group with the attributes value and shape. */
#include "formats/format.h"

static bool is_openpmd(const node *item) {
    return node_find_attribute(node_root(item), "openPMD") != NULL;
}

static bool holds_species(const node *group) {
    const char *path = node_text(node_root(group), "particlesPath");
    const size_t length = strcspn(path, "/");
    return length ? strlen(group->name) == length && strncmp(group->name, path, length) == 0
                  : node_is_named(group, "particles");
}

/* The extension for beam physics may leave out the species' own group, and marks whichever it uses. */
static node *find_species(const node *item) {
    if (!is_openpmd(item))
        return NULL;
    for (node *group = item->parent; group; group = group->parent)
        if (node_find_attribute(group, "speciesType") || node_find_attribute(group, "numParticles"))
            return group;
    for (node *group = item->parent; group && group->parent; group = group->parent)
        if (holds_species(group->parent))
            return group;
    return NULL;
}

static object_role role(node *item) {
    if (node_is_named(item, "particlePatches"))
        return ROLE_PRIVATE;
    return node_find_attribute(item, "gridSpacing") && is_openpmd(item) ? ROLE_FIXED : ROLE_DATA;
}

static bool is_column(node *group) {
    return node_same(find_species(group), group->parent) && role(group) == ROLE_DATA;
}

static dimension find_dimension(node *item, int axis) {
    node *species = axis == 0 ? find_species(item) : NULL;
    return dimension_in(species,
                        species && role(node_below(species, item)) == ROLE_PRIVATE ? "patches" : "particles");
}

static status find_stale(stale_query *query) {
    static const char *const sums[] = {"totalCharge", "chargeLive"};
    node *dataset = query->dataset, *species = find_species(dataset);
    if (is_openpmd(dataset) && !species && !query->as_named)
        return stale_refuse(query, node_find_attribute(dataset, "gridSpacing") ? dataset : dataset->parent,
                            "gridSpacing", "says where each value of the mesh lies");
    if (!species)
        return STATUS_OK;
    TRY(stale_mend_length(query, species, "numParticles"));
    const node_list all = query->new_length != query->length ? node_descendants(species) : (node_list){0};
    for (size_t i = 0; i < all.count; i++)
        if (node_is_group(all.items[i]))
            TRY(stale_mend_length(query, all.items[i], "shape"));
    for (size_t i = 0; stale_values_change(query) && !query->is_summary && i < sizeof sums / sizeof *sums;
         i++)
        TRY(stale_refuse(query, species, sums[i], "holds a sum over the particles"));
    return stale_remove(query, node_child(species, "particlePatches"), NULL,
                        "holds patches, which say where each region's particles are stored");
}

const format_rules openpmd_format = {
    .role = role, .is_column = is_column, .dimension = find_dimension, .find_stale = find_stale};
