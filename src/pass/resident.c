/* The passes of a job whose rows are all in one resident batch. A load pass for each column fills it, and
 * then it is sorted. An unload pass for each sink writes the result. Each pass follows its own dataset's
 * chunks. */
#include "pass/pass.h"
#include "runtime/threads.h"

static bool loads(const schedule_pass *pass) {
    return pass->kind == &load_pass;
}

/* Which of the batch's arrays a sink is made from. */
static size_t source_of(const sort_task *task, size_t sink) {
    const task_sink *source = &task->sinks[sink];
    return source->is_column  ? source->column
           : task_sorts(task) ? RESIDENT_INDICES(task)
                              : RESIDENT_RESULTS(task);
}

static size_t bytes_per_place(const sort_task *task, const schedule_pass *pass) {
    return max_u64(1, loads(pass) ? resident_load_bytes(task, pass->subject)
                                  : resident_item_size(task, source_of(task, pass->subject)));
}

static void choose(const sort_task *task, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    (void)schedule, (void)request;
    const array *data = loads(pass) ? &task->columns[pass->subject].data : task->sinks[pass->subject].layout;
    for (int d = 0; data->storage == STORAGE_CHUNKED && d < pass->shape.dims; d++)
        pass->tile[d] = max_u64(1, min_u64(data->chunk[d], pass->shape.count[d]));
    tile_grow(pass->tile, &pass->shape,
              max_u64(bytes, 2 * data->source_chunk_bytes) / bytes_per_place(task, pass));
}

/* A tile that writes chunks must be made of whole ones. */
static bool is_sound(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    const array *to = loads(pass) ? NULL : task->sinks[pass->subject].layout;
    for (int d = 0; to && to->storage == STORAGE_CHUNKED && d < pass->shape.dims; d++)
        if (pass->tile[d] < pass->shape.count[d] && pass->tile[d] % to->chunk[d] != 0)
            return false;
    return grid_is_sound(task, schedule, pass);
}

static const tiling_kind own_chunks = {choose, is_sound, NULL, grid_count, grid_owned, NULL};

static status add(const sort_task *task, sort_schedule *schedule) {
    for (size_t c = 0; schedule->resident && c < task->column_count; c++)
        TRY(schedule_add_pass(task, schedule,
                              &(schedule_pass){&load_pass, &own_chunks, c, task->shape, .spills = true}));
    for (size_t t = 0; schedule->resident && t < task->sink_count; t++) {
        if (task->sinks[t].from)
            continue;
        schedule->pass_of_sink[t] = schedule->pass_count;
        TRY(schedule_add_pass(task, schedule,
                              &(schedule_pass){&unload_pass, &own_chunks, t, .shape = task->out_shape}));
    }
    return STATUS_OK;
}

static uint64_t places_in_tile(const sort_task *task, const schedule_pass *pass) {
    return tile_places(pass,
                       loads(pass) ? &task->columns[pass->subject].data : task->sinks[pass->subject].layout);
}

static uint64_t tile_bytes(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)schedule;
    return places_in_tile(task, pass) * bytes_per_place(task, pass);
}

static status need_memory(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs) {
    (void)batch_threads;
    const uint64_t bytes = tile_bytes(task, schedule, pass);
    needs->chunk_arena = max_u64(needs->chunk_arena, bytes + (task->column_count + 1) * ARENA_ALIGNMENT);
    if (!loads(pass))
        needs->spare =
            max_u64(needs->spare, places_in_tile(task, pass) * task->sinks[pass->subject].spare_bytes);
    return STATUS_OK;
}

static void pin_if_on_gpu(const unit_state *state) {
    if (state->work->resident->held.place == WAITS_IN_GPU)
        buffers_pin(state->buffers);
}

static status load_tile(unit_state *state, const box *tile) {
    const box part = schedule_owned(state->schedule, state->pass, tile);
    pin_if_on_gpu(state);
    return resident_load(state->work->resident, state->pass->subject, &part, state->buffers);
}

static status sort_loaded(void *context, int thread) {
    execution *work = context;
    return resident_sort(work->resident, &work->resources.buffers[thread]);
}

static status end_loading(execution *work, const schedule_pass *pass, status outcome) {
    (void)pass;
    TRY(outcome);
    return threads_run(work->resources.ranks,
                       &(thread_task){.run = sort_loaded, .context = work, .thread_count = 1});
}

/* The sink sees a batch that has only the one array that it is made from. */
static status unload_tile(unit_state *state, const box *tile) {
    const sort_task *task = state->task;
    const size_t sink = state->pass->subject, source = source_of(task, sink);
    const box owned = schedule_owned(state->schedule, state->pass, tile);
    box part = owned_part(task->sinks[sink].layout, &owned);
    part.dims = owned.dims;
    if (box_volume(&part) == 0)
        return STATUS_OK;
    const sorted_batch sorted = {task, {.in = part, .out = part, .owned = part}, .buffers = state->buffers};
    char *items = source < task->column_count ? batch_column(&sorted, source) : state->buffers->arena;
    const char *data;
    pin_if_on_gpu(state);
    TRY(resident_unload(state->work->resident, source, &part, items));
    TRY(task->sinks[sink].produce(&sorted, &task->sinks[sink], &data));
    const box frame = box_complete(&part, &task->sinks[sink].layout->extent);
    return unit_write_sink(state, sink, &part, &frame, data);
}

const pass_kind load_pass = {"load", "loading", add, tile_bytes, need_memory, load_tile, end_loading, false};
const pass_kind unload_pass = {"unload", "writing", NULL, tile_bytes, need_memory, unload_tile, NULL, false};

status resident_open(execution *work, resident_batch *batch) {
    const sort_schedule *schedule = work->build->schedule;
    const rank_group *ranks = work->resources.ranks;
    bool is_needed = false;
    if (!schedule->resident)
        return STATUS_OK;
    for (uint64_t unit = 0; unit < schedule->unit_count; unit++)
        is_needed |=
            !bit_is_set(work->done, unit) && schedule_pass_of_unit(schedule, unit)->kind == &unload_pass;
    for (uint64_t unit = 0; !is_needed && unit < schedule->unit_count; unit++)
        if (loads(schedule_pass_of_unit(schedule, unit)))
            set_bit(work->done, unit);
    if (!is_needed)
        return STATUS_OK;
    const sort_task *task = work->build->task;
    *batch = (resident_batch){task,        task->shape,        ranks->rank,
                              ranks->size, ranks->spans_nodes, .threads = work->resources.threads};
    work->resident = batch;
    note_waiting(work->totals, work->fit.place);
    return ranks_agree(ranks, resident_create(batch, work->fit.place));
}

void resident_close(execution *work) {
    if (!work->resident)
        return;
    uint64_t exchanged = work->resident->exchanged_bytes;
    ranks_sum(work->resources.ranks, &exchanged, 1);
    work->totals->exchanged_bytes += exchanged;
    holding_free(&work->resident->held);
    work->resident = NULL;
}
