#include "plan/moves/pruning.h"

#include "formats/companions.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/marks.h"

enum { SMALLEST_BLOCK = 1 << 16, LARGEST_BLOCK = 1 << 20 };

static status refuse(const node *group, const node *part, const char *fault) {
    return fail(STATUS_BAD_INPUT, "--top and --split cannot cut %s, since %s %s", group->place.path,
                part->place.path, fault);
}

static status add_member(sort_plan *plan, pruned_list *list, const node *member) {
    array data;
    record_dataset *dataset;
    if (member->dims != 1 || member->sides[0] != list->length || member->is_variable)
        return refuse(member->parent, member, "has no number for each entry");
    TRY(array_open(plan->input, &member->place, &data));
    TRY(records_add(plan, &data, &dataset));
    if (dataset->level != list->level || (!list->level && plan_moves(plan, &member->place)) ||
        node_list_has(&plan->left, member))
        return refuse(member->parent, member, "does not move as its other parts do");
    dataset->pruned = list;
    list->datasets[list->count++] = dataset;
    return STATUS_OK;
}

static status add_offsets(sort_plan *plan, pruned_list *list, const node *offsets) {
    if (!offsets->is_integer || offsets->dims != 1 || offsets->sides[0] == 0 ||
        (list->level ? !list->level->leading_zero || list->level->parent ||
                           !location_same(&list->level->offsets.data.place, &offsets->place)
                     : plan_moves(plan, &offsets->place)))
        return refuse(offsets->parent, offsets, "does not give the bounds of its rows");
    if (list->level)
        list->level->is_pruned = true;
    TRY(select_number(plan->input, offsets->place.path, &list->offsets));
    return array_check_readable(plan->input, &list->offsets.data);
}

static status add_list(sort_plan *plan, const record_dataset *positions, node_list parts) {
    record_plan *records = plan->records;
    pruned_list *list = pool_alloc(plan->owner, 1, sizeof *list);
    TRY_ALLOC(list);
    const uint64_t chunk = positions->level ? 1 : max_u64(1, positions->data.chunk[0]);
    *list = (pruned_list){.plan = plan,
                          .level = positions->level,
                          .length = positions->data.extent.count[0],
                          .block = min_u64(round_up(SMALLEST_BLOCK, chunk), LARGEST_BLOCK)};
    list->block = max_u64(list->block, divide_up(list->length, MOST_MARKS)); /* so that each has a mark */
    for (size_t i = 0; i < parts.count; i++)
        TRY(node_is_named(parts.items[i], "indptr") ? add_offsets(plan, list, parts.items[i])
                                                    : add_member(plan, list, parts.items[i]));
    TRY(pool_extend(plan->owner, &records->pruned, records->pruned_count, sizeof(pruned_list *)));
    records->pruned[records->pruned_count++] = list;
    return STATUS_OK;
}

status plan_find_pruned(sort_plan *plan) {
    const record_plan *records = plan->records;
    const bool cuts =
        (plan->top < plan->shape.count[plan->axis] || plan->spec.split) && !plan->spec.describes_result;
    for (size_t d = 0; cuts && d < records->dataset_count; d++) {
        const record_dataset *dataset = records->datasets[d];
        node *item = node_resolved(plan_find(plan, &dataset->data.place));
        /* Release 1.1 gave the edges of a graph the end -1, and refused to cut a matrix. */
        if (!item || dataset->remapped_count == 0 || dataset->pruned ||
            (plan_leaves_all(plan) && !sparse_is_matrix(item->parent)))
            continue;
        const node_list parts = companions_of_entries(item);
        if (parts.count > 0 && !plan_is_table(plan))
            return refuse(item->parent, item, "points into rows that each have an order of their own");
        if (parts.count > 0)
            TRY(add_list(plan, dataset, parts));
    }
    return tree_status(plan->tree);
}

status pruned_check_end(const pruned_list *list, uint64_t number, uint64_t before, uint64_t end,
                        uint64_t length) {
    if (end < before || end > length || (number == 0 && end != 0) ||
        (number == pruned_rows(list) && end != length))
        return fail(STATUS_BAD_INPUT, "the offsets %s do not rise from 0 to the number of entries",
                    list->offsets.path);
    return STATUS_OK;
}

void entry_block_free(entry_block *block) {
    buffer_free(&block->stays);
    buffer_free(&block->values);
}

status entry_block_read(const pruned_list *list, const box *entries, bool moved, entry_block *block,
                        chunk_space *space) {
    const uint64_t count = entries->count[0], kept = records_kept(list->plan);
    TRY(stop_check());
    TRY(buffer_reserve(&block->stays, count));
    memset(block->stays.data, true, count);
    for (size_t d = 0; d < list->count; d++) {
        const record_dataset *dataset = list->datasets[d];
        if (dataset->remapped_count == 0)
            continue;
        const number_format *format = &dataset->remapped->value.format;
        TRY(buffer_reserve(&block->values, count * format->size));
        TRY(array_read(moved ? &dataset->result : &dataset->changed, entries, block->values.data, space));
        for (uint64_t i = 0; i < count; i++)
            if (number_ordinal(format, block->values.data + i * format->size) >= kept)
                block->stays.data[i] = false;
    }
    return STATUS_OK;
}
