/* The second edit of a file. Each dataset that gets another shape, type or source is replaced by an empty
 * one, and has a view for a substitute. */
#include "align/aligning.h"
#include "hdf5/dimension.h"
#include "hdf5/edited.h"
#include "hdf5/variable.h"

/* Of the datasets that are written to the edited file, which is in memory. The others keep their views. */
enum { MOST_BYTES_WRITTEN = 32 << 20 };

typedef struct named_view {
    const char *path;
    const aligned_view *view;
} named_view;

typedef struct reshaped {
    node *dataset; /* NULL for a new dimension */
    const shared_entry *entry;
    const relocation *moved;
    array origin, shown;
    aligned_view view;
    const place_map *axes[MAX_DIMS];
    gap_form gap;
    bool is_merged, is_new_scale, is_written;
} reshaped;

typedef struct shaper {
    open_file *file;
    reshaped **items;
    size_t count;
} shaper;

static const relocation *find_relocation(const open_file *file, const char *path) {
    for (size_t i = file->moved_count; i-- > 0;)
        if (strcmp(file->moved[i].path, path) == 0)
            return &file->moved[i];
    return NULL;
}

static bool is_absent(const reshaped *item) {
    return item->moved && item->moved->is_absent;
}

static bool has_other_members(const reshaped *item) {
    return item->entry && item->entry->members;
}

static bool is_padded(const reshaped *item) {
    return item->entry && item->entry->is_padded;
}

static bool is_scale(const reshaped *item) {
    return node_says(item->dataset, "CLASS", "DIMENSION_SCALE");
}

/* Views. */

static const aligned_view *find_view(const open_file *file, const char *path) {
    const file_views *views = &file->all->views[file->number];
    for (size_t i = 0; i < views->count; i++)
        if (strcmp(views->items[i].path, path) == 0)
            return views->items[i].view;
    return NULL;
}

static void *keep_copy(pool *owner, const void *data, size_t size) {
    void *copy = pool_alloc(owner, 1, size);
    return copy ? memcpy(copy, data, size) : NULL;
}

/* For a categorical that is shown as values with a mask. */
static status make_table(const open_file *file, reshaped *item) {
    pool *owner = file->all->owner;
    array list;
    TRY(array_open_path(file->stored, item->moved->categories, &list));
    const uint64_t count = box_volume(&list.extent);
    char *table = pool_alloc(owner, count + 1, item->shown.element_size);
    TRY_ALLOC(item->view.table = table);
    item->view.table_length = count + 1;
    if (node_is_named(item->dataset, "mask")) {
        *table = true;
        return STATUS_OK;
    }
    value_set texts = {.owner = owner};
    uint32_t *codes = pool_alloc(file->plan.owner, count + 1, sizeof *codes);
    TRY_ALLOC(codes);
    TRY(value_set_read(&texts, &list, codes));
    for (uint64_t i = 0; i < count; i++)
        value_store(item->shown.type, texts.items[codes[i]], table + (i + 1) * item->shown.element_size);
    return STATUS_OK;
}

/* The joined arrays read through it long after the file has been closed. */
static status keep_view(const open_file *file, reshaped *item, const aligned_view **kept) {
    pool *owner = file->all->owner;
    file_views *views = &file->all->views[file->number];
    aligned_view *view = &item->view;
    const char *path = item->shown.place.path;
    if ((*kept = find_view(file, path)))
        return STATUS_OK;
    array stored;
    if ((item->gap.type || has_other_members(item)) && view->path) {
        TRY(array_open_path(file->stored, view->path, &stored));
        TRY(array_check_readable(file->stored, &stored));
        TRY(item->gap.type ? gaps_check_exact(file, item->entry, &stored)
                           : members_check_exact(file, item->entry, item->dataset, &stored));
    }
    if (item->moved && item->moved->categories)
        TRY(make_table(file, item));
    if (!view->path || view->table)
        view->type = item->shown.type;
    if (view->path)
        TRY_ALLOC(view->path = pool_format(owner, "%s", view->path));
    if (item->moved && item->moved->mask)
        TRY_ALLOC(view->mask = pool_format(owner, "%s", item->moved->mask));
    if (view->axes)
        TRY_ALLOC(view->axes =
                      (const place_map **)keep_copy(owner, (const void *)item->axes,
                                                    (size_t)item->shown.extent.dims * sizeof(place_map *)));
    TRY(POOL_EXTEND(owner, views->items, views->count));
    named_view *added = &views->items[views->count++];
    TRY_ALLOC(added->path = pool_format(owner, "%s", path));
    TRY_ALLOC(*kept = added->view = keep_copy(owner, view, sizeof *view));
    return STATUS_OK;
}

