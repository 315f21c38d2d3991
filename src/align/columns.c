/* The first edit of a file: which columns it has, under which names, and in which form. The new datasets are
 * empty. file->moved says where their elements are, and shapes.c makes views of that. */
#include "align/aligning.h"
#include "formats/describing.h"
#include "hdf5/attribute.h"
#include "hdf5/common_type.h"
#include "hdf5/dimension.h"
#include "hdf5/edited.h"
#include "hdf5/repack_dataset.h"

/* What must be done about one entry. */
typedef struct column_edit {
    const shared_entry *entry;
    node *own;   /* NULL if the file lacks it */
    node *model; /* that it is then made like: another file's, or for an index one of its own */
    node *blank; /* the file's own, which has only NaN and so counts as lacking */
    bool removes;
} column_edit;

typedef struct column_editor {
    open_file *file;
    column_edit *edits;
    size_t count;
    node_tree **donors; /* for each file, once it is open */
    hid_t id;
} column_editor;

static status relocate(open_file *file, relocation added) {
    TRY(POOL_EXTEND(file->plan.owner, file->moved, file->moved_count));
    file->moved[file->moved_count++] = added;
    return STATUS_OK;
}

static status set_text(const column_editor *state, const char *path, const char *name, const char *text) {
    return attribute_edit_apply(
        state->id,
        &(attribute_edit){text ? EDIT_TEXT : EDIT_REMOVAL, .output_path = path, .name = name, .text = text});
}

static status set_encoding(const column_editor *state, const char *path, const char *type,
                           const char *version) {
    TRY(set_text(state, path, "encoding-type", type));
    return set_text(state, path, "encoding-version", version);
}

static status move_link(const column_editor *state, const char *from, const char *to) {
    H5_SCOPED naming = h5_link_creation(to);
    H5_WRITE(H5Lmove(state->id, from, state->id, to, naming, H5P_DEFAULT), to);
    return STATUS_OK;
}

/* Columns that the file lacks. */

static status copy_group(const column_editor *state, const node *group) { /* NOLINT(misc-no-recursion) */
    const char *path = group->place.path;
    TRY(group->parent->parent ? copy_group(state, group->parent) : STATUS_OK);
    if (H5Lexists(state->id, path, H5P_DEFAULT) > 0)
        return STATUS_OK;
    H5_SCOPED naming = h5_link_creation(path);
    H5_SCOPED from = h5_open(group->tree->file.id, path);
    H5_READ(from, path);
    H5_SCOPED made = H5Gcreate2(state->id, path, naming, H5P_DEFAULT, H5P_DEFAULT);
    H5_WRITE(made, path);
    return attributes_copy(from, made, false, (const char *[]){NULL});
}

static status create_like(const column_editor *state, const node *model, const char *path) {
    array like;
    TRY(array_open(&model->tree->file, &model->place, &like));
    H5_SCOPED type = h5_new_type(like.type);
    H5_SCOPED naming = h5_link_creation(path);
    H5_SCOPED made = H5I_INVALID_HID;
    TRY(repack_create_dataset(&like, state->id, type, &made));
    H5_WRITE(H5Olink(made, state->id, path, naming, H5P_DEFAULT), path);
    TRY(attributes_copy(like.dataset, made, false,
                        (const char *[]){STAMP_ATTRIBUTE, "_Netcdf4Coordinates", "_Netcdf4Dimid", NULL}));
    for (int axis = 0; model->scales && axis < model->dims; axis++) {
        scale_list scales;
        TRY(array_scales(state->file->plan.owner, &like, axis, &scales));
        for (size_t i = 0; i < scales.count; i++)
            TRY(dimension_attach(made, axis, scales.names[i]));
    }
    return STATUS_OK;
}

static status copy_part(const column_editor *state, node *part) {
    const char *path = part->place.path;
    array stored;
    if (node_is_group(part))
        return copy_group(state, part);
    if (formats_role(part) != ROLE_PRIVATE) {
        TRY(create_like(state, part, path));
        return relocate(state->file, (relocation){path, .is_absent = true});
    }
    TRY(array_open(&part->tree->file, &part->place, &stored)); /* such as categories */
    return dimension_copy(&stored, state->id, path);
}

