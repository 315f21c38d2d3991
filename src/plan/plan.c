/* The columns that move. */
#include "plan/plan.h"

#include "hdf5/variable.h"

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
        bytes += plan->sources[t].timing == COPIED || plan->sources[t].follows_key
                     ? array_bytes(&plan->targets[t].layout)
                     : 0;
    return bytes;
}

static status append_column(sort_plan *plan, const array *data, bool internal, size_t *index) {
    TRY(POOL_EXTEND(plan->owner, plan->columns, plan->column_count));
    const uint64_t elements = product(data->extent.count, plan->shape.dims, data->extent.dims);
    plan->columns[plan->column_count] = (column){.data = *data,
                                                 .item_size = elements * data->element_size,
                                                 .bytes_before = plan_item_bytes(plan),
                                                 .internal = internal};
    *index = plan->column_count++;
    return STATUS_OK;
}

status plan_add_internal_column(sort_plan *plan, const array *data, size_t *index) {
    return append_column(plan, data, true, index);
}

static status add_fixed_members(sort_plan *plan, const array *data, size_t *index) {
    array fixed;
    if (plan->spec.quantiles.count)
        return fail(STATUS_BAD_INPUT,
                    "--quantiles cannot take its key from %s, which also holds variable-length data or "
                    "references; --to-soa in an earlier sort gives each member a dataset",
                    data->place.path);
    if (plan_sorts(plan))
        TRY(records_add_moving(plan, data, NULL));
    TRY(variable_leave_out(data, &fixed));
    TRY(array_check_readable(plan->input, &fixed));
    return plan_add_internal_column(plan, &fixed, index);
}

status plan_check_size(const array *data) {
    if (box_volume(&data->extent) > MAX_ELEMENTS || array_bytes(data) > INT64_MAX)
        return fail(STATUS_BAD_INPUT, "%s is %s, and the limit is 2^48 elements in a dataset; split it",
                    data->place.path, format_shape(data->extent.dims, data->extent.count, " x ").text);
    return STATUS_OK;
}

status plan_add_column(sort_plan *plan, const array *data, size_t *index) {
    for (*index = 0; *index < plan->column_count; ++*index)
        if (location_same(&plan->columns[*index].data.place, &data->place))
            return STATUS_OK;
    const char *path = data->place.path;
    TRY(plan_check_size(data));
    if (plan->uneven && location_same(&plan->offsets.data.place, &data->place))
        return fail(STATUS_BAD_INPUT, "%s holds the %s, so it cannot also be sorted", path,
                    plan->spec.counts ? "counts" : "offsets");
    if (type_is_variable(data->type))
        return add_fixed_members(plan, data, index);
    TRY(append_column(plan, data, false, index));
    return array_check_readable(plan->input, &plan->columns[*index].data);
}

status plan_add_carried(sort_plan *plan, const array *data) {
    size_t index;
    return type_is_variable(data->type) ? records_add_moving(plan, data, NULL)
                                        : plan_add_column(plan, data, &index);
}
