/* Whether --group-by groups the places of an axis or the records of a table, and which axis that is. */
#include "plan/rows/axis_groups.h"

#include <inttypes.h>

#include "hdf5/scale.h"
#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"

static node *column_node(const sort_plan *plan) {
    size_t count;
    return node_resolved(
        plan_find(plan, &computed_reads(&axis_groups_column(plan)->value, &count)->data.place));
}

/* The stretches of a series are uneven rows, whatever they are stretches of. */
static bool column_is_coordinate(const sort_plan *plan) {
    const computed *call = computed_of(&axis_groups_column(plan)->value.data);
    if (call && strcmp(call->name, "stretch") == 0)
        return false;
    const node *key_node = node_resolved(plan_places(plan).key), *by = column_node(plan);
    return key_node && by && key_node->scales && key_node->scales[0] == by->place.address;
}

/* The matches of a --key with * share their groups, so a series among grids is grouped as they are. */
static bool is_matched_with_grid(const sort_plan *plan) {
    for (size_t i = 0; i < plan->spec.other_matches.count; i++) {
        const node *other = tree_find(plan->tree, plan->spec.other_matches.items[i]);
        if (other && other->dims > 1 && other->is_number)
            return true;
    }
    return false;
}

/* A series can also be a table, so it is one for all that only a table can do. */
static bool is_along_axis(const sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    if (!spec->group_by.count || spec->shuffle.given || spec->older)
        return false;
    return plan->shape.dims > 1 ||
           (!plan_sorts(plan) && spec->group_by.count == 1 && !spec->write_offsets &&
            plan->records->string_count == 0 && (column_is_coordinate(plan) || is_matched_with_grid(plan)));
}

static status check_options(const sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    const char *other = spec->group_by.count > 1 ? "a second --group-by"
                        : spec->write_offsets    ? "--write-offsets"
                        : !plan_sorts(plan)      ? NULL
                        : spec->top              ? "--top"
                        : spec->indices          ? "--indices"
                        : spec->carry.count      ? "--carry"
                                                 : "a sort";
    if (!other)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "--group-by does not go with %s here: %s is %s, so one column groups the places of an axis, "
                "for --quantiles or --write-ranks%s",
                other, plan->keys[0].value.path,
                format_shape(plan->shape.dims, plan->shape.count, " x ").text,
                spec->group_by.count > 1 ? "; 'stretch(month(time))' gives each month of each year" : "");
}

/* The axes that the format gives the column's dimension, or else those that may have it. */
static uint32_t candidate_axes(const sort_plan *plan) {
    const dimension wanted = formats_dimension(column_node(plan), 0);
    uint32_t same = 0, as_long = 0;
    for (int axis = 0; axis < plan->shape.dims; axis++) {
        const dimension own = formats_dimension(node_resolved(plan_places(plan).key), axis);
        if (dimension_same(own, wanted))
            same |= 1U << axis;
        else if (!(own.exhaustive && wanted.name) &&
                 plan->shape.count[axis] == axis_groups_column(plan)->value.data.extent.count[0])
            as_long |= 1U << axis;
    }
    return same ? same : as_long;
}

static status find_axis(const sort_plan *plan, int *axis) {
    const selection *by = &axis_groups_column(plan)->value;
    const uint32_t axes = candidate_axes(plan);
    if (__builtin_popcount(axes) != 1)
        return fail(STATUS_BAD_INPUT,
                    "--group-by %s has %" PRIu64 " places, and %s of %s, which is %s; --axis names the one",
                    by->path, by->data.extent.count[0],
                    axes ? "could run along several axes" : "runs along no axis", plan->keys[0].value.path,
                    format_shape(plan->shape.dims, plan->shape.count, " x ").text);
    *axis = __builtin_ctz(axes);
    return STATUS_OK;
}

status axis_groups_coordinate(const sort_plan *plan, node **coordinate) {
    const array *data = &plan->keys[0].value.data;
    scale_list scales = {0};
    *coordinate = NULL;
    if (!data->place.external)
        TRY(array_scales(plan->owner, data, plan->axis, &scales));
    node *first = scales.count ? tree_find(plan->tree, scales.names[0]) : NULL;
    if (first && first->dims == 1 && formats_role(first) != ROLE_PRIVATE)
        *coordinate = first;
    return tree_status(plan->tree);
}

status axis_groups_choose(sort_plan *plan, int *axis) {
    const sort_spec *spec = &plan->spec;
    if (!is_along_axis(plan)) {
        if (spec->window)
            return fail(STATUS_BAD_INPUT,
                        "--window does not go with a --group-by of a table: it needs one column that is the "
                        "coordinate of %s, or a key of several axes",
                        plan->keys[0].value.path);
        if (spec->group_by.count && spec->write_ranks && plan->input->joined && plan->input->part != SIZE_MAX)
            return fail(
                STATUS_BAD_INPUT,
                "--concat with the --group-by of a table cannot give an output for each input; use -o FILE");
        return STATUS_OK;
    }
    const selection *by = &axis_groups_column(plan)->value;
    TRY(check_options(plan));
    if (by->dims != 1)
        return fail(STATUS_BAD_INPUT, "--group-by %s must have one axis, but is %s", by->path,
                    format_shape(by->dims, by->data.extent.count, " x ").text);
    if (spec->stack && by->data.extent.count[0] != plan->shape.count[0])
        return fail(
            STATUS_BAD_INPUT,
            "--group-by %s does not go with --stack: it would group the inputs, so it needs a scalar in each",
            by->path);
    if (!spec->axis_given)
        TRY(find_axis(plan, axis));
    plan->uneven = false;
    plan->offsets = (selection){0};
    return STATUS_OK;
}
