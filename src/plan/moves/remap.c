/* --remap: which datasets hold positions. */
#include <inttypes.h>

#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"

status plan_add_remapped(sort_plan *plan, const char *path) {
    key added = {0};
    selection *value = &added.value;
    TRY(select_value(plan->input, path, value));
    const array *data = &value->data;
    value->format = value->type->number;
    if (!value->type->is_integer)
        return fail(STATUS_BAD_INPUT, "--remap needs integers, but %s is of %s", value->path,
                    format_type(value->type).text);
    if (value->dims != data->extent.dims)
        return fail(STATUS_BAD_INPUT, "--remap cannot change %s apart from the rest of %s", value->path,
                    data->place.path);
    for (size_t k = 0; k < plan->key_count; k++)
        if (plan_key_reads(plan, k, value) && !plan->spec.shuffle.given)
            return fail(STATUS_BAD_INPUT, "%s cannot be both --key and --remap: it would not come out sorted",
                        value->path);
    if (plan->uneven && location_same(&plan->offsets.data.place, &data->place))
        return fail(STATUS_BAD_INPUT, "%s cannot be both %s and --remap", data->place.path,
                    plan_rows_option(plan));
    record_dataset *dataset;
    TRY(records_add(plan, data, &dataset));
    for (size_t r = 0; r < dataset->remapped_count; r++)
        if (dataset->remapped[r].value.offset == value->offset)
            return STATUS_OK;
    TRY(plan_read_meaning(plan, &added, false));
    dataset->first_position = formats_positions(plan_find(plan, &data->place)).first;
    TRY(POOL_EXTEND(plan->owner, dataset->remapped, dataset->remapped_count));
    dataset->remapped[dataset->remapped_count++] = added;
    return STATUS_OK;
}

static status add_named(sort_plan *plan, const char *path) {
    array data;
    const char *member;
    TRY(plan_add_remapped(plan, path));
    TRY(select_dataset(plan->input, path, &data, &member));
    records_find(plan, &data.place)->is_named = true;
    return STATUS_OK;
}

static status remap_group(sort_plan *plan, node *group) {
    const node_list below = node_descendants(group);
    bool any = false;
    for (size_t i = 0; i < below.count; i++) {
        const node *item = below.items[i];
        any |= item->is_integer;
        if (item->is_integer && !plan_leaves(plan, item, group))
            TRY(add_named(plan, item->place.path));
    }
    TRY(tree_status(plan->tree));
    return any ? STATUS_OK
               : fail(STATUS_BAD_INPUT, "--remap %s: there is no integer dataset below that group",
                      group->place.path);
}

status plan_remap(sort_plan *plan) {
    for (size_t i = 0; i < plan->spec.remap.count; i++) {
        const char *path = plan->spec.remap.items[i];
        node *named = tree_find(plan->tree, path);
        TRY(node_is_group(named) ? remap_group(plan, named) : add_named(plan, path));
    }
    return STATUS_OK;
}

status plan_check_remapped(const sort_plan *plan, const record_dataset *dataset) {
    const array *data = &dataset->data;
    const box *shape = &data->extent;
    const shape_text found = format_shape(shape->dims, shape->count, " x ");
    if (dataset->moves || (plan->shape.dims == 1 && !records_count_by_rows(plan)))
        return STATUS_OK;
    if (plan->uneven) {
        const uint64_t length = shape->count[0];
        if (shape->dims > 0 && (length == plan->shape.count[0] || length == plan->survey.rows ||
                                (plan->spec.offsets && length == plan->offsets.data.extent.count[0])))
            return STATUS_OK;
        return fail(STATUS_BAD_INPUT,
                    "--remap %s: its shape is %s, but it needs an entry for each of the %" PRIu64
                    " elements, or for each of the %" PRIu64 " rows",
                    data->place.path, found.text, plan->shape.count[0], plan->survey.rows);
    }
    box rows = {0};
    for (int d = 0; d < plan->shape.dims; d++)
        if (d != plan->axis)
            rows.count[rows.dims++] = plan->shape.count[d];
    if (shape->dims >= rows.dims &&
        memcmp(shape->count, rows.count, (size_t)rows.dims * sizeof(uint64_t)) == 0)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "--remap %s: its shape is %s, which does not begin with the other axes of %s, %s",
                data->place.path, found.text, plan->keys[0].value.path,
                format_shape(rows.dims, rows.count, " x ").text);
}
