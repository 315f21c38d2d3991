/* The labels of the axes that are not joined, such as genes or stations, and where each file's go. */
#include <math.h>
#include <xxhash.h>

#include "align/aligning.h"
#include "formats/describing.h"
#include "hdf5/digest.h"

typedef struct label_reader {
    shared_axis *axis;
    uint32_t *codes;
    bool is_float, is_float32, is_time, is_number;
    cf_time time;
} label_reader;

/* The labels that round to one float32. */
typedef struct rounded_label {
    uint32_t code; /* of the first */
    long double last;
    size_t last_file;
    bool is_crowded; /* one file has several */
    bool is_inexact; /* a file's was taken for another value */
} rounded_label;

/* They are one label, unless a file tells them apart. */
static status take_float(const label_reader *reader, long double number, uint32_t *label) {
    shared_axis *axis = reader->axis;
    const uint32_t known = axis->roundings.count;
    uint32_t code;
    TRY(value_set_add(&axis->roundings, (set_value){.number = (float)number}, &code));
    if (code == known) {
        TRY(POOL_EXTEND(axis->roundings.owner, axis->rounded, known));
        axis->rounded[code] = (rounded_label){.last = number};
        TRY(value_set_add(&axis->labels, (set_value){.number = number}, &axis->rounded[code].code));
    }
    rounded_label *alike = &axis->rounded[code];
    alike->is_crowded |= alike->last != number && alike->last_file == axis->files;
    alike->is_inexact |= alike->last != number && !alike->is_crowded;
    alike->last = number;
    alike->last_file = axis->files;
    if (alike->is_crowded && (alike->is_inexact || reader->is_float32))
        axis->obstacle = "only some files tell them apart, by less than float32's rounding";
    *label = alike->code;
    return alike->is_crowded ? value_set_add(&axis->labels, (set_value){.number = number}, label) : STATUS_OK;
}

static status take_label(void *context, uint64_t element, uint64_t digest, long double number) {
    const label_reader *reader = context;
    if (reader->is_time && isfinite(number))
        number = (long double)(cf_time_decode(&reader->time, number) - reader->axis->epoch);
    else if (reader->is_float && isfinite(number) && describing_are_close(number, (float)number))
        return take_float(reader, number, &reader->codes[element]);
    else if (!reader->is_number)
        number = digest;
    return value_set_add(&reader->axis->labels, (set_value){.number = number}, &reader->codes[element]);
}

static status read_labels(const open_file *file, node *names, shared_axis *axis, uint32_t *codes) {
    label_reader reader = {axis, codes, .is_float = names->is_float,
                           .is_float32 = names->type->size <= sizeof(float), .is_number = names->is_number};
    array data;
    reader.is_time = cf_time_read(names, &reader.time);
    axis->epoch = axis->files ? axis->epoch : reader.time.epoch;
    TRY(array_open(file->file, &names->place, &data));
    TRY(array_check_readable(file->file, &data));
    if (names->dims == 2)
        return value_set_read_rows(&axis->labels, &data, codes);
    return names->type->class == TYPE_STRING ? value_set_read(&axis->labels, &data, codes)
                                             : digest_each(&data, take_label, &reader);
}

static status note_repeats(shared_axis *axis, const place_map *map) {
    SCOPED_POOL(scope);
    uint8_t *seen = pool_alloc(&scope, axis->labels.count / 8 + 1, 1);
    TRY_ALLOC(seen);
    for (uint64_t i = 0; i < map->count; i++) {
        axis->has_repeats |= bit_is_set(seen, map->destinations[i]);
        set_bit(seen, map->destinations[i]);
    }
    return STATUS_OK;
}

/* Many files have one list, which is then kept once. */
static status keep_list(const open_file *file, shared_axis *axis, const uint32_t *codes, uint64_t count) {
    pool *owner = file->all->owner;
    const size_t bytes = count * sizeof *codes;
    const uint64_t digest = XXH3_64bits(codes, bytes);
    label_list *list = NULL;
    for (size_t i = 0; !list && i < axis->list_count; i++)
        if (axis->lists[i]->digest == digest && axis->lists[i]->map.count == count &&
            memcmp(axis->lists[i]->map.destinations, codes, bytes) == 0)
            list = axis->lists[i];
    if (!list) {
        TRY(pool_extend(owner, (void *)&axis->lists, axis->list_count, sizeof(label_list *)));
        TRY_ALLOC(list = axis->lists[axis->list_count++] = pool_alloc(owner, 1, sizeof *list));
        *list = (label_list){.map.count = count, .digest = digest, .first_file = file->number};
        TRY_ALLOC(list->map.destinations = pool_alloc(owner, count + 1, sizeof *codes));
        memcpy(list->map.destinations, codes, bytes);
        TRY(note_repeats(axis, &list->map));
    }
    if (!axis->of_file)
        TRY_ALLOC(axis->of_file =
                      (label_list **)pool_alloc(owner, file->all->paths->count, sizeof(label_list *)));
    axis->of_file[file->number] = list;
    list->files++;
    axis->files++;
    return STATUS_OK;
}

