/* Choosing a schedule. The choices are stored with the journal, so these rules are free to change. */
#include <math.h>

#include "batch/keys.h"
#include "pass/pass.h"

enum {
    USUAL_BATCH = 4 << 20, /* stays in a core's cache, and hides the cost of a call */
    SMALLEST_BATCH = 256 << 10,
    BATCHES_IN_MEMORY = 64,
    GOOD_WRITE = 256 << 10,
    GOOD_CELL = 64 << 10,
    FEWEST_THREADS_FOR_SHARING = 4,
    LARGEST_SHARED_BATCH = 1 << 30, /* a signal waits for its sorting */
    LARGE_SHARED_FILE = 16 << 20,
    FEWEST_COPIED_PLACES = 128,
    MANY_COPIES = 1 << 16,
    FEWEST_SHARDS = 128,
    SHARDS_PER_RANK = 32,
    LARGEST_SHARD = 1 << 30,
    MAPPING_BYTES = 32 << 10, /* what HDF5 holds for one dataset of one shard, to write or read the output */
    MOST_RESORTING = 3        /* how often a row may be sorted, on average, for its neighbours' chunks */
};

static uint64_t batch_bytes(const sort_task *task, const schedule_request *request) {
    uint64_t usual = min_u64(USUAL_BATCH, max_u64(request->memory / BATCHES_IN_MEMORY, SMALLEST_BATCH));
    usual = min_u64(usual, most_bytes_at_once(task, request));
    /* HDF5 decodes a source's chunk anew for each batch that touches it. */
    for (size_t c = 0; c < task->column_count; c++)
        usual = max_u64(usual, 2 * task->columns[c].data.source_chunk_bytes * task->column_count);
    return max_u64(
        1, min_u64(request->batch_size ? request->batch_size : usual, request->memory / BUFFERS_PER_BATCH));
}

static status try_tiles(const sort_task *task, const schedule_request *request, uint64_t bytes,
                        sort_schedule *schedule) {
    TRY(passes_list(task, schedule));
    for (schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count; pass++)
        if (pass->tiling->choose)
            pass->tiling->choose(task, schedule, request, bytes, pass);
    return passes_derive(task, schedule);
}

/* Whether following the chunks has made batches too large, or has them sort too much twice. */
static bool chunks_cost_too_much(const sort_task *task, const sort_schedule *schedule, uint64_t memory,
                                 uint64_t bytes) {
    uint64_t sorted = 0;
    for (uint64_t b = 0; b < schedule->uneven_batch_count; b++)
        sorted += schedule->uneven_batches[b].sorted_end.element - schedule->uneven_batches[b].begin.element;
    const uint64_t few_chunks = 8 * task->largest_chunk * task->column_count;
    const uint64_t worthwhile = max_u64(max_u64(LARGE_BATCH, 2 * bytes), few_chunks);
    return largest_batch_weight(task, schedule) > min_u64(memory / BUFFERS_PER_BATCH, worthwhile) ||
           sorted > MOST_RESORTING * box_volume(&task->shape);
}

/* Tiles of b bytes that cross within `span` bytes cut the scratch file into cells of b * b / span. */
static uint64_t bytes_for_cells(uint64_t span, uint64_t cell) {
    return (uint64_t)sqrt((double)span * (double)cell);
}

/* How far tiles may grow for that. */
static uint64_t most_bytes_for_cells(const schedule_request *request) {
    return request->batch_size ? 0
                               : request->memory / max_u64(BUFFERS_PER_BATCH, 2 * (uint64_t)request->threads);
}

/* Whether several threads can do every part of one batch's work, and as much is written as is read. */
static bool batches_can_be_shared(const sort_task *task) {
    bool can = task->key_count > 0 && task_sorts(task) && !task->offsets && !task->row_width &&
               task->top >= task->longest && task->route->shares_writes;
    for (size_t t = 0; t < task->sink_count; t++)
        can &= task->sinks[t].spare_bytes == 0;
    for (size_t k = 0; k < task->key_count; k++)
        can &= key_is_plain(task, &task->keys[k]);
    for (size_t c = 0; c < task->column_count; c++)
        can &= !task->columns[c].data.compute && task->columns[c].data.address != NO_ADDRESS;
    return can;
}

/* Chooses the largest batches, of `least` to `most` bytes, of which this many fit the memory at once. */
static status fit_shared_batches(const sort_task *task, const schedule_request *request, int at_once,
                                 uint64_t least, uint64_t most, sort_schedule *chosen) {
    const uint64_t total = task_weight(task);
    const uint64_t round = (uint64_t)at_once * (uint64_t)request->ranks;
    for (uint64_t bytes = min_u64(most, request->memory / (uint64_t)at_once); bytes > least;
         bytes = bytes / 8 * 7) {
        memory_needs needs;
        /* In whole rounds, so that no batch is left to be done alone. */
        bytes = divide_up(total, round_up(divide_up(total, bytes), round));
        TRY(try_tiles(task, request, max_u64(bytes, least), chosen));
        TRY(passes_need_memory(task, chosen, request->threads / at_once, &needs));
        if (memory_fitting_threads(&needs, request->memory, at_once) == at_once)
            return STATUS_OK;
    }
    return try_tiles(task, request, least, chosen);
}

