/* --carry-all: the formats say what belongs to the key's places, and each part moves in its own way. */
#include "plan/neighbours.h"
#include "plan/records.h"

static status refuse(const node *dataset, const char *reason) {
    return fail(STATUS_BAD_INPUT,
                "%s belongs with the key, but cannot move: %s; --leave %s keeps it as it is",
                dataset->place.path, reason, dataset->place.path);
}

static status add_other_axes(sort_plan *plan, const node *dataset, uint32_t axes) {
    array data;
    record_dataset *added;
    if (!plan_is_table(plan))
        return refuse(dataset, "each row has an order of its own, and it does not have the key's rows");
    if (dataset->is_variable)
        return refuse(dataset, "it holds variable-length data, and has the records along a later axis");
    TRY(array_open(plan->input, &dataset->place, &data));
    TRY(records_add(plan, &data, &added));
    added->other_axes = axes;
    return STATUS_OK;
}

static status add_uneven(sort_plan *plan, const record_part *part) {
    uneven_level *level = NULL;
    if (!plan_is_table(plan))
        return refuse(part->dataset, "only the records of a table take their uneven rows along");
    for (size_t i = 0; i < part->offsets.count; i++)
        TRY(plan_add_level(plan, part->offsets.items[i]->place.path, level, &level));
    return plan_add_uneven(plan, part->dataset, level);
}

static status add_part(sort_plan *plan, const record_part *part) {
    const node *dataset = part->dataset;
    const uint32_t own = 1U << plan->axis;
    const bool moves = plan_moves(plan, &dataset->place);
    if (part->obstacle && !moves)
        return refuse(dataset, part->obstacle);
    if (part->offsets.count > 0 && !moves)
        TRY(add_uneven(plan, part));
    if (part->axes & own)
        TRY(plan_carry_dataset(plan, dataset));
    if (part->axes & ~own)
        TRY(add_other_axes(plan, dataset, part->axes & ~own));
    return part->holds_positions ? plan_add_remapped(plan, dataset->place.path) : STATUS_OK;
}

static status carry_below(sort_plan *plan, const key_places *places, const char *path) {
    node *group;
    TRY(records_locate(plan, path, &group));
    if (!node_is_group(group))
        return fail(STATUS_BAD_INPUT, "--carry-all needs a group, but %s is a dataset; --carry moves one",
                    group->place.path);
    const part_list parts = parts_below(places, group);
    TRY(tree_status(plan->tree));
    for (const record_part *part = parts.items; part && part < parts.items + parts.count; part++)
        if (!plan_leaves(plan, part->dataset, group) && !plan_cuts_by(plan, part->dataset))
            TRY(add_part(plan, part));
    if (parts.count == 0)
        return fail(STATUS_BAD_INPUT, "--carry-all %s: nothing below that group belongs to the places of %s",
                    group->place.path, plan->keys[0].value.path);
    return tree_status(plan->tree);
}

status plan_carry_all(sort_plan *plan) {
    const key_places places = plan_places(plan);
    for (size_t i = 0; i < plan->spec.carry_all.count; i++)
        TRY(carry_below(plan, &places, plan->spec.carry_all.items[i]));
    return STATUS_OK;
}
