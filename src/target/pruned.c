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

typedef struct entry_counter {
    const pruned_list *list;
    entry_block *block;
    chunk_space *chunks;
    uint64_t passed, kept;
    integer_writer blocks, rows;
} entry_counter;

static status pass_entries(entry_counter *state, uint64_t end) {
    const pruned_list *list = state->list;
    for (; state->passed < end; state->passed++) {
        const uint64_t within = state->passed % list->block;
        if (within == 0) {
            const box entries = block_entries(list, state->passed / list->block);
            TRY(integer_write(&state->blocks, state->kept));
            TRY(entry_block_read(list, &entries, true, state->block, state->chunks));
        }
        state->kept += (uint64_t)state->block->stays.data[within];
    }
    return STATUS_OK;
}

static status pass_rows(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    entry_counter *state = context;
    const pruned_list *list = state->list;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t end = (uint64_t)ends[i];
        TRY(pruned_check_end(list, first + i, state->passed, end, moved_length(list)));
        TRY(pass_entries(state, end));
        TRY(integer_write(&state->rows, state->kept));
    }
    return STATUS_OK;
}

static status write_counts(const sort_plan *step, size_t target, const array *to) {
    const pruned_list *list = step->sources[target].context;
    SCOPED_ENTRY_BLOCK(block);
    SCOPED_OFFSETS_READER(reader);
    SCOPED_OFFSETS_READER(entries);
    entry_counter state = {list, &block, &entries.chunks, .blocks = {.to = to},
                           .rows = {.to = to, .written = pruned_blocks(list) + 1}};
    selection bounds = list->offsets;
    if (list->level) {
        bounds = (selection){.path = bounds.path, .data = list->level->new_bounds};
        number_named("int64", &bounds.format);
    }
    TRY(bounds.path ? offsets_scan(&bounds, &reader, pass_rows, &state) : integer_write(&state.rows, 0));
    TRY(pass_entries(&state, moved_length(list)));
    for (uint64_t b = divide_up(state.passed, list->block); b <= pruned_blocks(list); b++)
        TRY(integer_write(&state.blocks, state.kept));
    TRY(integer_flush(&state.blocks));
    return integer_flush(&state.rows);
}

static const target_kind entry_counts = {.write_whole = write_counts};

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
    array like;
    list_resizer *resizer = pool_alloc(plan->owner, 1, sizeof *resizer);
    TRY_ALLOC(resizer);
    *resizer = (list_resizer){plan, list};
    TRY(step_add_table(plan, pool_format(plan->owner, "prune-%zu", number), 0, NULL, &step));
    step->only_for_writing = true;
    step->finish = shorten_targets;
    step->context = resizer;
    like = computed_numbers(list->datasets[0]->data.place.path, "int64",
                            &(box){1, {0}, {pruned_blocks(list) + pruned_rows(list) + 2}}, NULL, NULL);
    return step_add_result(step, &like,
                           (target_source){.kind = &entry_counts, .timing = AT_LAYOUT, .context = list},
                           &list->counts);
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
