/* Finding a file's entries and axes among those of all the files. */
#include "align/aligning.h"
#include "formats/describing.h"
#include "formats/netcdf.h"
#include "hdf5/common_type.h"
#include "hdf5/outside.h"

status align_read_tree(open_file *file) {
    sort_plan *plan = &file->plan;
    *plan = (sort_plan){.owner = file->file->owner, .spec = file->all->spec, .input = file->file};
    file->axis_count = 0;
    file->axes = NULL;
    TRY(tree_open(file->file, &plan->tree));
    TRY(plan_find_left(plan));
    const node_list all = node_descendants(tree_find(plan->tree, "/"));
    file->nodes = (node_list){0};
    for (size_t i = 0; i < all.count; i++)
        if (node_is_hard_link(all.items[i]) && !all.items[i]->unreadable)
            node_list_add(&file->nodes, all.items[i]);
    /* Before version 4.4.1, netCDF left its marks only on the dimensions. */
    for (size_t i = 0; i < file->nodes.count; i++)
        file->is_netcdf |=
            netcdf_wrote(file->nodes.items[i]) || netcdf_is_bare_dimension(file->nodes.items[i]);
    TRY(file->all->spec.stack ? stack_examine(file) : STATUS_OK);
    return tree_status(plan->tree);
}

static bool is_awkward(const node *group) {
    return node_says(group, "encoding-type", "awkward-array");
}

node *align_entry_node(node *item) {
    /* 10x Genomics keeps the labels in the matrix's group too. */
    if (name_is_one_of(item->name, "data indices indptr shape format") && sparse_is_matrix(item->parent))
        return item->parent;
    node *entry = item;
    for (node *group = item->parent; group && group->parent; group = group->parent)
        if (formats_is_column(group) || is_awkward(group))
            entry = group;
    return entry;
}

entry_form align_form(node *entry) {
    if (!node_is_group(entry))
        return FORM_DATASET;
    if (formats_is_column(entry))
        return node_is_dataset(node_child(entry, "codes"))    ? FORM_CATEGORICAL
               : node_is_dataset(node_child(entry, "values")) ? FORM_NULLABLE
                                                              : FORM_OPAQUE;
    return sparse_is_matrix(entry) ? FORM_MATRIX : is_awkward(entry) ? FORM_OPAQUE : FORM_GROUP;
}

node *align_values_node(node *entry) {
    const entry_form form = align_form(entry);
    return form & (FORM_CATEGORICAL | FORM_NULLABLE)
               ? node_child(entry, form == FORM_CATEGORICAL ? "codes" : "values")
               : entry;
}

static shared_entry *find_by_path(const alignment *all, const char *path) {
    const uint32_t code = value_set_find(&all->entry_paths, text_value(path));
    return code == NOWHERE ? NULL : all->entries[code];
}

const char *align_entry_path(const alignment *all, node *entry) {
    const node *frame = entry->parent;
    const shared_entry *shared =
        node_says(frame, "_index", entry->name) ? find_by_path(all, frame->place.path) : NULL;
    return shared && shared->index ? tree_format(entry->tree, "%s/%s", shared->path, shared->index)
                                   : entry->place.path;
}

shared_entry *align_find_entry(const alignment *all, node *item) {
    return item && item->parent ? find_by_path(all, align_entry_path(all, align_entry_node(item))) : NULL;
}

static status intern_axis(alignment *all, const char *id, shared_axis **axis) {
    const uint32_t known = all->axis_ids.count;
    uint32_t code;
    TRY(value_set_add(&all->axis_ids, text_value(id), &code));
    if (code == known) {
        TRY(pool_extend(all->owner, (void *)&all->axes, known, sizeof(shared_axis *)));
        TRY_ALLOC(all->axes[code] = pool_alloc(all->owner, 1, sizeof(shared_axis)));
        all->axes[code]->labels.owner = all->axes[code]->roundings.owner = all->owner;
    }
    *axis = all->axes[code];
    return STATUS_OK;
}

