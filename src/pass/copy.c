/* The passes that copy one dataset in whole chunks. An unpack pass copies a column into the scratch file. A
 * pack pass copies a sink into the output, from the scratch file or from an array of its own. */
#include "pass/pass.h"

static const array *subject_of(const sort_task *task, const schedule_pass *pass) {
    return pass->kind == &unpack_pass ? &task->columns[pass->subject].data
                                      : task->sinks[pass->subject].layout;
}

static void choose(const sort_task *task, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    (void)schedule, (void)request;
    const array *copied = subject_of(task, pass);
    if (copied->storage != STORAGE_CHUNKED && pass->kind == &pack_pass && task->sinks[pass->subject].from)
        copied = task->sinks[pass->subject].from;
    for (int d = 0; copied->storage == STORAGE_CHUNKED && d < pass->shape.dims; d++)
        pass->tile[d] = max_u64(1, min_u64(copied->chunk[d], pass->shape.count[d]));
    tile_grow(pass->tile, &pass->shape, bytes / max_u64(copied->element_size, copied->source_bytes));
}

static const tiling_kind whole_chunks = {choose, grid_is_sound, NULL, grid_count, grid_owned, NULL};

static status add_copy(const sort_task *task, sort_schedule *schedule, const pass_kind *kind,
                       size_t subject) {
    schedule_pass pass = {.kind = kind, .tiling = &whole_chunks, .subject = subject};
    pass.shape = subject_of(task, &pass)->extent;
    return schedule_add_pass(task, schedule, &pass);
}

static status add_unpacking(const sort_task *task, sort_schedule *schedule) {
    for (size_t c = 0; c < task->column_count; c++)
        if (column_is_staged(task, schedule, c))
            TRY(add_copy(task, schedule, &unpack_pass, c));
    return STATUS_OK;
}

static status add_packing(const sort_task *task, sort_schedule *schedule) {
    for (size_t t = 0; t < task->sink_count; t++) {
        if (!task->sinks[t].from && !sink_is_staged(task, schedule, t))
            continue;
        schedule->pass_of_sink[t] = schedule->pass_count;
        TRY(add_copy(task, schedule, &pack_pass, t));
    }
    return STATUS_OK;
}

static uint64_t tile_bytes(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)schedule;
    const array *copied = subject_of(task, pass);
    return tile_places(pass, copied) * copied->element_size;
}

static status need_memory(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs) {
    (void)batch_threads;
    needs->chunk_arena = max_u64(needs->chunk_arena, tile_bytes(task, schedule, pass));
    return STATUS_OK;
}

status staging_describe(execution *work, pool *owner) {
    const sort_task *task = work->build->task;
    const sort_schedule *schedule = work->build->schedule;
    work->sorted = *task;
    if (!schedule_is_staged(schedule))
        return STATUS_OK;
    column *columns = pool_alloc(owner, task->column_count, sizeof *columns);
    TRY_ALLOC(work->sorted.columns = columns);
    memcpy(columns, task->columns, task->column_count * sizeof *columns);
    TRY_ALLOC(work->staged_columns = pool_alloc(owner, task->column_count, sizeof(scratch_array)));
    TRY_ALLOC(work->staged_sinks = pool_alloc(owner, task->sink_count, sizeof(scratch_array)));
    for (const schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count;
         pass++) {
        const size_t n = pass->subject;
        if (pass->kind == &unpack_pass) {
            work->staged_columns[n] = scratch_describe(task, schedule, pass, &columns[n].data, &work->scratch,
                                                       schedule->column_scratch[n]);
            columns[n].data = scratch_reader(&work->staged_columns[n]);
        } else if (pass->kind == &pack_pass && sink_is_staged(task, schedule, n)) {
            work->staged_sinks[n] = scratch_describe(task, schedule, pass, task->sinks[n].layout,
                                                     &work->scratch, schedule->sink_scratch[n]);
        }
    }
    return STATUS_OK;
}

static status unpack_tile(unit_state *state, const box *tile) {
    thread_buffers *buffers = state->buffers;
    const box part = schedule_owned(state->schedule, state->pass, tile);
    TRY(array_read(subject_of(state->task, state->pass), &part, buffers->arena, &buffers->chunks));
    return scratch_write(&state->writer, &state->work->staged_columns[state->pass->subject], &part, &part,
                         buffers->arena);
}

static status pack_tile(unit_state *state, const box *tile) {
    thread_buffers *buffers = state->buffers;
    const size_t sink = state->pass->subject;
    const array *copied = state->task->sinks[sink].from;
    const array from = copied ? *copied : scratch_reader(&state->work->staged_sinks[sink]);
    const box owned = schedule_owned(state->schedule, state->pass, tile);
    const box part = owned_part(state->task->sinks[sink].layout, &owned);
    if (box_volume(&part) == 0)
        return STATUS_OK;
    TRY(array_read(&from, &part, buffers->arena, &buffers->chunks));
    return unit_write_sink(state, sink, &part, &part, buffers->arena);
}

const pass_kind unpack_pass = {"unpack",    "unpacking", add_unpacking, tile_bytes,
                               need_memory, unpack_tile, NULL,          false};
const pass_kind pack_pass = {"pack", "writing", add_packing, tile_bytes, need_memory, pack_tile, NULL, false};