/* Whether nodes would send their file system many small requests, one for each step along the rows. */
static bool requests_are_small(const sort_task *task, const schedule_request *request,
                               const sort_schedule *schedule) {
    if (!request->spans_nodes || request->batch_size || task->key_count == 0 || task->offsets ||
        task_weight(task) < LARGE_SHARED_FILE || has_chunked_columns(task))
        return false;
    const box *shape = &task->shape;
    const uint64_t inner = product(shape->count, task->axis + 1, shape->dims),
                   width = has_long_rows(schedule)
                               ? product(schedule->long_rows.geometry.sides, task->axis + 1, shape->dims)
                               : schedule->most_inner;
    return width < inner && width * task->item_bytes / task->column_count < GOOD_WRITE;
}

/* Along any axis but the last, each step of a batch's rows is a write of its own, and threads that make short
 * writes to one file mostly wait for each other. Fewer batches at once can be wider, and the threads share
 * them. Two remain, so that one is sorted while the other is written, but across nodes wide requests are
 * worth more. */
static status widen_for_writes(const sort_task *task, const schedule_request *request,
                               sort_schedule *chosen) {
    const uint64_t row = task->longest * element_weight(task);
    const uint64_t wanted = row * rows_per_read(task, GOOD_WRITE),
                   present = largest_batch_weight(task, chosen);
    const bool for_nodes = requests_are_small(task, request, chosen);
    if (!for_nodes &&
        (request->batch_size || request->threads < FEWEST_THREADS_FOR_SHARING ||
         task_weight(task) < LARGE_BATCH || wanted < 2 * present || !batches_can_be_shared(task)))
        return STATUS_OK;
    const uint64_t most = min_u64(for_nodes ? 2 * wanted : wanted, LARGEST_SHARED_BATCH);
    for (int at_once = request->threads; at_once >= (for_nodes ? 1 : 2); at_once /= 2) {
        TRY(fit_shared_batches(task, request, at_once, present, most, chosen));
        if (for_nodes ? !requests_are_small(task, request, chosen)
                      : largest_batch_weight(task, chosen) >= wanted / 4 * 3)
            break;
    }
    return STATUS_OK;
}

/* Rows that are long only because reads must be wide fit batches once all data is in the scratch file's
 * cells. That takes three passes, so it is for runs that would take as many. */
static bool staging_beats_runs(const sort_task *task, const schedule_request *request,
                               const sort_schedule *with_runs) {
    const sort_schedule staged = {.staged_columns = true, .staged_sinks = true};
    return everything_is_staged(task, &staged) && !rows_are_long_at_width(task, request, 1) &&
           bytes_for_cells(task_weight(task), GOOD_CELL) < most_bytes_for_cells(request) &&
           (schedule_is_staged(with_runs) ||
            long_rows_levels(&with_runs->long_rows.geometry, task->longest) > 1);
}

/* Across nodes each cell is a request, and large ones are worth three quarters of the threads. They aim high,
 * since tiles are rounded down and those at the edges are smaller. */
static status stage_in_cells(const sort_task *task, const schedule_request *request, uint64_t bytes,
                             sort_schedule *chosen) {
    const uint64_t span = largest_batch_weight(task, chosen);
    bytes = max_u64(bytes, min_u64(bytes_for_cells(span, GOOD_CELL), most_bytes_for_cells(request)));
    chosen->staged_columns = chosen->staged_sinks = true;
    if (!request->spans_nodes || request->batch_size || task->offsets)
        return try_tiles(task, request, bytes, chosen);
    const uint64_t most = min_u64(bytes_for_cells(span, 2 * (uint64_t)GOOD_WRITE), LARGEST_SHARED_BATCH);
    for (int at_once = request->threads; 4 * at_once >= request->threads; at_once /= 2) {
        TRY(fit_shared_batches(task, request, at_once, bytes, most, chosen));
        if (largest_batch_weight(task, chosen) >= most / 4 * 3)
            break;
    }
    return STATUS_OK;
}

static status choose_batches(const sort_task *task, const schedule_request *request, sort_schedule *chosen) {
    const uint64_t bytes = batch_bytes(task, request);
    *chosen = (sort_schedule){0};
    if (task->operation != ROWSORT_RANKS && rows_are_long(task, request)) {
        TRY(runs_choose(task, request, chosen));
        if (!staging_beats_runs(task, request, chosen))
            return try_tiles(task, request, bytes, chosen);
        *chosen = (sort_schedule){0};
    }
    TRY(try_tiles(task, request, bytes, chosen));
    if (!has_chunked_columns(task) && !has_chunked_sinks(task))
        return widen_for_writes(task, request, chosen);
    if (!chunks_cost_too_much(task, chosen, request->memory, bytes))
        return STATUS_OK;
    return stage_in_cells(task, request, bytes, chosen);
}

