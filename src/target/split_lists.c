/* Under --split, the sparse matrices and graphs whose entries point at the records without moving with them,
 * such as a CSC matrix of cells. A step sorts the entries by the parts that they point into, and is stable.
 * The targets are then the parts' matrices one below the other.
 *
 * Example: 2 rows have the positions 0 3 | 1 2 3, and the records are cut at 2. The parts' entries are 0 | 1
 * and 3 | 2 3, which were the entries 0 2 and 1 3 4. So the offsets are 0 1 2 3 5. */
#include "plan/moves/pruning.h"
#include "plan/rows/offsets.h"
#include "records/integers.h"
#include "target/record_steps.h"

typedef struct split_list {
    sort_plan *plan;
    pruned_list *list;
    array parts, origins; /* of each sorted entry: its part, and its number in the input */
    array sorted[MOST_ENTRY_DATASETS];
    uint64_t last_end; /* while the offsets are checked */
} split_list;

/* An entry that is in no part, or that joins two, gets the number after the last. */
static status compute_parts(const array *self, const box *entries, char *data, chunk_space *space) {
    SCOPED_BUFFER(values);
    const split_list *split = self->compute_context;
    const table_cuts *cuts = &split->plan->cuts;
    bool is_first = true;
    for (size_t d = 0; d < split->list->count; d++) {
        const record_dataset *dataset = split->list->datasets[d];
        if (dataset->remapped_count == 0)
            continue;
        const number_format *format = &dataset->remapped->value.format;
        TRY(buffer_reserve(&values, entries->count[0] * format->size));
        TRY(array_read(&dataset->changed, entries, values.data, space));
        for (uint64_t i = 0; i < entries->count[0]; i++) {
            const ordinal position =
                number_ordinal(format, values.data + i * format->size) - dataset->first_position;
            int32_t part =
                (int32_t)(position < 0 ? cuts->count
                                       : find_stretch(cuts->bounds, cuts->count + 1, (uint64_t)position));
            if (!is_first && part != integer_at(data, sizeof part, i))
                part = (int32_t)cuts->count;
            memcpy(data + i * sizeof part, &part, sizeof part);
        }
        is_first = false;
    }
    return STATUS_OK;
}

/* The first of some rising integers that is at least `wanted`, or `end`. */
static status find_least(integer_cache *rising, uint64_t first, uint64_t end, uint64_t wanted,
                         uint64_t *found) {
    for (uint64_t value; first < end;) {
        const uint64_t middle = first + (end - first) / 2;
        TRY(integer_cache_get(rising, middle, &value));
        *(value < wanted ? &first : &end) = middle + (value < wanted);
    }
    *found = first;
    return STATUS_OK;
}

static status check_rise(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    split_list *split = context;
    for (uint64_t i = 0; i < count; split->last_end = (uint64_t)ends[i++])
        TRY(pruned_check_end(split->list, first + i, split->last_end, (uint64_t)ends[i],
                             split->list->length));
    return STATUS_OK;
}

static status find_bounds(void *context) {
    split_list *split = context;
    sort_plan *plan = split->plan;
    pruned_list *list = split->list;
    SCOPED_INTEGER_CACHE(parts, &split->parts);
    SCOPED_OFFSETS_READER(reader);
    if (list->offsets.path)
        TRY(offsets_scan(&list->offsets, &reader, check_rise, split));
    for (size_t i = 1; i <= plan->cuts.count; i++)
        TRY(find_least(&parts, list->part_bounds[i - 1], list->length, i, &list->part_bounds[i]));
    for (size_t d = 0; d < list->count; d++)
        split->sorted[d].extent.count[0] = list->part_bounds[plan->cuts.count];
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->sources[t].context == list && plan->sources[t].may_resize)
            TRY(plan_resize_target(plan, t, list->part_bounds[plan->cuts.count]));
    return STATUS_OK;
}

