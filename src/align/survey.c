/* Goes through the files for their entries and labels, and decides what becomes of each. */
#include <math.h>

#include "align/aligning.h"
#include "hdf5/attribute.h"
#include "hdf5/digest.h"
#include "runtime/crash.h"
#include "runtime/progress.h"

enum { MOST_OFFSET_BYTES = 8 << 20 };

static status keep_text(const alignment *all, const char *text, const char **kept) {
    if (!*kept && *text)
        TRY_ALLOC(*kept = pool_format(all->owner, "%s", text));
    return STATUS_OK;
}

static bool is_kind(const shared_entry *entry, const char *kind) {
    return entry && entry->kind && strcmp(entry->kind, kind) == 0;
}

static bool refers_to_objects(const node *dataset) {
    bool does = dataset->type->class == TYPE_REFERENCE;
    for (size_t a = 0; a < dataset->attribute_count; a++)
        does |= dataset->attributes[a].target != HADDR_UNDEF;
    return does;
}

static void note_column(open_file *file, shared_entry *entry, node *values, entry_form form) {
    const alignment *all = file->all;
    const int joined_axes = align_count_joined_axes(file, values);
    const shared_axis *first = align_count_axes(values) > 0 ? align_axis(file, values, 0) : NULL;
    entry->is_column &= form != FORM_GROUP && formats_role(values) != ROLE_PRIVATE &&
                        !node_says(values, "CLASS", "DIMENSION_SCALE") &&
                        (joined_axes > 0 || (first && first->of_file));
    entry->can_fill &=
        joined_axes < 2 && form != FORM_OPAQUE && !formats_offsets(values).dataset &&
        !formats_positions(values).name && !refers_to_objects(values) &&
        (form != FORM_MATRIX || align_axis(file, values, sparse_major_axis(values)) == all->joined);
}

static void note_kind(const open_file *file, shared_entry *entry, node *values, entry_form form) {
    const node_list categories = formats_labels(values);
    const node *shown = categories.count ? categories.items[0] : values;
    const bool is_old = form == FORM_DATASET && categories.count && is_kind(entry->parent, "dataframe");
    entry->first_file = entry->forms ? entry->first_file : file->number;
    entry->forms |= is_old ? FORM_OLD_CATEGORICAL : form;
    if (categories.count && shown->dims == 1 && shown->sides[0] == 0) { /* their type says nothing */
        entry->is_boolean = false;
        return;
    }
    entry->is_text &= shown->type->class == TYPE_STRING;
    entry->is_integer &= shown->is_integer && (shown == values || shown->type->number.kind == NUMBER_SIGNED);
    entry->is_boolean &= type_is_boolean(values->type);
    entry->is_number &= values->is_integer || values->is_float;
}

static status note_nan(void *context, uint64_t element, uint64_t digest, long double number) {
    (void)element, (void)digest;
    *(bool *)context &= isnan(number);
    return STATUS_OK;
}

static status find_blank(open_file *file, shared_entry *entry, node *item, bool *is_blank) {
    alignment *all = file->all;
    array data;
    *is_blank = is_kind(entry->parent, "dataframe") && item->is_float && item->dims == 1 &&
                item->sides[0] > 0 && all->joined && align_axis(file, item, 0) == all->joined;
    if (!*is_blank)
        return STATUS_OK;
    TRY(array_open(file->file, &item->place, &data));
    TRY(array_check_readable(file->file, &data));
    double value; /* the first mostly settles it */
    H5_SCOPED one = H5Screate(H5S_SCALAR);
    H5_SCOPED place = h5_select(&data.extent, &(box){1, {0}, {1}});
    H5_READ(H5Dread(data.dataset, H5T_NATIVE_DOUBLE, one, place, H5P_DEFAULT, &value), item->place.path);
    *is_blank = isnan(value);
    TRY(*is_blank ? digest_each(&data, note_nan, is_blank) : STATUS_OK);
    if (*is_blank && !entry->blank_in)
        TRY_ALLOC(entry->blank_in = pool_alloc(all->owner, all->paths->count / 8 + 1, 1));
    if (*is_blank)
        set_bit(entry->blank_in, file->number);
    return STATUS_OK;
}

