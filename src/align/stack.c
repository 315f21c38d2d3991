/* --stack: which datasets get the new axis. They are the variables, and not what describes those. */
#include <fnmatch.h>

#include "align/aligning.h"
#include "formats/describing.h"
#include "formats/netcdf.h"
#include "hdf5/digest.h"

static bool is_scale(const node *item) {
    return node_says(item, "CLASS", "DIMENSION_SCALE");
}

static status check_coordinate(const open_file *file, node *found) {
    const char *name = file->all->spec.stack;
    if (!found || (node_is_dataset(found) && found->dims == 0))
        return STATUS_OK;
    if (is_scale(found))
        return fail(STATUS_BAD_INPUT,
                    "--stack %s: the file has that dimension already; --concat --axis %s joins along it",
                    name, name);
    return fail(STATUS_BAD_INPUT, "--stack %s: %s is no scalar; choose another name", name,
                found->place.path);
}

/* In the root group, or else a dataset in the first group that has one. */
static node *find_named(const open_file *file, const char *name) {
    node *found = tree_find(file->plan.tree, name);
    for (size_t i = 0; !found && i < file->nodes.count; i++)
        if (node_is_dataset(node_child(file->nodes.items[i], name)))
            found = node_child(file->nodes.items[i], name);
    return found;
}

status stack_examine(open_file *file) {
    const char *name = file->all->spec.stack;
    file->describing = (node_list){0};
    file->stacked_along = find_named(file, name);
    for (size_t i = 0; i < file->nodes.count; i++) {
        node *item = file->nodes.items[i];
        const dimension along = node_is_dataset(item) ? formats_dimension(item, 0) : (dimension){0};
        if (along.home)
            return fail(STATUS_BAD_INPUT,
                        "--stack cannot give %s another axis, since its format's reader expects the %s along "
                        "the first; --concat joins those",
                        item->place.path, along.name);
        for (const char *const *list = (const char *[]){"coordinates", "cell_measures", "grid_mapping",
                                                        "bounds", "climatology", NULL};
             !node_same(item, file->stacked_along) && *list; list++)
            netcdf_find_named(item, *list, &file->describing);
        /* xarray lists in a group the coordinates that no variable names. */
        const char *listed = tree_format(item->tree, " %s ", node_text(item->parent, "coordinates"));
        if (listed[1] != ' ' && strstr(listed, tree_format(item->tree, " %s ", item->name)))
            node_list_add(&file->describing, item);
    }
    return check_coordinate(file, file->stacked_along);
}

const char *stack_scale_path(const open_file *file) {
    return file->stacked_along ? file->stacked_along->place.path
                               : tree_format(file->plan.tree, "/%s", file->all->spec.stack);
}

/* With `loosely`, a pattern or a group around it will do. */
static bool is_among(const node *dataset, const char *const *paths, size_t count, bool loosely) {
    SCOPED_POOL(scope);
    for (size_t i = 0; i < count; i++) {
        const char *path = normal_path(&scope, paths[i]), *own = dataset->place.path;
        if (path && (normal_path_is_within(path, own) ||
                     (loosely && (!path[1] || fnmatch(path, own, FNM_PATHNAME | FNM_LEADING_DIR) == 0))))
            return true;
    }
    return false;
}

static bool is_named(const sort_spec *spec, const node *dataset, bool loosely) {
    return is_among(dataset, spec->keys.paths, spec->keys.count, loosely) ||
           is_among(dataset, spec->carry.items, spec->carry.count, loosely) ||
           is_among(dataset, spec->group_by.items, spec->group_by.count, loosely) ||
           is_among(dataset, spec->carry_all.items, spec->carry_all.count, loosely);
}

static bool may_label_neighbour(const node *list) {
    const node_list beside = node_children(list->parent);
    for (size_t i = 0; i < beside.count; i++)
        for (int axis = 0; beside.items[i]->dims > 1 && axis < beside.items[i]->dims; axis++)
            if (beside.items[i]->sides[axis] == list->sides[0])
                return true;
    return false;
}

bool stack_takes(const open_file *file, node *dataset) {
    const sort_spec *spec = &file->all->spec;
    const node *coordinate = file->stacked_along;
    if (!node_is_dataset(dataset) || dataset == coordinate || is_scale(dataset) ||
        dataset->dims == MAX_DIMS || (coordinate && !node_is_within(dataset, coordinate->parent)))
        return false;
    if (is_named(spec, dataset, false))
        return true;
    /* netCDF keeps its notes in attributes, so its scalars are all variables. */
    if (align_is_left(file, dataset) ||
        (describing_is_note(dataset) && !(file->is_netcdf && dataset->dims == 0)) ||
        formats_role(dataset) == ROLE_COORDINATE || node_find_attribute(dataset, "grid_mapping_name") ||
        node_list_has(&file->describing, dataset))
        return false;
    if (dataset->scales || file->is_netcdf)
        return true;
    /* Where no format tells, a scalar is a constant, and a list beside a matrix may be its labels. */
    return dataset->dims == 0 ? is_named(spec, dataset, true)
                              : dataset->dims > 1 || !may_label_neighbour(dataset);
}

status stack_check_order(open_file *file, shared_entry *entry, node *list) {
    SCOPED_POOL(scope);
    if (list->type->class != TYPE_STRING || list->dims != 1 + netcdf_has_string_axis(list) ||
        !stack_takes(file, list) || is_named(&file->all->spec, list, false))
        return STATUS_OK;
    const shared_axis *axis = align_axis(file, list, 0);
    if (!axis || axis->of_file)
        return STATUS_OK;
    value_set names = {.owner = &scope};
    array data;
    uint32_t *codes = pool_alloc(&scope, list->sides[0] + 1, sizeof *codes), code;
    TRY_ALLOC(codes);
    TRY(array_open(file->file, &list->place, &data));
    TRY(array_check_readable(file->file, &data));
    TRY((list->dims == 2 ? value_set_read_rows : value_set_read)(&names, &data, codes));
    if (names.count < list->sides[0])
        return STATUS_OK;
    uint64_t contents = 0, order = 0;
    for (uint32_t i = 0; i < names.count; i++) {
        contents += digest_text(names.items[i].text, 0);
        order = digest_text(names.items[i].text, order);
    }
    entry->contents.owner = entry->orders.owner = file->all->owner;
    TRY(value_set_add(&entry->contents, (set_value){.number = contents}, &code));
    TRY(value_set_add(&entry->orders, (set_value){.number = order}, &code));
    if (entry->orders.count == entry->contents.count)
        return STATUS_OK;
    return fail(
        STATUS_BAD_INPUT,
        "--stack: %s has the same strings as in an earlier input, but in another order; if it names the "
        "places, save it as a coordinate, as with xarray's set_coords; or if the places are in the same "
        "order regardless, %s keeps the first input's",
        list->place.path, plan_option(&file->plan, "--leave", list->place.path));
}