static status add_column(const column_editor *state, const column_edit *edit) {
    const char *path = edit->entry->path;
    node *donated = tree_find(state->donors[edit->entry->first_file], path);
    TRY(donated->parent->parent ? copy_group(state, donated->parent) : STATUS_OK);
    if (edit->entry->is_index) {
        TRY(create_like(state, edit->model, path));
        return relocate(state->file, (relocation){path, .from = edit->model->place.path});
    }
    const node_list parts = node_descendants(donated);
    TRY(copy_part(state, donated));
    for (size_t i = 0; i < parts.count; i++)
        TRY(copy_part(state, parts.items[i]));
    return STATUS_OK;
}

/* Forms and names. */

static status rename_index(const column_editor *state, const column_edit *edit) {
    const char *from = edit->own->place.path, *to = edit->entry->path;
    const node_list parts = node_is_group(edit->own) ? node_descendants(edit->own) : (node_list){0};
    TRY(move_link(state, from, to));
    for (size_t i = 0; i <= parts.count; i++) {
        const node *part = i < parts.count ? parts.items[i] : edit->own;
        const char *path = part->place.path;
        if (node_is_dataset(part))
            TRY(relocate(state->file, (relocation){tree_format(part->tree, "%s%s", to, path + strlen(from)),
                                                   .from = path}));
    }
    return set_text(state, edit->entry->parent->path, "_index", path_name(to));
}

static status create_list(const column_editor *state, const char *path, const char *type_name,
                          uint64_t length) {
    const datatype *wanted = standard_type(type_name);
    H5_SCOPED type = h5_new_type(wanted);
    H5_SCOPED space = H5Screate_simple(1, &(hsize_t){length}, NULL);
    H5_SCOPED naming = h5_link_creation(path);
    H5_SCOPED made = H5Dcreate2(state->id, path, type, space, naming, H5P_DEFAULT, H5P_DEFAULT);
    H5_WRITE(made, path);
    return set_encoding(state, path, wanted->class == TYPE_STRING ? "string-array" : "array", "0.2.0");
}

static status make_nullable(const column_editor *state, const column_edit *edit, node *form) {
    const shared_entry *entry = edit->entry;
    node *stored = align_values_node(form);
    const char *path = entry->path, *values = tree_format(form->tree, "%s/values", path),
               *mask = tree_format(form->tree, "%s/mask", path);
    relocation source = {values, .is_absent = !edit->own && !entry->is_index};
    source.from = source.is_absent ? NULL : stored->place.path;
    if (stored == form) {
        H5_SCOPED dataset = H5Dopen2(state->id, path, H5P_DEFAULT);
        H5_WRITE(dataset, path);
        H5_SCOPED naming = h5_link_creation(values);
        H5_WRITE(H5Ldelete(state->id, path, H5P_DEFAULT), path);
        H5_WRITE(H5Olink(dataset, state->id, values, naming, H5P_DEFAULT), values);
    } else {
        H5_WRITE(H5Ldelete(state->id, path, H5P_DEFAULT), path);
        TRY(create_list(state, values, entry->is_text ? "text" : "int64", stored->sides[0]));
        source.categories = source.from ? formats_labels(stored).items[0]->place.path : NULL;
    }
    TRY(relocate(state->file, source));
    TRY(create_list(state, mask, "bool", stored->sides[0]));
    source.path = mask;
    source.from = source.categories ? source.from : NULL;
    TRY(relocate(state->file, source));
    TRY(set_text(state, path, "na-value", entry->na_value));
    return set_encoding(state, path,
                        entry->is_text      ? "nullable-string-array"
                        : entry->is_boolean ? "nullable-boolean"
                                            : "nullable-integer",
                        "0.1.0");
}