static status block(const alignment *all, shared_axis *axis, const char *obstacle) {
    if (!axis->obstacle)
        TRY_ALLOC(axis->obstacle = pool_format(all->owner, "%s", obstacle));
    return STATUS_OK;
}

/* Without `is_labelled`, the axis's places are numbered. */
static status add_list(open_file *file, shared_axis *axis, node *names, bool is_labelled, uint64_t count) {
    SCOPED_POOL(scope);
    alignment *all = file->all;
    const char *path = align_entry_path(all, align_entry_node(names));
    if (!axis->names)
        TRY_ALLOC(axis->names = pool_format(all->owner, "%s", path));
    if (strcmp(axis->names, path) != 0 || formats_labels(names).count > 0 || count > INT32_MAX)
        TRY(block(all, axis, "they are not one plain list in all the files"));
    if (count > INT32_MAX)
        return STATUS_OK;
    axis->is_coordinate = node_says(names, "CLASS", "DIMENSION_SCALE");
    axis->is_left |= !all->spec.join && plan_leaves(&file->plan, names, NULL);
    uint32_t *codes = pool_alloc(&scope, count + 1, sizeof *codes);
    TRY_ALLOC(codes);
    for (uint64_t i = 0; !is_labelled && i < count; i++)
        TRY(value_set_add(&axis->labels, (set_value){.number = i}, &codes[i]));
    TRY(is_labelled ? read_labels(file, names, axis, codes) : STATUS_OK);
    return keep_list(file, axis, codes, count);
}

static node *find_names(open_file *file, dimension along) {
    node *best = NULL;
    naming_rank best_rank = NAMES_NOTHING;
    for (size_t i = 0; i < file->nodes.count; i++) {
        const naming_rank rank = describing_rank_as_names(file->nodes.items[i], along);
        best = rank > best_rank ? file->nodes.items[i] : best;
        best_rank = rank > best_rank ? rank : best_rank;
    }
    return best;
}

static const label_list *list_of(const open_file *file, const shared_axis *axis) {
    return axis && axis->of_file ? axis->of_file[file->number] : NULL;
}

/* Positions other than a matrix's columns may count from 1, or be parts of larger values. */
static bool can_follow(open_file *file, node *item, known_axis known) {
    if (formats_depends_on(item, known.along))
        return false;
    if (sparse_is_matrix(item))
        return !dimension_same(known.along, formats_dimension(item, sparse_major_axis(item)));
    if (sparse_is_matrix(align_entry_node(item)) || formats_role(item) == ROLE_PRIVATE)
        return sparse_is_matrix(item->parent) || !dimension_same(known.along, formats_positions(item));
    for (int axis = 0; axis < item->dims; axis++)
        if (dimension_same(known.along, formats_dimension(item, axis)) &&
            (item->sides[axis] != list_of(file, known.axis)->map.count || formats_offsets(item).dataset ||
             align_form(align_entry_node(item)) == FORM_OPAQUE))
            return false;
    return !dimension_same(known.along, formats_positions(item));
}

static bool is_dispensable(const open_file *file, node *item) {
    return describing_optional_column(item) || align_is_left(file, item);
}

static status find_obstacle(open_file *file, known_axis known) {
    for (size_t i = 0; i < file->nodes.count; i++) {
        node *item = file->nodes.items[i];
        if (!can_follow(file, item, known) && !is_dispensable(file, item))
            return block(file->all, known.axis,
                         tree_format(item->tree, "%s cannot follow them; %s omits it", item->place.path,
                                     plan_option(&file->plan, "--leave", item->place.path)));
    }
    return STATUS_OK;
}

static uint64_t count_columns(const node *item) {
    const node_attribute *shape = node_find_attribute(item, "shape");
    if (node_is_dataset(item))
        return item->sides[1];
    return shape && shape->is_integer && shape->count == 2 && shape->numbers[1] > 0
               ? (uint64_t)shape->numbers[1]
               : 0;
}

