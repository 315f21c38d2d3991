/* Shares a schedule's units among ranks and threads, one kind of pass after another. */
#include <fcntl.h>

#include "route/merged.h"
#include "base/stage.h"
#include "pass/unit.h"

enum { SECONDS_BETWEEN_SEALS = 5, FEWEST_THREADS_FOR_MAPPING = 6 };

typedef struct execution {
    file_job *job;
    journal log;
    unit_files files;
    thread_group merging;
    double sealed_at;
    progress meter;

    pthread_mutex_t lock;
    uint64_t next_unit, end_unit;
    uint64_t turn; /* counts the units that are not done, which the ranks take in turn */
} execution;

static bool take_unit(execution *run, uint64_t *unit) {
    const rank_group *ranks = run->job->ranks;
    bool taken = false;
    pthread_mutex_lock(&run->lock);
    while (!taken && run->next_unit < run->end_unit) {
        *unit = run->next_unit++;
        taken = !bit_is_set(run->job->done, *unit) &&
                run->turn++ % (uint64_t)ranks->size == (uint64_t)ranks->rank;
    }
    pthread_mutex_unlock(&run->lock);
    return taken;
}

static status do_units(void *context, int member) {
    execution *run = context;
    thread_buffers *buffers = &run->job->workers[member];
    for (uint64_t unit = 0; take_unit(run, &unit); run->meter.done++) {
        TRY(buffers_reserve(buffers, run->job->arena_size));
        TRY(unit_do(&run->files, unit, buffers));
    }
    return STATUS_OK;
}

/* Shards sync themselves. Pieces have checksums, so they need syncing only for another node's sake. */
static status sync_data(void *context) {
    execution *run = context;
    if (run->files.output.path)
        TRY(raw_sync(&run->files.output));
    if (run->files.scratch.path)
        TRY(raw_sync(&run->files.scratch));
    return run->log.pieces.path && run->job->ranks->spans_nodes ? raw_sync(&run->log.pieces) : STATUS_OK;
}

static status seal(execution *run) {
    const status outcome =
        run->files.log && job_is_durable(run->job) ? journal_seal(&run->log, sync_data, run) : STATUS_OK;
    run->sealed_at = clock_seconds();
    return outcome;
}

static status tick(void *context) {
    execution *run = context;
    if (run->merging.threads)
        TRY(threads_outcome(&run->merging));
    return clock_seconds() - run->sealed_at < SECONDS_BETWEEN_SEALS ? STATUS_OK : seal(run);
}

static status open_shared(const file_job *job, pool *scope, const char *path, raw_file *file) {
    TRY(shared_file_open(job->ranks, scope, path, file));
    /* With few threads, none has time to spare; with syncing, the disk is the limit. */
    if (job->ranks->size * job->worker_count >= FEWEST_THREADS_FOR_MAPPING && !job_is_durable(job))
        TRY(mapped_writes_create(scope, file->descriptor, job->ranks->size, &file->mapped));
    return STATUS_OK;
}

/* Opened anew for each kind of pass: NFS shows other nodes' writes only after an open. */
static status open_files(execution *run, pool *scope) {
    const file_job *job = run->job;
    const sort_plan *plan = &job->plan;
    unit_files *files = &run->files;
    TRY_ALLOC(files->columns = pool_alloc(scope, plan->column_count, sizeof(array)));
    TRY_ALLOC(files->staged_targets = pool_alloc(scope, plan->data_target_count, sizeof(array)));
    TRY_ALLOC(files->direct_targets = pool_alloc(scope, plan->data_target_count, sizeof(array)));
    if (job->schedule.route == ROUTE_DIRECT)
        TRY(open_shared(job, scope, job->partial.unfinished, &files->output));
    if (job->schedule.staged)
        TRY(open_shared(job, scope, job->partial.scratch, &files->scratch));
    files->output.early_write_back = job_is_durable(job);
    for (size_t c = 0; c < plan->column_count; c++) {
        const array *data = &plan->columns[c].data;
        const uint64_t address = job->schedule.column_scratch[c];
        files->columns[c] = address == NO_ADDRESS ? *data : array_as_bytes(data, &files->scratch, address);
    }
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const array *layout = &plan->targets[t].layout;
        files->staged_targets[t] = array_as_bytes(layout, &files->scratch, job->schedule.target_scratch[t]);
        files->direct_targets[t] = array_as_bytes(layout, &files->output, job->addresses[t]);
    }
    return STATUS_OK;
}

