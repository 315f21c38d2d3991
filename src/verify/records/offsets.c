/* Checks the input's offsets and counts as the output has them, where --top may have shortened the rows. */
#include "plan/rows/offsets.h"

#include "verify/verifier.h"

enum { BLOCK_BYTES = 1 << 20 };

/* One list in the dataset, which may be a compound that holds several. */
typedef struct row_list {
    const selection *list;
    bool are_counts;
    uint64_t end, kept_end;  /* of the sorted rows that it has passed, in the input and in the output */
    uint64_t row, first_row; /* the next of those rows, and the first in `rows.ends` */
    uint64_t end_row;
    offsets_reader rows;
} row_list;

typedef struct list_comparison {
    const sort_plan *plan;
    const array *found;
    row_list *lists;
    size_t list_count;
    buffer before, after, old_values, new_values;
    chunk_space chunks;
} list_comparison;

/* Passes the sorted rows up to a position of the input. */
static status pass_rows(const sort_plan *plan, row_list *list, uint64_t position) {
    const array *offsets = &plan->offsets.data;
    while (list->end < position) {
        if (list->row == (plan->uneven ? offsets->extent.count[0] : 1))
            return fail(STATUS_BAD_INPUT, "%s changed while it was being read", list->list->path);
        if (plan->uneven && list->row == list->end_row) {
            const uint64_t block =
                round_up(divide_up(BLOCK_BYTES, max_u64(sizeof(int64_t), offsets->element_size)),
                         max_u64(1, offsets->chunk[0]));
            const uint64_t count = min_u64(block, offsets->extent.count[0] - list->row);
            TRY(buffer_reserve(&list->rows.ends, count * sizeof(int64_t)));
            TRY(offsets_read(&plan->offsets, list->row, count, (int64_t *)list->rows.ends.data,
                             &list->rows.stored, &list->rows.chunks));
            list->first_row = list->row;
            list->end_row = list->row + count;
        }
        const uint64_t end = plan->uneven
                                 ? ((const uint64_t *)list->rows.ends.data)[list->row - list->first_row]
                                 : plan->shape.count[plan->axis];
        list->kept_end += row_kept(plan, end - list->end);
        list->end = end;
        list->row++;
    }
    return STATUS_OK;
}

static status wrong_entry(const sort_plan *plan, const row_list *list, uint64_t entry, uint64_t wanted) {
    const uint64_t leading_zero = list->are_counts ? 0 : plan->survey.leading_zero;
    if ((list->list != &plan->offsets && list->list != &plan->counts) || entry < leading_zero)
        return fail(STATUS_WRONG_RESULT, "%s should hold %" PRIu64 " at %" PRIu64, list->list->path, wanted,
                    entry);
    return fail(STATUS_WRONG_RESULT, "row %" PRIu64 " of %s should %s %" PRIu64 " in %s",
                entry - leading_zero, plan->keys[0].value.path,
                list->are_counts ? "have the length" : "end at", wanted, list->list->path);
}

static status compare_list(list_comparison *state, row_list *list, uint64_t first, uint64_t count) {
    const selection *member = list->list;
    const size_t size = state->found->element_size;
    uint64_t *old_values = (uint64_t *)state->old_values.data,
             *new_values = (uint64_t *)state->new_values.data;
    integers_load(&member->type->number, state->before.data + member->offset, size, count, old_values);
    integers_load(&member->type->number, state->after.data + member->offset, size, count, new_values);
    for (uint64_t i = 0; i < count; i++) {
        const char *stored = state->before.data + i * size + member->offset;
        if (member == &state->plan->counts &&
            gap_test_matches(&state->plan->missing_counts, number_ordinal(&member->format, stored))) {
            if (new_values[i] != old_values[i])
                return fail(STATUS_WRONG_RESULT, "%s should have a gap at %" PRIu64, member->path, first + i);
            continue;
        }
        const uint64_t kept_start = list->are_counts ? list->kept_end : 0;
        TRY(pass_rows(state->plan, list, old_values[i] + (list->are_counts ? list->end : 0)));
        if (new_values[i] != list->kept_end - kept_start)
            return wrong_entry(state->plan, list, first + i, list->kept_end - kept_start);
    }
    /* What then still differs is another member. */
    copy_items(state->before.data + member->offset, size, state->after.data + member->offset, size, count,
               member->type->number.size);
    return STATUS_OK;
}

static status compare_lists(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    list_comparison *state = context;
    const array *found = state->found;
    const size_t size = found->element_size;
    const uint64_t block =
        round_up(divide_up(BLOCK_BYTES, max_u64(size, sizeof(int64_t))), max_u64(1, found->chunk[0]));
    for (uint64_t first = 0; first < found->extent.count[0]; first += block) {
        const uint64_t count = min_u64(block, found->extent.count[0] - first);
        const box part = {1, {first}, {count}};
        TRY(stop_check());
        TRY(buffer_reserve(&state->before, count * size));
        TRY(buffer_reserve(&state->after, count * size));
        TRY(buffer_reserve(&state->old_values, count * sizeof(uint64_t)));
        TRY(buffer_reserve(&state->new_values, count * sizeof(uint64_t)));
        TRY(array_read(&state->lists[0].list->data, &part, state->before.data, &state->chunks));
        TRY(as_fault(array_read(found, &part, state->after.data, &state->chunks)));
        for (size_t i = 0; i < state->list_count; i++)
            TRY(compare_list(state, &state->lists[i], first, count));
        if (memcmp(state->before.data, state->after.data, count * size) != 0)
            return fail(STATUS_WRONG_RESULT, "the other members of %s differ from the input's",
                        found->place.path);
    }
    return STATUS_OK;
}

static void add_list(list_comparison *state, size_t target, const selection *list, bool are_counts) {
    if (location_same(&list->data.place, &state->plan->targets[target].layout.place))
        state->lists[state->list_count++] = (row_list){.list = list, .are_counts = are_counts};
}

static status find_lists(list_comparison *state, size_t target, pool *owner) {
    const sort_plan *plan = state->plan;
    TRY_ALLOC(state->lists = pool_alloc(owner, plan->other_offsets_count + 1, sizeof *state->lists));
    if (plan->spec.offsets || plan->spec.counts)
        add_list(state, target, plan->spec.counts ? &plan->counts : &plan->offsets,
                 plan->spec.counts != NULL);
    for (const other_offsets *other = plan->other_offsets;
         other && other < plan->other_offsets + plan->other_offsets_count; other++)
        add_list(state, target, &other->list, other->are_counts);
    return state->list_count ? STATUS_OK
                             : fail(STATUS_FAILED, "%s holds no offsets", state->found->place.path);
}

status check_offsets(verifier *check, size_t target) {
    SCOPED_POOL(scope);
    const rank_group *ranks = check->job->resources.ranks;
    list_comparison state = {.plan = check->plan, .found = &check->targets[target]};
    TOGETHER(ranks, find_lists(&state, target, &scope));
    const status outcome = threads_run_on_root(ranks, compare_lists, &state);
    for (size_t i = 0; i < state.list_count; i++)
        offsets_reader_free(&state.lists[i].rows);
    buffer_free(&state.before);
    buffer_free(&state.after);
    buffer_free(&state.old_values);
    buffer_free(&state.new_values);
    chunk_space_free(&state.chunks);
    return outcome;
}
