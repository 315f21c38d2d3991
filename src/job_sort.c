/* Sorting one file, from its name to its output's. */
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "stage.h"
#include "stamp.h"
#include "verify.h"

enum { LARGEST_SMALL_JOB = 64 << 20, BUFFERS_PER_ROW = 12 };

/* Sets work->skipped for an output that --resume finds finished. */
static status check_existing_output(job *work) {
    const options *given = work->process->given;
    const char *path = work->output_path;
    struct stat facts;
    if (given->in_place || lstat(path, &facts) != 0)
        return STATUS_OK;
    if (work->input_path && input_uses(&work->input, path))
        return fail(STATUS_BAD_INPUT, "the output %s holds data of the input %s; choose another", path,
                    work->input_path);
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "the output %s exists, and is not a plain file", path);
    stamp_findings found = {0};
    if (given->resume)
        TRY(stamp_examine(work, path, &found));
    work->skipped = found.same_job;
    if (work->skipped || given->force)
        return STATUS_OK;
    if (given->resume)
        return fail(
            STATUS_BAD_INPUT,
            "%s exists, but is not the result of this input and these options; add --force to replace it",
            path);
    return fail(STATUS_BAD_INPUT, "%s exists; add --force to replace it", path);
}

static status check_already_in_place(job *work) {
    stamp_findings found = {0};
    if (work->process->given->in_place && work->process->given->resume)
        TRY(stamp_examine(work, work->input_path, &found));
    work->skipped = found.same_options;
    return STATUS_OK;
}

/* A kill just after the rename leaves the folder behind. */
static status tidy_after_skip(job *work) {
    if (work->process->given->dry_run) {
        printf("%s is already done, and would be skipped.\n", work->output_path);
    } else if (access(work->partial.folder, F_OK) == 0 && access(work->partial.unfinished, F_OK) != 0) {
        if (partial_take(&work->partial, false) == STATUS_OK)
            partial_finish(&work->partial, false);
    }
    return STATUS_OK;
}

/* The shards of an output that is replaced go with it, unless the input needs them. */
static status find_replaced_shards(const job *work, uint64_t *run) {
    stamp_findings found = {0};
    if (access(work->partial.final_shards, F_OK) == 0 && !work->process->given->in_place)
        TRY(stamp_examine(work, work->output_path, &found));
    char name[32];
    snprintf(name, sizeof name, "%016" PRIx64, found.sharded_run);
    *run = found.sharded_run;
    const text_list *needed[] = {&work->process->given->inputs, &work->input.behind,
                                 &work->plan.linked_files};
    for (size_t list = 0; list < sizeof needed / sizeof(text_list *); list++)
        for (size_t i = 0; i < needed[list]->count; i++)
            *run = strstr(needed[list]->items[i], name) ? 0 : *run;
    return STATUS_OK;
}

static status commit_output(job *work) {
    const options *given = work->process->given;
    commit how = {.replace = given->force || given->in_place,
                  .sync = !given->no_sync,
                  .private = job_is_private(work),
                  .in_place = given->in_place ? &work->input : NULL};
    TRY(find_replaced_shards(work, &how.replaced_run));
    TRY(partial_prepare_commit(&work->partial, &how)); /* first, or the input could change unseen meanwhile */
    if (work->input_path && input_check_unchanged(&work->input, work->behind_digest) != STATUS_OK) {
        work->resumable = false;
        return STATUS_BAD_INPUT;
    }
    return partial_commit(&work->partial, &how);
}

static status build_and_commit(job *work) {
    const bool verifies = work->process->given->verify;
    bool on_gpu;
    if (verifies)
        TRY(verify_prepare(work));
    TRY(job_begin(work));
    TRY(job_execute(work));
    TOGETHER(work->ranks, runner_device(work->process, &on_gpu));
    if (verifies)
        TRY(verify_unfinished(work));
    /* The leader's claim is enough from here, and NFS cannot remove a file that others hold open. */
    if (!team_leads(work->ranks))
        workplace_leave(work->place);
    TOGETHER(work->ranks, STATUS_OK);
    LEADER(work->ranks, commit_output(work));
    return STATUS_OK;
}

static bool worth_keeping(const job *work, status outcome) {
    if (!work->resumable || outcome == STATUS_OK || outcome == STATUS_WRONG_RESULT)
        return false;
    return work->resumed || outcome == STATUS_STOPPED || (outcome == STATUS_FAILED && work->units_now > 0);
}

static status decide_whether_to_skip(job *work, status (*check)(job *)) {
    LEADER(work->ranks, check(work));
    team_broadcast(work->ranks, &work->skipped, sizeof work->skipped);
    if (work->skipped)
        LEADER(work->ranks, tidy_after_skip(work));
    return STATUS_OK;
}

static status check_outside(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_PLAN);
    job *work = context;
    return plan_check_outside(&work->plan, work->output_path);
}

status job_produce(job *work) {
    TRY(decide_whether_to_skip(work, check_existing_output));
    if (work->skipped)
        return STATUS_OK;
    if (work->input_path) {
        TRY(crew_run_on_leader(work->ranks, check_outside, work));
        TRY(job_complete_plan(work));
    }
    for (size_t i = 0; team_leads(work->ranks) && i < work->plan.warnings.count; i++)
        say("warning: %s: %s", work->input_path, work->plan.warnings.items[i]);
    if (work->process->given->dry_run)
        return job_print_plan(work);
    const status outcome = build_and_commit(work);
    if (!team_leads(work->ranks) || !partial_is_held(&work->partial))
        return outcome;
    const bool keep = worth_keeping(work, outcome);
    partial_finish(&work->partial, keep);
    if (keep && outcome == STATUS_FAILED)
        status_set_message("%s; the finished work is kept in %s for --resume", status_message(),
                           work->partial.folder);
    return outcome;
}

static status open_input(job *work) {
    IN_STAGE(STAGE_PLAN);
    TRY(partial_name(&work->owner, work->output_path, work->place, &work->partial));
    TRY(input_open(&work->owner, work->input_path, &work->input));
    /* A writer would go on writing the file that we replace. HDF5's writers hold this lock, where there are
     * locks. */
    if (work->process->given->in_place && team_leads(work->ranks) &&
        flock(work->input.bytes.descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail(STATUS_BAD_INPUT, "another program has %s open for writing; close it first",
                    work->input_path);
    return STATUS_OK;
}

static status describe_input(job *work) {
    IN_STAGE(STAGE_PLAN);
    TRY(plan_describe(work->process->given, &work->input, &work->plan));
    work->behind_digest = input_behind_digest(&work->input);
    return STATUS_OK;
}

/* A small file may hold much data, compressed or in other files. */
static bool suits_one_thread(const job *work) {
    const plan *steps = &work->plan;
    uint64_t largest = steps->survey.longest * (plan_item_bytes(steps) + sizeof(int64_t));
    for (size_t c = 0; c < steps->column_count; c++)
        largest = max_u64(largest, array_chunk_bytes(&steps->columns[c].data));
    return work->input.behind.count == 0 && plan_bytes(steps) <= LARGEST_SMALL_JOB &&
           largest * BUFFERS_PER_ROW <= work->memory;
}

status job_sort(job *work) {
    TOGETHER(work->ranks, open_input(work));
    TRY(decide_whether_to_skip(work, check_already_in_place));
    if (work->skipped)
        return STATUS_OK;
    TOGETHER(work->ranks, describe_input(work));
    work->deferred = work->ranks->one_thread && !suits_one_thread(work);
    return work->deferred ? STATUS_OK : job_produce(work);
}