static status note_frame(const open_file *file, shared_entry *entry, const node *frame) {
    SCOPED_POOL(scope);
    text_list columns;
    const char *list_name =
        node_find_attribute(frame, "colnames") ? "colnames" : "column-order"; /* NWB's, or AnnData's */
    if (!node_find_attribute(frame, list_name))
        return STATUS_OK;
    entry->list_name = list_name;
    H5_SCOPED group = h5_open(file->file->id, frame->place.path);
    H5_READ(group, frame->place.path);
    TRY(attribute_texts(&scope, group, list_name, &columns));
    for (size_t i = 0; i < columns.count; i++)
        TRY(text_list_add_once(file->all->owner, &entry->columns, columns.items[i]));
    return keep_text(file->all, node_text(frame, "_index"), &entry->index);
}

static status note_indices(const open_file *file, shared_entry *entry, const node *indices) {
    array data;
    TRY(array_open_path(file->file, indices->place.path, &data));
    entry->narrowest_index =
        entry->files == 1 ? data.element_size : min_u64(entry->narrowest_index, data.element_size);
    return STATUS_OK;
}

static status add_entry(open_file *file, node *item, shared_entry **added) {
    alignment *all = file->all;
    node *values = align_values_node(item);
    const size_t number = all->entry_paths.count;
    uint32_t code;
    shared_entry *entry = *added = pool_alloc(all->owner, 1, sizeof *entry);
    TRY_ALLOC(entry);
    *entry = (shared_entry){.parent = align_find_entry(all, item->parent),
                            .first_file = file->number,
                            .dims = align_count_axes(values),
                            .is_index = node_says(item->parent, "_index", item->name)};
    entry->is_column = entry->can_fill = true;
    entry->is_text = entry->is_integer = entry->is_boolean = entry->is_number = true;
    TRY(pool_extend(all->owner, (void *)&all->entries, number, sizeof(shared_entry *)));
    TRY(value_set_add(&all->entry_paths, text_value(align_entry_path(all, item)), &code));
    all->entries[code] = entry;
    entry->path = all->entry_paths.items[code].text;
    TRY_ALLOC(entry->axes =
                  (shared_axis **)pool_alloc(all->owner, (size_t)entry->dims + 1, sizeof(shared_axis *)));
    for (int d = 0; d < entry->dims; d++)
        entry->axes[d] = align_axis(file, values, d);
    return STATUS_OK;
}

static status note_entry(open_file *file, node *item) {
    alignment *all = file->all;
    const entry_form form = align_form(item);
    shared_entry *entry = align_find_entry(all, item);
    if (!entry)
        TRY(add_entry(file, item, &entry));
    entry->files++;
    entry->first_lacking = align_first_lacking(file, entry->first_lacking);
    bool is_blank;
    TRY(find_blank(file, entry, item, &is_blank));
    if (!is_blank)
        note_kind(file, entry, align_values_node(item), form);
    entry->is_left |= align_is_left(file, item);
    note_column(file, entry, align_values_node(item), form);
    strings_survey(file, entry, align_values_node(item));
    TRY(all->spec.stack ? stack_check_order(file, entry, item) : STATUS_OK);
    TRY(keep_text(all, node_is_group(item) ? node_text(item, "encoding-type") : "", &entry->kind));
    TRY(keep_text(all, node_text(item, "na-value"), &entry->na_value));
    if (node_is_group(item))
        TRY(note_frame(file, entry, item));
    TRY(form == FORM_MATRIX ? note_indices(file, entry, node_child(item, "indices"))
                            : members_survey(file, entry, item));
    return merge_survey(file, entry, item);
}

/* A plan of the first key alone tells which axis is joined. A file that lacks the key leaves that to the
 * next. */
