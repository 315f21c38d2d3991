/* What describes the labels of an axis, such as the genes' ids or the stations' heights. No file has it for
 * all the labels, so each label takes the value of the first file that has it. The other files must agree. */
#include <math.h>

#include "align/aligning.h"
#include "align/merged_times.h"
#include "formats/describing.h"
#include "hdf5/attribute.h"
#include "hdf5/common_type.h"
#include "hdf5/digest.h"

/* In all. What does not fit counts as differing. */
enum { MOST_CELLS = 2 << 20 };

typedef enum label_state { UNKNOWN, KNOWN, MASKED, DISPUTED } label_state;

typedef struct merged_values {
    shared_axis *axis;
    uint64_t width;       /* the elements for each label */
    uint64_t meaning;     /* a digest of what the stored values stand for */
    const datatype *type; /* of the values, or of the categories */
    bool may_round, has_codes;
    bool are_rows;                 /* each value is a row of characters */
    value_set own_values, *values; /* that the codes stand for */
    merged_times *times;           /* NULL unless they are times */
    /* For each label of the union. */
    uint64_t count;
    buffer cells, states;
} merged_values;

static void release_cells(int64_t handle) {
    merged_values *merged = (merged_values *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr)
    buffer_free(&merged->cells);
    buffer_free(&merged->states);
}

static long double *cells_of(const merged_values *merged, uint64_t label) {
    return (long double *)(void *)merged->cells.data + label * merged->width;
}

static status give_up(alignment *all, shared_entry *entry) {
    all->merged_cells -= entry->merged->count * entry->merged->width;
    release_cells((intptr_t)entry->merged);
    entry->merged = NULL;
    return STATUS_OK;
}

static uint64_t digest_meaning(const merged_values *merged, node *values) {
    uint64_t sum = 0;
    for (const node_attribute *given = values->attributes;
         given && given < values->attributes + values->attribute_count; given++) {
        const uint64_t digest = digest_text(given->text, digest_text(given->name, 0));
        if (describing_use(values, given->name) == USE_DECODES && !isnan(given->numbers[0]) &&
            !(merged->times && name_is_one_of(given->name, "units calendar")))
            sum += digest_number(given->numbers[1], digest_number(given->numbers[0], digest));
    }
    for (int d = 1; d < values->dims - merged->are_rows; d++)
        sum = digest_number(values->sides[d], sum);
    return sum;
}

static status keep_number(void *context, uint64_t element, uint64_t digest, long double number) {
    (void)digest;
    ((long double *)context)[element] = number;
    return STATUS_OK;
}

/* One file's column. */
typedef struct own_values {
    array list; /* of values or categories */
    long double *cells, *mask;
    uint64_t meaning;
} own_values;

static status read_numbers(input *file, const node *dataset, long double **numbers) {
    array data;
    TRY(array_open(file, &dataset->place, &data));
    TRY(array_check_readable(file, &data));
    TRY_ALLOC(*numbers = pool_alloc(file->owner, box_volume(&data.extent) + 1, sizeof **numbers));
    return digest_each(&data, keep_number, *numbers);
}

static status read_codes(input *file, merged_values *merged, node *values, const uint32_t *known,
                         own_values *own) {
    const uint64_t count = values->sides[0] * merged->width,
                   listed = merged->are_rows ? count : box_volume(&own->list.extent);
    const bool is_categorical = !location_same(&own->list.place, &values->place);
    uint32_t *codes = pool_alloc(file->owner, listed + 1, sizeof *codes);
    TRY_ALLOC(codes);
    if (!known)
        TRY((merged->are_rows ? value_set_read_rows : value_set_read)(merged->values, &own->list, codes));
    known = known ? known : codes;
    if (is_categorical)
        TRY(read_numbers(file, values, &own->cells));
    else
        TRY_ALLOC(own->cells = pool_alloc(file->owner, count + 1, sizeof *own->cells));
    for (uint64_t i = 0; i < count; i++) {
        const long double code = is_categorical ? own->cells[i] : i;
        own->cells[i] = code >= 0 && code < listed ? (long double)known[(uint64_t)code] : -1;
    }
    const node_attribute *ordered = is_categorical ? node_find_attribute(values->parent, "ordered") : NULL;
    for (uint64_t i = 0; ordered && ordered->numbers[0] != 0 && i < listed; i++)
        own->meaning = digest_number(known[i], own->meaning);
    return STATUS_OK;
}

