/* The keys, their rows, and the columns that move. */
#include "plan/plan.h"

enum { NAMES_SHOWN = 20 };

const char *join_names(pool *owner, const text_list *names) {
    const char *joined = "";
    for (size_t i = 0; joined && i < names->count && i < NAMES_SHOWN; i++)
        joined = pool_format(owner, "%s%s%s", joined, i ? ", " : "", names->items[i]);
    if (joined && names->count > NAMES_SHOWN)
        joined = pool_format(owner, "%s and %zu more", joined, names->count - NAMES_SHOWN);
    return joined ? joined : "too many to list";
}

size_t plan_item_bytes(const sort_plan *plan) {
    if (plan->column_count == 0)
        return 0;
    const column *last = &plan->columns[plan->column_count - 1];
    return last->bytes_before + last->item_size;
}

uint64_t plan_bytes(const sort_plan *plan) {
    uint64_t bytes = 0;
    for (size_t c = 0; c < plan->column_count; c++)
        bytes += plan->columns[c].internal ? 0 : array_bytes(&plan->columns[c].data);
    for (size_t t = 0; t < plan->target_count; t++)
        bytes += plan->sources[t].timing == COPIED ? array_bytes(&plan->targets[t].layout) : 0;
    return bytes;
}

status plan_add_column(sort_plan *plan, const array *data, size_t *index) {
    for (*index = 0; *index < plan->column_count; ++*index)
        if (location_same(&plan->columns[*index].data.place, &data->place))
            return STATUS_OK;
    const char *path = data->place.path;
    const bool is_key = plan->key_count < ROWSORT_MAX_KEYS && data == &plan->keys[plan->key_count].value.data;
    if (h5_type_holds(data->type, H5T_VLEN) || h5_type_holds(data->type, H5T_REFERENCE))
        return fail(STATUS_BAD_INPUT, "%s cannot move: it holds %s%s", path,
                    h5_type_holds(data->type, H5T_VLEN) ? "variable-length data" : "references",
                    is_key ? "" : "; --leave keeps it as it is");
    if (box_volume(&data->extent) > MAX_ELEMENTS || array_bytes(data) > INT64_MAX)
        return fail(STATUS_BAD_INPUT, "%s is %s, and the limit is 2^48 elements in a dataset; split it", path,
                    format_shape(data->extent.dims, data->extent.count, " x ").text);
    if (plan->uneven && location_same(&plan->offsets.data.place, &data->place))
        return fail(STATUS_BAD_INPUT, "%s holds the offsets, so it cannot also be sorted", path);
    TRY(POOL_EXTEND(plan->owner, plan->columns, plan->column_count));
    column *added = &plan->columns[plan->column_count];
    *added = (column){.data = *data, .bytes_before = plan_item_bytes(plan)};
    plan->column_count++;
    added->item_size = product(data->extent.count, plan->shape.dims, data->extent.dims) * data->element_size;
    return array_check_readable(plan->input, &added->data);
}

static status is_candidate(input *file, const char *path, bool *candidate) {
    SCOPED_POOL(scope);
    input view = input_view(file, &scope);
    array data;
    number_format format;
    const status outcome = array_open_path(&view, path, &data);
    *candidate = outcome == STATUS_OK && data.extent.dims > 0 && !number_describe(data.type, &format);
    return outcome == STATUS_FAILED ? outcome : STATUS_OK;
}

static status find_only_key(sort_plan *plan, const char **path) {
    const sort_spec *spec = &plan->spec;
    const char *indices = normal_path(plan->owner, spec->indices ? spec->indices : "");
    TRY_ALLOC(indices);
    text_list datasets, candidates = {0};
    TRY(input_list_datasets(plan->input, &datasets));
    for (size_t i = 0; i < datasets.count; i++) {
        const char *name = datasets.items[i];
        bool candidate;
        TRY(is_candidate(plan->input, name, &candidate));
        if (candidate && strcmp(name, indices) != 0 &&
            !(plan->uneven && strcmp(name, plan->offsets.path) == 0))
            TRY(text_list_add(plan->owner, &candidates, name));
    }
    if (candidates.count == 0)
        return fail(STATUS_BAD_INPUT,
                    "there is no numeric dataset to sort; `rowsort inspect` lists what there is");
    if (candidates.count > 1)
        return fail(STATUS_BAD_INPUT,
                    "--key is needed, since there are several numeric datasets: %s; `rowsort inspect` "
                    "suggests commands",
                    join_names(plan->owner, &candidates));
    *path = candidates.items[0];
    return STATUS_OK;
}

