/* The passes of a job whose rows are all in one resident batch. A load pass for each column fills it, and
 * then it is sorted. An unload pass for each target writes the result. Each pass follows its own dataset's
 * chunks. */
#include "pass/pass.h"
#include "runtime/threads.h"
#include "target/target.h"

static bool loads(const schedule_pass *pass) {
    return pass->kind == &load_pass;
}

/* Which of the batch's arrays a target is made from. */
static size_t source_of(const sort_plan *plan, size_t target) {
    const target_source *source = &plan->sources[target];
    return source->is_column  ? source->column
           : plan_sorts(plan) ? RESIDENT_INDICES(plan)
                              : RESIDENT_RESULTS(plan);
}

static size_t bytes_per_place(const sort_plan *plan, const schedule_pass *pass) {
    return max_u64(1, loads(pass) ? resident_load_bytes(plan, pass->subject)
                                  : resident_item_size(plan, source_of(plan, pass->subject)));
}

static void choose(const sort_plan *plan, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    (void)schedule, (void)request;
    const array *data =
        loads(pass) ? &plan->columns[pass->subject].data : &plan->targets[pass->subject].layout;
    for (int d = 0; data->storage == STORAGE_CHUNKED && d < pass->shape.dims; d++)
        pass->tile[d] = max_u64(1, min_u64(data->chunk[d], pass->shape.count[d]));
    tile_grow(pass->tile, &pass->shape,
              max_u64(bytes, 2 * data->source_chunk_bytes) / bytes_per_place(plan, pass));
}

/* A tile that writes chunks must be made of whole ones. */
static bool is_sound(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass) {
    const array *to = loads(pass) ? NULL : &plan->targets[pass->subject].layout;
    for (int d = 0; to && to->storage == STORAGE_CHUNKED && d < pass->shape.dims; d++)
        if (pass->tile[d] < pass->shape.count[d] && pass->tile[d] % to->chunk[d] != 0)
            return false;
    return grid_is_sound(plan, schedule, pass);
}

static const tiling_kind own_chunks = {choose, is_sound, NULL, grid_count, grid_owned, NULL};

static status add(const sort_plan *plan, sort_schedule *schedule) {
    for (size_t c = 0; schedule->resident && c < plan->column_count; c++)
        TRY(schedule_add_pass(plan, schedule,
                              &(schedule_pass){&load_pass, &own_chunks, c, plan->shape, .spills = true}));
    for (size_t t = 0; schedule->resident && t < plan->data_target_count; t++) {
        if (plan->sources[t].timing != FROM_BATCHES)
            continue;
        schedule->pass_of_target[t] = schedule->pass_count;
        TRY(schedule_add_pass(plan, schedule,
                              &(schedule_pass){&unload_pass, &own_chunks, t, .shape = plan->out_shape}));
    }
    return STATUS_OK;
}

static uint64_t tile_bytes(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)schedule;
    return product(pass->tile, 0, pass->shape.dims) * bytes_per_place(plan, pass);
}

static status need_memory(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs) {
    (void)batch_threads;
    const uint64_t bytes = tile_bytes(plan, schedule, pass);
    needs->chunk_arena = max_u64(needs->chunk_arena, bytes + (plan->column_count + 1) * ARENA_ALIGNMENT);
    const target_kind *kind = loads(pass) ? NULL : plan->sources[pass->subject].kind;
    if (kind && kind->spare_bytes)
        needs->spare = max_u64(needs->spare, product(pass->tile, 0, pass->shape.dims) *
                                                 kind->spare_bytes(plan, pass->subject));
    return STATUS_OK;
}

static void pin_if_on_gpu(const unit_state *state) {
    if (state->run->resident->held.place == WAITS_IN_GPU)
        buffers_pin(state->buffers);
}

static status load_tile(unit_state *state, const box *tile) {
    const box part = schedule_owned(state->schedule, state->pass, tile);
    pin_if_on_gpu(state);
    return resident_load(state->run->resident, state->pass->subject, state->run->columns, &part,
                         state->buffers);
}

static status sort_loaded(void *context, int thread) {
    execution *run = context;
    return resident_sort(run->resident, &run->resources.buffers[thread]);
}

static status end_loading(execution *run, const schedule_pass *pass, status outcome) {
    (void)pass;
    TRY(outcome);
    return threads_run(run->resources.ranks,
                       &(thread_task){.run = sort_loaded, .context = run, .thread_count = 1});
}

/* The target's kind sees a batch that has only the one array that it is made from. */
static status unload_tile(unit_state *state, const box *tile) {
    const sort_plan *plan = state->plan;
    const size_t target = state->pass->subject, source = source_of(plan, target);
    const box part = schedule_owned(state->schedule, state->pass, tile);
    const sorted_batch sorted = {plan, {.in = part, .out = part, .owned = part}, .buffers = state->buffers};
    char *items = source < plan->column_count ? batch_column(&sorted, source) : state->buffers->arena;
    const char *data;
    pin_if_on_gpu(state);
    TRY(resident_unload(state->run->resident, source, &part, items));
    TRY(plan->sources[target].kind->produce(&sorted, target, &data));
    const box frame = box_complete(&part, &plan->targets[target].layout.extent);
    return unit_write_target(state, target, &part, &frame, data);
}

const pass_kind load_pass = {"load", "loading", add, tile_bytes, need_memory, load_tile, end_loading, false};
const pass_kind unload_pass = {"unload", "writing", NULL, tile_bytes, need_memory, unload_tile, NULL, false};

status resident_open(execution *run, resident_batch *batch) {
    const sort_schedule *schedule = run->build->schedule;
    const rank_group *ranks = run->resources.ranks;
    bool is_needed = false;
    if (!schedule->resident)
        return STATUS_OK;
    for (uint64_t unit = 0; unit < schedule->unit_count; unit++)
        is_needed |=
            !bit_is_set(run->done, unit) && schedule_pass_of_unit(schedule, unit)->kind == &unload_pass;
    for (uint64_t unit = 0; !is_needed && unit < schedule->unit_count; unit++)
        if (loads(schedule_pass_of_unit(schedule, unit)))
            set_bit(run->done, unit);
    if (!is_needed)
        return STATUS_OK;
    const sort_plan *plan = run->build->plan;
    *batch = (resident_batch){plan, plan->shape, ranks->rank, ranks->size, .threads = run->resources.threads};
    run->resident = batch;
    run->totals->waited_in = run->fit.place;
    return ranks_agree(ranks, resident_create(batch, run->fit.place));
}

void resident_close(execution *run) {
    if (!run->resident)
        return;
    uint64_t exchanged = run->resident->exchanged_bytes;
    ranks_sum(run->resources.ranks, &exchanged, 1);
    run->totals->exchanged_bytes += exchanged;
    holding_free(&run->resident->held);
    run->resident = NULL;
}
