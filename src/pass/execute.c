/* Shares a schedule's units among ranks and threads. Consecutive passes of one kind run together as a phase,
 * and all ranks finish a phase before any begins the next. */
#include "base/stage.h"
#include "batch/device.h"
#include "pass/runs.h"
#include "runtime/counters.h"
#include "runtime/nodes.h"
#include "runtime/threads.h"

enum { SECONDS_BETWEEN_SEALS = 5 };

typedef struct executor {
    execution *work;
    journal log;
    double sealed_at;

    /* Of the phase that is running. */
    progress meter;
    device_trial trial;
    int batch_threads;
    pthread_mutex_t lock;
    uint64_t next_unit, end_unit;
    uint64_t turn; /* counts the units that are not done, which the ranks take in turn */
} executor;

static bool take_unit(executor *all, uint64_t *unit) {
    const rank_group *ranks = all->work->resources.ranks;
    bool taken = false;
    pthread_mutex_lock(&all->lock);
    while (!taken && all->next_unit < all->end_unit) {
        *unit = all->next_unit++;
        taken = !bit_is_set(all->work->done, *unit) &&
                all->turn++ % (uint64_t)ranks->size == (uint64_t)ranks->rank;
    }
    pthread_mutex_unlock(&all->lock);
    return taken;
}

static status run_tiles(unit_state *state) {
    const route_kind *route = state->schedule->route;
    const schedule_pass *pass = state->pass;
    /* What a resident batch has loaded ends with the process. */
    journal *log = pass->kind == &load_pass ? NULL : state->work->log;
    piece *packed = &state->buffers->packed;
    packed->size = 0;
    state->writer.journaled = log != NULL;
    if (pass->writes_output && route->begin_unit)
        TRY(route->begin_unit(&state->writer));
    const box tiles = pass_unit_tiles(pass, state->writer.unit);
    box tile = {.dims = tiles.dims};
    for (int d = 0; d < tile.dims; d++)
        tile.count[d] = 1;
    for (uint64_t n = 0; n < box_volume(&tiles); n++) {
        TRY(stop_check());
        box_point(&tiles, n, tile.start);
        TRY(pass->kind->run_tile(state, &tile));
    }
    IN_STAGE(STAGE_WRITE);
    if (pass->writes_output && route->end_unit)
        TRY(route->end_unit(&state->writer));
    return log ? journal_add(log, state->writer.unit, packed->bytes.data, packed->size) : STATUS_OK;
}

static status run_unit(execution *work, uint64_t unit, thread_buffers *buffers) {
    const output_build *build = work->build;
    const schedule_pass *pass = schedule_pass_of_unit(build->schedule, unit);
    unit_state state = {
        work,
        build->task,
        build->schedule,
        pass,
        buffers,
        {.build = build, .files = &work->files, .pass = pass, .unit = unit, .buffers = buffers}};
    const status outcome = run_tiles(&state);
    if (build->task->route->free_unit)
        build->task->route->free_unit(&state.writer);
    pool_free(&state.writer.scope);
    return outcome;
}

static status run_units(void *context, int thread) {
    executor *all = context;
    const memory_needs *needs = &all->work->fit.needs;
    thread_buffers *buffers = &all->work->resources.buffers[thread];
    buffers->batch_threads = all->batch_threads;
    buffers->gpu_claim = (uint64_t)(thread + 1) * needs->gpu;
    for (uint64_t unit = 0; take_unit(all, &unit); all->meter.done++) {
        TRY(buffers_reserve(buffers, max_u64(needs->arena, needs->chunk_arena)));
        TRY(run_unit(all->work, unit, buffers));
    }
    return STATUS_OK;
}

/* Shards sync themselves. */
static status sync_data(void *context) {
    executor *all = context;
    execution *work = all->work;
    if (work->files.output.path)
        TRY(raw_sync(&work->files.output));
    if (work->build->schedule->route->sync)
        TRY(work->build->schedule->route->sync(&work->files));
    if (work->scratch.path)
        TRY(raw_sync(&work->scratch));
    return raw_sync(&all->log.pieces);
}

