/* Choosing a schedule. The choices are stored with the journal, so these rules are free to change. */
#include "schedule.h"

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

static uint64_t batch_bytes(const plan *steps, uint64_t memory) {
    uint64_t usual = min_u64(USUAL_BATCH, max_u64(memory / BATCHES_IN_MEMORY, SMALLEST_BATCH));
    /* HDF5 decodes a source's chunk anew for each batch that touches it. */
    for (size_t c = 0; c < steps->column_count; c++)
        usual = max_u64(usual, 2 * steps->columns[c].data.source_chunk_bytes * steps->column_count);
    return max_u64(
        1, min_u64(steps->given->batch_size ? steps->given->batch_size : usual, memory / BUFFERS_PER_BATCH));
}

/* Widens a tile to the array's chunks. We cannot see the chunks behind a virtual dataset, and guess
 * that they cross the axes after the sorted one. */
static void cover_chunks(const plan *steps, const array *data, uint64_t *tile) {
    for (int d = 0; d < steps->shape.rank; d++) {
        if (data->storage == STORAGE_CHUNKED)
            tile[d] = max_u64(tile[d], min_u64(data->chunk[d], steps->shape.count[d]));
        else if (data->storage == STORAGE_VIRTUAL && d > steps->axis)
            tile[d] = max_u64(tile[d], steps->shape.count[d]);
    }
}

static void cover_all_chunks(const plan *steps, uint64_t *tile) {
    for (size_t c = 0; c < steps->column_count; c++)
        cover_chunks(steps, &steps->columns[c].data, tile);
    for (size_t t = 0; t < steps->data_target_count; t++)
        cover_chunks(steps, &steps->targets[t].layout, tile);
}

static void tile_rows(const plan *steps, pass *step, uint64_t memory, uint64_t bytes, bool by_chunks) {
    const uint64_t weight = place_weight(steps), length = max_u64(1, steps->shape.count[steps->axis]);
    for (int d = 0; d < steps->shape.rank; d++)
        step->tile[d] = 1;
    if (by_chunks)
        cover_all_chunks(steps, step->tile);
    if (steps->uneven) {
        const uint64_t few_chunks = min_u64(4 * step->tile[0] * weight, memory / BUFFERS_PER_BATCH / 2);
        step->tile[0] = max_u64(bytes, few_chunks);
        return;
    }
    /* Across the rows of a strided axis, each step of the row is a read of its own. */
    if (product(steps->shape.count, steps->axis + 1, steps->shape.rank) > 1 && !steps->given->batch_size)
        bytes =
            max_u64(bytes, min_u64(length * GOOD_RUN, min_u64(LARGE_BATCH, memory / 4 / BUFFERS_PER_BATCH)));
    step->tile[steps->axis] = length;
    tile_grow(step->tile, &steps->shape, bytes / weight);
}

static void tile_copy(const plan *steps, pass *step, uint64_t bytes) {
    const array *moved = step->kind == PASS_UNPACK ? &steps->columns[step->subject].data
                                                   : &steps->targets[step->subject].layout;
    for (int d = 0; moved->storage == STORAGE_CHUNKED && d < step->shape.rank; d++)
        step->tile[d] = max_u64(1, min_u64(moved->chunk[d], step->shape.count[d]));
    tile_grow(step->tile, &step->shape, bytes / moved->element_size);
}

static status try_tiles(const plan *steps, uint64_t memory, uint64_t bytes, bool by_chunks, schedule *cuts) {
    TRY(schedule_list_passes(steps, cuts));
    for (size_t p = 0; p < cuts->pass_count; p++) {
        if (cuts->passes[p].kind == PASS_SORT)
            tile_rows(steps, &cuts->passes[p], memory, bytes, by_chunks);
        else
            tile_copy(steps, &cuts->passes[p], bytes);
    }
    TRY(schedule_find_spans(steps, cuts));
    return schedule_finish(steps, cuts);
}

/* Whether following the chunks has made batches too large, or has them sort too much twice. */
static bool chunks_cost_too_much(const plan *steps, const schedule *cuts, uint64_t memory, uint64_t bytes) {
    uint64_t sorted = 0;
    for (uint64_t s = 0; s < cuts->span_count; s++)
        sorted += cuts->spans[s].sorted_end.element - cuts->spans[s].begin.element;
    const uint64_t few_chunks = 8 * cuts->most_chunk_bytes * steps->column_count;
    const uint64_t worthwhile =
        cuts->for_reading ? UINT64_MAX : max_u64(max_u64(LARGE_BATCH, 2 * bytes), few_chunks);
    return cuts->most_elements * place_weight(steps) > min_u64(memory / BUFFERS_PER_BATCH, worthwhile) ||
           sorted > MOST_RESORTING * box_volume(&steps->shape);
}

static bool has_chunks(const plan *steps) {
    bool any = false;
    for (size_t c = 0; c < steps->column_count; c++)
        any |= steps->columns[c].data.storage == STORAGE_CHUNKED ||
               steps->columns[c].data.storage == STORAGE_VIRTUAL;
    for (size_t t = 0; t < steps->data_target_count; t++)
        any |= steps->targets[t].layout.storage == STORAGE_CHUNKED;
    return any;
}

static void group_into_shards(const plan *steps, schedule *cuts, int ranks) {
    for (size_t p = 0; p < cuts->pass_count; p++) {
        pass *step = &cuts->passes[p];
        const uint64_t cell_bytes =
            step->kind == PASS_SORT ? cuts->most_elements * place_weight(steps) : cuts->most_copy_bytes;
        const uint64_t shards = max_u64(FEWEST_SHARDS, (uint64_t)ranks * SHARDS_PER_RANK);
        if (step->writes_output && box_volume(&step->cells) > 0)
            tile_grow(
                step->group, &step->cells,
                min_u64(divide_up(box_volume(&step->cells), shards), LARGEST_SHARD / max_u64(1, cell_bytes)));
    }
}

status schedule_choose(const plan *steps, uint64_t memory, int ranks, bool for_reading, schedule *chosen) {
    const uint64_t bytes = batch_bytes(steps, memory);
    *chosen = (schedule){.for_reading = for_reading};
    TRY(try_tiles(steps, memory, bytes, true, chosen));
    if (steps->input && has_chunks(steps) && chunks_cost_too_much(steps, chosen, memory, bytes)) {
        /* With no scratch file, large batches at least decompress each chunk as seldom as can be. */
        chosen->staged = !for_reading;
        TRY(try_tiles(steps, memory, for_reading ? max_u64(1, memory / 3) : bytes, false, chosen));
    }
    if (chosen->route != ROUTE_SHARDED || for_reading)
        return STATUS_OK;
    group_into_shards(steps, chosen, ranks);
    return schedule_finish(steps, chosen);
}
