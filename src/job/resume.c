/* Starts a job's output afresh, or from what an earlier attempt left. */
#include <fcntl.h>

#include "base/striping.h"
#include "job/parts.h"
#include "job/plan_file.h"
#include "job/stamp.h"
#include "pass/runs.h"
#include "route/read_back.h"
#include "runtime/nodes.h"
#include "store/spill.h"

/* Its units are cut for a resident batch, so without room for one the job starts afresh. */
static status check_room_for_resident(const file_job *job) {
    const schedule_request request = job_request(job);
    waiting_place place;
    uint64_t bytes;
    TRY(passes_place_resident(&job->task, &job->schedule, &request, &place, &bytes));
    if (place != WAITS_NOWHERE || !(job->schedule.resident || job->schedule.long_rows.geometry.on_gpu))
        return STATUS_OK;
    remark("%s starts over, since these ranks cannot hold what the stopped run's did", job->output_path);
    return STATUS_DAMAGED;
}

static status choose_or_restore(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    file_job *job = context;
    const job_settings *settings = job->settings;
    const char *text = NULL;
    TRY(partial_take(&job->partial, settings->in_place || job_is_private(job)));
    /* A failure before the plan is read must not discard an earlier attempt's work. */
    job->resume.resumable = job->resume.resumed = true;
    if (settings->resume && !job->partial.was_emptied)
        TRY(partial_read_plan(&job->owner, &job->partial, &text));
    status restored = text ? plan_file_restore(job, text) : STATUS_BAD_INPUT;
    if (restored == STATUS_OK && job->parts)
        restored = parts_restore(job->parts);
    if (restored == STATUS_OK)
        restored = check_room_for_resident(job);
    if (restored != STATUS_BAD_INPUT && restored != STATUS_DAMAGED)
        return restored;
    if (text && restored == STATUS_BAD_INPUT && !settings->force)
        return fail(STATUS_BAD_INPUT, "cannot resume from %s: %s; add --force to start afresh",
                    job->partial.folder, status_message());
    if (restored == STATUS_DAMAGED &&
        job->schedule.route == &sharded_route) /* so that they are cleared too */
        TRY(partial_recall_shards(&job->partial, job->build.identity));
    job->resume.resumed = false;
    job->build.layout_size = 0;
    memset(job->build.addresses, 0, job->plan.data_target_count * sizeof *job->build.addresses);
    job->resume.resumable = job->partial.has_steps;
    TRY(path_draw_name(&job->build.identity));
    job->build.identity |= 1; /* 0 means none */
    TRY(job->partial.was_emptied ? STATUS_OK : partial_clear(&job->partial));
    const schedule_request request = job_request(job);
    return schedule_choose(&job->task, &request, &job->schedule);
}

/* On --resume it may be gone, with the folder of --scratch. The units that wrote it are then done again. */
static status provide_scratch_file(const file_job *job) {
    SCOPED_POOL(scope);
    raw_file scratch;
    struct stat facts;
    TRY(path_stat(job->partial.scratch, &facts));
    if (facts.st_mode && (uint64_t)facts.st_size == job->schedule.scratch_size)
        return STATUS_OK;
    TRY(partial_check_claim(&job->partial));
    if (!job->settings->scratch && !facts.st_mode) /* else it is a link, to a folder with its own striping */
        TRY(striping_prepare_file(job->partial.scratch, job->input_path ? &job->input.bytes : NULL));
    TRY(raw_open(&scope, job->partial.scratch, O_WRONLY | O_CREAT, &scratch));
    TRY(raw_resize(&scratch, job->schedule.scratch_size));
    return raw_reserve(&scratch, 0, job->schedule.scratch_size);
}

static status prepare_folder(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    file_job *job = context;
    if (job->settings->scratch)
        TRY(spill_create(job->partial.spill, job->settings->scratch, job->build.identity));
    if (job->input_path)
        TRY(stamp_text(job, &job->owner, &job->build.stamp));
    if (job->schedule.route == &sharded_route)
        TRY(partial_recall_shards(&job->partial, job->build.identity));
    if (schedule_is_staged(&job->schedule))
        TRY(provide_scratch_file(job));
    if (!job->resume.resumed)
        return STATUS_OK;
    if (job->build.layout_size == 0)
        TRY(partial_discard_layout(&job->partial));
    TRY(runs_first_attempt(&job->partial, &job->build.runs_since));
    return journal_next_attempt(job->partial.folder, &job->build.attempt);
}

static status record_layout(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    file_job *job = context;
    return job_keeps_journal(job) ? plan_file_store(job) : STATUS_OK;
}

static status publish(file_job *job) {
    return job->parts ? parts_publish(job->parts)
                      : nodes_publish(job->resources.ranks, job->partial.unfinished);
}

static status take_output(file_job *job) {
    TRY(partial_pin_output(&job->owner, &job->partial));
    return job->schedule.route->finish ? leases_begin(job->build.leases, 0, job->partial.unfinished,
                                                      job->build.layout_size, job->resume.resumed)
                                       : STATUS_OK;
}

