/* Cuts uneven rows into batches of about equal weight. A stored journal relies on these cuts. */
#include "schedule/schedule.h"
#include "task/offsets.h"

enum { ROW_WEIGHT = 24 }; /* the bytes that a row counts for, beside its elements */
enum { STRIDES_PER_BATCH = 4 };

typedef struct cutter {
    const sort_task *task;
    sort_schedule *schedule;
    uint64_t batch_weight, element_weight, row_weight;
    row_boundary begin, here;
    uint64_t long_rows;
    uint64_t settled;                /* the batches before this one know their sorted_end */
    uint64_t block_start, block_end; /* the offsets that have been read */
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
    const sort_task *task = state->task;
    sort_schedule *schedule = state->schedule;
    uint64_t reach = state->here.kept_element;
    for (size_t t = 0; t < task->sink_count; t++)
        if (sorted_into_chunks(task, schedule, t))
            reach = max_u64(reach, array_next_chunk(task->sinks[t].layout, 0, state->here.kept_element));
    TRY(POOL_EXTEND(task->owner, schedule->uneven_batches, schedule->uneven_batch_count));
    schedule->uneven_batches[schedule->uneven_batch_count++] = (uneven_batch){
        .begin = state->begin, .sorted_end = {.kept_element = min_u64(reach, task->out_shape.count[0])}};
    state->begin = state->here;
    settle(state);
    return STATUS_OK;
}

/* Adds the slabs of the row from state->begin to state->here. Chunked sinks are staged, so no batch reaches
 * into them. Under --pad or --quantiles, the row is one place along the output's first axis, and so one
 * batch. */
static status add_slabs(cutter *state) {
    sort_schedule *schedule = state->schedule;
    const uint64_t slab = schedule->long_rows.geometry.slab;
    state->long_rows++;
    for (; state->begin.kept_element < state->here.kept_element; state->begin.kept_element += slab) {
        row_boundary end = state->here;
        end.kept_element = min_u64(end.kept_element, state->begin.kept_element + slab);
        TRY(POOL_EXTEND(state->task->owner, schedule->uneven_batches, schedule->uneven_batch_count));
        schedule->uneven_batches[schedule->uneven_batch_count++] =
            (uneven_batch){state->begin, end, state->long_rows};
    }
    state->begin = state->here;
    state->settled = schedule->uneven_batch_count;
    return STATUS_OK;
}

static uint64_t weight_between(const cutter *state, const row_boundary *begin, const row_boundary *end) {
    return (end->element - begin->element) * state->element_weight +
           (end->row - begin->row) * state->row_weight;
}

static bool may_be_long(const cutter *state, const row_boundary *begin, const row_boundary *end) {
    return has_long_rows(state->schedule) &&
           end->element - begin->element > state->schedule->long_rows.geometry.run;
}

/* Takes in some rows that stay together. */
static status advance(cutter *state, row_boundary end) {
    const bool is_long = may_be_long(state, &state->here, &end);
    if (state->here.row > state->begin.row &&
        (is_long || weight_between(state, &state->begin, &end) > state->batch_weight))
        TRY(end_batch(state));
    state->here = end;
    settle(state);
    return is_long ? add_slabs(state) : STATUS_OK;
}

static status advance_by_rows(cutter *state, uint64_t end_row, offsets_reader *reader) {
    const sort_task *task = state->task;
    const row_boundary *here = &state->here;
    while (here->row < end_row) {
        if (here->row >= state->block_end) {
            const array *offsets = &task->offsets->data;
            const uint64_t block = offsets_block(task->offsets);
            state->block_start = here->row;
            /* To read ahead in offsets that are computed could take a scan of a whole column. */
            state->block_end =
                min_u64(round_up(here->row + 1, block),
                        offsets->compute && !offsets->chunk[0] ? end_row : offsets->extent.count[0]);
            const uint64_t count = state->block_end - here->row;
            TRY(stop_check());
            TRY(buffer_reserve(&reader->ends, count * sizeof(int64_t)));
            TRY(offsets_read(task->offsets, here->row, count, (int64_t *)reader->ends.data, &reader->stored,
                             &reader->chunks));
        }
        const uint64_t end = ((const uint64_t *)reader->ends.data)[here->row - state->block_start];
        const uint64_t kept =
            task->row_width ? here->row >= task->leading_zero : min_u64(end - here->element, task->top);
        TRY(advance(state, (row_boundary){here->row + 1, end, here->kept_element + kept}));
    }
    return STATUS_OK;
}

