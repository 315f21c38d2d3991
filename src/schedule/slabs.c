/* Cuts even rows that are too long for one batch: each tile is a slab of a bundle's sorted rows. */
#include "schedule/schedule.h"

static void choose(const sort_plan *plan, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass) {
    (void)request, (void)bytes;
    memcpy(pass->tile, schedule->long_rows.geometry.sides, sizeof pass->tile);
    /* A row's quantiles share the search for its gaps, so one tile has them all. */
    pass->tile[plan->axis] = plan->spec.quantiles.count ? plan->row_width : schedule->long_rows.geometry.slab;
}

static bool is_sound(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass) {
    schedule_pass chosen = *pass;
    choose(plan, schedule, NULL, 0, &chosen);
    bool sound = true;
    for (int d = 0; d < pass->shape.dims; d++) {
        /* A bundle cannot sort its neighbour's rows, so no chunk may reach into them. */
        sound &= pass->tile[d] == chosen.tile[d] && pass->group[d] <= pass->shape.count[d] &&
                 (d == plan->axis || tile_reach(plan, schedule, pass, d) == pass->tile[d]);
    }
    return sound;
}

static void count(const sort_plan *plan, sort_schedule *schedule, schedule_pass *pass) {
    grid_count(plan, schedule, pass);
    if (!plan->spec.quantiles.count)
        schedule->long_rows.last_reach = tile_reach(plan, schedule, pass, plan->axis);
}

static void batch(const sort_plan *plan, const sort_schedule *schedule, const box *tile, batch_extent *rows) {
    box grid = schedule_sort_pass(schedule)->tiles;
    grid.count[plan->axis] = 1;
    rows->in = rows->out = owned_reach(plan, schedule, &rows->owned);
    rows->rows = box_volume(&rows->out) / rows->out.count[plan->axis];
    rows->long_rows = schedule->long_rows.classes;
    rows->slab = tile->start[plan->axis];
    for (int d = 0; d < grid.dims; d++)
        rows->bundle = rows->bundle * grid.count[d] + (d == plan->axis ? 0 : tile->start[d]);
}

const tiling_kind even_slabs = {choose, is_sound, NULL, count, grid_owned, batch};
