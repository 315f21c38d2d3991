/* The jobs that write a file: sorting one, and generating one. */
#include <malloc.h>
#include <sys/file.h>

#include "batch/device.h"
#include "hdf5/outside.h"
#include "job/older_runs.h"
#include "job/parts.h"
#include "plan/matches.h"
#include "plan/moves/records.h"
#include "runtime/crash.h"
#include "target/target.h"
#include "verify/verify.h"

enum { LARGEST_SMALL_JOB = 64 << 20 };

static status check_unfinished(file_job *job, const verification *check) {
    const file_job *writer = job->host ? job->host : job;
    TRY(job_sort_written_ranking(job, writer->partial.unfinished));
    return writer->parts ? parts_verify(writer->parts, job, check)
                         : verify_file(check, writer->partial.unfinished);
}

static status check_match(file_job *match) {
    match->resources = match->host->resources;
    verification check = job_verification(match);
    check.warnings = &match->host->plan.warnings;
    const status outcome = check_unfinished(match, &check);
    pool_free(&match->step_files);
    return outcome;
}

static status prepare_check(file_job *job) {
    const verification check = job_verification(job);
    return verify_prepare(&check);
}

static status verify_unfinished(file_job *job, const verification *check) {
    resources_free_buffers(&job->resources);
    /* What other threads have freed would otherwise stay with the process, beside the check's own memory. */
    if (!job->resources.ranks->one_thread)
        malloc_trim(0);
    status outcome = job->matches ? job_each_sort(job, check_match) : STATUS_OK;
    if (outcome == STATUS_OK)
        outcome = check_unfinished(job, check);
    if (outcome != STATUS_WRONG_RESULT)
        return outcome;
    return fail(outcome, "%s discarded: %s",
                job->parts ? "the outputs failed their check and were"
                           : "the output failed its check and was",
                status_message());
}

static status build_and_commit(file_job *job) {
    const bool verifies = job->settings->verify;
    const verification check = verifies ? job_verification(job) : (verification){0};
    TRY(job->matches ? matches_run_steps(job) : job_run_steps(job));
    if (verifies)
        TRY(job_each_sort(job, prepare_check));
    if (job->parts)
        TRY(parts_divide(job->parts));
    TRY(job_begin(job));
    TRY(job_execute(job));
    TOGETHER(job->resources.ranks, device_require());
    TRY(verifies ? verify_unfinished(job, &check) : job_check_shards(job));
    return job_commit(job);
}

static bool worth_keeping(const file_job *job, status outcome) {
    if (!job->resume.resumable || outcome == STATUS_OK || outcome == STATUS_WRONG_RESULT)
        return false;
    return job->resume.resumed || outcome == STATUS_STOPPED ||
           (outcome == STATUS_FAILED && job->result.passes.units > 0);
}

static status check_own_outside(file_job *job) {
    return plan_check_outside(&job->plan, job->output_path);
}

static status note_use(void *any, const outside_use *use) {
    (void)use;
    *(bool *)any = true;
    return STATUS_OK;
}

/* It opens every dataset, so many matches first ask whether there is anything to check. */
static status check_outside(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    file_job *job = context;
    bool any = !job->matches;
    TRY(any ? STATUS_OK : outside_visit(&job->input, note_use, &any));
    return any ? job_each_sort(job, check_own_outside) : STATUS_OK;
}

static status check_output_name(file_job *job) {
    return plan_check_output_name(&job->plan, job->output_path);
}

static status choose_how_to_rank(file_job *job) {
    if (!job->plan.spec.write_ranks || job->plan.key_count == 0)
        return STATUS_OK;
    const schedule_request request = job_request(job);
    TOGETHER(job->resources.ranks, plan_task(&job->plan, &job->task));
    bool are_long = rows_are_long(&job->task, &request);
    if (!groups_lie_apart(&job->plan) && !job->host) /* a match's result is a step's either way */
        TRY(job_keep_choice_of_steps(job, &are_long));
    const bool by_steps = are_long || groups_lie_apart(&job->plan);
    return ranks_agree(job->resources.ranks, by_steps ? ranking_use_steps(&job->plan, are_long) : STATUS_OK);
}

static status produce(file_job *job) {
    TRY(job_each_sort(job, choose_how_to_rank));
    for (size_t i = job->said_warnings; is_root(job->resources.ranks) && i < job->plan.warnings.count; i++)
        say("warning: %s: %s", job->input_path, job->plan.warnings.items[i]);
    return job->settings->dry_run ? job_each_sort(job, job_print_plan) : build_and_commit(job);
}