static bool agree(const merged_values *merged, const long double *first, const long double *second) {
    for (uint64_t i = 0; i < merged->width; i++) {
        const long double a = first[i], b = second[i];
        if (a != b && !(isnan(a) && isnan(b)) && !(merged->may_round && describing_are_close(a, b)))
            return false;
    }
    return true;
}

/* False if there is a dispute. */
static bool add_cells(merged_values *merged, const place_map *map, const own_values *own) {
    bool agrees = true;
    for (uint64_t i = 0; i < map->count; i++) {
        const long double *given = own->cells + i * merged->width;
        long double *cells = cells_of(merged, map->destinations[i]);
        char *state = &merged->states.data[map->destinations[i]];
        const char found =
            (own->mask && own->mask[i] != 0) || (merged->has_codes && *given < 0) ? MASKED : KNOWN;
        if (*state == UNKNOWN) {
            memcpy(cells, given, merged->width * sizeof *cells);
            *state = found;
        } else if (*state != found || (found == KNOWN && !agree(merged, cells, given))) {
            *state = DISPUTED;
            agrees = false;
        }
    }
    return agrees;
}

static status make_room(alignment *all, merged_values *merged) {
    const uint64_t count = merged->axis->labels.count;
    TRY(buffer_reserve(&merged->cells, count * merged->width * sizeof(long double)));
    TRY(buffer_reserve(&merged->states, count));
    memset(merged->states.data + merged->count, UNKNOWN, count - merged->count);
    all->merged_cells += (count - merged->count) * merged->width;
    merged->count = count;
    return STATUS_OK;
}

static status begin(alignment *all, shared_entry *entry, node *values, const node *list) {
    merged_values *merged = entry->merged = pool_alloc(all->owner, 1, sizeof *merged);
    TRY_ALLOC(merged);
    const bool are_rows = entry->has_string_axis && entry->dims == 2;
    *merged = (merged_values){.axis = entry->axes[0],
                              .are_rows = are_rows,
                              .width = product(values->sides, 1, values->dims - are_rows),
                              .may_round = values->is_float && !describing_optional_column(values),
                              .has_codes = list != values || !values->is_number,
                              .own_values.owner = all->owner};
    /* The labels themselves have been read. */
    const bool are_labels = strcmp(entry->path, merged->axis->names) == 0 && list->type->class == TYPE_STRING;
    merged->values = are_labels && list == values ? &merged->axis->labels : &merged->own_values;
    TRY(merged_times_begin(all->owner, values, &merged->times));
    return pool_adopt(all->owner, release_cells, (intptr_t)merged);
}

static bool fits(const open_file *file, const merged_values *merged, node *values, const node *list) {
    const shared_axis *axis = merged->axis;
    const label_list *labels = axis->of_file[file->number];
    const uint64_t more = product((uint64_t[]){axis->labels.count - merged->count, merged->width}, 0, 2);
    return labels && node_is_dataset(list) && (list->is_number || list->type->class == TYPE_STRING) &&
           values->dims > 0 && values->sides[0] == labels->map.count && merged->width > 0 &&
           product(values->sides, 1, values->dims - merged->are_rows) == merged->width &&
           merged->has_codes == (list != values || !values->is_number) &&
           (strcmp(axis->names, align_entry_path(file->all, align_entry_node(values))) == 0 ||
            more <= MOST_CELLS - min_u64(MOST_CELLS, file->all->merged_cells));
}

static bool runs_along_labels(const alignment *all, const shared_entry *entry) {
    bool does = entry->dims > 0 && entry->axes[0] && entry->axes[0]->of_file;
    for (int d = 1; d < entry->dims; d++)
        does &= entry->axes[d] != entry->axes[0] && (!entry->axes[d] || entry->axes[d] != all->joined);
    return does;
}

