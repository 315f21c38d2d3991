/* Cuts uneven rows into batches of about equal weight. A stored journal relies on these cuts. */
#include "plan/offsets.h"
#include "schedule/schedule.h"

enum { ROW_WEIGHT = 24 }; /* the bytes that a row counts for, beside its elements */

typedef struct cutter {
    const sort_plan *plan;
    sort_schedule *schedule;
    uint64_t batch_weight, element_weight, row_weight;
    row_boundary begin, here;
    uint64_t long_rows;
    uint64_t settled; /* the batches before this one know their sorted_end */
} cutter;

/* Until the scan has passed the end of its last chunk, a batch's sorted_end holds just that end. */
static void settle(cutter *state) {
    for (; state->settled < state->schedule->uneven_batch_count; state->settled++) {
        row_boundary *end = &state->schedule->uneven_batches[state->settled].sorted_end;
        if (end->kept_element > state->here.kept_element)
            return;
        *end = state->here;
    }
}

static status end_batch(cutter *state) {
    const sort_plan *plan = state->plan;
    sort_schedule *schedule = state->schedule;
    uint64_t reach = state->here.kept_element;
    for (size_t t = 0; t < plan->data_target_count; t++)
        if (sorted_into_chunks(plan, schedule, t))
            reach = max_u64(reach, round_up(state->here.kept_element, plan->targets[t].layout.chunk[0]));
    TRY(POOL_EXTEND(plan->owner, schedule->uneven_batches, schedule->uneven_batch_count));
    schedule->uneven_batches[schedule->uneven_batch_count++] = (uneven_batch){
        .begin = state->begin, .sorted_end = {.kept_element = min_u64(reach, plan->out_shape.count[0])}};
    state->begin = state->here;
    settle(state);
    return STATUS_OK;
}

/* Adds the slabs of the row from state->begin to state->here. Chunked targets are staged, so no batch reaches
 * into them. Under --pad or --quantiles, the row is one place along the output's first axis, and so one
 * batch. */
static status add_slabs(cutter *state) {
    sort_schedule *schedule = state->schedule;
    const uint64_t slab = schedule->long_rows.geometry.slab;
    state->long_rows++;
    for (; state->begin.kept_element < state->here.kept_element; state->begin.kept_element += slab) {
        row_boundary end = state->here;
        end.kept_element = min_u64(end.kept_element, state->begin.kept_element + slab);
        TRY(POOL_EXTEND(state->plan->owner, schedule->uneven_batches, schedule->uneven_batch_count));
        schedule->uneven_batches[schedule->uneven_batch_count++] =
            (uneven_batch){state->begin, end, state->long_rows};
    }
    state->begin = state->here;
    state->settled = schedule->uneven_batch_count;
    return STATUS_OK;
}

static status cut_block(void *context, uint64_t first, uint64_t count, const int64_t *ends) {
    cutter *state = context;
    const sort_plan *plan = state->plan;
    row_boundary *here = &state->here;
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t end = (uint64_t)ends[i], rows = first + i - state->begin.row;
        const bool is_long =
            has_long_rows(state->schedule) && end - here->element > state->schedule->long_rows.geometry.run;
        if (rows > 0 && (is_long || (end - state->begin.element) * state->element_weight +
                                            (rows + 1) * state->row_weight >
                                        state->batch_weight))
            TRY(end_batch(state));
        const uint64_t kept = plan->row_width ? first + i >= plan->survey.leading_zero
                                              : min_u64(end - here->element, plan->top);
        *here = (row_boundary){first + i + 1, end, here->kept_element + kept};
        settle(state);
        if (is_long)
            TRY(add_slabs(state));
    }
    return STATUS_OK;
}

static status scan(const sort_plan *plan, sort_schedule *schedule, const schedule_pass *pass) {
    SCOPED_OFFSETS_READER(reader);
    cutter state = {.plan = plan,
                    .schedule = schedule,
                    .batch_weight = pass->tile[0],
                    .element_weight = element_weight(plan),
                    .row_weight = ROW_WEIGHT + row_weight(plan)};
    schedule->uneven_batch_count = 0;
    TRY(offsets_scan(&plan->offsets, &reader, cut_block, &state));
    if (state.here.row > state.begin.row)
        TRY(end_batch(&state));
    TRY(end_batch(&state)); /* an empty one marks the end */
    schedule->uneven_batch_count--;
    if (state.here.element != plan->shape.count[0] || state.here.kept_element != plan->out_shape.count[0])
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read",
                    plan->offsets.path);
    return STATUS_OK;
}

static void choose(const sort_plan *plan, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    cover_chunks(plan, schedule, pass->tile);
    uint64_t few_chunks = 4 * pass->tile[0] * element_weight(plan);
    if (plan->row_width) /* the output's chunks hold about as many elements, or as many places */
        few_chunks *= 2;
    pass->tile[0] = max_u64(bytes, min_u64(few_chunks, request->memory / BUFFERS_PER_BATCH / 2));
}

static bool is_sound(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)plan, (void)schedule;
    return pass->group[0] <= MAX_ELEMENTS && (pass->shape.dims == 1 || pass->group[1] == 1);
}

static void count(const sort_plan *plan, sort_schedule *schedule, schedule_pass *pass) {
    (void)plan;
    pass->tiles = (box){pass->shape.dims, {0}, {schedule->uneven_batch_count, 1}};
    for (uint64_t b = 0; b < schedule->uneven_batch_count; b++) {
        const uneven_batch *rows = &schedule->uneven_batches[b];
        if (rows->long_row)
            continue;
        schedule->most_elements =
            max_u64(schedule->most_elements, rows->sorted_end.element - rows->begin.element);
        schedule->most_rows = max_u64(schedule->most_rows, rows->sorted_end.row - rows->begin.row);
    }
}

static box owned(const sort_schedule *schedule, const schedule_pass *pass, const box *tiles) {
    const uneven_batch *first = &schedule->uneven_batches[tiles->start[0]], *after = first + tiles->count[0];
    const box rows = {
        1, {first->begin.kept_element}, {after->begin.kept_element - first->begin.kept_element}};
    return box_complete(&rows, &pass->shape);
}

static void batch(const sort_plan *plan, const sort_schedule *schedule, const box *tile, batch_extent *rows) {
    const row_boundary *begin = &schedule->uneven_batches[tile->start[0]].begin,
                       *end = &schedule->uneven_batches[tile->start[0]].sorted_end;
    rows->in = (box){1, {begin->element}, {end->element - begin->element}};
    rows->out = (box){1, {begin->kept_element}, {end->kept_element - begin->kept_element}};
    rows->out = box_complete(&rows->out, &plan->out_shape);
    rows->first_row = begin->row;
    rows->rows = end->row - begin->row;
    const uint64_t long_row = schedule->uneven_batches[tile->start[0]].long_row;
    if (long_row == 0)
        return;
    rows->in = rows->out;
    rows->long_rows = &schedule->long_rows.classes[long_row - 1];
    rows->slab = (begin->kept_element - rows->long_rows->first_kept) / schedule->long_rows.geometry.slab;
}

const tiling_kind uneven_rows = {choose, is_sound, scan, count, owned, batch};