static status describe_build(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    TRY(plan_task(&job->plan, &job->task));
    /* Other nodes may not see work that is not synced. */
    job->build = (output_build){.task = &job->task,
                                .plan = &job->plan,
                                .schedule = &job->schedule,
                                .ranks = ranks,
                                .partial = &job->partial,
                                .durable = !job->settings->no_sync || ranks->spans_nodes};
    TRY_ALLOC(job->build.leases = pool_alloc(&job->owner, 1, sizeof *job->build.leases));
    TRY_ALLOC(job->build.addresses =
                  pool_alloc(&job->owner, job->plan.data_target_count, sizeof *job->build.addresses));
    return STATUS_OK;
}

static status join(file_job *job, const char *marker) {
    TRY(passes_fit_memory(&job->task, &job->schedule, &job->resources,
                          job->resume.resumed ? "a batch of the stopped run" : "one row with its fields",
                          &job->fit));
    *job->build.leases = (lease_table){.ranks = job->resources.ranks,
                                       .partial = &job->partial,
                                       .record = job_keeps_journal(job) ? job->partial.leased : NULL,
                                       .count = max_u64(1, job->plan.cuts.count),
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY_ALLOC(job->build.leases->spaces =
                  pool_alloc(&job->owner, job->build.leases->count, sizeof(leased_space)));
    TRY_ALLOC(job->resume.done =
                  pool_alloc(&job->owner, divide_up(job->schedule.unit_count, 64), sizeof(uint64_t)));
    if (is_root(job->resources.ranks))
        return STATUS_OK;
    patience left = {0}; /* this node may still take the name for an earlier job's folder */
    status outcome;
    do
        outcome = claim_join(job->partial.folder, job->partial.lock, marker, &job->place->holder);
    while (outcome != STATUS_OK && nodes_look_again(job->resources.ranks, &left));
    return outcome;
}

status job_begin(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    TOGETHER(ranks, describe_build(job));
    TRY(job_claim_gpu(job));
    TRY(threads_run_on_root(ranks, choose_or_restore, job));
    ranks_broadcast(ranks, &job->resume.resumed, sizeof job->resume.resumed);
    TRY(schedule_share(ranks, &job->task, &job->schedule));
    char marker[sizeof job->place->holder.marker];
    memcpy(marker, job->place->holder.marker, sizeof marker);
    ranks_broadcast(ranks, marker, sizeof marker);
    TOGETHER(ranks, join(job, marker));
    TRY(threads_run_on_root(ranks, prepare_folder, job));
    if (job->settings->scratch)
        TRY(nodes_check_spill(ranks, job->partial.spill));
    ranks_broadcast(ranks, &job->build.identity, sizeof job->build.identity);
    ranks_broadcast(ranks, &job->build.attempt, sizeof job->build.attempt);
    ranks_broadcast(ranks, &job->build.layout_size, sizeof job->build.layout_size);
    if (job->parts ? !job->resume.resumed : job->build.layout_size == 0) {
        TRY(job->parts ? parts_lay_out(job->parts)
                       : output_build_lay_out(&job->build, job->resources.threads, &job->plan.warnings));
        TRY(threads_run_on_root(ranks, record_layout, job));
    }
    if (job->parts)
        TRY(parts_share_files(job->parts));
    else
        ON_ROOT(ranks, take_output(job));
    ranks_broadcast(ranks, job->build.addresses, job->plan.data_target_count * sizeof *job->build.addresses);
    if (!job->resume.resumed)
        return STATUS_OK;
    /* A node may have kept pages from an earlier attempt, in which others wrote beside it. */
    if (schedule_is_staged(&job->schedule))
        TRY(nodes_publish(ranks, job->partial.scratch));
    TRY(publish(job));
    uint64_t intact = 0;
    TRY(units_find_intact(&job->build, EARLIER_ATTEMPTS, job->fit.threads, job->resume.done, &intact));
    job->result.resumed_units += intact; /* beside those of its steps */
    return STATUS_OK;
}

status job_execute(file_job *job) {
    execution run = {.build = &job->build,
                     .resources = job->resources,
                     .fit = job->fit,
                     .done = job->resume.done,
                     .totals = &job->result.passes};
    TRY(passes_execute(&run, job_keeps_journal(job) || job->schedule.route == &sharded_route, &job->owner));
    return publish(job);
}

status job_check_shards(file_job *job) {
    uint64_t intact = 0;
    if (job->schedule.route != &sharded_route)
        return STATUS_OK;
    TRY(units_find_intact(&job->build, THIS_ATTEMPT, job->fit.threads, job->resume.done, &intact));
    for (uint64_t unit = 0; unit < job->schedule.unit_count; unit++)
        if (schedule_pass_of_unit(&job->schedule, unit)->writes_output && !bit_is_set(job->resume.done, unit))
            return fail(STATUS_FAILED, "a shard in %s did not read back as it was written",
                        job->partial.shards);
    return STATUS_OK;
}
