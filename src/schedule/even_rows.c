/* Cuts rows of one length into batches: boxes that span the sorted axis. */
#include "schedule/schedule.h"

enum { GOOD_READ = 64 << 10, FAIR_READ = 8 << 10 };

/* Along any axis but the last, each step of a row is a read and a write of its own, so wide tiles are faster.
 * The shorter those would be, the more of the memory and of the threads' independence they are worth. */
static uint64_t bytes_for_wide_reads(const sort_plan *plan, const schedule_request *request) {
    const uint64_t row = max_u64(plan->shape.count[plan->axis], plan->row_width) * element_weight(plan);
    const uint64_t rows = box_volume(&plan->shape) / max_u64(1, plan->shape.count[plan->axis]);
    const uint64_t threads = (uint64_t)request->threads, all_threads = threads * (uint64_t)request->ranks;
    const uint64_t share = min_u64(request->memory / threads / 2, row * divide_up(rows, all_threads));
    if (rows_per_read(plan, GOOD_READ) == 1)
        return 0;
    uint64_t bytes = min_u64(row * rows_per_read(plan, GOOD_READ), min_u64(LARGE_BATCH, share));
    bytes = max_u64(bytes, min_u64(row * rows_per_read(plan, FAIR_READ), share));
    bytes = max_u64(bytes, row * rows_per_read(plan, SMALLEST_READ));
    return min_u64(bytes, request->memory / BUFFERS_PER_BATCH);
}

/* A tile spans a row both in the input and in the output. */
static uint64_t row_side(const sort_plan *plan) {
    return max_u64(1, max_u64(plan->shape.count[plan->axis], plan->row_width));
}

static void choose(const sort_plan *plan, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    const uint64_t length = row_side(plan);
    cover_chunks(plan, schedule, pass->tile);
    if (!request->batch_size && !everything_is_staged(plan, schedule))
        bytes = max_u64(bytes, bytes_for_wide_reads(plan, request));
    box shape = plan->shape;
    shape.count[plan->axis] = pass->tile[plan->axis] = length;
    tile_grow(pass->tile, &shape, bytes / element_weight(plan));
}

static bool is_sound(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)schedule;
    for (int d = 0; d < pass->shape.dims; d++) {
        const uint64_t side = d == plan->axis ? row_side(plan) : max_u64(1, plan->shape.count[d]);
        if (pass->tile[d] > side || pass->group[d] > side || (d == plan->axis && pass->tile[d] != side))
            return false;
    }
    return true;
}

static void count(const sort_plan *plan, sort_schedule *schedule, schedule_pass *pass) {
    grid_count(plan, schedule, pass);
    if (box_volume(&plan->out_shape) == 0)
        return;
    uint64_t sides[MAX_DIMS];
    for (int d = 0; d < plan->shape.dims; d++)
        sides[d] = d == plan->axis ? 1 : tile_reach(plan, schedule, pass, d);
    schedule->most_rows = product(sides, 0, plan->shape.dims);
    schedule->most_elements = schedule->most_rows * plan->shape.count[plan->axis];
    schedule->most_inner = product(sides, plan->axis + 1, plan->shape.dims);
}

static void batch(const sort_plan *plan, const sort_schedule *schedule, const box *tile, batch_extent *rows) {
    (void)tile;
    rows->in = rows->out = owned_reach(plan, schedule, &rows->owned);
    rows->in.count[plan->axis] = plan->shape.count[plan->axis];
    rows->rows = box_volume(&rows->out) / rows->out.count[plan->axis];
}

const tiling_kind even_rows = {choose, is_sound, NULL, count, grid_owned, batch};
