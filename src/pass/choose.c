/* Choosing a schedule. The choices are stored with the journal, so these rules are free to change. */
#include "pass/pass.h"

enum {
    USUAL_BATCH = 4 << 20, /* stays in a core's cache, and hides the cost of a call */
    SMALLEST_BATCH = 256 << 10,
    BATCHES_IN_MEMORY = 64,
    FEWEST_SHARDS = 128,
    SHARDS_PER_RANK = 32,
    LARGEST_SHARD = 1 << 30,
    MAPPING_BYTES = 32 << 10, /* what HDF5 holds for one dataset of one shard, to write or read the output */
    MOST_RESORTING = 3        /* how often a row may be sorted, on average, for its neighbours' chunks */
};

static uint64_t batch_bytes(const sort_plan *plan, const schedule_request *request) {
    uint64_t usual = min_u64(USUAL_BATCH, max_u64(request->memory / BATCHES_IN_MEMORY, SMALLEST_BATCH));
    /* HDF5 decodes a source's chunk anew for each batch that touches it. */
    for (size_t c = 0; c < plan->column_count; c++)
        usual = max_u64(usual, 2 * plan->columns[c].data.source_chunk_bytes * plan->column_count);
    return max_u64(
        1, min_u64(request->batch_size ? request->batch_size : usual, request->memory / BUFFERS_PER_BATCH));
}

static status try_tiles(const sort_plan *plan, const schedule_request *request, uint64_t bytes,
                        sort_schedule *schedule) {
    TRY(passes_list(plan, schedule));
    for (schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count; pass++)
        if (pass->tiling->choose)
            pass->tiling->choose(plan, schedule, request, bytes, pass);
    return passes_derive(plan, schedule);
}

/* Whether following the chunks has made batches too large, or has them sort too much twice. */
static bool chunks_cost_too_much(const sort_plan *plan, const sort_schedule *schedule, uint64_t memory,
                                 uint64_t bytes) {
    uint64_t sorted = 0;
    for (uint64_t b = 0; b < schedule->uneven_batch_count; b++)
        sorted += schedule->uneven_batches[b].sorted_end.element - schedule->uneven_batches[b].begin.element;
    const uint64_t few_chunks = 8 * memory_largest_chunk(plan) * plan->column_count;
    const uint64_t worthwhile = max_u64(max_u64(LARGE_BATCH, 2 * bytes), few_chunks);
    return largest_batch_weight(plan, schedule) > min_u64(memory / BUFFERS_PER_BATCH, worthwhile) ||
           sorted > MOST_RESORTING * box_volume(&plan->shape);
}

static status choose_batches(const sort_plan *plan, const schedule_request *request, sort_schedule *chosen) {
    const uint64_t bytes = batch_bytes(plan, request);
    *chosen = (sort_schedule){0};
    const bool long_rows = !plan->spec.write_ranks && rows_are_long(plan, request);
    if (long_rows)
        TRY(runs_choose(plan, request, chosen));
    TRY(try_tiles(plan, request, bytes, chosen));
    if (long_rows || !(has_chunked_columns(plan) || has_chunked_targets(plan)) ||
        !chunks_cost_too_much(plan, chosen, request->memory, bytes))
        return STATUS_OK;
    chosen->staged_columns = chosen->staged_targets = true;
    return try_tiles(plan, request, bytes, chosen);
}

/* There are enough shards to keep all threads busy, but no more than the output's mappings have memory for.
 */
static status group_into_shards(const sort_plan *plan, const schedule_request *request,
                                sort_schedule *schedule) {
    const uint64_t ranks = (uint64_t)request->ranks;
    const uint64_t fitting =
        max_u64(request->memory, LARGE_BATCH) / MAPPING_BYTES / max_u64(1, plan->data_target_count);
    const uint64_t shards = max_u64(ranks, min_u64(fitting, max_u64(FEWEST_SHARDS, ranks * SHARDS_PER_RANK)));
    for (schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count; pass++) {
        if (!pass->writes_output || box_volume(&pass->tiles) == 0)
            continue;
        const uint64_t most_tiles = LARGEST_SHARD / max_u64(1, pass->kind->tile_bytes(plan, schedule, pass));
        tile_grow(pass->group, &pass->tiles,
                  min_u64(divide_up(box_volume(&pass->tiles), shards), most_tiles));
    }
    return schedule_finish(plan, schedule);
}

status schedule_choose(const sort_plan *plan, const schedule_request *request, sort_schedule *chosen) {
    TRY(choose_batches(plan, request, chosen));
    return chosen->route->groups_tiles ? group_into_shards(plan, request, chosen) : STATUS_OK;
}
