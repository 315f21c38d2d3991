/* The offsets of uneven rows, when --top changes them or --only starts from an empty file. */
#include "plan/rows/offsets.h"
#include "plan/moves/neighbours.h"
#include "target/target.h"

/* Several members of one compound may be offsets. */
static status add_once(sort_plan *plan, const array *offsets) {
    for (size_t t = plan->data_target_count; t < plan->target_count; t++)
        if (location_same(&plan->targets[t].layout.place, &offsets->place))
            return STATUS_OK;
    return plan_add_target(plan, &(output_target){*offsets, TARGET_RECREATED, offsets, false},
                           (target_source){.kind = &offsets_targets, .timing = AT_LAYOUT}, false);
}

static status add(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    if (spec->offsets && !plan->row_width && (spec->only || spec->top))
        TRY(add_once(plan, &plan->offsets.data));
    if (plan_sorts(plan) && !spec->only && !spec->describes_result)
        TRY(plan_check_other_offsets(plan));
    for (size_t i = 0; i < plan->other_offsets_count; i++)
        TRY(add_once(plan, &plan->other_offsets[i].list.data));
    return STATUS_OK;
}

/* One list of offsets in the dataset that is being written. */
typedef struct list_rewriter {
    other_offsets what;
    row_cursor rows;
} list_rewriter;

typedef struct rewriter {
    const array *to;
    offsets_reader *reader;
    list_rewriter *lists;
    size_t list_count;
} rewriter;

static status rewrite_list(list_rewriter *state, char *stored, uint64_t count) {
    const selection *list = &state->what.list;
    row_cursor *rows = &state->rows;
    for (char *entry = stored + list->offset; count > 0; count--, entry += list->data.element_size) {
        const int64_t value = (int64_t)number_ordinal(&list->format, entry);
        const int64_t kept_start = state->what.are_counts ? rows->kept_end : 0;
        TRY(row_cursor_seek(rows, value + (state->what.are_counts ? rows->end : 0)));
        if (rows->kept_end - kept_start != value)
            number_store(&list->format, (long double)(rows->kept_end - kept_start), entry);
    }
    return STATUS_OK;
}

static status rewrite_block(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    (void)ends;
    rewriter *state = context;
    char *stored = state->reader->stored.data;
    for (size_t i = 0; i < state->list_count; i++)
        TRY(rewrite_list(&state->lists[i], stored, count));
    const box block = {1, {first}, {count}};
    return array_write(state->to, &block, &block, stored, &state->reader->chunks);
}

static status write_whole(const sort_plan *plan, size_t target, const array *to) {
    SCOPED_POOL(scope);
    SCOPED_OFFSETS_READER(reader);
    rewriter state = {to, &reader, pool_alloc(&scope, plan->other_offsets_count + 1, sizeof *state.lists), 0};
    TRY_ALLOC(state.lists);
    for (size_t i = plan->spec.offsets ? 0 : 1; i <= plan->other_offsets_count; i++) {
        const other_offsets what =
            i == 0 ? (other_offsets){plan->offsets, false} : plan->other_offsets[i - 1];
        if (location_same(&what.list.data.place, &plan->targets[target].layout.place))
            state.lists[state.list_count++] = (list_rewriter){what, {.plan = plan}};
    }
    const status outcome = offsets_scan_for(to, &state.lists[0].what.list, &reader, rewrite_block, &state);
    for (size_t i = 0; i < state.list_count; i++)
        row_cursor_free(&state.lists[i].rows);
    return outcome;
}

const target_kind offsets_targets = {.add = add, .write_whole = write_whole};
