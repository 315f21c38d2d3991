#include "pass/unit.h"

#include "base/stage.h"

typedef struct unit_state {
    unit_files *files;
    const schedule_pass *pass;
    thread_buffers *buffers;
    const array **shard_arrays; /* for each target; NULL where this shard has none of it */
} unit_state;

static status write_target(const unit_state *state, size_t t, const box *owned, const box *frame,
                           const char *data) {
    const file_job *job = state->files->job;
    thread_buffers *buffers = state->buffers;
    const bool to_output = &job->schedule.passes[job->schedule.pass_of_target[t]] == state->pass;
    const array *layout = &job->plan.targets[t].layout, *to = &state->files->staged_targets[t];
    const box part = owned_part(to_output ? layout : to, owned);
    if (box_volume(&part) == 0)
        return STATUS_OK;
    if (to_output && job->schedule.route == ROUTE_MERGED)
        return piece_add(&buffers->packed, t, layout, &part, frame, data, &buffers->chunks);
    if (to_output)
        to = state->shard_arrays ? state->shard_arrays[t] : &state->files->direct_targets[t];
    return array_write(to, &part, frame, data, &buffers->chunks);
}

static status sort_cell(const unit_state *state, const box *tile) {
    const file_job *job = state->files->job;
    const sort_plan *plan = &job->plan;
    thread_buffers *buffers = state->buffers;
    const batch_extent rows = schedule_batch(plan, &job->schedule, state->pass, tile);
    const arena_map map = arena_lay_out(plan, box_volume(&rows.in), rows.rows);
    bool on_gpu;
    TRY(batch_load(plan, &rows, state->files->columns, &map, buffers));
    TRY(process_device(job->process, &on_gpu));
    if (on_gpu && !buffers->stream && !buffers->relay)
        stay_near(&gpu_await()->near_cpus, job->process->share.threads);
    TRY(batch_sort(plan, &map, on_gpu, state->files->sort_threads, buffers));
    job->process->batches++;
    /* Targets come in the order of their columns, and the indices lie after the last. */
    const char *sorted = buffers->arena + map.columns;
    for (size_t t = 0, c = 0; t < plan->data_target_count; t++) {
        for (; c < plan->column_count && c < plan->sources[t].column; c++)
            sorted += arena_column_size(plan, &map, c);
        const char *arranged;
        const box frame = box_complete(&rows.out, &plan->targets[t].layout.extent);
        TRY(batch_arrange(plan, &rows, t, sorted, buffers, &arranged));
        TRY(write_target(state, t, &rows.owned, &frame, arranged));
    }
    return STATUS_OK;
}

static status copy_cell(const unit_state *state, const box *tile) {
    const file_job *job = state->files->job;
    const size_t subject = state->pass->subject;
    thread_buffers *buffers = state->buffers;
    const box part = schedule_owned(&job->schedule, state->pass, tile);
    if (state->pass->kind == PASS_UNPACK) {
        TRY(array_read(&job->plan.columns[subject].data, &part, buffers->arena, &buffers->chunks));
        return array_write(&state->files->columns[subject], &part, &part, buffers->arena, &buffers->chunks);
    }
    if (job->plan.input)
        TRY(array_read(&state->files->staged_targets[subject], &part, buffers->arena, &buffers->chunks));
    else
        generate_part(&job->plan, subject, &part, buffers->arena);
    return write_target(state, subject, &part, &part, buffers->arena);
}

static status do_cells(const unit_state *state, const box *tiles) {
    box tile = {.dims = tiles->dims};
    for (int d = 0; d < tile.dims; d++)
        tile.count[d] = 1;
    for (uint64_t n = 0; n < box_volume(tiles); n++) {
        TRY(stop_check());
        box_point(tiles, n, tile.start);
        TRY(state->pass->kind == PASS_SORT ? sort_cell(state, &tile) : copy_cell(state, &tile));
    }
    return STATUS_OK;
}

static status create_shard(unit_state *state, pool *scope, const box *tiles, const char *path,
                           output *shard) {
    IN_STAGE(STAGE_WRITE);
    const file_job *job = state->files->job;
    const size_t count = job->plan.data_target_count;
    const box owned = schedule_owned(&job->schedule, state->pass, tiles);
    output_target *parts = pool_alloc(scope, count, sizeof *parts);
    size_t *targets = pool_alloc(scope, count, sizeof *targets);
    TRY_ALLOC(parts);
    TRY_ALLOC(targets);
    TRY_ALLOC(state->shard_arrays = pool_alloc(scope, count, sizeof(const array *)));
    output_design design = {.targets = parts};
    for (size_t t = 0; t < count; t++) {
        if (&job->schedule.passes[job->schedule.pass_of_target[t]] != state->pass)
            continue;
        array layout = job->plan.targets[t].layout;
        layout.extent = owned_part(&layout, &owned);
        for (int d = 0; d < layout.extent.dims; d++)
            layout.max_sides[d] = max_u64(layout.extent.count[d], layout.chunk[d]);
        parts[design.target_count] = (output_target){layout, TARGET_ADDED, NULL, false};
        targets[design.target_count] = t;
        design.target_count += box_volume(&layout.extent) > 0;
    }
    TRY(output_create(&design, path, shard));
    shard->bytes.early_write_back = job_is_durable(job);
    for (size_t i = 0; i < design.target_count; i++)
        state->shard_arrays[targets[i]] = &shard->arrays[i];
    return STATUS_OK;
}

static status do_shard(unit_state *state, uint64_t unit, const box *tiles, uint64_t *size) {
    SCOPED_POOL(scope);
    SCOPED_OUTPUT(shard);
    const file_job *job = state->files->job;
    char name[PATH_MAX];
    partial_shard_name(&job->partial, job->run, unit, name);
    const char *path = pool_format(&scope, "%s/%s", job->partial.folder, name);
    TRY_ALLOC(path);
    TRY(create_shard(state, &scope, tiles, path, &shard));
    TRY(do_cells(state, tiles));
    IN_STAGE(STAGE_WRITE);
    TRY(output_close(&shard, job_is_durable(job)));
    struct stat facts;
    if (stat(path, &facts) != 0)
        return fail_errno(STATUS_FAILED, "examine", path);
    *size = (uint64_t)facts.st_size;
    return STATUS_OK;
}

status unit_do(unit_files *files, uint64_t unit, thread_buffers *buffers) {
    const sort_schedule *schedule = &files->job->schedule;
    unit_state state = {files, schedule_pass_of_unit(schedule, unit), buffers, NULL};
    const box tiles = pass_unit_cells(state.pass, unit);
    uint64_t shard_size = 0;
    buffers->packed.size = 0;
    if (schedule->route == ROUTE_SHARDED && state.pass->writes_output)
        TRY(do_shard(&state, unit, &tiles, &shard_size));
    else
        TRY(do_cells(&state, &tiles));
    IN_STAGE(STAGE_WRITE);
    if (buffers->packed.size > 0)
        return journal_add_piece(files->log, unit, buffers->packed.bytes.data, buffers->packed.size);
    return files->log ? journal_add(files->log, unit, shard_size) : STATUS_OK;
}