/* Sparse matrices. */

static const place_map *column_map(open_file *file, node *matrix) {
    return labels_map(file, align_axis(file, matrix, 1 - sparse_major_axis(matrix)));
}

static status find_entry_map(const shaper *state, node *matrix, const entry_map **found) {
    open_file *file = state->file;
    for (size_t i = 0; i < state->count; i++)
        if (state->items[i]->view.entries && state->items[i]->dataset->parent == matrix) {
            *found = state->items[i]->view.entries;
            return STATUS_OK;
        }
    const char *indices = node_child(matrix, "indices")->place.path;
    const aligned_view *known = find_view(file, indices);
    if (known) {
        *found = known->entries;
        return STATUS_OK;
    }
    entry_map *map = pool_alloc(file->all->owner, 1, sizeof *map);
    TRY_ALLOC(*found = map);
    TRY_ALLOC(map->indices = pool_format(file->all->owner, "%s", indices));
    map->columns = column_map(file, matrix);
    TRY_ALLOC(map->indptr = pool_format(file->all->owner, "%s", node_child(matrix, "indptr")->place.path));
    return entry_map_count(file->all->owner, file->stored, &file->all->room_for_offsets, map);
}

/* Its chunks stay as they are, since it may grow again. */
static void resize_list(array *layout, uint64_t length) {
    layout->extent.count[0] = length;
    layout->max_sides[0] = layout->storage == STORAGE_CHUNKED ? UNLIMITED : length;
}

static status shape_matrix_part(const shaper *state, reshaped *item) {
    node *dataset = item->dataset, *matrix = dataset->parent;
    aligned_view *view = &item->view;
    view->part = node_is_named(dataset, "indptr")    ? MATRIX_INDPTR
                 : node_is_named(dataset, "indices") ? MATRIX_INDICES
                                                     : MATRIX_DATA;
    const node *indptr = node_child(matrix, "indptr"), *indices = node_child(matrix, "indices");
    if (dataset->dims != 1 || indptr->dims != 1 || !indptr->is_integer || indices->dims != 1 ||
        !indices->is_integer || dataset->is_variable || !node_fits(node_child(matrix, "data"), indices, 1))
        return fail(STATUS_BAD_INPUT, "%s is no valid sparse matrix", matrix->place.path);
    if (is_absent(item)) {
        resize_list(&item->shown, view->part == MATRIX_INDPTR ? state->file->length + 1 : 0);
        return STATUS_OK;
    }
    TRY(find_entry_map(state, matrix, &view->entries));
    if (view->part != MATRIX_INDPTR && view->entries->kept)
        resize_list(&item->shown, view->entries->length);
    const number_format format = item->shown.type->number;
    long double last = (long double)align_axis(state->file, matrix, 1 - sparse_major_axis(matrix))->length;
    /* Where the files' types differ, they would become int32 anyway. */
    const bool is_wider = format.size > max_u64(sizeof(int32_t), item->entry->narrowest_index);
    if (view->part != MATRIX_INDICES || (number_fit(&format, &last) && !is_wider))
        return STATUS_OK;
    return array_retype(state->file->plan.owner, view->type = standard_type("int32"), &item->shown);
}