status labels_survey(open_file *file) {
    for (size_t i = 0; i < file->nodes.count; i++) {
        node *item = file->nodes.items[i];
        const bool is_joined = formats_role(item) != ROLE_PRIVATE && align_count_joined_axes(file, item) > 0;
        for (int d = 0; d < align_count_axes(item); d++) {
            shared_axis *axis = align_axis(file, item, d);
            if (axis && axis != file->all->joined && (is_joined || anndata_names(formats_dimension(item, d))))
                axis->is_used |= !formats_offsets(item).dataset;
        }
        shared_axis *numbered =
            file->all->spec.join && describing_has_numbered_columns(item) ? align_axis(file, item, 1) : NULL;
        if (numbered)
            TRY(add_list(file, numbered, item, false, count_columns(item)));
    }
    for (size_t i = 0; i < file->axis_count; i++) {
        const known_axis known = file->axes[i];
        if (!known.axis || !known.axis->is_used)
            continue;
        node *names = find_names(file, known.along);
        TRY(names ? add_list(file, known.axis, names, true, names->sides[0])
                  : block(file->all, known.axis, "not every file has them"));
        if (list_of(file, known.axis))
            TRY(find_obstacle(file, known));
    }
    return tree_status(file->plan.tree);
}

/* Gives each label of the union its place in the result, or NOWHERE. */
static status place_labels(alignment *all, shared_axis *axis, uint32_t *places) {
    for (size_t l = 0; l < axis->list_count; l++)
        for (uint64_t i = 0; i < axis->lists[l]->map.count; i++)
            places[axis->lists[l]->map.destinations[i]]++;
    uint32_t *kept = pool_alloc(all->owner, axis->labels.count + 1, sizeof *kept);
    TRY_ALLOC(axis->kept = kept);
    axis->length = 0;
    for (uint32_t code = 0; code < axis->labels.count; code++) {
        const bool stays = all->is_outer || places[code] == axis->list_count;
        places[code] = stays ? (uint32_t)axis->length : NOWHERE;
        kept[axis->length] = code;
        axis->length += stays;
    }
    if (!all->spec.join && axis->length < axis->labels.count)
        return block(all, axis,
                     axis->length
                         ? "--join inner keeps those that all have, and --join outer those that any has"
                         : "none is in all the files, and --join outer keeps those that any has");
    return axis->length > 0 ? STATUS_OK : block(all, axis, "none is in all the files");
}

status labels_settle(alignment *all, shared_axis *axis) {
    SCOPED_POOL(scope);
    if (axis->list_count == 0)
        return STATUS_OK;
    uint32_t *places = pool_alloc(&scope, axis->labels.count + 1, sizeof *places);
    TRY_ALLOC(places);
    if (axis->has_repeats)
        TRY(block(all, axis, "a file has one twice, so they cannot be matched"));
    if (axis->list_count > 1 && !axis->obstacle)
        TRY(place_labels(all, axis, places));
    axis->is_aligned = axis->list_count > 1 && !axis->obstacle && !axis->is_left;
    if (!axis->is_aligned) {
        axis->length = axis->lists[0]->map.count;
        axis->kept = NULL;
    }
    for (size_t l = 0; axis->is_aligned && l < axis->list_count; l++) {
        label_list *list = axis->lists[l];
        place_map *map = &list->map;
        uint64_t shown = 0;
        list->is_result = map->count == axis->length;
        for (uint64_t i = 0; i < map->count; i++) {
            map->destinations[i] = places[map->destinations[i]];
            shown += map->destinations[i] != NOWHERE;
            list->is_result &= map->destinations[i] == i;
        }
        map->drops = shown < map->count;
        map->has_gaps = shown < axis->length;
        axis->has_gaps |= map->has_gaps;
    }
    all->changes_anything |= axis->is_aligned;
    return STATUS_OK;
}

const place_map *labels_map(const open_file *file, const shared_axis *axis) {
    const label_list *list = list_of(file, axis);
    return list && axis->is_aligned && !list->is_result ? &list->map : NULL;
}

bool labels_would_break(open_file *file, node *item) {
    for (size_t i = 0; i < file->axis_count; i++)
        if (labels_map(file, file->axes[i].axis) && !can_follow(file, item, file->axes[i]))
            return true;
    return false;
}
