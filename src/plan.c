/* The keys, their rows, and the columns that move. */
#include "plan.h"

enum { NAMES_SHOWN = 20 };

const char *join_names(pool *owner, const text_list *names) {
    const char *joined = "";
    for (size_t i = 0; joined && i < names->count && i < NAMES_SHOWN; i++)
        joined = pool_format(owner, "%s%s%s", joined, i ? ", " : "", names->items[i]);
    if (joined && names->count > NAMES_SHOWN)
        joined = pool_format(owner, "%s and %zu more", joined, names->count - NAMES_SHOWN);
    return joined ? joined : "too many to list";
}

size_t plan_item_bytes(const plan *steps) {
    size_t bytes = 0;
    for (size_t t = 0; !steps->input && t < steps->target_count; t++)
        bytes += steps->targets[t].layout.element_size;
    for (size_t c = 0; c < steps->column_count; c++)
        bytes += steps->columns[c].item_size;
    return bytes;
}

uint64_t plan_bytes(const plan *steps) {
    return box_volume(&steps->shape) * plan_item_bytes(steps);
}

status plan_add_column(plan *steps, const array *data, size_t *index) {
    for (*index = 0; *index < steps->column_count; ++*index)
        if (location_same(&steps->columns[*index].data.place, &data->place))
            return STATUS_OK;
    const char *path = data->place.path;
    const bool is_key =
        steps->key_count < ROWSORT_MAX_KEYS && data == &steps->keys[steps->key_count].value.data;
    if (h5_type_holds(data->type, H5T_VLEN) || h5_type_holds(data->type, H5T_REFERENCE))
        return fail(STATUS_BAD_INPUT, "%s cannot move: it holds %s%s", path,
                    h5_type_holds(data->type, H5T_VLEN) ? "variable-length data" : "references",
                    is_key ? "" : "; --leave keeps it as it is");
    if (box_volume(&data->extent) > MAX_ELEMENTS || array_bytes(data) > INT64_MAX)
        return fail(STATUS_BAD_INPUT, "%s is %s, and the limit is 2^48 elements in a dataset; split it", path,
                    format_shape(data->extent.rank, data->extent.count, " x ").text);
    if (steps->uneven && location_same(&steps->offsets.data.place, &data->place))
        return fail(STATUS_BAD_INPUT, "%s holds the offsets, so it cannot also be sorted", path);
    TRY(POOL_EXTEND(steps->owner, steps->columns, steps->column_count));
    column *added = &steps->columns[steps->column_count++];
    added->data = *data;
    added->item_size = product(data->extent.count, steps->shape.rank, data->extent.rank) * data->element_size;
    return array_check_readable(steps->input, &added->data);
}

static status is_candidate(input *file, const char *path, bool *candidate) {
    SCOPED_POOL(scope);
    input view = input_view(file, &scope);
    array data;
    number_format format;
    const status outcome = array_open_path(&view, path, &data);
    *candidate = outcome == STATUS_OK && data.extent.rank > 0 && !number_describe(data.type, &format);
    return outcome == STATUS_FAILED ? outcome : STATUS_OK;
}

static status find_only_key(plan *steps, const char **path) {
    const options *given = steps->given;
    const char *indices = normal_path(steps->owner, given->indices ? given->indices : "");
    TRY_ALLOC(indices);
    text_list datasets, candidates = {0};
    TRY(input_list_datasets(steps->input, &datasets));
    for (size_t i = 0; i < datasets.count; i++) {
        const char *name = datasets.items[i];
        bool candidate;
        TRY(is_candidate(steps->input, name, &candidate));
        if (candidate && strcmp(name, indices) != 0 &&
            !(steps->uneven && strcmp(name, steps->offsets.path) == 0))
            TRY(text_list_add(steps->owner, &candidates, name));
    }
    if (candidates.count == 0)
        return fail(STATUS_BAD_INPUT,
                    "there is no numeric dataset to sort; `rowsort inspect` lists what there is");
    if (candidates.count > 1)
        return fail(STATUS_BAD_INPUT,
                    "--key is needed, since there are several numeric datasets: %s; `rowsort inspect` "
                    "suggests commands",
                    join_names(steps->owner, &candidates));
    *path = candidates.items[0];
    return STATUS_OK;
}