status job_leave_folder(file_job *job, status outcome) {
    outcome = job_release_steps(job, outcome);
    if (!is_root(job->resources.ranks) || !partial_is_held(&job->partial))
        return outcome;
    const bool keep = job->resume.is_kept = worth_keeping(job, outcome);
    partial_finish(&job->partial, keep);
    if (keep && outcome == STATUS_FAILED)
        status_set_message("%s; the finished work is kept in %s for --resume", status_message(),
                           job->partial.folder);
    return outcome;
}

status job_produce(file_job *job) {
    return job_leave_folder(job, produce(job));
}

static status open_input(file_job *job) {
    IN_STAGE(STAGE_PLAN);
    TRY(partial_name(&job->owner, job->output_path, job->place, &job->partial));
    const text_list own = {&job->input_path, 1};
    TRY(job->part.whole
            ? job_find_part_matches(job)
            : job_find_matches(job, job->spec, job->spec->concat ? &job->settings->inputs : &own, false));
    if (job->matches)
        return job_each_sort(job, open_input);
    if (job->spec->concat && !job->part.whole)
        return concat_open(job->spec, true, &job->owner, &job->settings->inputs, &job->joined, &job->input);
    TRY(input_open(&job->owner, job->input_path, &job->input));
    if (job->part.whole)
        TRY(concat_view_part(&job->part.whole->joined, job->part.number, &job->input));
    /* A writer would go on writing the file that we replace. HDF5's writers hold this lock, where there are
     * locks. */
    if (job->settings->in_place && is_root(job->resources.ranks) &&
        flock(job->input.bytes.descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(STATUS_BAD_INPUT, "another program has %s open for writing; close it first",
                    job->input_path);
    return STATUS_OK;
}

static status describe_sort(file_job *job) {
    IN_STAGE(STAGE_PLAN);
    TRY(concat_describe(job->spec, &job->input, &job->plan));
    if (job->spec->older)
        TRY(plan_warn(&job->plan, "an earlier release began this run, so it ends as with --leave /"));
    else
        job->plan_digest = plan_digest(&job->plan);
    return plan_check_stale(&job->plan);
}

static status describe_input(file_job *job) {
    TRY(job_each_sort(job, describe_sort));
    IN_STAGE(STAGE_PLAN);
    TRY(job->matches ? job_join_matches(job, job->spec) : STATUS_OK);
    return is_root(job->resources.ranks) ? input_digest(&job->input, &job->digests) : STATUS_OK;
}

status job_describe_input(file_job *job) {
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
    TRY(plan_task(&job->plan, &job->task));
    job->deferred = rows_are_long(&job->task, &request);
    if (job->deferred)
        return STATUS_OK;
    TRY(schedule_choose(&job->task, &request, &schedule));
    TRY(passes_need_memory(&job->task, &schedule, 1, &needs));
    job->deferred = memory_fitting_threads(&needs, job->resources.memory, 1) == 0 || job->plan.step_count > 0;
    return STATUS_OK;
}

status job_plan_sort(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    crash_blame(job->input_path);
    job->deferred = ranks->one_thread && spec_may_match(job->spec);
    if (job->deferred)
        return STATUS_OK;
    TRY(older_adopt_run(job, job_describe_input));
    /* This comes first, since a key's * may match nothing in its own result. */
    TOGETHER(ranks, partial_name(&job->owner, job->output_path, job->place, &job->partial));
    TRY(job_check_in_place(job));
    if (job->result.skipped)
        return STATUS_OK;
    TOGETHER(ranks, open_input(job));
    TOGETHER(ranks, describe_input(job));
    job->deferred = ranks->one_thread && !holds_little(job);
    if (job->deferred)
        return STATUS_OK;
    TRY(job_check_output(job));
    if (job->result.skipped)
        return STATUS_OK;
    TRY(threads_run_on_root(ranks, check_outside, job));
    status outcome = job_complete_plan(job);
    if (outcome == STATUS_OK && !job->deferred)
        outcome = ranks_agree(ranks, job_each_sort(job, check_output_name));
    if (outcome != STATUS_OK)
        return job_leave_folder(job, outcome);
    return ranks->one_thread && !job->deferred ? defer_unless_it_fits(job) : STATUS_OK;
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
