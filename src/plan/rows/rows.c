/* Where the rows are: the sorted axis, and for uneven rows the dataset that tells their ends. */
#include "hdf5/dimension.h"
#include "hdf5/variable.h"
#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/axis_groups.h"
#include "plan/rows/offsets.h"

static status select_list(sort_plan *plan, const char *what, const char *path, selection *list) {
    TRY(select_number(plan->input, path, list));
    if (list->format.kind == NUMBER_FLOAT || list->data.extent.dims != 1)
        return fail(STATUS_BAD_INPUT, "the %s %s must be a 1-D list of integers, not %s of %s", what,
                    list->path, format_shape(list->data.extent.dims, list->data.extent.count, " x ").text,
                    format_type(list->type).text);
    if (type_is_variable(list->data.type))
        return fail(STATUS_BAD_INPUT,
                    "the %s %s share their records with variable-length data or references; copy them "
                    "to a dataset of their own",
                    what, list->path);
    TRY(array_check_readable(plan->input, &list->data));
    return array_keep_last_chunk(plan->owner, &list->data);
}

static status select_counts(sort_plan *plan) {
    key read = {0};
    TRY(select_list(plan, "counts", plan->spec.counts, &read.value));
    plan->counts = read.value;
    TRY(plan_read_meaning(plan, &read, false));
    plan->missing_counts = gap_test_for(&read.meaning, &read.value.format);
    return STATUS_OK;
}

static status append_group_column(sort_plan *plan, const key *by) {
    TRY(POOL_EXTEND(plan->owner, plan->group_by, plan->group_by_count));
    key *added = &plan->group_by[plan->group_by_count++];
    *added = *by;
    array *data = &added->value.data;
    if (computed_of(data))
        return STATUS_OK;
    TRY(array_check_readable(plan->input, data));
    if (!type_is_variable_string(by->value.type) && type_is_variable(data->type))
        TRY(variable_leave_out(data, data));
    return array_keep_last_chunk(plan->owner, data);
}

/* A nullable column is two: its mask, and then its values. */
static status select_group_column(sort_plan *plan, const char *path) {
    key by = {0}, mask = {0};
    computed *call;
    TRY(plan_select_computed(plan, path, false, &call));
    if (call)
        return append_group_column(plan, &call->result);
    TRY(plan_resolve_key(plan, path, &path));
    TRY(select_value(plan->input, path, &by.value));
    TRY(plan_join_characters(plan, &by.value));
    if (by.value.type->class == TYPE_STRING) {
        by.meaning.mask = plan_string_mask(plan, &by.value);
        TRY(plan_read_text_meaning(plan, &by.value, &(text_list){0}));
    } else {
        TRY(select_as_number(plan->owner, &by.value));
        TRY(plan_read_meaning(plan, &by, false));
    }
    if (by.meaning.mask) {
        TRY(select_number(plan->input, by.meaning.mask, &mask.value));
        TRY(append_group_column(plan, &mask));
    }
    return append_group_column(plan, &by);
}

status plan_select_rows(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    plan->uneven = spec->offsets || spec->counts || spec->group_by.count;
    if (spec->offsets)
        return select_list(plan, "offsets", spec->offsets, &plan->offsets);
    if (spec->counts)
        TRY(select_counts(plan));
    for (size_t g = 0; g < spec->group_by.count; g++)
        TRY(select_group_column(plan, spec->group_by.items[g]));
    return plan->uneven ? row_index_begin(plan) : STATUS_OK;
}

const char *plan_rows_option(const sort_plan *plan) {
    return plan->spec.offsets ? "--offsets" : plan->spec.counts ? "--counts" : "--group-by";
}

/* A result's sorted axis may have got one of these names in place of the one that --axis gave. */
static bool has_result_name(const text_list *names) {
    for (size_t i = 0; i < names->count; i++)
        if (name_starts_with(names->items[i], "rank") || name_starts_with(names->items[i], "quantile"))
            return true;
    return false;
}