/* shapes.c makes floats of its integers, since they then have gaps and no mask. */
static status drop_mask(const column_editor *state, const column_edit *edit, node *form) {
    const char *path = edit->entry->path, *values = align_values_node(form)->place.path;
    const node *mask = formats_mask(align_values_node(form));
    if (!node_fits(mask, align_values_node(form), 1) || mask->dims != 1 || mask->type->size != 1)
        return fail(STATUS_BAD_INPUT, "%s has no mask of one bool for each value", path);
    H5_SCOPED dataset = H5Dopen2(state->id, values, H5P_DEFAULT);
    H5_WRITE(dataset, values);
    H5_SCOPED naming = h5_link_creation(path);
    H5_WRITE(H5Oincr_refcount(dataset), path); /* so that it outlives its group */
    H5_WRITE(H5Ldelete(state->id, path, H5P_DEFAULT), path);
    H5_WRITE(H5Olink(dataset, state->id, path, naming, H5P_DEFAULT), path);
    H5_WRITE(H5Odecr_refcount(dataset), path);
    return relocate(state->file, edit->own ? (relocation){path, values, .mask = mask->place.path}
                                           : (relocation){path, .is_absent = true});
}

static status list_columns(const column_editor *state, const shared_entry *frame) {
    pool *owner = state->file->plan.owner;
    attribute_edit edit = {EDIT_LIST, .output_path = frame->path, .name = frame->list_name};
    H5_SCOPED group = H5Gopen2(state->id, frame->path, H5P_DEFAULT);
    H5_WRITE(group, frame->path);
    for (size_t i = 0; i < frame->columns.count; i++)
        if (H5Lexists(group, frame->columns.items[i], H5P_DEFAULT) > 0)
            TRY(text_list_add(owner, &edit.texts, frame->columns.items[i]));
    return attribute_edit_apply(state->id, &edit);
}

static bool is_renamed(const column_edit *edit) {
    return edit->own && strcmp(edit->own->place.path, edit->entry->path) != 0;
}

static bool is_made_nullable(const column_edit *edit) {
    node *form = edit->own ? edit->own : edit->model;
    return edit->entry->becomes_nullable && form && align_form(form) != FORM_NULLABLE;
}

static bool is_made_float(const column_edit *edit) {
    node *form = edit->own ? edit->own : edit->model;
    return edit->entry->becomes_float && form && align_form(form) == FORM_NULLABLE;
}

static status remove_entry(const open_file *file, const node *item, output *draft) {
    array data;
    if (node_is_group(item))
        return output_remove_group(draft, item->place.link);
    TRY(array_open(file->stored, &item->place, &data));
    return output_remove_dataset(draft, file->stored, &data);
}

static status apply_edits(void *context, output *draft) {
    column_editor *state = context;
    state->id = draft->id;
    for (const column_edit *edit = state->edits; edit < state->edits + state->count; edit++) {
        if (edit->removes) {
            TRY(remove_entry(state->file, edit->own, draft));
            continue;
        }
        TRY(edit->blank ? remove_entry(state->file, edit->blank, draft) : STATUS_OK);
        TRY(!edit->own ? add_column(state, edit) : is_renamed(edit) ? rename_index(state, edit) : STATUS_OK);
        if (is_made_nullable(edit))
            TRY(make_nullable(state, edit, edit->own ? edit->own : edit->model));
        if (is_made_float(edit))
            TRY(drop_mask(state, edit, edit->own ? edit->own : edit->model));
    }
    text_list listed = {0};
    for (const column_edit *edit = state->edits; edit < state->edits + state->count; edit++) {
        const shared_entry *frame = edit->entry->parent;
        if (!frame || !frame->list_name || text_list_has(&listed, frame->path))
            continue;
        TRY(text_list_add(state->file->plan.owner, &listed, frame->path));
        TRY(list_columns(state, frame));
    }
    return STATUS_OK;
}

/* Deciding. */

static status open_donor(column_editor *state, size_t number) {
    const open_file *file = state->file;
    input donor;
    if (!state->donors)
        TRY_ALLOC(state->donors = (node_tree **)pool_alloc(file->plan.owner, file->all->paths->count,
                                                           sizeof(node_tree *)));
    if (state->donors[number])
        return STATUS_OK;
    TRY(joined_files_open(file->all->files, number, file->plan.owner, &donor));
    return tree_open(&donor, &state->donors[number]);
}

static status has_dimensions(const open_file *file, const node *model, bool *has) {
    array like;
    *has = true;
    if (!model->scales)
        return STATUS_OK;
    TRY(array_open(&model->tree->file, &model->place, &like));
    for (int axis = 0; axis < model->dims; axis++) {
        scale_list scales;
        TRY(array_scales(file->plan.owner, &like, axis, &scales));
        for (size_t i = 0; i < scales.count; i++)
            *has &= node_says(tree_find(file->plan.tree, scales.names[i]), "CLASS", "DIMENSION_SCALE");
    }
    return STATUS_OK;
}