static status add_key(sort_plan *plan, const char *path, bool descending) {
    key *added = &plan->keys[plan->key_count];
    const selection *value = &added->value;
    TRY(select_number(plan->input, path, &added->value));
    box shape = value->data.extent;
    shape.dims = value->dims;
    if (plan->key_count == 0)
        plan->shape = shape;
    if (shape.dims != plan->shape.dims ||
        memcmp(shape.count, plan->shape.count, (size_t)shape.dims * sizeof *shape.count) != 0)
        return fail(STATUS_BAD_INPUT, "the keys differ in shape: %s is %s, but %s is %s",
                    plan->keys[0].value.path, format_shape(plan->shape.dims, plan->shape.count, " x ").text,
                    value->path, format_shape(shape.dims, shape.count, " x ").text);
    added->descending = descending;
    TRY(plan_read_meaning(plan, added, plan->key_count == 0));
    TRY(plan_add_column(plan, &value->data, &added->column));
    added->value.data = plan->columns[added->column].data;
    for (size_t k = 0; k < plan->key_count; k++)
        if (plan->keys[k].column == added->column && plan->keys[k].value.offset == value->offset)
            return fail(STATUS_BAD_INPUT, "%s is a key twice", value->path);
    plan->key_count++;
    return STATUS_OK;
}

static status select_offsets(sort_plan *plan) {
    selection *offsets = &plan->offsets;
    TRY(select_number(plan->input, plan->spec.offsets, offsets));
    plan->uneven = true;
    if (offsets->format.kind == NUMBER_FLOAT || offsets->data.extent.dims != 1)
        return fail(STATUS_BAD_INPUT, "the offsets %s must be a 1-D list of integers, not %s of %s",
                    offsets->path,
                    format_shape(offsets->data.extent.dims, offsets->data.extent.count, " x ").text,
                    format_type(offsets->type).text);
    if (h5_type_holds(offsets->data.type, H5T_VLEN) || h5_type_holds(offsets->data.type, H5T_REFERENCE))
        return fail(STATUS_BAD_INPUT,
                    "the offsets %s share their records with variable-length data or references; copy them "
                    "to a dataset of their own",
                    offsets->path);
    return array_check_readable(plan->input, &offsets->data);
}

static status describe_rows(sort_plan *plan) {
    const int dims = plan->shape.dims, axis = plan->spec.axis;
    const char *path = plan->keys[0].value.path;
    if (axis < -dims || axis >= dims)
        return fail(STATUS_BAD_INPUT, "%s has no axis %d: its shape is %s, so --axis goes from %d to %d",
                    path, axis, format_shape(dims, plan->shape.count, " x ").text, -dims, dims - 1);
    if (plan->uneven && dims != 1)
        return fail(STATUS_BAD_INPUT, "--offsets needs a 1-D key, but %s is %s", path,
                    format_shape(dims, plan->shape.count, " x ").text);
    plan->axis = axis < 0 ? axis + dims : axis;
    const uint64_t *sides = plan->shape.count;
    row_survey *survey = &plan->survey;
    survey->rows = product(sides, 0, plan->axis) * product(sides, plan->axis + 1, dims);
    survey->longest = sides[plan->axis];
    survey->kept_elements = survey->rows * min_u64(survey->longest, plan->top);
    return STATUS_OK;
}

status plan_describe(const sort_spec *spec, input *file, sort_plan *plan) {
    H5_LOCKED;
    *plan = (sort_plan){
        .owner = file->owner, .spec = *spec, .input = file, .top = spec->top ? spec->top : UINT64_MAX};
    TRY(tree_open(file, &plan->tree));
    if (spec->offsets)
        TRY(select_offsets(plan));
    key_list keys = spec->keys;
    if (keys.count == 0)
        TRY(find_only_key(plan, &keys.paths[keys.count++]));
    for (size_t k = 0; k < keys.count; k++)
        TRY(add_key(plan, keys.paths[k], keys.descending[k]));
    for (size_t k = 0; k < keys.count; k++)
        TRY(plan_add_mask(plan, &plan->keys[k]));
    TRY(describe_rows(plan));
    return plan_carry(plan);
}
