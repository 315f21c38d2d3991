/* The offsets of uneven rows, when --top changes them or --only starts from an empty file. */
#include "plan/rows/offsets.h"
#include "plan/moves/neighbours.h"
#include "target/target.h"

/* Counts can be rewritten only in order. The outputs of a division, and the jobs that an earlier release
 * began, have their lists in their layouts. */
static bool root_writes_lists(const sort_plan *plan) {
    bool does = plan->spec.concat || plan->spec.split || plan->spec.older;
    for (size_t i = 0; i < plan->other_offsets_count; i++)
        does |= plan->other_offsets[i].are_counts;
    return does;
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
            i == 0 ? (other_offsets){plan->offsets, false} : plan->other_offsets[i - 1];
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

static status rewrite_part(const array *self, const box *part, char *data, chunk_space *space) {
    rewriter *state = (rewriter *)self->compute_context;
    TRY(array_read(&state->lists->what.list.data, part, data, space));
    for (size_t i = 0; i < state->list_count; i++)
        TRY(rewrite_list(&state->lists[i], data, part->count[0]));
    return STATUS_OK;
}

static status compute_rewritten(const array *self, const box *part, char *data, chunk_space *space) {
    __attribute__((cleanup(rewriter_free))) rewriter state = {0};
    TRY(find_lists(self->compute_context, &self->place, &state));
    return rewrite_part(&(array){.compute_context = &state}, part, data, space);
}

/* The cursors last from one part to the next. */
static status write_whole(const sort_plan *plan, size_t target, const array *to) {
    __attribute__((cleanup(rewriter_free))) rewriter state = {0};
    TRY(find_lists(plan, &plan->targets[target].layout.place, &state));
    return array_copy(&(array){.compute = rewrite_part, .compute_context = &state}, to);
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

const target_kind offsets_targets = {.add = add, .write_whole = write_whole};
