/* Choosing a schedule. The choices are stored with the journal, so these rules are free to change. */
#include "schedule/schedule.h"

enum {
    USUAL_BATCH = 4 << 20, /* stays in a core's cache, and hides the cost of a call */
    SMALLEST_BATCH = 256 << 10,
    GOOD_RUN = 64 << 10,    /* the bytes worth one read or write */
    LARGE_BATCH = 64 << 20, /* past this, threads would have too few batches to share */
    BUFFERS_PER_BATCH = 6,  /* a thread's memory, in batches, at worst */
    BATCHES_IN_MEMORY = 64,
    FEWEST_SHARDS = 128,
    SHARDS_PER_RANK = 32,
    LARGEST_SHARD = 1 << 30,
    MOST_RESORTING = 3 /* how often a row may be sorted, on average, for its neighbours' chunks */
};

static uint64_t batch_bytes(const sort_plan *plan, uint64_t memory) {
    uint64_t usual = min_u64(USUAL_BATCH, max_u64(memory / BATCHES_IN_MEMORY, SMALLEST_BATCH));
    /* HDF5 decodes a source's chunk anew for each batch that touches it. */
    for (size_t c = 0; c < plan->column_count; c++)
        usual = max_u64(usual, 2 * plan->columns[c].data.source_chunk_bytes * plan->column_count);
    return max_u64(
        1, min_u64(plan->options->batch_size ? plan->options->batch_size : usual, memory / BUFFERS_PER_BATCH));
}

/* Widens a tile to the array's chunks. We cannot see the chunks behind a virtual dataset, and guess
 * that they cross the axes after the sorted one. */
static void cover_chunks(const sort_plan *plan, const array *data, uint64_t *tile) {
    for (int d = 0; d < plan->shape.dims; d++) {
        if (data->storage == STORAGE_CHUNKED)
            tile[d] = max_u64(tile[d], min_u64(data->chunk[d], plan->shape.count[d]));
        else if (data->storage == STORAGE_VIRTUAL && d > plan->axis)
            tile[d] = max_u64(tile[d], plan->shape.count[d]);
    }
}

static void cover_all_chunks(const sort_plan *plan, uint64_t *tile) {
    for (size_t c = 0; c < plan->column_count; c++)
        cover_chunks(plan, &plan->columns[c].data, tile);
    for (size_t t = 0; t < plan->data_target_count; t++)
        cover_chunks(plan, &plan->targets[t].layout, tile);
}

static void tile_rows(const sort_plan *plan, schedule_pass *pass, uint64_t memory, uint64_t bytes, bool by_chunks) {
    const uint64_t weight = element_weight(plan), length = max_u64(1, plan->shape.count[plan->axis]);
    for (int d = 0; d < plan->shape.dims; d++)
        pass->tile[d] = 1;
    if (by_chunks)
        cover_all_chunks(plan, pass->tile);
    if (plan->uneven) {
        const uint64_t few_chunks = min_u64(4 * pass->tile[0] * weight, memory / BUFFERS_PER_BATCH / 2);
        pass->tile[0] = max_u64(bytes, few_chunks);
        return;
    }
    /* Across the rows of a strided axis, each step of the row is a read of its own. */
    if (product(plan->shape.count, plan->axis + 1, plan->shape.dims) > 1 && !plan->options->batch_size)
        bytes =
            max_u64(bytes, min_u64(length * GOOD_RUN, min_u64(LARGE_BATCH, memory / 4 / BUFFERS_PER_BATCH)));
    pass->tile[plan->axis] = length;
    tile_grow(pass->tile, &plan->shape, bytes / weight);
}

static void tile_copy(const sort_plan *plan, schedule_pass *pass, uint64_t bytes) {
    const array *moved = pass->kind == PASS_UNPACK ? &plan->columns[pass->subject].data
                                                   : &plan->targets[pass->subject].layout;
    for (int d = 0; moved->storage == STORAGE_CHUNKED && d < pass->shape.dims; d++)
        pass->tile[d] = max_u64(1, min_u64(moved->chunk[d], pass->shape.count[d]));
    tile_grow(pass->tile, &pass->shape, bytes / moved->element_size);
}

