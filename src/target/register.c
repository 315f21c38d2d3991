/* The formats' lists of columns. They gain the new datasets, so that the readers show those, and under --only
 * they lose what the output lacks. A new dataset that does not fit its place in the format is refused. */
#include "hdf5/attribute.h"
#include "plan/moves/neighbours.h"
#include "target/target.h"

typedef struct new_dataset {
    sort_plan *plan;
    const array *layout;
    const char *option;
    node *group;     /* the nearest one above it that the input has */
    bool is_direct;  /* it lies directly in that group */
    bool has_places; /* it has an entry for each place of the output */
    bool is_group;   /* a categorical, which describes itself */
} new_dataset;

static status add_edit(const new_dataset *added, attribute_edit edit) {
    edit_list *edits = &added->plan->attribute_edits;
    edit.output_path = added->layout->place.path;
    TRY(POOL_EXTEND(added->plan->owner, edits->items, edits->count));
    edits->items[edits->count++] = edit;
    return STATUS_OK;
}

static status add_text(const new_dataset *added, const char *name, const char *text) {
    return add_edit(added, (attribute_edit){EDIT_TEXT, .name = name, .text = text});
}

/* The dimensions that the format would give a dataset of this name and shape must be those of the key. */
static bool fits(const new_dataset *added) {
    const sort_plan *plan = added->plan;
    node *key_node = plan_places(plan).key;
    node trial = {.tree = plan->tree,
                  .parent = added->group,
                  .name = path_name(added->layout->place.path),
                  .place = added->layout->place,
                  .dims = added->layout->extent.dims,
                  .sides = added->layout->extent.count};
    trial.place.kind = OBJECT_DATASET;
    trial.place.link = trial.place.path;
    trial.place.address = HADDR_UNDEF;
    for (int axis = 0; axis < 2 || axis < trial.dims; axis++) {
        trial.dims = (int)max_u64((uint64_t)trial.dims, (uint64_t)axis + 1);
        const dimension wanted = formats_dimension(&trial, axis);
        if (wanted.name &&
            (!added->has_places || !added->is_direct || (plan->uneven && plan->row_width) ||
             axis >= plan->out_shape.dims || !dimension_same(wanted, formats_dimension(key_node, axis))))
            return false;
    }
    return true;
}

static bool is_in_anndata(const node *group) {
    for (; group; group = group->parent)
        if (name_is_one_of(node_text(group, "encoding-type"), "anndata MuData"))
            return true;
    return false;
}

/* Whether the reader would fail on a new member of this group, or pass it over. */
static bool is_closed(const new_dataset *added) {
    node *group = added->group;
    if (!added->is_direct && !group->parent && is_in_anndata(group))
        return !name_is_one_of(tree_format(group->tree, "%.*s",
                                           (int)strcspn(added->layout->place.path + 1, "/"),
                                           added->layout->place.path + 1),
                               "uns layers obsm varm");
    return name_is_one_of(node_text(group, "encoding-type"), "anndata MuData raw awkward-array") ||
           (is_in_anndata(group) && (sparse_is_matrix(group) || formats_is_column(group))) ||
           (node_find_attribute(group, "column-order") && added->layout->extent.dims != 1) ||
           node_find_attribute(group, "pandas_type");
}

static const char *matlab_class(const array *layout) {
    const number_format format = layout->type->number;
    return format.kind != NUMBER_FLOAT    ? number_name(&format)
           : format.size == sizeof(float) ? "single"
                                          : "double";
}

static status describe_for_format(const new_dataset *added) {
    const node *group = added->group;
    if (added->is_group)
        return STATUS_OK;
    if (is_in_anndata(group)) {
        TRY(add_text(added, "encoding-type", "array"));
        return add_text(added, "encoding-version", "0.2.0");
    }
    if (matlab_wrote(plan_places(added->plan).key))
        return add_text(added, "MATLAB_class", matlab_class(added->layout));
    if (node_find_attribute(group, "colnames")) {
        TRY(add_text(added, node_find_attribute(group, "data_type") ? "data_type" : "neurodata_type",
                     "VectorData"));
        TRY(add_text(added, "namespace", "hdmf-common"));
        return add_text(added, "description", tree_format(group->tree, "from rowsort's %s", added->option));
    }
    if (!node_find_attribute(node_root(group), "openPMD") ||
        formats_dimension(plan_places(added->plan).key, 0).home != group)
        return STATUS_OK;
    TRY(add_edit(added, (attribute_edit){EDIT_FLOATS, .name = "unitSI", .value = 1}));
    TRY(add_edit(added, (attribute_edit){EDIT_FLOATS, .name = "timeOffset"}));
    return add_edit(added, (attribute_edit){EDIT_FLOATS, .name = "unitDimension", .count = 7});
}