static status add_key(plan *steps, const char *path, bool descending) {
    key *added = &steps->keys[steps->key_count];
    const selection *value = &added->value;
    TRY(select_number(steps->input, path, &added->value));
    box shape = value->data.extent;
    shape.rank = value->rank;
    if (steps->key_count == 0)
        steps->shape = shape;
    if (shape.rank != steps->shape.rank ||
        memcmp(shape.count, steps->shape.count, (size_t)shape.rank * sizeof *shape.count) != 0)
        return fail(STATUS_BAD_INPUT, "the keys differ in shape: %s is %s, but %s is %s",
                    steps->keys[0].value.path,
                    format_shape(steps->shape.rank, steps->shape.count, " x ").text, value->path,
                    format_shape(shape.rank, shape.count, " x ").text);
    added->descending = descending;
    TRY(plan_read_gaps(steps, added, steps->key_count == 0));
    TRY(plan_add_column(steps, &value->data, &added->column));
    added->value.data = steps->columns[added->column].data;
    for (size_t k = 0; k < steps->key_count; k++)
        if (steps->keys[k].column == added->column && steps->keys[k].value.offset == value->offset)
            return fail(STATUS_BAD_INPUT, "%s is a key twice", value->path);
    steps->key_count++;
    return STATUS_OK;
}

static status select_offsets(plan *steps) {
    selection *offsets = &steps->offsets;
    TRY(select_number(steps->input, steps->given->offsets, offsets));
    steps->uneven = true;
    if (offsets->format.kind == NUMBER_FLOAT || offsets->data.extent.rank != 1)
        return fail(STATUS_BAD_INPUT, "the offsets %s must be a 1-D list of integers, not %s of %s",
                    offsets->path,
                    format_shape(offsets->data.extent.rank, offsets->data.extent.count, " x ").text,
                    format_type(offsets->type).text);
    if (h5_type_holds(offsets->data.type, H5T_VLEN) || h5_type_holds(offsets->data.type, H5T_REFERENCE))
        return fail(STATUS_BAD_INPUT,
                    "the offsets %s share their records with variable-length data or references; copy them "
                    "to a dataset of their own",
                    offsets->path);
    return array_check_readable(steps->input, &offsets->data);
}

static status describe_rows(plan *steps) {
    const int rank = steps->shape.rank, axis = steps->given->axis;
    const char *path = steps->keys[0].value.path;
    if (axis < -rank || axis >= rank)
        return fail(STATUS_BAD_INPUT, "%s has no axis %d: its shape is %s, so --axis goes from %d to %d",
                    path, axis, format_shape(rank, steps->shape.count, " x ").text, -rank, rank - 1);
    if (steps->uneven && rank != 1)
        return fail(STATUS_BAD_INPUT, "--offsets needs a 1-D key, but %s is %s", path,
                    format_shape(rank, steps->shape.count, " x ").text);
    steps->axis = axis < 0 ? axis + rank : axis;
    const uint64_t *sides = steps->shape.count;
    row_survey *survey = &steps->survey;
    survey->rows = product(sides, 0, steps->axis) * product(sides, steps->axis + 1, rank);
    survey->longest = sides[steps->axis];
    survey->kept_elements = survey->rows * min_u64(survey->longest, steps->top);
    return STATUS_OK;
}

status plan_describe(const options *given, input *file, plan *steps) {
    H5_LOCKED;
    *steps = (plan){
        .owner = file->owner, .given = given, .input = file, .top = given->top ? given->top : UINT64_MAX};
    if (given->offsets)
        TRY(select_offsets(steps));
    key_list keys = given->keys;
    if (keys.count == 0)
        TRY(find_only_key(steps, &keys.paths[keys.count++]));
    for (size_t k = 0; k < keys.count; k++)
        TRY(add_key(steps, keys.paths[k], keys.descending[k]));
    TRY(describe_rows(steps));
    return plan_carry(steps);
}