static status find_joined_axis(open_file *file) {
    alignment *all = file->all;
    sort_spec spec = all->spec;
    sort_plan *plan = pool_alloc(file->file->owner, 1, sizeof *plan);
    TRY_ALLOC(plan);
    spec.keys.count = min_u64(1, spec.keys.count);
    spec.carry = spec.carry_all = spec.carry_uneven = spec.remap = (text_list){0};
    spec.only = true;
    const status outcome = plan_describe(&spec, file->file, plan);
    if (outcome != STATUS_OK)
        return outcome == STATUS_BAD_INPUT ? STATUS_OK : outcome;
    TRY(keep_text(all, plan->keys[0].value.data.place.path, &all->key));
    node *key_node = tree_find(file->plan.tree, all->key);
    all->key_dims = plan->shape.dims;
    all->key_axis = plan->axis;
    all->joined = align_axis(file, key_node, plan->axis);
    all->is_exhaustive = formats_dimension(key_node, plan->axis).exhaustive;
    return tree_status(file->plan.tree);
}

static status survey_file(open_file *file) {
    const alignment *all = file->all;
    if (all->is_outer && all->key && !all->joined && !tree_find(file->plan.tree, all->key))
        return fail(
            STATUS_BAD_INPUT,
            "--join outer cannot fill the first key, %s: this file lacks it, and nothing else in plain HDF5 "
            "says how many records it has; begin with a --key that all inputs have",
            all->key);
    file->all->views[file->number].has_key = true;
    file->all->file_count++;
    TRY(labels_survey(file));
    for (size_t i = 0; i < file->nodes.count; i++)
        if (align_entry_node(file->nodes.items[i]) == file->nodes.items[i])
            TRY(note_entry(file, file->nodes.items[i]));
    return tree_status(file->plan.tree);
}

static status visit_file(alignment *all, size_t number, const char *key_group, status (*visit)(open_file *)) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    input opened;
    location place;
    open_file file = {.all = all, .number = number, .stored = &opened, .file = &opened};
    TRY(stop_check());
    crash_blame(all->paths->items[number]);
    TRY(joined_files_open(all->files, number, &scope, &opened));
    status outcome = input_locate(&opened, key_group, &place);
    if (outcome == STATUS_OK && place.kind != OBJECT_ABSENT &&
        (outcome = align_read_tree(&file)) == STATUS_OK)
        outcome = visit(&file);
    return joined_blame(opened.path, outcome);
}

static entry_fate choose_fate(const alignment *all, const shared_entry *entry) {
    if (entry->parent && entry->parent->fate == ENTRY_REMOVED)
        return ENTRY_REMOVED;
    if (!all->spec.join || entry->files == all->file_count || entry->is_left)
        return ENTRY_KEPT;
    /* As in anndata: zeros would pass for the raw counts of the cells that have none. */
    if (is_kind(entry, "raw") || (all->is_inner && (entry->is_column || is_kind(entry, "dataframe"))))
        return ENTRY_REMOVED;
    return all->is_outer && entry->is_column && entry->can_fill ? ENTRY_FILLED : ENTRY_KEPT;
}

static bool has_several_forms(const shared_entry *entry) {
    return entry->forms & (entry->forms - 1);
}

/* In AnnData's frames, only a nullable column has gaps among strings or booleans. */
static bool becomes_nullable(const shared_entry *entry) {
    if (!is_kind(entry->parent, "dataframe") || entry->dims != 1 ||
        entry->forms & ~(unsigned)(FORM_DATASET | FORM_NULLABLE | FORM_CATEGORICAL))
        return false;
    return has_several_forms(entry)
               ? entry->is_text || entry->is_boolean || entry->is_integer
               : entry->forms == FORM_DATASET && entry->has_gaps && (entry->is_text || entry->is_boolean);
}

/* anndata opens no file in which a frame of obsm or varm has another kind of index than obs or var. Those
 * have seen every file, and this one only some. */
static void follow_other_indexes(const alignment *all, shared_entry *index) {
    for (uint32_t e = 0; e < all->entry_paths.count; e++) {
        const shared_entry *other = all->entries[e];
        if (other->is_index && other->is_text && other->dims == 1 && other->axes[0] == index->axes[0] &&
            other->files == all->file_count && (other->forms & FORM_NULLABLE)) {
            index->becomes_nullable = true;
            index->na_value = other->na_value;
        }
    }
}