/* A row of a part begins at its first entry that was not before that row in the input. */
static status compute_offsets(const array *self, const box *wanted, char *data, chunk_space *space) {
    SCOPED_BUFFER(starts);
    SCOPED_BUFFER(stored);
    const split_list *split = self->compute_context;
    const pruned_list *list = split->list;
    const uint64_t rows = pruned_rows(list), end = wanted->start[0] + wanted->count[0],
                   parts = split->plan->cuts.count;
    SCOPED_INTEGER_CACHE(origins, &split->origins);
    for (uint64_t at = wanted->start[0], count; at < end; at += count) {
        const uint64_t part = rows ? min_u64(at / rows, parts - 1) : 0, row = at - part * rows;
        uint64_t entry = list->part_bounds[part];
        count = min_u64(end - at, rows - row + (part == parts - 1));
        TRY(buffer_reserve(&starts, count * sizeof(int64_t)));
        TRY(offsets_read(&list->offsets, row, count, (int64_t *)starts.data, &stored, space));
        for (uint64_t i = 0; i < count; i++, data += self->element_size) {
            const uint64_t *start = (const uint64_t *)starts.data + i, limit = list->part_bounds[part + 1];
            TRY(find_least(&origins, entry, i ? min_u64(limit, entry + start[0] - start[-1]) : limit, *start,
                           &entry));
            number_store(&list->offsets.format, (long double)entry, data);
        }
    }
    return STATUS_OK;
}

static status add_target(sort_plan *plan, const pruned_list *list, size_t member, const array *origin,
                         const array *from) {
    output_target target = {*origin, TARGET_RECREATED, origin, false};
    array_resize(&target.layout, 0, from->extent.count[0]);
    return plan_add_target(plan, &target,
                           (target_source){.kind = &split_list_targets,
                                           .timing = COPIED,
                                           .column = member,
                                           .from = from,
                                           .context = list,
                                           .may_resize = member < list->count},
                           false);
}

static status add_list(sort_plan *plan, size_t number, pruned_list *list) {
    split_list *split = pool_alloc(plan->owner, 1, sizeof *split);
    array keys, *offsets = pool_alloc(plan->owner, 1, sizeof *offsets);
    plan_step *step;
    TRY_ALLOC(split);
    TRY_ALLOC(offsets);
    TRY_ALLOC(list->part_bounds = pool_alloc(plan->owner, plan->cuts.count + 1, sizeof *list->part_bounds));
    *split = (split_list){.plan = plan, .list = list};
    TRY(step_add_table(plan, pool_format(plan->owner, "entries-%zu", number), list->length, NULL, &step));
    step->is_read_at_random = true;
    step->finish = find_bounds;
    step->context = split;
    keys = computed_numbers(list->datasets[0]->data.place.path, "int32", &step->plan.shape, compute_parts,
                            split);
    TRY(step_add_key(step, &keys, &split->parts));
    for (size_t d = 0; d < list->count; d++) {
        TRY(step_add_column(step, &list->datasets[d]->changed, &split->sorted[d]));
        TRY(add_target(plan, list, d, &list->datasets[d]->data, &split->sorted[d]));
    }
    if (!list->offsets.path)
        return STATUS_OK;
    TRY(step_indices(step, &split->origins));
    *offsets = array_as_bytes(&list->offsets.data, NULL, NO_ADDRESS);
    offsets->extent.count[0] = plan->cuts.count * pruned_rows(list) + 1;
    offsets->compute = compute_offsets;
    offsets->compute_context = split;
    return add_target(plan, list, list->count, &list->offsets.data, offsets);
}

static status add(sort_plan *plan) {
    for (size_t l = 0; plan->spec.split && l < plan->records->pruned_count; l++)
        if (!plan->records->pruned[l]->level)
            TRY(add_list(plan, l, plan->records->pruned[l]));
    return STATUS_OK;
}

const target_kind split_list_targets = {.add = add};
