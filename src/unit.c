#include "unit.h"

#include "stage.h"

typedef struct unit_state {
    unit_files *files;
    const pass *step;
    worker *hand;
    const array **shard_arrays; /* for each target; NULL where this shard has none of it */
} unit_state;

static status write_target(const unit_state *state, size_t t, const box *owned, const box *frame,
                           const char *data) {
    const job *work = state->files->work;
    worker *hand = state->hand;
    const bool to_output = &work->schedule.passes[work->schedule.pass_of_target[t]] == state->step;
    const array *layout = &work->plan.targets[t].layout, *to = &state->files->staged_targets[t];
    const box part = owned_part(to_output ? layout : to, owned);
    if (box_volume(&part) == 0)
        return STATUS_OK;
    if (to_output && work->schedule.route == ROUTE_MERGED)
        return piece_add(&hand->packed, t, layout, &part, frame, data, &hand->chunks);
    if (to_output)
        to = state->shard_arrays ? state->shard_arrays[t] : &state->files->direct_targets[t];
    return array_write(to, &part, frame, data, &hand->chunks);
}

static status sort_cell(const unit_state *state, const box *cell) {
    const job *work = state->files->work;
    const plan *steps = &work->plan;
    worker *hand = state->hand;
    const batch rows = schedule_batch(steps, &work->schedule, state->step, cell);
    const arena_map map = arena_lay_out(steps, box_volume(&rows.in), rows.rows);
    bool on_gpu;
    TRY(batch_load(steps, &rows, state->files->columns, &map, hand));
    TRY(runner_device(work->process, &on_gpu));
    if (on_gpu && !hand->lane && !hand->relay)
        stay_near(&gpu_await()->near_cpus, work->process->share.threads);
    TRY(batch_sort(steps, &map, on_gpu, state->files->sort_threads, hand));
    work->process->batches++;
    /* Targets come in the order of their columns, and the indices lie after the last. */
    const char *sorted = hand->arena + map.columns;
    for (size_t t = 0, c = 0; t < steps->data_target_count; t++) {
        for (; c < steps->column_count && c < steps->sources[t].column; c++)
            sorted += arena_column_size(steps, &map, c);
        const char *arranged;
        const box frame = box_complete(&rows.out, &steps->targets[t].layout.extent);
        TRY(batch_arrange(steps, &rows, t, sorted, hand, &arranged));
        TRY(write_target(state, t, &rows.owned, &frame, arranged));
    }
    return STATUS_OK;
}

static status copy_cell(const unit_state *state, const box *cell) {
    const job *work = state->files->work;
    const size_t subject = state->step->subject;
    worker *hand = state->hand;
    const box part = schedule_owned(&work->schedule, state->step, cell);
    if (state->step->kind == PASS_UNPACK) {
        TRY(array_read(&work->plan.columns[subject].data, &part, hand->arena, &hand->chunks));
        return array_write(&state->files->columns[subject], &part, &part, hand->arena, &hand->chunks);
    }
    if (work->plan.input)
        TRY(array_read(&state->files->staged_targets[subject], &part, hand->arena, &hand->chunks));
    else
        generate_part(&work->plan, subject, &part, hand->arena);
    return write_target(state, subject, &part, &part, hand->arena);
}

static status do_cells(const unit_state *state, const box *cells) {
    box cell = {.rank = cells->rank};
    for (int d = 0; d < cell.rank; d++)
        cell.count[d] = 1;
    for (uint64_t n = 0; n < box_volume(cells); n++) {
        TRY(stop_check());
        box_point(cells, n, cell.start);
        TRY(state->step->kind == PASS_SORT ? sort_cell(state, &cell) : copy_cell(state, &cell));
    }
    return STATUS_OK;
}

static status create_shard(unit_state *state, pool *scope, const box *cells, const char *path,
                           output *shard) {
    IN_STAGE(STAGE_WRITE);
    const job *work = state->files->work;
    const size_t count = work->plan.data_target_count;
    const box owned = schedule_owned(&work->schedule, state->step, cells);
    output_target *parts = pool_alloc(scope, count, sizeof *parts);
    size_t *targets = pool_alloc(scope, count, sizeof *targets);
    TRY_ALLOC(parts);
    TRY_ALLOC(targets);
    TRY_ALLOC(state->shard_arrays = pool_alloc(scope, count, sizeof(const array *)));
    output_design design = {.targets = parts};
    for (size_t t = 0; t < count; t++) {
        if (&work->schedule.passes[work->schedule.pass_of_target[t]] != state->step)
            continue;
        array layout = work->plan.targets[t].layout;
        layout.extent = owned_part(&layout, &owned);
        for (int d = 0; d < layout.extent.rank; d++)
            layout.max_sides[d] = max_u64(layout.extent.count[d], layout.chunk[d]);
        parts[design.target_count] = (output_target){layout, TARGET_ADDED, NULL, false};
        targets[design.target_count] = t;
        design.target_count += box_volume(&layout.extent) > 0;
    }
    TRY(output_create(&design, path, shard));
    shard->bytes.early_write_back = job_is_durable(work);
    for (size_t i = 0; i < design.target_count; i++)
        state->shard_arrays[targets[i]] = &shard->arrays[i];
    return STATUS_OK;
}

static status do_shard(unit_state *state, uint64_t unit, const box *cells, uint64_t *size) {
    SCOPED_POOL(scope);
    SCOPED_OUTPUT(shard);
    const job *work = state->files->work;
    char name[PATH_MAX];
    partial_shard_name(&work->partial, work->run, unit, name);
    const char *path = pool_format(&scope, "%s/%s", work->partial.folder, name);
    TRY_ALLOC(path);
    TRY(create_shard(state, &scope, cells, path, &shard));
    TRY(do_cells(state, cells));
    IN_STAGE(STAGE_WRITE);
    TRY(output_close(&shard, job_is_durable(work)));
    struct stat facts;
    if (stat(path, &facts) != 0)
        return fail_errno(STATUS_FAILED, "examine", path);
    *size = (uint64_t)facts.st_size;
    return STATUS_OK;
}

status unit_do(unit_files *files, uint64_t unit, worker *hand) {
    const schedule *cuts = &files->work->schedule;
    unit_state state = {files, schedule_pass_of_unit(cuts, unit), hand, NULL};
    const box cells = pass_unit_cells(state.step, unit);
    uint64_t shard_size = 0;
    hand->packed.size = 0;
    if (cuts->route == ROUTE_SHARDED && state.step->writes_output)
        TRY(do_shard(&state, unit, &cells, &shard_size));
    else
        TRY(do_cells(&state, &cells));
    IN_STAGE(STAGE_WRITE);
    if (hand->packed.size > 0)
        return journal_add_piece(files->log, unit, hand->packed.bytes.data, hand->packed.size);
    return files->log ? journal_add(files->log, unit, shard_size) : STATUS_OK;
}