static status seal(executor *all) {
    const status outcome =
        all->work->log && all->work->build->durable ? journal_seal(&all->log, sync_data, all) : STATUS_OK;
    all->sealed_at = clock_seconds();
    return outcome;
}

static status tick(void *context) {
    executor *all = context;
    device_consider(&all->trial, all->meter.done);
    if (all->work->files.leases_space)
        TRY(leases_renew(all->work->build->leases));
    if (clock_seconds() - all->sealed_at < SECONDS_BETWEEN_SEALS)
        return STATUS_OK;
    TRY(partial_check_claim(all->work->build->partial));
    return seal(all);
}

/* Files are opened anew for each phase, since NFS shows other nodes' writes only after an open. */
static status open_files(execution *work, pool *scope) {
    const output_build *build = work->build;
    const int threads = work->resources.threads;
    if (build->schedule->route->open)
        TRY(build->schedule->route->open(build, threads, scope, &work->files));
    return schedule_is_staged(build->schedule)
               ? output_build_open_shared(build, threads, scope, build->partial->scratch, &work->scratch)
               : STATUS_OK;
}

/* Keeps the first failure's message. */
static status close_files(executor *all, status outcome) {
    execution *work = all->work;
    const saved_message first = status_save_message();
    status closed = seal(all);
    closed = status_worse(closed, shared_file_close(&work->files.output));
    if (work->build->schedule->route->close)
        closed = status_worse(closed, work->build->schedule->route->close(&work->files));
    closed = status_worse(closed, shared_file_close(&work->scratch));
    work->files.output = work->scratch = (raw_file){0};
    return outcome == STATUS_OK ? closed : fail(outcome, "%s", first.text);
}

/* The cores that have no unit of their own help with others', as far as the memory allows. */
static status count_batch_threads(const execution *work, int threads, int *batch_threads) {
    for (*batch_threads = work->resources.threads / threads; *batch_threads > 1; *batch_threads /= 2) {
        memory_needs needs;
        TRY(passes_need_memory(work->build->task, work->build->schedule, *batch_threads, &needs));
        needs.shared = work->fit.needs.shared;
        if (memory_fitting_threads(&needs, work->resources.memory, threads) == threads)
            break;
    }
    return STATUS_OK;
}

static status prepare_phase(executor *all, int threads, pool *scope) {
    TRY(count_batch_threads(all->work, threads, &all->batch_threads));
    return open_files(all->work, scope);
}

static status note_time(pass_totals *totals, pool *owner, const pass_kind *kind, double seconds) {
    TRY(POOL_EXTEND(owner, totals->times, totals->time_count));
    pass_time *added = &totals->times[totals->time_count++];
    *added = (pass_time){.seconds = seconds};
    snprintf(added->name, sizeof added->name, "%s", kind->name);
    return STATUS_OK;
}

/* Runs the passes from `first` up to `end`. */
static status run_phase(executor *all, const schedule_pass *first, const schedule_pass *end, pool *owner) {
    SCOPED_POOL(scope);
    execution *work = all->work;
    const rank_group *ranks = work->resources.ranks;
    all->next_unit = first->first_unit;
    all->end_unit = end[-1].first_unit + box_volume(&end[-1].units);
    all->turn = 0;
    uint64_t pending = 0;
    for (uint64_t unit = all->next_unit; unit < all->end_unit; unit++)
        pending += !bit_is_set(work->done, unit);
    if (pending == 0)
        return STATUS_OK;
    const uint64_t units = all->end_unit - all->next_unit, mine = divide_up(pending, (uint64_t)ranks->size);
    const uint64_t bytes = work->build->task->bytes;
    const int most = first->kind->one_at_a_time ? 1 : (int)min_u64((uint64_t)work->fit.threads, mine);
    const int threads = device_limit_threads(most, work->fit.needs.gpu);
    counter_raise(COUNTER_BUSY_THREADS, (uint64_t)threads);
    all->meter = progress_begin(first->kind->activity, units, units - pending, bytes);
    all->trial = device_trial_begin(mine, bytes / units * mine, threads);
    status outcome = ranks_agree(ranks, prepare_phase(all, threads, &scope));
    exchange_server server = {0};
    if (work->resident || (work->runs && store_is_held(work->runs)))
        server.regions = holdings_as_regions(work->resident ? &work->resident->held : work->runs->holdings);
    if (work->files.leases_space && is_root(ranks))
        server.service = lease_service(work->build->leases);
    if (outcome == STATUS_OK)
        outcome = exchange_start(ranks, &server);
    if (outcome == STATUS_OK)
        outcome = threads_run(ranks, &(thread_task){run_units, tick, all, threads, &all->meter});
    const saved_message cause = status_save_message();
    const status served = ranks_agree(ranks, exchange_stop(&server)); /* its failure causes the askers' */
    outcome = served != STATUS_OK ? served : fail(outcome, "%s", cause.text);
    uint64_t done = all->meter.done;
    ranks_sum(ranks, &done, 1);
    work->totals->units += done;
    outcome = ranks_agree(ranks, close_files(all, outcome));
    if (outcome == STATUS_OK && schedule_is_staged(work->build->schedule))
        outcome = nodes_publish(ranks, work->build->partial->scratch);
    if (first->kind->end)
        outcome = first->kind->end(work, first, outcome);
    if (outcome == STATUS_OK)
        outcome = note_time(work->totals, owner, first->kind, clock_seconds() - all->meter.began);
    return ranks_agree(ranks, outcome);
}

