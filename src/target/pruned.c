/* The datasets of the sparse matrices and graphs that --top prunes. A step counts the entries that stay, so
 * that any thread can then make any part of the result. */
#include "plan/moves/pruning.h"
#include "plan/rows/offsets.h"
#include "records/integers.h"
#include "target/record_steps.h"

/* The entries of the rows that are kept. */
static uint64_t moved_length(const pruned_list *list) {
    return list->level ? list->level->kept_length : list->length;
}

static box block_entries(const pruned_list *list, uint64_t block) {
    const uint64_t first = min_u64(block * list->block, moved_length(list));
    return (box){1, {first}, {min_u64(list->block, moved_length(list) - first)}};
}

static uint64_t count_staying(const entry_block *block, uint64_t first, uint64_t end) {
    uint64_t kept = 0;
    for (uint64_t i = first; i < end; i++)
        kept += (uint64_t)block->stays.data[i];
    return kept;
}

/* The blocks are rows to the marks, each as long as the entries that stay. */
static status read_block_lengths(const void *context, uint64_t first, uint64_t count, int64_t *lengths,
                                 offsets_reader *reader) {
    SCOPED_ENTRY_BLOCK(block);
    for (uint64_t i = 0; i < count; i++) {
        const box entries = block_entries(context, first + i);
        if (entries.count[0] > 0)
            TRY(entry_block_read(context, &entries, true, &block, &reader->chunks));
        lengths[i] = (int64_t)count_staying(&block, 0, entries.count[0]);
    }
    return STATUS_OK;
}

static status read_row_bounds(const pruned_list *list, uint64_t first, uint64_t count, uint64_t *bounds,
                              chunk_space *space) {
    SCOPED_BUFFER(stored);
    selection offsets = list->offsets;
    if (list->level) {
        offsets = (selection){.path = offsets.path, .data = list->level->new_bounds};
        number_named("int64", &offsets.format);
    }
    int64_t before = 0;
    if (first > 0)
        TRY(offsets_read(&offsets, first - 1, 1, &before, &stored, space));
    TRY(offsets_read(&offsets, first, count, (int64_t *)bounds, &stored, space));
    for (uint64_t i = 0; i < count; i++)
        TRY(pruned_check_end(list, first + i, i ? bounds[i - 1] : (uint64_t)before, bounds[i],
                             moved_length(list)));
    return STATUS_OK;
}

/* Turns rising places among the entries into the number that stay before each. */
static status count_before(const row_lengths *blocks, uint64_t *places, uint64_t count, chunk_space *space) {
    SCOPED_ENTRY_BLOCK(block);
    const pruned_list *list = blocks->context;
    uint64_t held = UINT64_MAX, passed = 0, kept = 0;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t number = places[i] / list->block, within = places[i] % list->block;
        if (within > 0 && number != held) {
            const box entries = block_entries(list, held = number);
            TRY(entry_block_read(list, &entries, true, &block, space));
            passed = kept = 0;
        }
        kept = within > 0 ? kept + count_staying(&block, passed, within) : 0;
        passed = within;
        places[i] = blocks->marks.items[number].end + kept;
    }
    return STATUS_OK;
}

static status compute_counts(const array *self, const box *part, char *data, chunk_space *space) {
    const row_lengths *blocks = self->compute_context;
    const pruned_list *list = blocks->context;
    const uint64_t end = part->start[0] + part->count[0];
    uint64_t *counts = (uint64_t *)data, at = part->start[0];
    for (; at < end && at <= blocks->count; at++)
        *counts++ = blocks->marks.items[at].end;
    memset(counts, 0, (end - at) * sizeof *counts);
    if (at == end || !list->offsets.path)
        return STATUS_OK;
    TRY(read_row_bounds(list, at - blocks->count - 1, end - at, counts, space));
    return count_before(blocks, counts, end - at, space);
}

static status compute_entries(const array *self, const box *part, char *data, chunk_space *space) {
    const record_dataset *dataset = self->compute_context;
    const pruned_list *list = dataset->pruned;
    const uint64_t first = part->start[0], last = first + part->count[0], size = self->element_size;
    SCOPED_INTEGER_CACHE(counts, &list->counts);
    SCOPED_ENTRY_BLOCK(block);
    uint64_t number, at, end;
    TRY(integer_cache_find_row(&counts, pruned_blocks(list), first, &number));
    TRY(integer_cache_get(&counts, number, &at));
    for (; at < last && number < pruned_blocks(list); number++, at = end) {
        const box entries = block_entries(list, number);
        TRY(integer_cache_get(&counts, number + 1, &end));
        if (end == at)
            continue;
        TRY(entry_block_read(list, &entries, true, &block, space));
        TRY(buffer_reserve(&block.values, entries.count[0] * size));
        TRY(array_read(&dataset->result, &entries, block.values.data, space));
        for (uint64_t i = 0; i < entries.count[0] && at < last; at += (uint64_t)block.stays.data[i++])
            if (block.stays.data[i] && at >= first)
                memcpy(data + (at - first) * size, block.values.data + i * size, size);
    }
    return STATUS_OK;
}

