/* The formats say what belongs to the key's places, and each part moves in its own way: by itself if a format
 * declares it, and under --carry-all also if only its shape or its values suggest it. */
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"

status plan_add_other_axes(sort_plan *plan, const node *dataset, uint32_t axes) {
    array data;
    record_dataset *added;
    if (!plan_is_table(plan))
        return fail(STATUS_BAD_INPUT, "each row has an order of its own, and %s does not have the key's rows",
                    dataset->place.path);
    if (dataset->is_variable)
        return fail(STATUS_BAD_INPUT, "%s holds variable-length data, and has the records along a later axis",
                    dataset->place.path);
    TRY(array_open(plan->input, &dataset->place, &data));
    TRY(records_add(plan, &data, &added));
    added->other_axes = axes;
    return STATUS_OK;
}

static status add_uneven(sort_plan *plan, const belonging *part) {
    uneven_level *level = NULL;
    if (!plan_is_table(plan))
        return fail(STATUS_BAD_INPUT, "only the records of a table take their uneven rows along");
    if (part->by_counts)
        TRY(plan_add_counted_level(plan, part->offsets.items[0], part->dataset->sides[0], &level));
    for (size_t i = part->by_counts; i < part->offsets.count; i++)
        TRY(plan_add_level(plan, part->offsets.items[i]->place.path, level, &level));
    return plan_add_uneven(plan, part->dataset, level);
}

static status move_part(sort_plan *plan, const belonging *part, const node *mover) {
    node *dataset = part->dataset;
    const uint32_t own = 1U << plan->axis;
    const bool moves = plan_moves(plan, &dataset->place);
    if (part->obstacle && !moves)
        return fail(STATUS_BAD_INPUT, "%s", part->obstacle);
    /* Of joined files, only all together decide. */
    if (part->may_be_column && !moves && !plan->spec.describes_result &&
        (!plan->spec.concat || (plan->input->joined && plan->input->part == SIZE_MAX)))
        return fail(
            STATUS_BAD_INPUT,
            "it may be a column, which --carry moves, or have the rows of %s, which --carry-uneven moves",
            part->offsets.items[part->offsets.count - 1]->place.path);
    if (part->offsets.count > 0 && !moves)
        TRY(add_uneven(plan, part));
    if (part->axes & own)
        TRY(plan_carry_dataset(plan, dataset));
    if (part->axes & ~own)
        TRY(plan_add_other_axes(plan, dataset, part->axes & ~own));
    return part->holds_positions && !plan_leaves_target(plan, dataset, mover)
               ? plan_add_remapped(plan, dataset->place.path)
               : STATUS_OK;
}

static bool is_carried_by_name(const sort_plan *plan, const node *dataset) {
    bool found = false;
    for (size_t i = 0; i < plan->spec.carry.count; i++)
        found |= node_same(tree_find(plan->tree, plan->spec.carry.items[i]), dataset);
    return found;
}

/* `mover` is the group of --carry-all, or NULL. */
static status add_part(sort_plan *plan, const belonging *part, const node *mover) {
    const char *path = part->dataset->place.path;
    if (plan_leaves(plan, part->dataset, mover) || plan_cuts_by(plan, part->dataset) ||
        (part->may_be_column && is_carried_by_name(plan, part->dataset)))
        return STATUS_OK;
    if (part->obstacle && !plan_moves(plan, &part->dataset->place))
        TRY(plan_check_written(plan, part->dataset));
    const status outcome = move_part(plan, part, mover);
    if (status_severity(outcome) != STATUS_BAD_INPUT)
        return outcome;
    *strchrnul(status_message(), ';') = '\0'; /* that message's own advice */
    return fail(outcome, "%s belongs with the key, but cannot move: %s; %s keeps it as it is", path,
                status_message(), plan_option(plan, "--leave", path));
}

