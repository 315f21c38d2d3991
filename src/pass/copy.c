/* The passes that copy one dataset in whole chunks. An unpack pass copies a column into the scratch file. A
 * pack pass copies a target into the output, from the scratch file or from an array of its own. */
#include "pass/pass.h"

static const array *subject_of(const sort_plan *plan, const schedule_pass *pass) {
    return pass->kind == &unpack_pass ? &plan->columns[pass->subject].data
                                      : &plan->targets[pass->subject].layout;
}

static void choose(const sort_plan *plan, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    (void)schedule, (void)request;
    const array *copied = subject_of(plan, pass);
    const target_source *source = pass->kind == &pack_pass ? &plan->sources[pass->subject] : NULL;
    if (copied->storage != STORAGE_CHUNKED && source && source->timing == COPIED)
        copied = source->from;
    for (int d = 0; copied->storage == STORAGE_CHUNKED && d < pass->shape.dims; d++)
        pass->tile[d] = max_u64(1, min_u64(copied->chunk[d], pass->shape.count[d]));
    tile_grow(pass->tile, &pass->shape, bytes / copied->element_size);
}

static const tiling_kind whole_chunks = {choose, grid_is_sound, NULL, grid_count, grid_owned, NULL};

static status add_copy(const sort_plan *plan, sort_schedule *schedule, const pass_kind *kind,
                       size_t subject) {
    schedule_pass pass = {.kind = kind, .tiling = &whole_chunks, .subject = subject};
    pass.shape = subject_of(plan, &pass)->extent;
    return schedule_add_pass(plan, schedule, &pass);
}

static status add_unpacking(const sort_plan *plan, sort_schedule *schedule) {
    for (size_t c = 0; c < plan->column_count; c++)
        if (column_is_staged(plan, schedule, c))
            TRY(add_copy(plan, schedule, &unpack_pass, c));
    return STATUS_OK;
}

static status add_packing(const sort_plan *plan, sort_schedule *schedule) {
    for (size_t t = 0; t < plan->data_target_count; t++) {
        if (plan->sources[t].timing != COPIED && !target_is_staged(plan, schedule, t))
            continue;
        schedule->pass_of_target[t] = schedule->pass_count;
        TRY(add_copy(plan, schedule, &pack_pass, t));
    }
    return STATUS_OK;
}

static uint64_t tile_bytes(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)schedule;
    return product(pass->tile, 0, pass->shape.dims) * subject_of(plan, pass)->element_size;
}

static status need_memory(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs) {
    (void)batch_threads;
    needs->chunk_arena = max_u64(needs->chunk_arena, tile_bytes(plan, schedule, pass));
    return STATUS_OK;
}

static status unpack_tile(unit_state *state, const box *tile) {
    thread_buffers *buffers = state->buffers;
    const box part = schedule_owned(state->schedule, state->pass, tile);
    TRY(array_read(subject_of(state->plan, state->pass), &part, buffers->arena, &buffers->chunks));
    return scratch_write(&state->writer, &state->run->staged_columns[state->pass->subject], &part, &part,
                         buffers->arena);
}

static status pack_tile(unit_state *state, const box *tile) {
    thread_buffers *buffers = state->buffers;
    const size_t target = state->pass->subject;
    const target_source *source = &state->plan->sources[target];
    const array staged = scratch_reader(&state->run->staged_targets[target]);
    const array *from = source->timing == COPIED ? source->from : &staged;
    const box part = schedule_owned(state->schedule, state->pass, tile);
    TRY(array_read(from, &part, buffers->arena, &buffers->chunks));
    return unit_write_target(state, target, &part, &part, buffers->arena);
}

const pass_kind unpack_pass = {"unpack",    "unpacking", add_unpacking, tile_bytes,
                               need_memory, unpack_tile, NULL,          false};
const pass_kind pack_pass = {"pack", "writing", add_packing, tile_bytes, need_memory, pack_tile, NULL, false};