static status try_tiles(const sort_plan *plan, uint64_t memory, uint64_t bytes, bool by_chunks, sort_schedule *schedule) {
    TRY(schedule_list_passes(plan, schedule));
    for (size_t p = 0; p < schedule->pass_count; p++) {
        if (schedule->passes[p].kind == PASS_SORT)
            tile_rows(plan, &schedule->passes[p], memory, bytes, by_chunks);
        else
            tile_copy(plan, &schedule->passes[p], bytes);
    }
    TRY(schedule_find_spans(plan, schedule));
    return schedule_finish(plan, schedule);
}

/* Whether following the chunks has made batches too large, or has them sort too much twice. */
static bool chunks_cost_too_much(const sort_plan *plan, const sort_schedule *schedule, uint64_t memory, uint64_t bytes) {
    uint64_t sorted = 0;
    for (uint64_t s = 0; s < schedule->uneven_batch_count; s++)
        sorted += schedule->uneven_batches[s].sorted_end.element - schedule->uneven_batches[s].begin.element;
    const uint64_t few_chunks = 8 * schedule->most_chunk_bytes * plan->column_count;
    const uint64_t worthwhile =
        schedule->for_reading ? UINT64_MAX : max_u64(max_u64(LARGE_BATCH, 2 * bytes), few_chunks);
    return schedule->most_elements * element_weight(plan) > min_u64(memory / BUFFERS_PER_BATCH, worthwhile) ||
           sorted > MOST_RESORTING * box_volume(&plan->shape);
}

static bool has_chunks(const sort_plan *plan) {
    bool any = false;
    for (size_t c = 0; c < plan->column_count; c++)
        any |= plan->columns[c].data.storage == STORAGE_CHUNKED ||
               plan->columns[c].data.storage == STORAGE_VIRTUAL;
    for (size_t t = 0; t < plan->data_target_count; t++)
        any |= plan->targets[t].layout.storage == STORAGE_CHUNKED;
    return any;
}

static void group_into_shards(const sort_plan *plan, sort_schedule *schedule, int ranks) {
    for (size_t p = 0; p < schedule->pass_count; p++) {
        schedule_pass *pass = &schedule->passes[p];
        const uint64_t cell_bytes =
            pass->kind == PASS_SORT ? schedule->most_elements * element_weight(plan) : schedule->most_copy_bytes;
        const uint64_t shards = max_u64(FEWEST_SHARDS, (uint64_t)ranks * SHARDS_PER_RANK);
        if (pass->writes_output && box_volume(&pass->tiles) > 0)
            tile_grow(
                pass->group, &pass->tiles,
                min_u64(divide_up(box_volume(&pass->tiles), shards), LARGEST_SHARD / max_u64(1, cell_bytes)));
    }
}

status schedule_choose(const sort_plan *plan, uint64_t memory, int ranks, bool for_reading, sort_schedule *chosen) {
    const uint64_t bytes = batch_bytes(plan, memory);
    *chosen = (sort_schedule){.for_reading = for_reading};
    TRY(try_tiles(plan, memory, bytes, true, chosen));
    if (plan->input && has_chunks(plan) && chunks_cost_too_much(plan, chosen, memory, bytes)) {
        /* With no scratch file, large batches at least decompress each chunk as seldom as can be. */
        chosen->staged = !for_reading;
        TRY(try_tiles(plan, memory, for_reading ? max_u64(1, memory / 3) : bytes, false, chosen));
    }
    if (chosen->route != ROUTE_SHARDED || for_reading)
        return STATUS_OK;
    group_into_shards(plan, chosen, ranks);
    return schedule_finish(plan, chosen);
}