/* A column of NaN is filled like one that is missing, unless it joins the others as it is. */
static void settle_blanks(shared_entry *entry) {
    const bool are_plain = !(entry->forms & (FORM_NULLABLE | FORM_CATEGORICAL)) &&
                           (!entry->forms || (!entry->is_text && !entry->is_boolean));
    if (are_plain || !entry->can_fill || entry->is_left) {
        entry->forms |= FORM_DATASET;
        entry->is_text = entry->is_integer = entry->is_boolean = false;
        entry->blank_in = NULL;
    }
}

static status settle_entry(alignment *all, shared_entry *entry) {
    if (entry->blank_in)
        settle_blanks(entry);
    entry->fate = choose_fate(all, entry);
    entry->has_gaps = (entry->fate == ENTRY_FILLED && !entry->is_index) || entry->blank_in;
    for (int d = 0; d < entry->dims; d++)
        entry->has_gaps |= entry->axes[d] && entry->axes[d]->has_gaps;
    if (entry->merged && entry->fate != ENTRY_FILLED && entry->files < all->file_count)
        entry->merged = NULL;
    if (entry->merged)
        merge_settle(entry);
    entry->becomes_nullable = becomes_nullable(entry);
    /* AnnData has no nullable floats. */
    entry->becomes_float = entry->forms == (FORM_DATASET | FORM_NULLABLE) && entry->is_number &&
                           !entry->is_integer && entry->dims == 1 && entry->axes[0] == all->joined;
    entry->has_gaps |= entry->becomes_float;
    if (entry->is_index && entry->is_text && entry->dims == 1 && entry->fate == ENTRY_FILLED)
        follow_other_indexes(all, entry);
    all->changes_anything |=
        entry->fate != ENTRY_KEPT || entry->becomes_nullable || entry->has_gaps || entry->index;
    TRY(strings_settle(all, entry));
    return entry->members ? members_settle(all, entry) : STATUS_OK;
}

status alignment_survey(const sort_spec *spec, pool *owner, const text_list *paths, joined_files *files,
                        const char *key_group, alignment **made) {
    alignment *all = *made = pool_alloc(owner, 1, sizeof *all);
    TRY_ALLOC(all);
    *all = (alignment){.owner = owner,
                       .spec = *spec,
                       .paths = paths,
                       .files = files,
                       .is_inner = spec->join && strcmp(spec->join, "inner") == 0,
                       .is_outer = spec->join && strcmp(spec->join, "outer") == 0,
                       .changes_anything = spec->stack,
                       .room_for_offsets = MOST_OFFSET_BYTES,
                       .axis_ids.owner = owner,
                       .entry_paths.owner = owner};
    TRY_ALLOC(all->views = pool_alloc(owner, paths->count, sizeof *all->views));
    for (size_t i = 0; !spec->stack && !all->key && i < paths->count; i++)
        TRY(visit_file(all, i, key_group, find_joined_axis));
    for (size_t i = 0; (spec->stack || all->key) && i < paths->count; i++)
        TRY(visit_file(all, i, key_group, survey_file));
    for (uint32_t a = 0; a < all->axis_ids.count; a++)
        TRY(labels_settle(all, all->axes[a]));
    for (uint32_t e = 0; e < all->entry_paths.count; e++)
        TRY(settle_entry(all, all->entries[e]));
    return STATUS_OK;
}

status alignment_apply(alignment *all, size_t number, bool for_output, input *file) {
    H5_LOCKED;
    if (!all || !all->changes_anything || !all->views[number].has_key)
        return STATUS_OK;
    open_file opened = {.all = all, .number = number, .file = file};
    TRY_ALLOC(opened.stored =
                  pool_alloc(file->owner, 1, sizeof *opened.stored)); /* the views point into it */
    *opened.stored = *file;
    TRY(align_read_tree(&opened));
    opened.length = align_length(&opened);
    TRY(columns_align(&opened));
    TRY(shapes_align(&opened, for_output));
    file->behind = opened.stored->behind;
    return STATUS_OK;
}

