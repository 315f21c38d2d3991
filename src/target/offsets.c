/* The offsets of uneven rows, when --top changes them or --only starts from an empty file. */
#include "plan/rows/offsets.h"
#include "collection/concat.h"
#include "plan/moves/neighbours.h"
#include "target/target.h"

/* Each of several outputs, and a job that an earlier release began, has its lists in its layout. No target of
 * the passes can follow one that is written there. */
static bool root_writes_lists(const sort_plan *plan) {
    const bool is_one_of_several =
        plan->spec.split || (plan->input->joined && !plan->input->joined->one_output);
    return is_one_of_several || plan->spec.older || plan->data_target_count < plan->target_count;
}

status rows_add_list(sort_plan *plan, const output_target *target, const target_kind *kind,
                     status (*compute)(const array *, const box *, char *, chunk_space *)) {
    array *view = pool_alloc(plan->owner, 1, sizeof *view);
    TRY_ALLOC(view);
    *view = target->layout;
    view->compute = compute;
    view->compute_context = plan;
    const target_source source = {kind, root_writes_lists(plan) ? AT_LAYOUT : COPIED, .from = view};
    return plan_add_target(plan, target, source, target->fate == TARGET_ADDED);
}

/* One list of offsets in the dataset that is being written. */
typedef struct list_rewriter {
    other_offsets what;
    row_cursor rows;
} list_rewriter;

typedef struct rewriter {
    pool owner;
    list_rewriter *lists;
    size_t list_count;
} rewriter;

static void rewriter_free(rewriter *state) {
    for (size_t i = 0; i < state->list_count; i++)
        row_cursor_free(&state->lists[i].rows);
    pool_free(&state->owner);
}

static status find_lists(const sort_plan *plan, const location *place, rewriter *state) {
    TRY_ALLOC(state->lists = pool_alloc(&state->owner, plan->other_offsets_count + 1, sizeof *state->lists));
    for (size_t i = plan->spec.offsets ? 0 : 1; i <= plan->other_offsets_count; i++) {
        const other_offsets what =
            i == 0 ? (other_offsets){.list = plan->offsets} : plan->other_offsets[i - 1];
        if (location_same(&what.list.data.place, place))
            state->lists[state->list_count++] = (list_rewriter){what, {.plan = plan}};
    }
    return STATUS_OK;
}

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

/* A count means nothing without those before it. */
static status pass_counts(list_rewriter *state, uint64_t end) {
    SCOPED_OFFSETS_READER(reader);
    const other_offsets *counts = &state->what;
    const uint64_t rest = end % counts->stride;
    int64_t position = counts->sums[end / counts->stride];
    TRY(buffer_reserve(&reader.ends, rest * sizeof position));
    if (rest > 0)
        TRY(offsets_read(&counts->list, end - rest, rest, (int64_t *)reader.ends.data, &reader.stored,
                         &reader.chunks));
    for (uint64_t i = 0; i < rest; i++)
        position += ((const int64_t *)reader.ends.data)[i];
    return row_cursor_seek(&state->rows, position);
}

static status compute_rewritten(const array *self, const box *part, char *data, chunk_space *space) {
    __attribute__((cleanup(rewriter_free))) rewriter state = {0};
    TRY(find_lists(self->compute_context, &self->place, &state));
    TRY(array_read(&state.lists->what.list.data, part, data, space));
    for (list_rewriter *list = state.lists; list < state.lists + state.list_count; list++) {
        TRY(list->what.are_counts ? pass_counts(list, part->start[0]) : STATUS_OK);
        TRY(rewrite_list(list, data, part->count[0]));
    }
    return STATUS_OK;
}

/* Several members of one compound may be offsets. */
static status add_once(sort_plan *plan, const array *offsets) {
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->sources[t].kind == &offsets_targets &&
            location_same(&plan->targets[t].layout.place, &offsets->place))
            return STATUS_OK;
    return rows_add_list(plan, &(output_target){*offsets, TARGET_RECREATED, offsets, false}, &offsets_targets,
                         compute_rewritten);
}

static status add(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    if (plan_sorts(plan) && !spec->only && !spec->describes_result)
        TRY(plan_check_other_offsets(plan));
    if (spec->offsets && !plan->row_width && (spec->only || spec->top))
        TRY(add_once(plan, &plan->offsets.data));
    for (size_t i = 0; i < plan->other_offsets_count; i++)
        TRY(add_once(plan, &plan->other_offsets[i].list.data));
    return STATUS_OK;
}

const target_kind offsets_targets = {.add = add, .write_whole = target_write_copy};
