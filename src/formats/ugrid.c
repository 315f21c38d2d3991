/* CF's unstructured meshes, from UGRID. A mesh is a variable whose attributes name the others. The one that
 * face_node_connectivity names has each face's positions among the nodes, and so on for edges and volumes. */
#include "formats/netcdf.h"

static node *first_named(const node *holder, const char *attribute) {
    node_list named = {0};
    netcdf_find_named(holder, attribute, &named);
    return named.count ? named.items[0] : NULL;
}

/* `kind` is "node", "edge", "face" or "volume". */
static dimension dimension_of(const node *mesh, const char *kind) {
    static const char *const attributes[] = {"dimension", "coordinates", "node_connectivity"};
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
        node *named = first_named(mesh, tree_format(mesh->tree, "%s_%s", kind, attributes[i]));
        if (named)
            return formats_dimension(named, 0);
    }
    return (dimension){0};
}

static node_list meshes_in(node *group) {
    const node_list *known = node_notes(group, &ugrid_format);
    if (known)
        return *known;
    node_list *meshes = pool_alloc(group->tree->file.owner, 1, sizeof *meshes);
    if (!meshes) {
        group->tree->failure = "out of memory";
        return (node_list){0};
    }
    const node_list children = node_children(group);
    for (size_t i = 0; i < children.count; i++)
        if (node_says(children.items[i], "cf_role", "mesh_topology"))
            node_list_add(meshes, children.items[i]);
    node_set_notes(group, &ugrid_format, meshes);
    return *meshes;
}

/* Where the variable's values point, as in "node" for face_node_connectivity; or NULL. */
static const char *find_location(const node *variable, const node **mesh) {
    if (node_says(variable, "cf_role", "location_index_set")) {
        *mesh = first_named(variable, "mesh");
        return *mesh ? node_text(variable, "location") : NULL;
    }
    const bool may_connect = variable->is_number && variable->dims == 2 && variable->scales;
    const node_list meshes = may_connect ? meshes_in(variable->parent) : (node_list){0};
    for (size_t m = 0; m < meshes.count; m++) {
        *mesh = meshes.items[m];
        for (size_t a = 0; a < (*mesh)->attribute_count; a++) {
            const char *name = (*mesh)->attributes[a].name, *second = strchrnul(name, '_') + 1;
            if (name_ends_with(name, "_connectivity") && node_says(*mesh, name, variable->name))
                return tree_format(variable->tree, "%.*s", (int)strcspn(second, "_"), second);
        }
    }
    return NULL;
}

static object_role role(node *item) {
    const node *mesh;
    return item->dims == 2 && find_location(item, &mesh) ? ROLE_VECTORS : ROLE_DATA;
}

static dimension positions(node *dataset) {
    const node *mesh;
    const char *kind = dataset->tree->older_rules ? NULL : find_location(dataset, &mesh);
    dimension along = kind ? dimension_of(mesh, kind) : (dimension){0};
    long double start = 0;
    along.first =
        node_number(dataset, "start_index", &start) ? start == 1 : node_says(dataset, "start_index", "1");
    return along;
}

const format_rules ugrid_format = {.role = role, .positions = positions};