/* Leaves edit->model NULL if the file has no place for the column. */
static status find_model(column_editor *state, column_edit *edit) {
    const open_file *file = state->file;
    const shared_entry *entry = edit->entry;
    bool fits;
    TRY(open_donor(state, entry->first_file));
    node *donated = tree_find(state->donors[entry->first_file], entry->path);
    TRY(tree_status(state->donors[entry->first_file]));
    if (!donated)
        return STATUS_OK;
    TRY(has_dimensions(file, donated, &fits));
    edit->model = fits ? donated : NULL;
    if (!entry->is_index)
        return STATUS_OK;
    /* A frame in obsm or varm repeats the names in obs or var. */
    dimension along = formats_dimension(align_values_node(donated), 0);
    along.home = along.home ? tree_find(file->plan.tree, along.home->place.path) : NULL;
    edit->model = anndata_names(along) ? anndata_names(along) : anndata_names_of_cells(along.home);
    edit->model = formats_labels(edit->model).count ? NULL : edit->model;
    return STATUS_OK;
}

/* An index is renamed unless it is a column too, or the name is taken. */
static node *find_own(const open_file *file, const shared_entry *entry) {
    node *own = tree_find(file->plan.tree, entry->path);
    const node *frame = entry->is_index && !own ? tree_find(file->plan.tree, entry->parent->path) : NULL;
    const char *name = node_text(frame, "_index");
    return *name && !text_list_has(&entry->parent->columns, name) ? node_child(frame, name) : own;
}

static bool breaks(open_file *file, node *own) {
    const node_list parts = align_form(own) == FORM_GROUP ? (node_list){0} : node_descendants(own);
    bool does = labels_would_break(file, own);
    for (size_t i = 0; i < parts.count; i++)
        does |= align_entry_node(parts.items[i]) == own && labels_would_break(file, parts.items[i]);
    return does;
}

static bool lies_in_removed(const column_editor *state, const shared_entry *entry) {
    for (size_t i = 0; i < state->count; i++)
        if (state->edits[i].removes && normal_path_is_within(entry->path, state->edits[i].entry->path))
            return true;
    return false;
}

static status plan_edit(column_editor *state, const shared_entry *entry) {
    open_file *file = state->file;
    alignment *all = file->all;
    column_edit edit = {entry, .own = find_own(file, entry)};
    if (lies_in_removed(state, entry) || (edit.own && !node_is_hard_link(edit.own)))
        return STATUS_OK;
    edit.removes = edit.own && (entry->fate == ENTRY_REMOVED || breaks(file, edit.own));
    if (edit.removes && (entry->fate != ENTRY_REMOVED || all->is_outer))
        TRY(text_list_add_once(all->owner, &all->views[file->number].omitted, entry->path));
    if (!edit.removes && entry->blank_in && bit_is_set(entry->blank_in, file->number)) {
        edit.blank = edit.own;
        edit.own = NULL;
    }
    if (edit.blank || (!edit.own && entry->fate == ENTRY_FILLED))
        TRY(find_model(state, &edit));
    if (!edit.removes && !edit.model && !is_renamed(&edit) && !is_made_nullable(&edit) &&
        !is_made_float(&edit))
        return STATUS_OK;
    TRY(POOL_EXTEND(file->plan.owner, state->edits, state->count));
    state->edits[state->count++] = edit;
    return STATUS_OK;
}

status columns_align(open_file *file) {
    const alignment *all = file->all;
    column_editor state = {.file = file};
    for (size_t i = 0; i < file->nodes.count; i++)
        if (file->nodes.items[i]->dims > 0)
            align_axis(file, file->nodes.items[i], 0); /* so that the file's list has it */
    for (uint32_t e = 0; e < all->entry_paths.count; e++)
        TRY(plan_edit(&state, all->entries[e]));
    TRY(tree_status(file->plan.tree));
    if (state.count == 0)
        return STATUS_OK;
    TRY(align_check_editable(file));
    TRY(input_edit(file->file, (output_design){0}, apply_edits, &state));
    return align_read_tree(file);
}