static status check_new(const new_dataset *added) {
    sort_plan *plan = added->plan;
    if (!is_closed(added) && fits(added))
        return STATUS_OK;
    return plan_lose_format(plan,
                            tree_format(plan->tree, "the format's reader would not take %s, of %s, in %s",
                                        added->layout->place.path, added->option, added->group->place.path),
                            is_in_anndata(added->group)
                                ? "choose a place that has the key's axes, or a name in uns/"
                                : "choose a name outside that group");
}

static const char *option_of(const sort_plan *plan, size_t t) {
    const target_kind *kind = plan->sources[t].kind;
    if (source_as_listed(plan, t))
        return "--write-source";
    return kind == &index_targets         ? "--indices"
           : kind == &ranking_targets     ? "--write-ranks"
           : kind == &mask_targets        ? "--mask"
           : kind == &new_offsets_targets ? "--write-offsets"
                                          : NULL;
}

static status describe_new(sort_plan *plan, size_t t, new_dataset *added) {
    const array *layout = source_as_listed(plan, t) ? source_as_listed(plan, t) : &plan->targets[t].layout;
    *added = (new_dataset){plan,
                           layout,
                           option_of(plan, t),
                           .is_direct = true,
                           .is_group = strcmp(layout->place.path, plan->targets[t].layout.place.path) != 0,
                           .has_places = plan->sources[t].kind != &new_offsets_targets};
    for (const char *path = layout->place.path;; added->is_direct = false) {
        TRY_ALLOC(path = path_folder(plan->owner, path));
        added->group = node_resolved(tree_find(plan->tree, path));
        if (node_is_group(added->group) || strcmp(path, "/") == 0)
            return tree_status(plan->tree);
    }
}

static status mend_columns(sort_plan *plan, node *group, const new_dataset *added, size_t count) {
    const char *name = node_find_attribute(group, "colnames") ? "colnames" : "column-order";
    if (!node_find_attribute(group, name))
        return STATUS_OK;
    H5_SCOPED opened = h5_open(plan->input->id, group->place.path);
    H5_READ(opened, group->place.path);
    text_list old, columns = {0};
    TRY(attribute_texts(plan->owner, opened, name, &old));
    for (size_t i = 0; i < old.count; i++) {
        const node *column_node = node_child(group, old.items[i]);
        if (plan->spec.only ? column_node && column_node->copy : !node_list_has(&plan->removed, column_node))
            TRY(text_list_add(plan->owner, &columns, old.items[i]));
    }
    bool changes = columns.count != old.count;
    for (size_t i = 0; i < count; i++) {
        if (!node_same(added[i].group, group) || !added[i].is_direct)
            continue;
        TRY(text_list_add_once(plan->owner, &columns, path_name(added[i].layout->place.path)));
        changes = true;
    }
    stale_query query = plan_stale_query(plan);
    query.as_named |= plan->removed.count > 0; /* no reader takes a list with a column that is gone */
    return changes ? stale_edit(&query, group, (attribute_edit){EDIT_LIST, .name = name, .texts = columns})
                   : STATUS_OK;
}

status register_new_datasets(sort_plan *plan) {
    new_dataset added[5];
    size_t count = 0;
    for (size_t t = 0; t < plan->target_count; t++)
        if (option_of(plan, t))
            TRY(describe_new(plan, t, &added[count++]));
    for (size_t i = 0; i < plan->removed.count; i++)
        TRY(mend_columns(plan, plan->removed.items[i]->parent, added, plan_leaves_all(plan) ? 0 : count));
    if (plan_leaves_all(plan))
        return count && plan->spec.write_ranks && is_in_anndata(added->group) ? describe_for_format(added)
                                                                              : STATUS_OK;
    for (size_t i = 0; i < count; i++)
        TRY(check_new(&added[i]));
    if (plan->format_lost)
        return STATUS_OK;
    for (size_t i = 0; i < count; i++) {
        TRY(describe_for_format(&added[i]));
        TRY(mend_columns(plan, added[i].group, added, count));
    }
    for (size_t g = 0; g < plan->kept_groups.count; g++)
        TRY(mend_columns(plan, plan->kept_groups.items[g], added, count));
    return STATUS_OK;
}
