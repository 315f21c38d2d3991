/* Cuts uneven rows into batches of about equal weight. A stored journal relies on these cuts. */
#include "offsets.h"
#include "schedule.h"

typedef struct cutter {
    const plan *steps;
    schedule *cuts;
    uint64_t batch_weight, place_weight;
    row_mark begin, here;
    uint64_t settled; /* the spans before this one know their sorted_end */
} cutter;

/* Until a span is settled, its sorted_end holds just the element that its last chunk reaches. */
static void settle(cutter *state) {
    for (; state->settled < state->cuts->span_count; state->settled++) {
        row_mark *end = &state->cuts->spans[state->settled].sorted_end;
        if (end->kept_element > state->here.kept_element)
            return;
        *end = state->here;
    }
}

static status end_span(cutter *state) {
    const plan *steps = state->steps;
    schedule *cuts = state->cuts;
    uint64_t reach = state->here.kept_element;
    for (size_t t = 0; t < steps->data_target_count; t++)
        if (sorted_into_chunks(steps, cuts, t))
            reach = max_u64(reach, round_up(state->here.kept_element, steps->targets[t].layout.chunk[0]));
    TRY(POOL_EXTEND(steps->owner, cuts->spans, cuts->span_count));
    cuts->spans[cuts->span_count++] =
        (row_span){state->begin, {.kept_element = min_u64(reach, steps->out_shape.count[0])}};
    state->begin = state->here;
    settle(state);
    return STATUS_OK;
}

static status cut_block(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    cutter *state = context;
    row_mark *here = &state->here;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t end = (uint64_t)ends[i], rows = first + i - state->begin.row;
        if (rows > 0 && (end - state->begin.element) * state->place_weight + (rows + 1) * ROW_WEIGHT >
                            state->batch_weight)
            TRY(end_span(state));
        *here = (row_mark){first + i + 1, end,
                           here->kept_element + min_u64(end - here->element, state->steps->top)};
        settle(state);
    }
    return STATUS_OK;
}

status schedule_find_spans(const plan *steps, schedule *cuts) {
    if (!steps->uneven)
        return STATUS_OK;
    SCOPED_OFFSETS_READER(reader);
    cutter state = {steps, cuts, schedule_sort_pass(cuts)->tile[0], place_weight(steps), {0}, {0}, 0};
    cuts->span_count = 0;
    TRY(offsets_scan(&steps->offsets, &reader, cut_block, &state));
    if (state.here.row > 0)
        TRY(end_span(&state));
    TRY(end_span(&state)); /* an empty one marks the end */
    cuts->span_count--;
    if (state.here.element != steps->shape.count[0] || state.here.kept_element != steps->out_shape.count[0])
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read",
                    steps->offsets.path);
    return STATUS_OK;
}