static status mend_matrix_shape(const shaper *state, node *matrix, hid_t id) {
    const shared_axis *columns = align_axis(state->file, matrix, 1 - sparse_major_axis(matrix));
    const relocation *moved = find_relocation(state->file, node_child(matrix, "indptr")->place.path);
    const size_t major = (size_t)sparse_major_axis(matrix);
    /* Version 0.7 of AnnData gave raw a shape too. */
    const node *holders[] = {matrix, matrix, node_is_named(matrix->parent, "raw") ? matrix->parent : NULL};
    for (size_t i = 0; i < sizeof holders / sizeof(node *); i++) {
        attribute_edit edit = {EDIT_INTEGER, .name = i == 1 ? "h5sparse_shape" : "shape"};
        if (!holders[i] || !node_find_attribute(holders[i], edit.name))
            continue;
        edit.output_path = holders[i]->place.path;
        edit.element = major;
        edit.value = (int64_t)state->file->length;
        TRY(moved && moved->is_absent ? attribute_edit_apply(id, &edit) : STATUS_OK);
        edit.element = 1 - major;
        edit.value = columns ? (int64_t)columns->length : 0;
        TRY(columns && columns->is_aligned ? attribute_edit_apply(id, &edit) : STATUS_OK);
    }
    /* 10x Genomics stores it as a dataset, with the features first. */
    const node *stored = node_child(matrix, "shape");
    if (!columns || !node_child(matrix, "barcodes") || !node_is_dataset(stored) || stored->dims != 1)
        return STATUS_OK;
    H5_SCOPED dataset = H5Dopen2(id, stored->place.path, H5P_DEFAULT);
    H5_SCOPED first = h5_select(&(box){1, {0}, {stored->sides[0]}}, &(box){1, {0}, {1}});
    H5_SCOPED one = H5Screate(H5S_SCALAR);
    H5_WRITE(H5Dwrite(dataset, H5T_NATIVE_UINT64, one, first, H5P_DEFAULT, &columns->length),
             stored->place.path);
    return STATUS_OK;
}

/* Other datasets. */

static void add_first_axis(array *layout) {
    for (int d = layout->extent.dims++; d > 0; d--) {
        layout->extent.count[d] = layout->extent.count[d - 1];
        layout->max_sides[d] = layout->max_sides[d - 1];
        layout->chunk[d] = layout->chunk[d - 1];
    }
    layout->extent.count[0] = layout->max_sides[0] = 1;
    layout->chunk[0] = layout->storage == STORAGE_CHUNKED;
}

/* A dimension without a coordinate has no length of its own if it is unlimited. */
static const place_map *dense_map(open_file *file, node *dataset, int axis) {
    const bool is_bookkeeping =
        formats_role(dataset) == ROLE_PRIVATE && !node_says(dataset, "CLASS", "DIMENSION_SCALE");
    const place_map *map = is_bookkeeping ? NULL : labels_map(file, align_axis(file, dataset, axis));
    return map && map->count == dataset->sides[axis] ? map : NULL;
}

static void resize_absent(const shaper *state, reshaped *item, int axis) {
    const alignment *all = state->file->all;
    const shared_axis *along = align_axis(state->file, item->dataset, axis);
    const node *key_node = all->key ? tree_find(state->file->plan.tree, all->key) : NULL;
    if (along && along->of_file)
        array_resize(&item->shown, axis, along->length);
    else if (along && along == all->joined)
        array_resize(&item->shown, axis, state->file->length);
    else if (!all->is_exhaustive && axis < all->key_dims && key_node && axis < key_node->dims)
        array_resize(&item->shown, axis, key_node->sides[axis]);
}

static status shape_dense(const shaper *state, reshaped *item) {
    open_file *file = state->file;
    node *dataset = item->dataset;
    aligned_view *view = &item->view;
    if (item->is_merged)
        TRY(merge_shape(item->entry, dataset, file->plan.owner, &item->shown));
    for (int axis = 0; !item->is_merged && axis < dataset->dims; axis++) {
        const place_map *map = is_absent(item) ? NULL : dense_map(file, dataset, axis);
        if (is_absent(item))
            resize_absent(state, item, axis);
        if (!map)
            continue;
        item->axes[axis + view->adds_axis] = map;
        view->axes = item->axes;
        array_resize(&item->shown, axis, align_axis(file, dataset, axis)->length);
    }
    if (is_padded(item)) {
        const int last = dataset->dims - 1;
        item->axes[last + view->adds_axis] = &item->entry->paddings[dataset->sides[last]];
        view->axes = item->axes;
        array_resize(&item->shown, last, item->entry->longest_string);
    }
    if (item->entry && item->entry->has_gaps)
        TRY(gaps_choose(file, item->entry, dataset, &item->shown, &item->gap));
    view->gap = item->gap.element;
    view->constant = is_absent(item) ? view->gap : NULL;
    if (item->gap.type)
        TRY(array_retype(file->plan.owner, view->type = item->gap.type, &item->shown));
    if (has_other_members(item))
        TRY(array_retype(file->plan.owner, view->type = members_type(item->entry, &view->gap), &item->shown));
    if (item->gap.type && item->is_merged)
        TRY(gaps_check_exact(file, item->entry, NULL));
    if (item->gap.needs_attribute)
        item->shown.fill = item->gap.element;
    if (view->adds_axis)
        add_first_axis(&item->shown);
    return STATUS_OK;
}

