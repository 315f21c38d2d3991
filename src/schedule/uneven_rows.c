/* Cuts uneven rows into batches of about equal weight. A stored journal relies on these cuts. */
#include "plan/offsets.h"
#include "schedule/schedule.h"

typedef struct cutter {
    const sort_plan *plan;
    sort_schedule *schedule;
    uint64_t batch_weight, element_weight;
    row_boundary begin, here;
    uint64_t settled; /* the spans before this one know their sorted_end */
} cutter;

/* Until a span is settled, its sorted_end holds just the element that its last chunk reaches. */
static void settle(cutter *state) {
    for (; state->settled < state->schedule->uneven_batch_count; state->settled++) {
        row_boundary *end = &state->schedule->uneven_batches[state->settled].sorted_end;
        if (end->kept_element > state->here.kept_element)
            return;
        *end = state->here;
    }
}

static status end_span(cutter *state) {
    const sort_plan *plan = state->plan;
    sort_schedule *schedule = state->schedule;
    uint64_t reach = state->here.kept_element;
    for (size_t t = 0; t < plan->data_target_count; t++)
        if (sorted_into_chunks(plan, schedule, t))
            reach = max_u64(reach, round_up(state->here.kept_element, plan->targets[t].layout.chunk[0]));
    TRY(POOL_EXTEND(plan->owner, schedule->uneven_batches, schedule->uneven_batch_count));
    schedule->uneven_batches[schedule->uneven_batch_count++] =
        (uneven_batch){state->begin, {.kept_element = min_u64(reach, plan->out_shape.count[0])}};
    state->begin = state->here;
    settle(state);
    return STATUS_OK;
}

static status cut_block(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    cutter *state = context;
    row_boundary *here = &state->here;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t end = (uint64_t)ends[i], rows = first + i - state->begin.row;
        if (rows > 0 && (end - state->begin.element) * state->element_weight + (rows + 1) * ROW_WEIGHT >
                            state->batch_weight)
            TRY(end_span(state));
        *here = (row_boundary){first + i + 1, end,
                           here->kept_element + min_u64(end - here->element, state->plan->top)};
        settle(state);
    }
    return STATUS_OK;
}

status schedule_find_spans(const sort_plan *plan, sort_schedule *schedule) {
    if (!plan->uneven)
        return STATUS_OK;
    SCOPED_OFFSETS_READER(reader);
    cutter state = {plan, schedule, schedule_sort_pass(schedule)->tile[0], element_weight(plan), {0}, {0}, 0};
    schedule->uneven_batch_count = 0;
    TRY(offsets_scan(&plan->offsets, &reader, cut_block, &state));
    if (state.here.row > 0)
        TRY(end_span(&state));
    TRY(end_span(&state)); /* an empty one marks the end */
    schedule->uneven_batch_count--;
    if (state.here.element != plan->shape.count[0] || state.here.kept_element != plan->out_shape.count[0])
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read",
                    plan->offsets.path);
    return STATUS_OK;
}