/* Only its name tells which axis of a result has the quantiles of an axis's groups. A table has them last. */
static status find_quantile_axis(sort_plan *plan, int *found) {
    for (int axis = plan->shape.dims - 1; axis > 0; axis--) {
        text_list names;
        TRY(dimension_names(plan->owner, &plan->keys[0].value.data, axis, &names));
        if (names.count > 0 && name_starts_with(names.items[0], "quantile") &&
            plan->shape.count[axis] == plan->spec.quantiles.count)
            *found = axis;
    }
    return STATUS_OK;
}

static status find_named_axis(sort_plan *plan, int *found) {
    const selection *value = &plan->keys[0].value;
    const char *wanted = plan->spec.axis_name, *as_path = normal_path(plan->owner, wanted);
    TRY_ALLOC(as_path);
    text_list known = {0};
    int renamed = *found = -1;
    for (int axis = 0; axis < plan->shape.dims; axis++) {
        text_list names;
        TRY(dimension_names(plan->owner, &value->data, axis, &names));
        if (names.count > 0)
            TRY(text_list_add(plan->owner, &known, names.items[0]));
        if (plan->spec.describes_result && has_result_name(&names))
            renamed = axis;
        if (!text_list_has(&names, wanted) && !text_list_has(&names, as_path))
            continue;
        if (*found >= 0)
            return fail(STATUS_BAD_INPUT,
                        "--axis %s: axes %d and %d of %s both have that name; give a number", wanted, *found,
                        axis, value->path);
        *found = axis;
    }
    if (*found < 0 && (*found = renamed) < 0)
        return fail(STATUS_BAD_INPUT, "--axis %s: %s has no axis of that name; %s%s", wanted, value->path,
                    known.count ? "its axes are " : "its axes have no names, so give a number",
                    join_names(plan->owner, &known));
    return STATUS_OK;
}

static status add_group_columns(sort_plan *plan) {
    for (key *by = plan->group_by; by && by < plan->group_by + plan->group_by_count; by++) {
        const selection *value = &by->value;
        size_t count;
        const selection *reads = computed_reads(value, &count);
        const bool fits = value->dims == 1 && value->data.extent.count[0] == plan->shape.count[plan->axis];
        if (!fits && count > 0)
            TRY(plan_check_written(plan, plan_find(plan, &reads->data.place)));
        if (!fits)
            return fail(STATUS_BAD_INPUT, "--group-by %s: its shape is %s, but that of %s is %s", value->path,
                        format_shape(value->dims, value->data.extent.count, " x ").text,
                        plan->keys[0].value.path,
                        format_shape(plan->shape.dims, plan->shape.count, " x ").text);
        if (!plan_sorts(plan))
            continue;
        for (size_t r = 0; r < count; r++) {
            array whole; /* with any variable-length members */
            TRY(array_open(plan->input, &reads[r].data.place, &whole));
            TRY(plan_add_carried(plan, &whole));
        }
    }
    return STATUS_OK;
}

status plan_describe_rows(sort_plan *plan) {
    const int dims = plan->shape.dims;
    int axis = plan->spec.axis;
    const char *path = plan->keys[0].value.path;
    if (plan->spec.axis_name)
        TRY(find_named_axis(plan, &axis));
    if (plan->spec.describes_groups)
        TRY(find_quantile_axis(plan, &axis));
    TRY(axis_groups_choose(plan, &axis));
    if (axis < -dims || axis >= dims)
        return fail(STATUS_BAD_INPUT, "%s has no axis %d: its shape is %s, so --axis goes from %d to %d",
                    path, axis, format_shape(dims, plan->shape.count, " x ").text, -dims, dims - 1);
    if (plan->uneven && dims != 1)
        return fail(STATUS_BAD_INPUT, "%s needs a 1-D key, but %s is %s", plan_rows_option(plan), path,
                    format_shape(dims, plan->shape.count, " x ").text);
    plan->axis = axis < 0 ? axis + dims : axis;
    const uint64_t *sides = plan->shape.count;
    row_survey *survey = &plan->survey;
    survey->rows = product(sides, 0, plan->axis) * product(sides, plan->axis + 1, dims);
    survey->longest = sides[plan->axis];
    survey->kept_elements = survey->rows * min_u64(survey->longest, plan->top);
    return add_group_columns(plan);
}