/* Keeps the first failure's message. */
static status close_files(execution *run, status outcome) {
    const saved_message first = status_save_message();
    status closed = seal(run);
    closed = status_worse(closed, shared_file_close(&run->files.output));
    closed = status_worse(closed, shared_file_close(&run->files.scratch));
    run->files.output = run->files.scratch = (raw_file){0};
    if (outcome == STATUS_OK)
        return closed;
    return fail(outcome, "%s", first.text);
}

/* Sets the range of units, and returns how many of them are still to do. */
static uint64_t find_units(execution *run, pass_kind kind) {
    const sort_schedule *schedule = &run->job->schedule;
    uint64_t pending = 0;
    run->next_unit = run->end_unit;
    for (size_t p = 0; p < schedule->pass_count; p++)
        if (schedule->passes[p].kind == kind)
            run->end_unit += box_volume(&schedule->passes[p].units);
    for (uint64_t unit = run->next_unit; unit < run->end_unit; unit++)
        pending += !bit_is_set(run->job->done, unit);
    run->turn = 0;
    return pending;
}

static status run_passes(execution *run, pass_kind kind) {
    static const char *const labels[PASS_KINDS] = {"unpacking", "sorting", "writing"};
    SCOPED_POOL(scope);
    file_job *job = run->job;
    const uint64_t pending = find_units(run, kind), units = run->end_unit - run->next_unit;
    if (pending == 0)
        return STATUS_OK;
    const int members =
        (int)min_u64((uint64_t)job->worker_count, divide_up(pending, (uint64_t)job->ranks->size));
    if (members > job->process->most_workers)
        job->process->most_workers = members;
    run->files.sort_threads = job->threads / members;
    run->meter = progress_begin(labels[kind], units, units - pending, plan_bytes(&job->plan));
    status outcome = ranks_agree(job->ranks, open_files(run, &scope));
    if (outcome == STATUS_OK)
        outcome = threads_run(job->ranks, &(thread_task){do_units, tick, run, members, &run->meter});
    uint64_t done = run->meter.done;
    ranks_sum(job->ranks, &done, 1);
    job->units_now += done;
    return ranks_agree(job->ranks, close_files(run, outcome));
}

static status open_journal(execution *run) {
    file_job *job = run->job;
    const bool with_pieces = job->schedule.route == ROUTE_MERGED;
    if (!with_pieces && (job->schedule.unit_count <= 1 || !job->plan.input))
        return STATUS_OK;
    const journal_id id = {job->partial.folder, job->run, job->attempt, (unsigned)job->ranks->rank};
    /* With several nodes, no one page cache holds all that is unsynced. */
    TRY(journal_create(&job->owner, &id, job->ranks->spans_nodes ? 0 : boot_identity(), with_pieces,
                       &run->log));
    run->files.log = &run->log;
    return STATUS_OK;
}

status job_execute(file_job *job) {
    const rank_group *ranks = job->ranks;
    execution run = {
        .job = job, .files.job = job, .sealed_at = clock_seconds(), .lock = PTHREAD_MUTEX_INITIALIZER};
    merger merging = {.job = job};
    const bool merges = job->schedule.route == ROUTE_MERGED;
    TOGETHER(ranks, open_journal(&run));
    if (merges && !ranks->one_thread)
        threads_start(&(thread_task){.run = merge_pieces, .context = &merging, .thread_count = is_root(ranks)},
                   &run.merging);
    status outcome = STATUS_OK;
    for (pass_kind kind = PASS_UNPACK; outcome == STATUS_OK && kind < PASS_KINDS; kind++)
        outcome = run_passes(&run, kind);
    if (outcome == STATUS_OK && merges) {
        merging.all_written = true;
        outcome = ranks->one_thread ? merge_pieces(&merging, 0) : threads_finish(ranks, &run.merging);
    }
    threads_join(&run.merging);
    return outcome;
}