status merge_survey(open_file *file, shared_entry *entry, node *item) {
    SCOPED_POOL(scope);
    alignment *all = file->all;
    node *values = align_values_node(item);
    const node_list categories = formats_labels(values);
    const node *list =
        align_form(item) == FORM_CATEGORICAL && categories.count ? categories.items[0] : values;
    const bool is_plain = node_is_dataset(values) && (list != values || categories.count == 0) &&
                          formats_role(values) != ROLE_PRIVATE &&
                          !(all->spec.stack && stack_takes(file, values));
    if (entry->files == 1 && is_plain && runs_along_labels(all, entry))
        TRY(begin(all, entry, values, list));
    merged_values *merged = entry->merged;
    if (!merged)
        return STATUS_OK;
    if (!is_plain || (merged->are_rows && !entry->has_string_axis) || !fits(file, merged, values, list))
        return give_up(all, entry);
    input view = input_view(file->file, &scope);
    own_values own = {.meaning = digest_meaning(merged, values)};
    const place_map *map = &merged->axis->of_file[file->number]->map;
    view.behind = (text_list){0};
    TRY(array_open(&view, &list->place, &own.list));
    TRY(array_check_readable(&view, &own.list));
    if (list == values || box_volume(&own.list.extent) > 0) { /* the type of no categories says nothing */
        TRY(common_type(merged->type ? merged->type : own.list.type, own.list.type, &merged->type));
        if (!merged->type && merged->times)
            merged->type = standard_type("float64"); /* merged_times_settle sees whether that holds them */
        if (!merged->type)
            return give_up(all, entry);
    }
    TRY(merged->has_codes
            ? read_codes(&view, merged, values,
                         merged->values == &merged->axis->labels ? map->destinations : NULL, &own)
            : read_numbers(&view, values, &own.cells));
    if (merged->times && !merged_times_add(merged->times, values, own.cells, map->count * merged->width,
                                           &merged->axis->time_divisor))
        return give_up(all, entry);
    if (node_fits(formats_mask(values), values, 1))
        TRY(read_numbers(&view, formats_mask(values), &own.mask));
    merged->meaning = entry->files == 1 ? own.meaning : merged->meaning;
    TRY(make_room(all, merged));
    /* Under --join inner, a dispute may be about a label that a later file lacks. */
    return own.meaning == merged->meaning && (add_cells(merged, map, &own) || all->is_inner)
               ? STATUS_OK
               : give_up(all, entry);
}

static uint64_t label_at(const merged_values *merged, uint64_t place) {
    return merged->axis->kept ? merged->axis->kept[place] : place;
}

static label_state state_at(const merged_values *merged, uint64_t place) {
    const uint64_t label = label_at(merged, place);
    return label < merged->count ? (label_state)merged->states.data[label] : UNKNOWN;
}

void merge_settle(shared_entry *entry) {
    merged_values *merged = entry->merged;
    const shared_axis *axis = merged->axis;
    bool serves = !axis->has_repeats &&
                  (axis->is_aligned || (axis->list_count == 1 && entry->fate == ENTRY_FILLED)),
         has_gaps = false;
    for (int d = 1; d < entry->dims; d++)
        serves &= !entry->axes[d] || !entry->axes[d]->is_aligned;
    for (uint64_t place = 0; serves && place < axis->length; place++) {
        serves = state_at(merged, place) != DISPUTED;
        has_gaps |= state_at(merged, place) == UNKNOWN;
    }
    if (serves && merged->times)
        serves = merged_times_settle(merged->times, axis->time_divisor, &merged->type);
    if (serves) {
        entry->has_gaps = has_gaps;
        return;
    }
    release_cells((intptr_t)merged);
    entry->merged = NULL;
}

typedef enum column_part { VALUES, MASK, CODES, CATEGORIES, CATEGORY_MASK } column_part;