static status add_item(shaper *state, const reshaped *item) {
    pool *owner = state->file->plan.owner;
    TRY(pool_extend(owner, (void *)&state->items, state->count, sizeof(reshaped *)));
    TRY_ALLOC(state->items[state->count++] = keep_copy(owner, item, sizeof *item));
    return STATUS_OK;
}

static status plan_dataset(shaper *state, node *dataset) {
    open_file *file = state->file;
    reshaped item = {dataset, .entry = align_find_entry(file->all, dataset),
                     .moved = find_relocation(file, dataset->place.path)};
    node *entry = align_entry_node(dataset);
    const bool in_matrix = align_form(entry) == FORM_MATRIX;
    bool changes = item.moved;
    item.view.path = item.moved ? item.moved->from : dataset->place.path;
    if (in_matrix) {
        const place_map *map = formats_role(dataset) == ROLE_PRIVATE ? NULL : column_map(file, entry);
        changes |= map && (map->drops || node_is_named(dataset, "indices"));
    } else if (item.entry && item.entry->merged) {
        node *values = align_values_node(entry);
        item.is_merged = changes = find_relocation(file, values->place.path) ||
                                   labels_map(file, align_axis(file, values, 0)) ||
                                   merge_changes_units(item.entry) || is_padded(&item);
    } else {
        item.is_new_scale = dataset == file->stacked_along;
        item.view.adds_axis = item.is_new_scale || (file->all->spec.stack && stack_takes(file, dataset));
        changes |= item.view.adds_axis || has_other_members(&item) || is_padded(&item);
        for (int axis = 0; axis < dataset->dims; axis++)
            changes |= dense_map(file, dataset, axis) != NULL;
    }
    if (!changes && (in_matrix || !item.entry || !item.entry->has_gaps))
        return STATUS_OK;
    TRY(array_open(file->file, &dataset->place, &item.origin));
    item.shown = item.origin;
    if (item.shown.storage != STORAGE_CHUNKED)
        item.shown.storage = STORAGE_CONTIGUOUS;
    TRY(in_matrix ? shape_matrix_part(state, &item) : shape_dense(state, &item));
    return changes || item.gap.type || item.gap.needs_attribute ? add_item(state, &item) : STATUS_OK;
}

static status plan_new_scale(shaper *state, const char *path, uint64_t length, int32_t value) {
    const open_file *file = state->file;
    reshaped item = {.shown = {.type = standard_type("int32"), .element_size = sizeof value},
                     .is_new_scale = true};
    add_first_axis(&item.shown);
    array_resize(&item.shown, 0, length);
    TRY_ALLOC(item.view.constant = keep_copy(file->all->owner, &value, sizeof value));
    TRY(input_locate(file->file, path, &item.shown.place));
    return add_item(state, &item);
}

static status plan_string_dimension(shaper *state, const reshaped *item) {
    const char *path = strings_dimension_path(item->entry, item->dataset);
    bool is_there;
    TRY(strings_find_dimension(item->entry, item->dataset, &is_there));
    for (size_t i = 0; i < state->count; i++)
        is_there |= strcmp(state->items[i]->shown.place.path, path) == 0;
    return is_there ? STATUS_OK : plan_new_scale(state, path, item->entry->longest_string, 0);
}

/* The edit. */

