/* Cuts rows of one length into batches: boxes that span the sorted axis. */
#include "schedule/schedule.h"

enum { GOOD_READ = 64 << 10, FAIR_READ = 8 << 10 };

/* Along any axis but the last, each step of a row is a read and a write of its own, so wide tiles are faster.
 * The shorter those would be, the more of the memory and of the threads' independence they are worth. */
static uint64_t bytes_for_wide_reads(const sort_task *task, const schedule_request *request) {
    const uint64_t row = max_u64(task->shape.count[task->axis], task->row_width) * element_weight(task);
    const uint64_t rows = box_volume(&task->shape) / max_u64(1, task->shape.count[task->axis]);
    const uint64_t threads = (uint64_t)request->threads, all_threads = threads * (uint64_t)request->ranks;
    const uint64_t share = min_u64(request->memory / threads / 2, row * divide_up(rows, all_threads));
    if (rows_per_read(task, GOOD_READ) == 1)
        return 0;
    uint64_t bytes = min_u64(row * rows_per_read(task, GOOD_READ), min_u64(LARGE_BATCH, share));
    bytes = max_u64(bytes, min_u64(row * rows_per_read(task, FAIR_READ), share));
    bytes = max_u64(bytes, row * rows_per_read(task, SMALLEST_READ));
    return min_u64(bytes, request->memory / BUFFERS_PER_BATCH);
}

/* A tile spans a row both in the input and in the output. */
static uint64_t row_side(const sort_task *task) {
    return max_u64(1, max_u64(task->shape.count[task->axis], task->row_width));
}

static void choose(const sort_task *task, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    const uint64_t length = row_side(task);
    box tile = pass->shape;
    memcpy(tile.count, pass->tile, sizeof tile.count);
    for (size_t t = 0; task->out_axis != task->axis && t < task->sink_count; t++)
        if (sorted_into_chunks(task, schedule, t))
            for (int d = 0; d < tile.dims; d++)
                tile.count[d] = max_u64(1, min_u64(task->sinks[t].layout->chunk[d], pass->shape.count[d]));
    tile = same_rows_in(&task->shape, &tile, task->axis);
    cover_chunks(task, schedule, tile.count);
    if (!request->batch_size && !everything_is_staged(task, schedule))
        bytes = max_u64(bytes, bytes_for_wide_reads(task, request));
    box shape = task->shape;
    shape.count[task->axis] = tile.count[task->axis] = length;
    tile_grow(tile.count, &shape, bytes / element_weight(task));
    tile = same_rows_in(&pass->shape, &tile, task->axis);
    memcpy(pass->tile, tile.count, sizeof pass->tile);
    pass->tile[task->axis] = length;
}

static bool is_sound(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)schedule;
    for (int d = 0; d < pass->shape.dims; d++) {
        const uint64_t side = d == task->axis ? row_side(task) : max_u64(1, pass->shape.count[d]);
        const bool is_whole = d == task->axis || d == task->out_axis;
        if (pass->tile[d] > side || pass->group[d] > side || (is_whole && pass->tile[d] != side))
            return false;
    }
    return true;
}

static void count(const sort_task *task, sort_schedule *schedule, schedule_pass *pass) {
    grid_count(task, schedule, pass);
    if (box_volume(&task->out_shape) == 0)
        return;
    uint64_t sides[MAX_DIMS];
    for (int d = 0; d < task->shape.dims; d++)
        sides[d] = d == task->axis ? 1 : tile_reach(task, schedule, pass, task_out_dim(task, d));
    schedule->most_rows = product(sides, 0, task->shape.dims);
    schedule->most_elements = schedule->most_rows * task->shape.count[task->axis];
    schedule->most_inner = product(sides, task->axis + 1, task->shape.dims);
}

static void batch(const sort_task *task, const sort_schedule *schedule, const box *tile, batch_extent *rows) {
    (void)tile;
    rows->out = owned_reach(task, schedule, &rows->owned);
    rows->in = same_rows_in(&task->shape, &rows->out, task->axis);
    rows->rows = box_volume(&rows->out) / product(rows->out.count, task->axis, task->out_axis + 1);
}

const tiling_kind even_rows = {choose, is_sound, NULL, count, grid_owned, batch};