static column_part part_of(node *dataset) {
    node *entry = align_entry_node(dataset);
    const bool is_mask = dataset != entry && node_is_named(dataset, "mask");
    if (align_form(entry) != FORM_CATEGORICAL)
        return is_mask ? MASK : VALUES;
    return dataset == align_values_node(entry) ? CODES : is_mask ? CATEGORY_MASK : CATEGORIES;
}

status merge_shape(const shared_entry *entry, node *dataset, pool *owner, array *layout) {
    const merged_values *merged = entry->merged;
    const column_part part = part_of(dataset);
    array_resize(layout, 0, part >= CATEGORIES ? merged->values->count : merged->axis->length);
    if (part == CODES)
        return array_retype(owner, codes_type(merged->values->count), layout);
    return part == MASK || part == CATEGORY_MASK || !merged->type || same_type(layout->type, merged->type)
               ? STATUS_OK
               : array_retype(owner, merged->type, layout);
}

bool merge_fits_double(const shared_entry *entry) {
    const merged_values *merged = entry->merged;
    bool fits_all = true;
    for (uint64_t place = 0; place < merged->axis->length; place++)
        for (uint64_t i = 0; state_at(merged, place) == KNOWN && i < merged->width; i++) {
            const long double number = cells_of(merged, label_at(merged, place))[i];
            fits_all &= (long double)(double)number == number;
        }
    return fits_all;
}

bool merge_changes_units(const shared_entry *entry) {
    return entry && entry->merged && entry->merged->times && entry->merged->times->differ;
}

static void store_cell(const merged_values *merged, column_part part, uint64_t n, const datatype *type,
                       const char *gap, char *element) {
    const bool is_known = part < CATEGORIES && state_at(merged, n / merged->width) == KNOWN;
    const long double cell =
        is_known ? cells_of(merged, label_at(merged, n / merged->width))[n % merged->width] : -1;
    if (part == CATEGORIES)
        value_store(type, merged->values->items[n], element);
    else if (part == MASK || part == CODES)
        value_store(type, (set_value){.number = part == MASK ? !is_known : cell}, element);
    else if (is_known && merged->times)
        value_store(type, (set_value){.number = merged_times_show(merged->times, type, cell)}, element);
    else if (is_known)
        value_store(type,
                    merged->has_codes ? merged->values->items[(size_t)cell] : (set_value){.number = cell},
                    element);
    else if (gap)
        memcpy(element, gap, type->size);
}

static void store_row(const merged_values *merged, uint64_t place, char *row) {
    if (state_at(merged, place) != KNOWN)
        return;
    const set_value *text = &merged->values->items[(size_t)*cells_of(merged, label_at(merged, place))];
    memcpy(row, text->text, text->length);
}

status merge_write(const shared_entry *entry, node *dataset, const char *gap, const array *to) {
    SCOPED_POOL(scope);
    const uint64_t count = box_volume(&to->extent);
    const column_part part = part_of(dataset);
    char *elements = pool_alloc(&scope, count + 1, to->element_size);
    TRY_ALLOC(elements);
    for (uint64_t n = 0; entry->merged->are_rows && n < to->extent.count[0]; n++)
        store_row(entry->merged, n, elements + n * to->extent.count[1]);
    for (uint64_t n = 0; !entry->merged->are_rows && part != CATEGORY_MASK && n < count; n++)
        store_cell(entry->merged, part, n, to->type, gap, elements + n * to->element_size);
    H5_WRITE(H5Dwrite(to->dataset, h5_type(to->type), H5S_ALL, H5S_ALL, H5P_DEFAULT, elements),
             to->place.path);
    if (merge_changes_units(entry))
        TRY(merged_times_write_units(entry->merged->times, &scope, to->dataset));
    const char *encoding = describing_encoding(dataset, to->type);
    return encoding ? attribute_set_text(to->dataset, "encoding-type", encoding) : STATUS_OK;
}

bool alignment_has_merged(const alignment *all, node *dataset) {
    const shared_entry *entry = all ? align_find_entry(all, dataset) : NULL;
    return entry && entry->merged;
}