static row_boundary boundary_at(const sort_task *task, uint64_t m) {
    const row_marks *marks = &task->marks;
    const row_mark *mark = &marks->items[m];
    const uint64_t row = min_u64(m * marks->stride, task->offsets->data.extent.count[0]);
    return (row_boundary){row, mark->end,
                          task->row_width              ? row - task->leading_zero
                          : task->top < marks->longest ? mark->kept_end
                                                       : mark->end};
}

/* Short rows stay together from one mark to the next, so their offsets need not be read. */
static status advance_by_marks(cutter *state, offsets_reader *reader) {
    row_boundary begin = {0};
    for (uint64_t m = 1; m < state->task->marks.count; m++) {
        const row_boundary end = boundary_at(state->task, m);
        if (!may_be_long(state, &begin, &end) &&
            weight_between(state, &begin, &end) <= state->batch_weight / STRIDES_PER_BATCH) {
            TRY(advance_by_rows(state, begin.row, reader));
            TRY(advance(state, end));
        }
        begin = end;
    }
    return advance_by_rows(state, begin.row, reader);
}

static status scan(const sort_task *task, sort_schedule *schedule, const schedule_pass *pass) {
    SCOPED_OFFSETS_READER(reader);
    cutter state = {.task = task,
                    .schedule = schedule,
                    .batch_weight = pass->tile[0],
                    .element_weight = element_weight(task),
                    .row_weight = ROW_WEIGHT + row_weight(task)};
    schedule->uneven_batch_count = 0;
    schedule->cuts_at_any_row |= !task->marks.items;
    TRY(schedule->cuts_at_any_row ? advance_by_rows(&state, task->offsets->data.extent.count[0], &reader)
                                  : advance_by_marks(&state, &reader));
    if (state.here.row > state.begin.row)
        TRY(end_batch(&state));
    TRY(end_batch(&state)); /* an empty one marks the end */
    schedule->uneven_batch_count--;
    if (state.here.element != task->shape.count[0] || state.here.kept_element != task->out_shape.count[0])
        return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read",
                    task->offsets->path);
    return STATUS_OK;
}

static void choose(const sort_task *task, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    cover_chunks(task, schedule, pass->tile);
    uint64_t few_chunks = 4 * pass->tile[0] * element_weight(task);
    if (task->row_width) /* the output's chunks hold about as many elements, or as many places */
        few_chunks *= 2;
    pass->tile[0] = max_u64(bytes, min_u64(few_chunks, request->memory / BUFFERS_PER_BATCH / 2));
}

static bool is_sound(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)task, (void)schedule;
    return pass->group[0] <= MAX_ELEMENTS && (pass->shape.dims == 1 || pass->group[1] == 1);
}

static void count(const sort_task *task, sort_schedule *schedule, schedule_pass *pass) {
    (void)task;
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

static void batch(const sort_task *task, const sort_schedule *schedule, const box *tile, batch_extent *rows) {
    const row_boundary *begin = &schedule->uneven_batches[tile->start[0]].begin,
                       *end = &schedule->uneven_batches[tile->start[0]].sorted_end;
    rows->in = (box){1, {begin->element}, {end->element - begin->element}};
    rows->out = (box){1, {begin->kept_element}, {end->kept_element - begin->kept_element}};
    rows->out = box_complete(&rows->out, &task->out_shape);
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
