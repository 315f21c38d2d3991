/* Starts a job's output afresh, or from what an earlier attempt left. */
#include <fcntl.h>
#include <sys/random.h>

#include "job/plan_file.h"
#include "job/stamp.h"

static status choose_or_restore(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    file_job *job = context;
    const run_settings *settings = job->settings;
    const char *text = NULL;
    TRY(partial_take(&job->partial, settings->in_place || job_is_private(job)));
    job->resume.resumable = job->resume.resumed =
        true; /* until we know better, what is there is worth keeping */
    if (settings->resume)
        TRY(partial_read_plan(&job->owner, &job->partial, &text));
    const status restored = text ? plan_file_restore(job, text) : STATUS_BAD_INPUT;
    if (restored != STATUS_BAD_INPUT)
        return restored;
    if (text && !settings->force)
        return fail(STATUS_BAD_INPUT, "cannot resume from %s: %s; add --force to start afresh",
                    job->partial.folder, status_message());
    job->resume.resumable = job->resume.resumed = false;
    if (getrandom(&job->build.run, sizeof job->build.run, 0) != sizeof job->build.run)
        return fail_errno(STATUS_FAILED, "get", "a random name");
    job->build.run |= 1; /* 0 means none */
    TRY(partial_clear(&job->partial));
    const schedule_request request = job_request(job);
    return schedule_choose(&job->plan, &request, &job->schedule);
}

static status lay_out_afresh(file_job *job) {
    SCOPED_POOL(scope);
    if (schedule_is_staged(&job->schedule)) {
        raw_file scratch;
        TRY(raw_open(&scope, job->partial.scratch, O_WRONLY | O_CREAT | O_TRUNC, &scratch));
        TRY(raw_resize(&scratch, job->schedule.scratch_size));
        TRY(raw_reserve(&scratch, 0, job->schedule.scratch_size));
    }
    return job_keeps_journal(job) ? plan_file_store(job) : STATUS_OK;
}

static status note_done(void *context, const journal_entry *entry, const char *packed) {
    (void)packed;
    file_job *job = context;
    if (entry->unit >= job->schedule.unit_count || bit_is_set(job->resume.done, entry->unit))
        return STATUS_OK;
    const route_kind *route = job->schedule.route;
    bool intact = true;
    if (route->check_unit && schedule_pass_of_unit(&job->schedule, entry->unit)->writes_output)
        TRY(route->check_unit(&job->build, entry, &intact));
    if (!intact)
        return STATUS_OK;
    set_bit(job->resume.done, entry->unit);
    job->result.resumed_units++;
    return STATUS_OK;
}

static status read_journals(file_job *job) {
    SCOPED_BUFFER(packed);
    journal_cursor *cursors;
    size_t count;
    const journal_visitor visitor = {note_done, job, .boot = boot_identity(),
                                     .longest_piece = output_build_longest_piece(&job->build)};
    TRY(journal_find(&job->owner, job->partial.folder, job->build.run, &cursors, &count));
    for (size_t i = 0; i < count; i++) {
        job->build.attempt = (unsigned)max_u64(job->build.attempt, cursors[i].id.attempt + 1);
        TRY(journal_read(&cursors[i], &visitor, &packed));
    }
    return STATUS_OK;
}

static status prepare_folder(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    file_job *job = context;
    if (job->input_path)
        TRY(stamp_text(job, &job->owner, &job->build.stamp));
    if (job->schedule.route->prepare)
        TRY(job->schedule.route->prepare(&job->build, job->resume.resumed));
    return job->resume.resumed ? read_journals(job) : lay_out_afresh(job);
}

static status describe_build(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    /* Other nodes may not see work that is not synced. */
    job->build = (output_build){.plan = &job->plan,
                                .schedule = &job->schedule,
                                .ranks = ranks,
                                .partial = &job->partial,
                                .sync = !job->settings->no_sync,
                                .durable = !job->settings->no_sync || ranks->spans_nodes};
    TRY_ALLOC(job->build.addresses =
                  pool_alloc(&job->owner, job->plan.data_target_count, sizeof *job->build.addresses));
    return STATUS_OK;
}

static status join(file_job *job) {
    TRY(passes_fit_memory(&job->plan, &job->schedule, &job->resources,
                          job->resume.resumed ? "a batch of the stopped run" : "one row with its fields",
                          &job->fit));
    TRY_ALLOC(job->resume.done = pool_alloc(&job->owner, divide_up(job->schedule.unit_count, 8), 1));
    return is_root(job->resources.ranks) ? STATUS_OK : claim_join(job->partial.lock, &job->place->holder);
}

status job_begin(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    TOGETHER(ranks, describe_build(job));
    TRY(threads_run_on_root(ranks, choose_or_restore, job));
    ranks_broadcast(ranks, &job->resume.resumed, sizeof job->resume.resumed);
    TRY(schedule_share(ranks, &job->plan, &job->schedule));
    TOGETHER(ranks, join(job));
    TRY(threads_run_on_root(ranks, prepare_folder, job));
    ranks_broadcast(ranks, &job->build.run, sizeof job->build.run);
    ranks_broadcast(ranks, &job->build.attempt, sizeof job->build.attempt);
    ranks_broadcast(ranks, job->build.addresses, job->plan.data_target_count * sizeof *job->build.addresses);
    ranks_broadcast(ranks, job->resume.done, divide_up(job->schedule.unit_count, 8));
    return STATUS_OK;
}

status job_execute(file_job *job) {
    execution run = {.build = &job->build,
                     .resources = job->resources,
                     .fit = job->fit,
                     .done = job->resume.done,
                     .totals = &job->result.passes};
    return passes_execute(&run, job_keeps_journal(job), &job->owner);
}
