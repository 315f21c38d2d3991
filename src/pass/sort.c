/* The sort pass: sorts a batch of whole rows, or merges a slab of long ones, and writes each target's part of
 * it. */
#include "pass/runs.h"
#include "table/table.h"
#include "target/target.h"

static status add(const sort_plan *plan, sort_schedule *schedule) {
    if (plan->key_count == 0 || schedule->resident)
        return STATUS_OK;
    schedule->sort_pass = schedule->pass_count;
    for (size_t t = 0; t < plan->data_target_count; t++)
        schedule->pass_of_target[t] = schedule->sort_pass;
    const tiling_kind *tiling = plan->uneven              ? &uneven_rows
                                : has_long_rows(schedule) ? &even_slabs
                                                          : &even_rows;
    return schedule_add_pass(
        plan, schedule, &(schedule_pass){.kind = &sort_pass, .tiling = tiling, .shape = plan->out_shape});
}

static uint64_t tile_bytes(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)pass;
    return largest_batch_weight(plan, schedule);
}

static status need_memory(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs) {
    (void)pass;
    const uint64_t places =
        max_u64(largest_batch(schedule), most_output_rows(plan, schedule) * plan->row_width);
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const target_kind *kind = plan->sources[t].kind;
        if (kind->spare_bytes)
            needs->spare = max_u64(needs->spare, places * kind->spare_bytes(plan, t));
    }
    if (has_long_rows(schedule))
        TRY(table_merge_memory(plan, &schedule->long_rows, schedule->long_rows.levels - 1, batch_threads,
                               needs));
    return batch_memory(plan, schedule, batch_threads, needs);
}

static status run_tile(unit_state *state, const box *tile) {
    const sort_plan *plan = state->plan;
    const batch_extent rows = schedule_batch(plan, state->schedule, tile);
    sorted_batch sorted;
    TRY(rows.long_rows ? table_sort_slab(state->run->runs, &rows, state->buffers, &sorted)
                       : batch_sort(plan, &rows, state->run->columns, state->buffers, &sorted));
    for (size_t t = 0; t < plan->data_target_count; t++) {
        if (plan->sources[t].timing != FROM_BATCHES)
            continue;
        const char *data;
        const box frame = box_complete(&rows.out, &plan->targets[t].layout.extent);
        TRY(plan->sources[t].kind->produce(&sorted, t, &data));
        TRY(unit_write_target(state, t, &rows.owned, &frame, data));
    }
    return STATUS_OK;
}

static status end(execution *run, const schedule_pass *pass, status outcome) {
    TRY(runs_end_pass(run, pass, outcome));
    return run->runs ? store_discard_level(run->runs, run->runs->set->levels - 1, run->resources.threads)
                     : STATUS_OK;
}

const pass_kind sort_pass = {"sort", "sorting", add, tile_bytes, need_memory, run_tile, end, false};