static status design_axes(const open_file *file, const reshaped *item, target_edits *edits) {
    pool *owner = file->plan.owner;
    edits->is_new_scale = item->is_new_scale;
    if (item->is_new_scale) {
        TRY(text_list_add(owner, &edits->dropped_attributes, "_Netcdf4Dimid"));
        return text_list_add(owner, &edits->dropped_attributes, "_Netcdf4Coordinates");
    }
    if (item->gap.type && node_says(item->dataset, "dtype", "bool")) /* xarray would show a gap as true */
        TRY(text_list_add(owner, &edits->dropped_attributes, "dtype"));
    if (!item->view.adds_axis && (!is_padded(item) || is_scale(item)))
        return STATUS_OK;
    target_axis *axes = pool_alloc(owner, (size_t)item->shown.extent.dims, sizeof *axes);
    TRY_ALLOC(edits->axes = axes);
    if (item->view.adds_axis) {
        axes->label = node_find_attribute(item->dataset, "DIMENSION_LABELS") ? file->all->spec.stack : "";
        TRY(text_list_add(owner, &axes++->scales, stack_scale_path(file)));
    }
    for (int d = 0; d < item->origin.extent.dims; d++) {
        scale_list scales;
        TRY(array_scales(owner, &item->origin, d, &scales));
        TRY(dimension_label(owner, &item->origin, d, &axes[d].label));
        if (is_padded(item) && d == item->origin.extent.dims - 1)
            TRY(text_list_add(owner, &axes[d].scales, strings_dimension_path(item->entry, item->dataset)));
        else
            axes[d].scales = (text_list){scales.names, scales.count};
    }
    return STATUS_OK;
}

/* HDF5 gives chunks their room only when they are written. */
static array without_room(array layout) {
    layout.storage = STORAGE_CHUNKED;
    layout.filters = (filter_list){0};
    for (int d = 0; d < layout.extent.dims; d++)
        layout.chunk[d] = 1;
    return layout;
}

static array with_fitting_chunks(array layout) {
    for (int d = 0; layout.storage == STORAGE_CHUNKED && d < layout.extent.dims; d++)
        layout.chunk[d] = max_u64(1, min_u64(layout.chunk[d], layout.max_sides[d]));
    return layout;
}

static status write_item(const shaper *state, reshaped *item, const array *to) {
    const aligned_view *view;
    if (item->is_merged)
        return merge_write(item->entry, item->dataset, item->gap.element, to);
    array shown = item->shown;
    TRY(keep_view(state->file, item, &view));
    TRY(aligned_open(state->file->stored, view, &shown));
    SCOPED_VARIABLE_READER(reader, &shown);
    for (uint64_t done = 0; done < box_volume(&shown.extent); done += box_volume(&reader.part)) {
        TRY(variable_read(&reader, &shown.extent, done));
        H5_SCOPED in_file = h5_select(&shown.extent, &reader.part);
        H5_SCOPED in_memory = h5_select(&reader.part, &reader.part);
        H5_WRITE(
            H5Dwrite(to->dataset, h5_type(to->type), in_memory, in_file, H5P_DEFAULT, reader.values.data),
            to->place.path);
    }
    return STATUS_OK;
}

/* Bounds that are not merged can no longer take their units from a coordinate that is. */
static status keep_units(const open_file *file, node *dataset, hid_t id) {
    cf_time time;
    if (!cf_time_read(dataset, &time) || time.holder == dataset ||
        merge_changes_units(align_find_entry(file->all, dataset)) ||
        !merge_changes_units(align_find_entry(file->all, node_sibling(dataset, time.holder->name))))
        return STATUS_OK;
    return attribute_edit_apply(id, &(attribute_edit){EDIT_TEXT, .output_path = dataset->place.path,
                                                      .name = "units", .text = time.units});
}

static status finish_edit(void *context, output *draft) {
    const shaper *state = context;
    for (size_t i = 0; i < state->file->nodes.count; i++)
        TRY(keep_units(state->file, state->file->nodes.items[i], draft->id));
    for (size_t i = 0; i < state->count; i++) {
        reshaped *item = state->items[i];
        attribute_edit edit = {EDIT_ELEMENT, .output_path = item->shown.place.path, .name = "_FillValue",
                               .text = item->gap.element};
        TRY(item->is_written ? write_item(state, item, &draft->arrays[i]) : STATUS_OK);
        TRY(item->gap.needs_attribute ? attribute_edit_apply(draft->id, &edit) : STATUS_OK);
        TRY(has_other_members(item) ? members_mend_attributes(item->entry, item->dataset, draft->id)
                                    : STATUS_OK);
        if (item->view.part == MATRIX_INDICES)
            TRY(mend_matrix_shape(state, item->dataset->parent, draft->id));
        if (is_padded(item) && is_scale(item))
            TRY(strings_renumber(item->entry, item->dataset, &draft->arrays[i], draft->id));
        if (!item->dataset && state->file->is_netcdf)
            TRY(dimension_make_bare(draft->arrays[i].dataset));
    }
    return STATUS_OK;
}

