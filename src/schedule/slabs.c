/* Cuts even rows that are too long for one batch: each tile is a slab of a bundle's sorted rows. */
#include "schedule/schedule.h"

static void choose(const sort_task *task, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    (void)request, (void)bytes;
    memcpy(pass->tile, schedule->long_rows.geometry.sides, sizeof pass->tile);
    /* A row's quantiles share the search for its gaps, so one tile has them all. */
    pass->tile[task->axis] = task->quantile_count ? task->row_width : schedule->long_rows.geometry.slab;
}

static bool is_sound(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    schedule_pass chosen = *pass;
    choose(task, schedule, NULL, 0, &chosen);
    bool sound = true;
    for (int d = 0; d < pass->shape.dims; d++) {
        /* A bundle cannot sort its neighbour's rows, so no chunk may reach into them. */
        sound &= pass->tile[d] == chosen.tile[d] && pass->group[d] <= pass->shape.count[d] &&
                 (d == task->axis || tile_reach(task, schedule, pass, d) == pass->tile[d]);
    }
    return sound;
}

static void count(const sort_task *task, sort_schedule *schedule, schedule_pass *pass) {
    grid_count(task, schedule, pass);
    if (!task->quantile_count)
        schedule->long_rows.last_reach = tile_reach(task, schedule, pass, task->axis);
}

static void batch(const sort_task *task, const sort_schedule *schedule, const box *tile, batch_extent *rows) {
    box grid = schedule_sort_pass(schedule)->tiles;
    grid.count[task->axis] = 1;
    rows->in = rows->out = owned_reach(task, schedule, &rows->owned);
    rows->rows = box_volume(&rows->out) / rows->out.count[task->axis];
    rows->long_rows = schedule->long_rows.classes;
    rows->slab = tile->start[task->axis];
    for (int d = 0; d < grid.dims; d++)
        rows->bundle = rows->bundle * grid.count[d] + (d == task->axis ? 0 : tile->start[d]);
}

const tiling_kind even_slabs = {choose, is_sound, NULL, count, grid_owned, batch};