/* There are enough shards to keep all threads busy, but no more than the output's mappings have memory for.
 */
static status group_into_shards(const sort_task *task, const schedule_request *request,
                                sort_schedule *schedule) {
    const uint64_t ranks = (uint64_t)request->ranks;
    const uint64_t fitting =
        max_u64(request->memory, LARGE_BATCH) / MAPPING_BYTES / max_u64(1, task->sink_count);
    const uint64_t shards = max_u64(ranks, min_u64(fitting, max_u64(FEWEST_SHARDS, ranks * SHARDS_PER_RANK)));
    for (schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count; pass++) {
        if (!pass->writes_output || box_volume(&pass->tiles) == 0)
            continue;
        const uint64_t most_tiles = LARGEST_SHARD / max_u64(1, pass->kind->tile_bytes(task, schedule, pass));
        tile_grow(pass->group, &pass->tiles,
                  min_u64(divide_up(box_volume(&pass->tiles), shards), most_tiles));
    }
    return schedule_finish(task, schedule);
}

bool rows_may_be_resident(const sort_task *task) {
    return task->key_count > 0 && !task->offsets && !task->pads && task_weight(task) > 0 &&
           box_volume(&task->out_shape) > 0;
}

/* A copy to the GPU or to another rank costs as much for a few bytes as for many. */
static bool copies_are_narrow(const sort_task *task, const sort_schedule *schedule, int ranks) {
    for (const schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count;
         pass++) {
        if (pass->kind != &load_pass && pass->kind != &unload_pass)
            continue;
        const box rows = resident_strip(task, &task->shape, ranks - 1, ranks);
        const box strip = same_rows_in(&pass->shape, &rows, task->axis);
        box tile = pass->shape;
        memcpy(tile.count, pass->tile, sizeof tile.count);
        const box part = box_intersect(&tile, &strip);
        line_walk walk;
        line_walk_start(&walk, &part, &strip, &tile);
        if (walk.length < FEWEST_COPIED_PLACES && box_volume(&strip) / walk.length > MANY_COPIES)
            return true;
    }
    return false;
}

/* A job that the CPU can do must not fail for want of host memory because there is a GPU. */
static status take_if_it_fits(const sort_task *task, const schedule_request *request,
                              const sort_schedule *better, sort_schedule *chosen) {
    memory_needs needs;
    TRY(passes_need_memory(task, better, 1, &needs));
    if (memory_fitting_threads(&needs, request->memory, 1) > 0)
        *chosen = *better;
    return STATUS_OK;
}

static status choose_gpu_runs(const sort_task *task, const schedule_request *request, sort_schedule *chosen) {
    if (!request->gpu_memory || !has_long_rows(chosen) || !runs_may_be_resident(task))
        return STATUS_OK;
    sort_schedule longer = {.staged_columns = chosen->staged_columns,
                            .staged_sinks = chosen->staged_sinks,
                            .long_rows.geometry = chosen->long_rows.geometry};
    TRY(runs_lengthen_on_gpu(task, request, &longer));
    TRY(try_tiles(task, request, batch_bytes(task, request), &longer));
    return take_if_it_fits(task, request, &longer, chosen);
}

/* Data that would wait anyway is sorted where it waits, if it fits. On the host, runs are quicker than one
 * long sort, so there it only takes the place of a scratch file or of small requests. Groups are much work
 * for their bytes, and reach a GPU fastest in the file's own order. */
static status choose_resident(const sort_task *task, const schedule_request *request, sort_schedule *chosen) {
    sort_schedule resident = {.resident = true};
    waiting_place place;
    uint64_t bytes;
    const bool spares_files = schedule_is_staged(chosen) || requests_are_small(task, request, chosen);
    if (!rows_may_be_resident(task) ||
        !((has_long_rows(chosen) && request->gpu_memory) || spares_files || task->groups.count))
        return STATUS_OK;
    TRY(try_tiles(task, request, batch_bytes(task, request), &resident));
    TRY(passes_place_resident(task, &resident, request, &place, &bytes));
    if (place == WAITS_NOWHERE || (place == WAITS_IN_HOST && !spares_files))
        return STATUS_OK;
    if ((place == WAITS_IN_HOST && request->ranks == 1) ||
        !copies_are_narrow(task, &resident, request->ranks))
        TRY(take_if_it_fits(task, request, &resident, chosen));
    return STATUS_OK;
}

status schedule_choose(const sort_task *task, const schedule_request *request, sort_schedule *chosen) {
    TRY(choose_batches(task, request, chosen));
    TRY(choose_gpu_runs(task, request, chosen));
    TRY(choose_resident(task, request, chosen));
    return chosen->route->groups_tiles ? group_into_shards(task, request, chosen) : STATUS_OK;
}