/* What an output keeps without a look at the joined axis is written now. */
static bool describes_axes(const shaper *state, const reshaped *item) {
    const alignment *all = state->file->all;
    if (!item->dataset || item->is_new_scale)
        return true;
    bool has_labels = false, is_joined = item->view.adds_axis;
    for (int axis = 0; axis < item->dataset->dims; axis++) {
        const shared_axis *along = align_axis(state->file, item->dataset, axis);
        has_labels |= along && along->of_file;
        is_joined |= along && along == all->joined;
    }
    return has_labels && !is_joined;
}

static status add_substitute(const shaper *state, reshaped *item, array *substitute) {
    const aligned_view *view;
    array empty;
    TRY(keep_view(state->file, item, &view));
    TRY(array_open_path(state->file->file, item->shown.place.path, &empty));
    *substitute = with_fitting_chunks(item->shown);
    substitute->place = empty.place;
    substitute->dataset = empty.dataset;
    substitute->kind = empty.kind;
    return aligned_open(state->file->stored, view, substitute);
}

static status edit_shapes(shaper *state, bool for_output) {
    input *file = state->file->file;
    output_target *targets = pool_alloc(file->owner, state->count, sizeof *targets);
    target_edits *edits = pool_alloc(file->owner, state->count, sizeof *edits);
    array *substitutes = pool_alloc(file->owner, state->count, sizeof *substitutes);
    TRY_ALLOC(targets);
    TRY_ALLOC(edits);
    TRY_ALLOC(substitutes);
    uint64_t room = for_output ? MOST_BYTES_WRITTEN : 0;
    for (size_t i = 0; i < state->count; i++) {
        reshaped *item = state->items[i];
        const bool is_needed = item->is_merged || item->is_new_scale || is_scale(item);
        const uint64_t bytes = is_needed ? 0 : array_bytes(&item->shown);
        item->is_written = bytes < room && (item->is_merged || describes_axes(state, item));
        room -= item->is_written ? bytes : 0;
        const bool needs_room = item->is_written || item->shown.extent.dims == 0;
        targets[i] = (output_target){
            needs_room ? with_fitting_chunks(item->shown) : without_room(item->shown),
            item->dataset ? TARGET_RECREATED : TARGET_ADDED, item->dataset ? &item->origin : NULL, false};
        TRY(design_axes(state->file, item, &edits[i]));
    }
    TRY(align_check_editable(state->file));
    TRY(input_edit(file, (output_design){.targets = targets, .target_count = state->count, .edits = edits},
                   finish_edit, state));
    size_t count = 0;
    for (size_t i = 0; i < state->count; i++)
        if (!state->items[i]->is_written && !state->items[i]->is_merged)
            TRY(add_substitute(state, state->items[i], &substitutes[count++]));
    file->substitutes = count ? substitutes : NULL;
    file->substitute_count = count;
    return STATUS_OK;
}

status shapes_align(open_file *file, bool for_output) {
    shaper state = {.file = file};
    for (size_t i = 0; i < file->nodes.count; i++)
        if (node_is_dataset(file->nodes.items[i]))
            TRY(plan_dataset(&state, file->nodes.items[i]));
    for (size_t i = 0; i < state.count; i++)
        TRY(is_padded(state.items[i]) ? plan_string_dimension(&state, state.items[i]) : STATUS_OK);
    /* Without a coordinate, netCDF gets a bare dimension, and any other file the numbers of the inputs. */
    if (file->all->spec.stack && !file->stacked_along)
        TRY(plan_new_scale(&state, stack_scale_path(file), 1, (int32_t)file->number));
    TRY(tree_status(file->plan.tree));
    return state.count ? edit_shapes(&state, for_output) : STATUS_OK;
}
