/* No datasets, but the attributes that a format needs changed once its data has moved, and those that it
 * needs kept under --only. */
#include "hdf5/attribute.h"
#include "plan/neighbours.h"
#include "target/target.h"

static bool is_written(const sort_plan *plan, const location *place) {
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->targets[t].fate != TARGET_ADDED && location_same(&plan->targets[t].origin->place, place))
            return true;
    for (size_t i = 0; i < plan->kept_scale_count; i++)
        if (location_same(&plan->kept_scales[i].data.place, place))
            return true;
    return false;
}

static void find_companions(const sort_plan *plan, const array *data, node_list *found) {
    static const char *const attributes[] = {"coordinates", "bounds", "climatology", "grid_mapping"};
    const node *variable = node_resolved(plan_find(plan, &data->place));
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++)
        netcdf_find_named(variable, attributes[i], found);
}

/* Readers open such a file without complaint, but can no longer say where its values belong. */
static status warn_of_lost_coordinates(sort_plan *plan) {
    node_list named = {0};
    text_list lost = {0};
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->targets[t].fate == TARGET_RECREATED)
            find_companions(plan, plan->targets[t].origin, &named);
    for (size_t i = 0; i < plan->kept_scale_count; i++)
        find_companions(plan, &plan->kept_scales[i].data, &named);
    for (size_t i = 0; i < named.count; i++)
        if (!is_written(plan, &named.items[i]->place) && !plan_leaves(plan, named.items[i], NULL))
            TRY(text_list_add(plan->owner, &lost, named.items[i]->place.path));
    if (lost.count == 0)
        return STATUS_OK;
    return plan_warn(plan,
                     "--only leaves out %s, which the output's attributes name as coordinates, bounds or a "
                     "grid mapping; name %s with --leave if that is meant",
                     join_names(plan->owner, &lost), lost.count == 1 ? "it" : "them");
}

static status add(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    if (spec->describes_result)
        return STATUS_OK;
    if (spec->only && !spec->intermediate)
        TRY(warn_of_lost_coordinates(plan));
    return spec->write_ranks ? STATUS_OK : plan_find_stale_attributes(plan);
}

/* --only writes a dataset under the name that it was asked for by, which may have been a soft link. */
static const char *output_path(const sort_plan *plan, const attribute_edit *edit) {
    for (size_t c = 0; plan->spec.only && c < plan->column_count; c++)
        if (strcmp(plan->columns[c].data.place.link, edit->path) == 0)
            return plan->columns[c].data.place.path;
    return edit->path;
}

/* AnnData's codes and masks mean nothing without their group's attributes and categories. */
static status keep_column_group(const sort_plan *plan, const output_target *target, output *file) {
    const node *member = target->origin ? plan_find(plan, &target->origin->place) : NULL;
    if (!member || !name_is_one_of(member->name, "codes values") || !formats_is_column(member->parent) ||
        target->fate == TARGET_ADDED)
        return tree_status(plan->tree);
    const char *path = member->parent->place.path;
    H5_SCOPED from = h5_open(plan->input->id, path);
    H5_READ(from, path);
    H5_SCOPED to = H5Oopen(file->id, path, H5P_DEFAULT);
    H5_WRITE(to, path);
    TRY(attributes_copy(from, to, false, (const char *[]){NULL}));
    if (node_sibling(member, "categories") && H5Lexists(to, "categories", H5P_DEFAULT) == 0)
        H5_WRITE(H5Ocopy(from, "categories", to, "categories", H5P_DEFAULT, H5P_DEFAULT), path);
    return STATUS_OK;
}

/* This attribute marks a netCDF file, in which a type's default fill is a gap. */
static status keep_netcdf_mark(const sort_plan *plan, output *file) {
    const char *mark = node_text(tree_find(plan->tree, "/"), "_NCProperties");
    TRY(tree_status(plan->tree));
    return *mark ? attribute_set_text(file->id, "_NCProperties", mark) : STATUS_OK;
}

static status finish_layout(const sort_plan *plan, output *file) {
    if (plan->tree && plan->spec.only)
        TRY(keep_netcdf_mark(plan, file));
    for (size_t t = 0; plan->tree && plan->spec.only && t < plan->target_count; t++)
        if (plan->sources[t].kind != &quantile_targets)
            TRY(keep_column_group(plan, &plan->targets[t], file));
    const edit_list *edits = &plan->attribute_edits;
    for (size_t i = 0; i < edits->count; i++) {
        const attribute_edit *edit = &edits->items[i];
        H5_SCOPED holder = H5Oopen(file->id, output_path(plan, edit), H5P_DEFAULT);
        H5_WRITE(holder, edit->path);
        TRY(attribute_set_integer(holder, edit->name, edit->element, edit->value));
    }
    return STATUS_OK;
}

const target_kind attribute_targets = {.add = add, .finish_layout = finish_layout};
