/* The passes that prepare long rows for the sort pass: runs, split and merge. table/table.h explains them. */
#include "table/table.h"

#include "pass/runs.h"

/* A pass has one unit for each item that it stores, and its subject is their level. */
static spill_kind kind_of(const schedule_pass *pass) {
    return pass->kind == &split_pass ? SPILL_CUTS : SPILL_SEGMENTS;
}

static void count(const sort_task *task, sort_schedule *schedule, schedule_pass *pass) {
    pass->shape.count[0] = schedule->long_rows.item_count[kind_of(pass)][pass->subject];
    grid_count(task, schedule, pass);
}

static bool is_sound(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass) {
    (void)task, (void)schedule;
    return pass->tile[0] == 1 && pass->group[0] == 1;
}

static const tiling_kind one_item_each = {NULL, is_sound, NULL, count, grid_owned, NULL};

static status add(const sort_task *task, sort_schedule *schedule) {
    for (int level = 0; level < schedule->long_rows.levels; level++) {
        schedule_pass pass = {.kind = level > 0                             ? &merge_pass
                                      : schedule->long_rows.geometry.on_gpu ? &gpu_runs_pass
                                                                            : &runs_pass,
                              .tiling = &one_item_each,
                              .subject = (size_t)level,
                              .shape.dims = 1,
                              .spills = true};
        TRY(schedule_add_pass(task, schedule, &pass));
        pass.kind = &split_pass;
        TRY(schedule_add_pass(task, schedule, &pass));
    }
    return STATUS_OK;
}

static status need_memory(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs) {
    const long_row_set *set = &schedule->long_rows;
    if (pass->kind == &runs_pass)
        return table_run_memory(task, set, batch_threads, needs);
    if (pass->kind == &merge_pass)
        return table_merge_memory(task, set, (int)pass->subject - 1, batch_threads, needs);
    if (pass->kind == &gpu_runs_pass)
        table_gpu_run_memory(task, set, needs);
    else
        table_cuts_memory(task, set, needs);
    return STATUS_OK;
}

static status make_run(unit_state *state, const box *tile) {
    return table_make_run(state->work->runs, tile->start[0], state->buffers);
}

static status make_gpu_run(unit_state *state, const box *tile) {
    const execution *work = state->work;
    return table_make_gpu_run(work->runs, tile->start[0], work->resources.buffers, work->fit.threads);
}

static status make_cuts(unit_state *state, const box *tile) {
    return table_make_cuts(state->work->runs, (int)state->pass->subject, tile->start[0], state->buffers);
}

static status make_merged(unit_state *state, const box *tile) {
    return table_make_merged(state->work->runs, (int)state->pass->subject, tile->start[0], state->buffers);
}

static status end_merging(execution *work, const schedule_pass *pass, status outcome) {
    TRY(runs_end_pass(work, pass, outcome));
    return store_discard_level(work->runs, (int)pass->subject - 1, work->resources.threads);
}

const pass_kind runs_pass = {"runs", "sorting runs", add, NULL, need_memory, make_run, runs_end_pass, false};
const pass_kind gpu_runs_pass = {"runs",      "sorting runs", NULL,          NULL,
                                 need_memory, make_gpu_run,   runs_end_pass, true};
const pass_kind split_pass = {"split",     "splitting runs", NULL,          NULL,
                              need_memory, make_cuts,        runs_end_pass, false};
const pass_kind merge_pass = {"merge",     "merging runs", NULL,        NULL,
                              need_memory, make_merged,    end_merging, false};
