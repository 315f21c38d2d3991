/* The sort pass: sorts a batch of whole rows, or merges a slab of long ones, and writes each sink's part of
 * it. */
#include "pass/runs.h"
#include "table/table.h"

static status add(const sort_task *task, sort_schedule *schedule) {
    if (task->key_count == 0 || schedule->resident)
        return STATUS_OK;
    schedule->sort_pass = schedule->pass_count;
    for (size_t t = 0; t < task->sink_count; t++)
        schedule->pass_of_sink[t] = schedule->sort_pass;
    const tiling_kind *tiling = task->offsets             ? &uneven_rows
                                : has_long_rows(schedule) ? &even_slabs
                                                          : &even_rows;
    return schedule_add_pass(
        task, schedule, &(schedule_pass){.kind = &sort_pass, .tiling = tiling, .shape = task->out_shape});
}

static uint64_t tile_bytes(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)pass;
    return largest_batch_weight(task, schedule);
}

static status need_memory(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs) {
    (void)pass;
    const uint64_t places =
        max_u64(largest_batch(schedule), most_output_rows(task, schedule) * task->row_width);
    for (size_t t = 0; t < task->sink_count; t++)
        needs->spare = max_u64(needs->spare, places * task->sinks[t].spare_bytes);
    if (has_long_rows(schedule))
        TRY(table_merge_memory(task, &schedule->long_rows, schedule->long_rows.levels - 1, batch_threads,
                               needs));
    return batch_memory(task, schedule, batch_threads, needs);
}

static status run_tile(unit_state *state, const box *tile) {
    const sort_task *task = state->task;
    const batch_extent rows = schedule_batch(task, state->schedule, tile);
    sorted_batch sorted;
    TRY(rows.long_rows ? table_sort_slab(state->work->runs, &rows, state->buffers, &sorted)
                       : batch_sort(&state->work->sorted, &rows, state->buffers, &sorted));
    for (size_t t = 0; t < task->sink_count; t++) {
        if (task->sinks[t].from)
            continue;
        const char *data;
        const box frame = box_complete(&rows.out, &task->sinks[t].layout->extent);
        TRY(task->sinks[t].produce(&sorted, &task->sinks[t], &data));
        TRY(unit_write_sink(state, t, &rows.owned, &frame, data));
    }
    return STATUS_OK;
}

static status end(execution *work, const schedule_pass *pass, status outcome) {
    TRY(runs_end_pass(work, pass, outcome));
    return work->runs ? store_discard_level(work->runs, work->runs->set->levels - 1, work->resources.threads)
                      : STATUS_OK;
}

const pass_kind sort_pass = {"sort", "sorting", add, tile_bytes, need_memory, run_tile, end, false};