/* A dimension is known by an address in one file, and by a path in all. */
static status add_known_axis(open_file *file, dimension along, shared_axis **axis) {
    const node *holder = along.home;
    for (size_t i = 0; !holder && i < file->nodes.count; i++)
        holder = file->nodes.items[i]->place.address == along.id ? file->nodes.items[i] : NULL;
    if (holder)
        TRY(intern_axis(file->all, tree_format(holder->tree, "%s of %s", along.name, holder->place.path),
                        axis));
    TRY(POOL_EXTEND(file->plan.owner, file->axes, file->axis_count));
    file->axes[file->axis_count++] = (known_axis){along, *axis};
    return STATUS_OK;
}

shared_axis *align_axis(open_file *file, node *item, int axis) {
    const dimension along = formats_dimension(item, axis);
    shared_axis *found = NULL;
    for (size_t i = 0; i < file->axis_count; i++)
        if (dimension_same(along, file->axes[i].along))
            return file->axes[i].axis;
    if (along.name)
        tree_note(item->tree, add_known_axis(file, along, &found));
    else if (axis == 1 && describing_has_numbered_columns(item))
        tree_note(item->tree, intern_axis(file->all, item->place.path, &found));
    return found;
}

int align_count_axes(node *item) {
    return node_is_group(item) ? (sparse_is_matrix(item) ? 2 : is_awkward(item)) : item->dims;
}

/* Where no format names the joined axis, a column has the key's shape, and lies beside it or is carried. */
static bool is_plain_column(const open_file *file, node *dataset) {
    const alignment *all = file->all;
    const node *key_node = tree_find(file->plan.tree, all->key);
    if (all->is_exhaustive || formats_dimension(dataset, 0).exhaustive ||
        !node_fits(dataset, key_node, all->key_dims))
        return false;
    bool is_near = node_is_within(dataset, key_node->parent);
    for (size_t i = 0; i < all->spec.carry.count; i++)
        is_near |= node_is_within(dataset, tree_find(file->plan.tree, all->spec.carry.items[i]));
    for (size_t i = 0; i < all->spec.carry_all.count; i++)
        is_near |= node_is_within(dataset, tree_find(file->plan.tree, all->spec.carry_all.items[i]));
    return is_near;
}

int align_count_joined_axes(open_file *file, node *item) {
    const alignment *all = file->all;
    int count = 0;
    for (int d = 0; all->joined && d < align_count_axes(item); d++)
        count += align_axis(file, item, d) == all->joined;
    return count ? count : all->spec.stack ? stack_takes(file, item) : is_plain_column(file, item);
}

uint64_t align_length(open_file *file) {
    const alignment *all = file->all;
    const node *key_node = all->key ? tree_find(file->plan.tree, all->key) : NULL;
    if (key_node && key_node->dims > all->key_axis)
        return key_node->sides[all->key_axis];
    for (size_t i = 0; all->joined && i < file->nodes.count; i++) {
        node *item = file->nodes.items[i];
        const bool is_own = formats_role(item) != ROLE_PRIVATE && !formats_offsets(item).dataset;
        for (int axis = 0; is_own && axis < item->dims; axis++)
            if (align_axis(file, item, axis) == all->joined)
                return item->sides[axis];
    }
    return 0;
}

size_t align_first_lacking(const open_file *file, size_t so_far) {
    while (so_far < file->number && !file->all->views[so_far].has_key)
        so_far++;
    return so_far + (so_far == file->number);
}

bool align_is_left(const open_file *file, const node *item) {
    return plan_leaves(&file->plan, item, node_root(item));
}

static status refuse_outside(void *context, const outside_use *use) {
    (void)context;
    if (use->kind == OUTSIDE_STORAGE)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "%s is %s, so the file cannot be stacked or get the labels and columns of others; copy that "
                "data into it",
                use->path, use->kind == OUTSIDE_LINK ? "a link to another file" : "a virtual dataset");
}

status align_check_editable(const open_file *file) {
    return file->file->edits ? STATUS_OK : outside_visit(file->stored, refuse_outside, NULL);
}