const char *alignment_joins(const alignment *all, node *dataset) {
    const shared_entry *entry = all ? align_find_entry(all, dataset) : NULL;
    if (!entry || entry->files == all->file_count || !entry->is_column)
        return NULL;
    return entry->can_fill ? "inner or outer" : "inner";
}

void alignment_explain(const alignment *all, size_t first, size_t second) {
    for (uint32_t a = 0; all && a < all->axis_ids.count; a++) {
        const shared_axis *axis = all->axes[a];
        if (axis->obstacle && axis->of_file && !axis->is_left &&
            axis->of_file[first] != axis->of_file[second]) {
            status_set_message("the labels in %s differ: %s. %s", axis->names, axis->obstacle,
                               status_message());
            return;
        }
    }
    for (uint32_t e = 0; all && e < all->entry_paths.count; e++) {
        const shared_entry *entry = all->entries[e];
        if (has_several_forms(entry) && !entry->becomes_nullable && !entry->becomes_float &&
            strstr(status_message(), entry->path)) {
            status_set_message(
                "%s. %s is %s in some of the files and not in others; %s", status_message(), entry->path,
                entry->forms & FORM_OLD_CATEGORICAL ? "a categorical of anndata 0.7"
                : entry->forms & FORM_MATRIX        ? "sparse"
                : entry->forms & FORM_CATEGORICAL   ? "categorical"
                : entry->forms & FORM_NULLABLE      ? "nullable"
                                                    : "a group",
                entry->forms & FORM_OLD_CATEGORICAL ? "save the old ones again, with read_h5ad and write_h5ad"
                                                    : "save them alike");
            return;
        }
    }
}

void alignment_suggest_axis(const alignment *all) {
    const uint32_t code = all && all->key && !all->spec.axis_given
                              ? value_set_find(&all->entry_paths, text_value(all->key))
                              : NOWHERE;
    for (int d = 0; code != NOWHERE && d < all->entries[code]->dims; d++) {
        const shared_axis *axis = all->entries[code]->axes[d];
        uint64_t labels = 0;
        for (size_t l = 0; axis && l < axis->list_count; l++)
            labels += axis->lists[l]->map.count;
        if (!axis || axis->list_count < 2 || labels > axis->labels.count)
            continue;
        status_set_message("each file has its own stretch of %s, but they are joined along the last axis of "
                           "%s; add --axis %s. Otherwise: %s",
                           axis->names, all->key,
                           axis->is_coordinate ? path_name(axis->names) : format_count((uint64_t)d).text,
                           status_message());
        return;
    }
}

static const char *find_dropped(const alignment *all) {
    for (uint32_t e = 0; e < all->entry_paths.count; e++) {
        const shared_entry *entry = all->entries[e];
        if (entry->fate == ENTRY_REMOVED)
            return entry->path;
        if (members_find_dropped(entry))
            return pool_format(all->owner, "%s/%s", entry->path, members_find_dropped(entry));
    }
    for (uint32_t a = 0; a < all->axis_ids.count; a++)
        if (all->axes[a]->is_aligned && all->axes[a]->length < all->axes[a]->labels.count)
            return pool_format(all->owner, "some labels of %s, with their data,", all->axes[a]->names);
    for (size_t i = 0; all->is_inner && i < all->paths->count; i++)
        if (all->views[i].omitted.count > 0)
            return all->views[i].omitted.items[0];
    return "";
}

status alignment_check_in_place(const alignment *all) {
    const char *dropped = all ? find_dropped(all) : "";
    TRY_ALLOC(dropped);
    return *dropped ? fail(STATUS_BAD_INPUT,
                           "--join %s would delete %s from the inputs, which may be the only copies; use -o "
                           "FOLDER/ instead of --in-place",
                           all->spec.join, dropped)
                    : STATUS_OK;
}

text_list alignment_omitted(const alignment *all, size_t number) {
    return all ? all->views[number].omitted : (text_list){0};
}