static status compute_offsets(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    const pruned_list *list = self->compute_context;
    SCOPED_INTEGER_CACHE(counts, &list->counts);
    for (uint64_t i = 0, bound; i < part->count[0]; i++) {
        TRY(integer_cache_get(&counts, pruned_blocks(list) + 1 + part->start[0] + i, &bound));
        number_store(&list->offsets.format, (long double)bound, data + i * self->element_size);
    }
    return STATUS_OK;
}

typedef struct list_resizer {
    sort_plan *plan;
    const pruned_list *list;
} list_resizer;

/* Only now is it known how many entries stay. */
static status shorten_targets(void *context) {
    const list_resizer *resizer = context;
    sort_plan *plan = resizer->plan;
    SCOPED_INTEGER_CACHE(counts, &resizer->list->counts);
    uint64_t kept;
    TRY(integer_cache_get(&counts, pruned_blocks(resizer->list), &kept));
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->sources[t].context == resizer->list && plan->sources[t].may_resize)
            TRY(plan_resize_target(plan, t, kept));
    return STATUS_OK;
}

static status add_step(sort_plan *plan, size_t number, pruned_list *list) {
    plan_step *step;
    array *view = pool_alloc(plan->owner, 1, sizeof *view);
    row_lengths *blocks = pool_alloc(plan->owner, 1, sizeof *blocks);
    list_resizer *resizer = pool_alloc(plan->owner, 1, sizeof *resizer);
    TRY_ALLOC(view);
    TRY_ALLOC(blocks);
    TRY_ALLOC(resizer);
    *resizer = (list_resizer){plan, list};
    TRY(step_add_table(plan, pool_format(plan->owner, "prune-%zu", number), 0, NULL, &step));
    step->only_for_writing = true;
    step->finish = shorten_targets;
    step->context = resizer;
    *blocks = (row_lengths){read_block_lengths,
                            list,
                            pruned_blocks(list),
                            1,
                            list->length,
                            .marks_closely = true,
                            .read_bytes = 2 * list->block * sizeof(int64_t)};
    *view = computed_numbers(list->datasets[0]->data.place.path, "int64",
                             &(box){1, {0}, {pruned_blocks(list) + pruned_rows(list) + 2}}, compute_counts,
                             blocks);
    view->source_bytes = min_u64(list->block, list->length / (pruned_rows(list) + 1)) * sizeof(int64_t);
    TRY(step_add_result(step, view, (target_source){.kind = &record_targets, .timing = COPIED, .from = view},
                        &list->counts));
    step->results[0]->lengths = blocks;
    return STATUS_OK;
}

/* `member` is the number of one of the list's datasets, or their count for its offsets. */
static status add_target(sort_plan *plan, const pruned_list *list, size_t member) {
    const bool is_offsets = member == list->count;
    const array *origin = is_offsets ? &list->offsets.data : &list->datasets[member]->data;
    output_target target = {*origin, TARGET_RECREATED, origin, false};
    if (is_offsets)
        array_resize(&target.layout, 0, pruned_rows(list) + 1);
    array *from = pool_alloc(plan->owner, 1, sizeof *from);
    TRY_ALLOC(from);
    *from = array_as_bytes(&target.layout, NULL, NO_ADDRESS);
    from->compute = is_offsets ? compute_offsets : compute_entries;
    from->compute_context = is_offsets ? (const void *)list : list->datasets[member];
    return plan_add_target(plan, &target,
                           (target_source){.kind = &pruned_targets,
                                           .timing = COPIED,
                                           .column = member,
                                           .from = from,
                                           .context = list,
                                           .may_resize = !is_offsets},
                           false);
}

static status add(sort_plan *plan) {
    for (size_t l = 0; plan->records && l < plan->records->pruned_count; l++) {
        pruned_list *list = plan->records->pruned[l];
        if (plan->spec.split && !list->level) /* see split_lists.c */
            continue;
        TRY(add_step(plan, l, list));
        for (size_t member = 0; member < list->count + (list->offsets.path != NULL); member++)
            TRY(add_target(plan, list, member));
    }
    return STATUS_OK;
}

const target_kind pruned_targets = {.add = add};