static status run_phases(executor *all, pool *owner) {
    const sort_schedule *schedule = all->work->build->schedule;
    const schedule_pass *last = schedule->passes + schedule->pass_count;
    for (const schedule_pass *first = schedule->passes, *end = first; first < last; first = end) {
        while (end < last && end->kind == first->kind)
            end++;
        TRY(run_phase(all, first, end, owner));
    }
    return STATUS_OK;
}

static status open_journal(executor *all, bool journaled, pool *owner) {
    const output_build *build = all->work->build;
    if (!build->schedule->route->finish && !journaled)
        return STATUS_OK;
    const journal_id id = {build->partial->folder, build->identity, build->attempt,
                           (unsigned)build->ranks->rank};
    /* With several nodes, no one page cache holds all that is unsynced. */
    TRY(journal_create(owner, &id, build->ranks->spans_nodes ? 0 : boot_identity(), &all->log));
    if (build->ranks->spans_nodes && build->durable)
        TRY(journal_hold_until_seals(owner, &all->log));
    all->work->log = &all->log;
    return STATUS_OK;
}

static status finish_on_root(void *context, int thread) {
    (void)thread;
    const output_build *build = context;
    return build->schedule->route->finish(build);
}

status passes_execute(execution *work, bool journaled, pool *owner) {
    const rank_group *ranks = work->resources.ranks;
    executor all = {.work = work, .sealed_at = clock_seconds(), .lock = PTHREAD_MUTEX_INITIALIZER};
    TOGETHER(ranks, staging_describe(work, owner));
    TOGETHER(ranks, open_journal(&all, journaled, owner));
    for (uint64_t unit = 0; unit < work->build->schedule->unit_count; unit++)
        work->build->fresh_units += !bit_is_set(work->done, unit) &&
                                    schedule_pass_of_unit(work->build->schedule, unit)->writes_output;
    run_store runs;
    resident_batch resident;
    status outcome = runs_open(work, &runs);
    if (outcome == STATUS_OK)
        outcome = resident_open(work, &resident);
    if (outcome == STATUS_OK)
        outcome = run_phases(&all, owner);
    while (outcome == STATUS_FAILED) {
        outcome = runs_recover(work, outcome);
        if (outcome != STATUS_OK)
            break;
        outcome = run_phases(&all, owner);
    }
    runs_close(work);
    resident_close(work);
    if (schedule_is_staged(work->build->schedule))
        work->totals->waited_in = WAITS_IN_SHARED_SCRATCH;
    work->log = NULL;
    if (!work->build->schedule->route->finish)
        return outcome;
    if (outcome == STATUS_OK)
        outcome = threads_run_on_root(ranks, finish_on_root, work->build);
    if (outcome != STATUS_OK && is_root(ranks))
        leases_end(work->build->leases);
    return outcome;
}
