/* Sorting one file, from its name to its output's. */
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/stage.h"
#include "job/stamp.h"
#include "verify/verify.h"

enum { LARGEST_SMALL_JOB = 64 << 20, BUFFERS_PER_ROW = 12 };

/* Sets work->skipped for an output that --resume finds finished. */
static status check_existing_output(file_job *job) {
    const command_options *options = job->process->options;
    const char *path = job->output_path;
    struct stat facts;
    if (options->in_place || lstat(path, &facts) != 0)
        return STATUS_OK;
    if (job->input_path && input_uses(&job->input, path))
        return fail(STATUS_BAD_INPUT, "the output %s holds data of the input %s; choose another", path,
                    job->input_path);
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "the output %s exists, and is not a plain file", path);
    stamp_findings found = {0};
    if (options->resume)
        TRY(stamp_examine(job, path, &found));
    job->skipped = found.same_job;
    if (job->skipped || options->force)
        return STATUS_OK;
    if (options->resume)
        return fail(
            STATUS_BAD_INPUT,
            "%s exists, but is not the result of this input and these options; add --force to replace it",
            path);
    return fail(STATUS_BAD_INPUT, "%s exists; add --force to replace it", path);
}

static status check_already_in_place(file_job *job) {
    stamp_findings found = {0};
    if (job->process->options->in_place && job->process->options->resume)
        TRY(stamp_examine(job, job->input_path, &found));
    job->skipped = found.same_options;
    return STATUS_OK;
}

/* A kill just after the rename leaves the folder behind. */
static status tidy_after_skip(file_job *job) {
    if (job->process->options->dry_run) {
        printf("%s is already done, and would be skipped.\n", job->output_path);
    } else if (access(job->partial.folder, F_OK) == 0 && access(job->partial.unfinished, F_OK) != 0) {
        if (partial_take(&job->partial, false) == STATUS_OK)
            partial_finish(&job->partial, false);
    }
    return STATUS_OK;
}

/* The shards of an output that is replaced go with it, unless the input needs them. */
static status find_replaced_shards(const file_job *job, uint64_t *run) {
    stamp_findings found = {0};
    if (access(job->partial.final_shards, F_OK) == 0 && !job->process->options->in_place)
        TRY(stamp_examine(job, job->output_path, &found));
    char name[32];
    snprintf(name, sizeof name, "%016" PRIx64, found.sharded_run);
    *run = found.sharded_run;
    const text_list *needed[] = {&job->process->options->inputs, &job->input.behind,
                                 &job->plan.linked_files};
    for (size_t list = 0; list < sizeof needed / sizeof(text_list *); list++)
        for (size_t i = 0; i < needed[list]->count; i++)
            *run = strstr(needed[list]->items[i], name) ? 0 : *run;
    return STATUS_OK;
}

static status commit_output(file_job *job) {
    const command_options *options = job->process->options;
    commit how = {.replace = options->force || options->in_place,
                  .sync = !options->no_sync,
                  .private = job_is_private(job),
                  .in_place = options->in_place ? &job->input : NULL};
    TRY(find_replaced_shards(job, &how.replaced_run));
    TRY(partial_prepare_commit(&job->partial, &how)); /* first, or the input could change unseen meanwhile */
    if (job->input_path && input_check_unchanged(&job->input, job->behind_digest) != STATUS_OK) {
        job->resumable = false;
        return STATUS_BAD_INPUT;
    }
    return partial_commit(&job->partial, &how);
}

static status build_and_commit(file_job *job) {
    const bool verifies = job->process->options->verify;
    bool on_gpu;
    if (verifies)
        TRY(verify_prepare(job));
    TRY(job_begin(job));
    TRY(job_execute(job));
    TOGETHER(job->ranks, process_device(job->process, &on_gpu));
    if (verifies)
        TRY(verify_unfinished(job));
    /* The leader's claim is enough from here, and NFS cannot remove a file that others hold open. */
    if (!is_root(job->ranks))
        folder_hold_release(job->place);
    TOGETHER(job->ranks, STATUS_OK);
    ON_ROOT(job->ranks, commit_output(job));
    return STATUS_OK;
}

static bool worth_keeping(const file_job *job, status outcome) {
    if (!job->resumable || outcome == STATUS_OK || outcome == STATUS_WRONG_RESULT)
        return false;
    return job->resumed || outcome == STATUS_STOPPED || (outcome == STATUS_FAILED && job->units_now > 0);
}

static status decide_whether_to_skip(file_job *job, status (*check)(file_job *)) {
    ON_ROOT(job->ranks, check(job));
    ranks_broadcast(job->ranks, &job->skipped, sizeof job->skipped);
    if (job->skipped)
        ON_ROOT(job->ranks, tidy_after_skip(job));
    return STATUS_OK;
}

static status check_outside(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_PLAN);
    file_job *job = context;
    return plan_check_outside(&job->plan, job->output_path);
}

status job_produce(file_job *job) {
    TRY(decide_whether_to_skip(job, check_existing_output));
    if (job->skipped)
        return STATUS_OK;
    if (job->input_path) {
        TRY(threads_run_on_root(job->ranks, check_outside, job));
        TRY(job_complete_plan(job));
    }
    for (size_t i = 0; is_root(job->ranks) && i < job->plan.warnings.count; i++)
        say("warning: %s: %s", job->input_path, job->plan.warnings.items[i]);
    if (job->process->options->dry_run)
        return job_print_plan(job);
    const status outcome = build_and_commit(job);
    if (!is_root(job->ranks) || !partial_is_held(&job->partial))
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
    TRY(input_open(&job->owner, job->input_path, &job->input));
    /* A writer would go on writing the file that we replace. HDF5's writers hold this lock, where there are
     * locks. */
    if (job->process->options->in_place && is_root(job->ranks) &&
        flock(job->input.bytes.descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(STATUS_BAD_INPUT, "another program has %s open for writing; close it first",
                    job->input_path);
    return STATUS_OK;
}

static status describe_input(file_job *job) {
    IN_STAGE(STAGE_PLAN);
    TRY(plan_describe(job->process->options, &job->input, &job->plan));
    job->behind_digest = input_behind_digest(&job->input);
    return STATUS_OK;
}

/* A small file may hold much data, compressed or in other files. */
static bool suits_one_thread(const file_job *job) {
    const sort_plan *plan = &job->plan;
    uint64_t largest = plan->survey.longest * (plan_item_bytes(plan) + sizeof(int64_t));
    for (size_t c = 0; c < plan->column_count; c++)
        largest = max_u64(largest, array_chunk_bytes(&plan->columns[c].data));
    return job->input.behind.count == 0 && plan_bytes(plan) <= LARGEST_SMALL_JOB &&
           largest * BUFFERS_PER_ROW <= job->memory;
}

status job_sort(file_job *job) {
    TOGETHER(job->ranks, open_input(job));
    TRY(decide_whether_to_skip(job, check_already_in_place));
    if (job->skipped)
        return STATUS_OK;
    TOGETHER(job->ranks, describe_input(job));
    job->deferred = job->ranks->one_thread && !suits_one_thread(job);
    return job->deferred ? STATUS_OK : job_produce(job);
}
