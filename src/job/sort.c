/* The jobs that write a file: sorting one, and generating one. */
#include <malloc.h>
#include <sys/file.h>

#include "batch/device.h"
#include "job/older_runs.h"
#include "plan/records.h"
#include "runtime/crash.h"
#include "target/target.h"
#include "verify/verify.h"

enum { LARGEST_SMALL_JOB = 64 << 20 };

static status verify_unfinished(file_job *job, const verification *check) {
    resources_free_buffers(&job->resources);
    /* What other threads have freed would otherwise stay with the process, beside the check's own memory. */
    if (!job->resources.ranks->one_thread)
        malloc_trim(0);
    const status outcome = verify_file(check, job->partial.unfinished);
    if (outcome != STATUS_WRONG_RESULT)
        return outcome;
    return fail(outcome, "the output failed its check and was discarded: %s", status_message());
}

static status build_and_commit(file_job *job) {
    const bool verifies = job->settings->verify && !job->part.inputs;
    const verification check = verifies ? job_verification(job) : (verification){0};
    TRY(job_run_steps(job));
    if (verifies)
        TRY(verify_prepare(&check));
    TRY(job_begin(job));
    TRY(job_execute(job));
    TOGETHER(job->resources.ranks, device_require());
    TRY(verifies ? verify_unfinished(job, &check) : job_check_shards(job));
    return job_commit(job);
}

static bool worth_keeping(const file_job *job, status outcome) {
    if (job->part.inputs && outcome == STATUS_OK)
        return true;
    if (!job->resume.resumable || outcome == STATUS_OK || outcome == STATUS_WRONG_RESULT)
        return false;
    return job->resume.resumed || outcome == STATUS_STOPPED ||
           (outcome == STATUS_FAILED && job->result.passes.units > 0);
}

static status check_outside(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    file_job *job = context;
    return plan_check_outside(&job->plan, job->output_path);
}

static status choose_how_to_rank(file_job *job) {
    const schedule_request request = job_request(job);
    bool by_steps = rows_are_long(&job->plan, &request);
    TRY(job_keep_choice_of_steps(job, &by_steps));
    return ranks_agree(job->resources.ranks, by_steps ? ranks_use_steps(&job->plan) : STATUS_OK);
}

status job_produce(file_job *job) {
    if (job->plan.spec.write_ranks && job->plan.key_count > 0)
        TRY(choose_how_to_rank(job));
    for (size_t i = 0; is_root(job->resources.ranks) && i < job->plan.warnings.count; i++)
        say("warning: %s: %s", job->input_path, job->plan.warnings.items[i]);
    if (job->settings->dry_run)
        return job_print_plan(job);
    const status outcome = build_and_commit(job);
    pool_free(&job->step_files);
    if (!is_root(job->resources.ranks) || !partial_is_held(&job->partial))
        return outcome;
    const bool keep = worth_keeping(job, outcome);
    partial_finish(&job->partial, keep);
    if (keep && outcome == STATUS_FAILED)
        status_set_message("%s; the finished work is kept in %s for --resume", status_message(),
                           job->partial.folder);
    return outcome;
}

static status open_input(file_job *job) {
    IN_STAGE(STAGE_PLAN);
    TRY(partial_name(&job->owner, job->output_path, job->place, &job->partial));
    if (job->spec->concat && !job->part.inputs)
        return concat_open(job->spec, !job->spec->intermediate, &job->owner, &job->settings->inputs,
                           &job->joined, &job->input);
    TRY(input_open(&job->owner, job->input_path, &job->input));
    if (job->part.inputs)
        TRY(concat_view_part(job->part.inputs, job->part.number, &job->input));
    /* A writer would go on writing the file that we replace. HDF5's writers hold this lock, where there are
     * locks. */
    if (job->settings->in_place && is_root(job->resources.ranks) &&
        flock(job->input.bytes.descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(STATUS_BAD_INPUT, "another program has %s open for writing; close it first",
                    job->input_path);
    return STATUS_OK;
}

static status describe_input(file_job *job) {
    IN_STAGE(STAGE_PLAN);
    TRY(concat_describe(job->spec, &job->input, &job->plan));
    if (job->spec->older)
        TRY(plan_warn(&job->plan, "an earlier release began this run, so it ends as with --leave /"));
    else
        job->plan_digest = plan_digest(&job->plan);
    TRY(plan_check_stale(&job->plan));
    return is_root(job->resources.ranks) ? input_digest(&job->input, &job->digests) : STATUS_OK;
}

static status open_and_describe(file_job *job) {
    TRY(open_input(job));
    return describe_input(job);
}

/* A small file may hold much data, compressed or in other files. */
static bool holds_little(const file_job *job) {
    return job->input.behind.count == 0 && plan_bytes(&job->plan) <= LARGEST_SMALL_JOB &&
           !plan_has_records(&job->plan);
}

/* Defers a job that does not fit its thread's share of the memory. */
static status defer_unless_it_fits(file_job *job) {
    const schedule_request request = job_request(job);
    sort_schedule schedule;
    memory_needs needs;
    job->deferred = rows_are_long(&job->plan, &request);
    if (job->deferred)
        return STATUS_OK;
    TRY(schedule_choose(&job->plan, &request, &schedule));
    TRY(passes_need_memory(&job->plan, &schedule, 1, &needs));
    job->deferred = memory_fitting_threads(&needs, job->resources.memory, 1) == 0 || job->plan.step_count > 0;
    return STATUS_OK;
}

status job_plan_sort(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    crash_blame(job->input_path);
    TRY(older_adopt_run(job, open_and_describe));
    TOGETHER(ranks, open_input(job));
    TRY(job_check_in_place(job));
    if (job->result.skipped)
        return STATUS_OK;
    TOGETHER(ranks, describe_input(job));
    job->deferred = ranks->one_thread && !holds_little(job);
    if (job->deferred)
        return STATUS_OK;
    TRY(job_check_output(job));
    if (job->result.skipped)
        return STATUS_OK;
    TRY(threads_run_on_root(ranks, check_outside, job));
    TRY(job_complete_plan(job));
    TOGETHER(ranks, plan_check_output_name(&job->plan, job->output_path));
    return ranks->one_thread ? defer_unless_it_fits(job) : STATUS_OK;
}

status job_sort(file_job *job) {
    TRY(job_plan_sort(job));
    return job->deferred || job->result.skipped ? STATUS_OK : job_produce(job);
}

static status describe_generation(file_job *job, const generate_spec *generate) {
    TRY(partial_name(&job->owner, job->output_path, job->place, &job->partial));
    return plan_generation(job->process->spec, generate, &job->owner, &job->plan);
}

status job_generate(file_job *job, const generate_spec *generate) {
    TOGETHER(job->resources.ranks, describe_generation(job, generate));
    TRY(job_check_output(job));
    return job_produce(job);
}