/* Offsets stay if their data stays. So a column that only passes for them by its values would come apart. */
static status check_unused_offsets(sort_plan *plan, const key_places *places, node *group) {
    const node_list all = node_descendants(places->dims == 1 && !plan->spec.older ? group : NULL);
    for (size_t i = 0; i < all.count && !plan->spec.describes_result; i++) {
        node *list = all.items[i];
        if (list->dims != 1 || !belonging_axes(places, list) || plan_moves(plan, &list->place) ||
            plan_leaves(plan, list, group) || plan_cuts_by(plan, list) ||
            records_have_offsets(plan, &list->place))
            continue;
        const row_offsets *offsets = offsets_in(list);
        if (offsets && !offsets->target && !name_has_word(list->name, "offset offsets indptr splits"))
            return fail(
                STATUS_BAD_INPUT,
                "%s may be a column, which %s moves, or the offsets of data that stays; %s keeps it as "
                "it is",
                list->place.path, plan_option(plan, "--carry", list->place.path),
                plan_option(plan, "--leave", list->place.path));
    }
    return tree_status(plan->tree);
}

static status carry_below(sort_plan *plan, const key_places *places, const char *path) {
    node *group;
    TRY(records_locate(plan, path, &group));
    if (!node_is_group(group))
        return fail(STATUS_BAD_INPUT, "--carry-all needs a group, but %s is a dataset; --carry moves one",
                    group->place.path);
    const belonging_list parts = belongings_below(places, group);
    TRY(tree_status(plan->tree));
    for (size_t i = 0; i < parts.count; i++)
        TRY(add_part(plan, &parts.items[i], group));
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

status plan_check_unused_offsets(sort_plan *plan) {
    const key_places places = plan_places(plan);
    for (size_t i = 0; i < plan->spec.carry_all.count; i++)
        TRY(check_unused_offsets(plan, &places, tree_find(plan->tree, plan->spec.carry_all.items[i])));
    return plan->file_is_table ? check_unused_offsets(plan, &places, node_root(places.key)) : STATUS_OK;
}

node_list plan_anchors(const sort_plan *plan) {
    node_list anchors = {0};
    node_list_add(&anchors, plan_places(plan).key);
    for (const column *moved = plan->columns; moved < plan->columns + plan->column_count; moved++) {
        node *dataset = plan_find(plan, &moved->data.place);
        const dimension along = formats_dimension(dataset, plan->axis);
        bool is_new = along.name && !along.is_guess && !plan_leaves(plan, dataset, NULL);
        for (size_t a = 0; is_new && a < anchors.count; a++)
            is_new = !dimension_same(along, formats_dimension(anchors.items[a], plan->axis));
        if (is_new)
            node_list_add(&anchors, dataset);
    }
    return anchors;
}

/* Each row gets its own order along an axis that something else labels, so nothing moves unasked. */
static bool has_labels(const sort_plan *plan, const key_places *places) {
    const bool may_have = places->dims > 1 && formats_dimension(places->key, places->axis).name;
    const node_list all = node_descendants(may_have ? node_root(places->key) : NULL);
    for (size_t i = 0; i < all.count; i++)
        if (belonging_labels_axis(places, all.items[i]) &&
            (places->key->scales || !plan_leaves(plan, all.items[i], NULL)))
            return true;
    return false;
}

static size_t count_changes(const sort_plan *plan) {
    size_t count = plan->column_count;
    for (size_t d = 0; d < plan->records->dataset_count; d++)
        count += 1 + plan->records->datasets[d]->remapped_count;
    return count;
}

status plan_carry_declared(sort_plan *plan) {
    if (!plan_sorts(plan) || !(!plan->spec.only || plan->file_is_table) || plan_leaves_all(plan))
        return STATUS_OK;
    const size_t before = count_changes(plan);
    const node_list anchors = plan_anchors(plan);
    for (size_t a = 0; a < anchors.count; a++) {
        const key_places places = {anchors.items[a], plan->shape.dims, plan->axis};
        if (!plan->file_is_table &&
            (!formats_dimension(places.key, plan->axis).name || has_labels(plan, &places)))
            continue;
        const belonging_list parts = belongings_below(&places, node_root(places.key));
        TRY(tree_status(plan->tree));
        for (size_t i = 0; i < parts.count; i++)
            if (parts.items[i].is_declared || plan->file_is_table)
                TRY(add_part(plan, &parts.items[i], NULL));
    }
    plan->moves_unnamed = count_changes(plan) > before;
    return tree_status(plan->tree);
}
