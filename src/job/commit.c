/* The output's name: whether it may be taken or is already this job's, and giving it to the finished output.
 */
#include <inttypes.h>
#include <unistd.h>

#include "job/stamp.h"

static status check_existing_output(file_job *job) {
    const run_settings *settings = job->settings;
    const char *path = job->output_path;
    struct stat facts;
    if (settings->in_place || lstat(path, &facts) != 0)
        return STATUS_OK;
    if (job->input_path && input_uses(&job->input, path))
        return fail(STATUS_BAD_INPUT, "the output %s holds data of the input %s; choose another", path,
                    job->input_path);
    if (stat(path, &facts) == 0 && !S_ISREG(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "the output %s exists, and is not a plain file", path);
    stamp_findings found = {0};
    if (settings->resume)
        TRY(stamp_examine(job, path, &found));
    job->result.skipped = found.same_job;
    if (job->result.skipped || settings->force)
        return STATUS_OK;
    if (settings->resume)
        return fail(
            STATUS_BAD_INPUT,
            "%s exists, but is not the result of this input and these options; add --force to replace it",
            path);
    return fail(STATUS_BAD_INPUT, "%s exists; add --force to replace it", path);
}

static status check_already_in_place(file_job *job) {
    stamp_findings found = {0};
    if (job->settings->in_place && job->settings->resume)
        TRY(stamp_examine(job, job->input_path, &found));
    job->result.skipped = found.same_options;
    return STATUS_OK;
}

/* A kill just after the rename leaves the folder behind. */
static status tidy_after_skip(file_job *job) {
    if (job->settings->dry_run) {
        printf("%s is already done, and would be skipped.\n", job->output_path);
    } else if (access(job->partial.folder, F_OK) == 0 && access(job->partial.unfinished, F_OK) != 0) {
        if (partial_take(&job->partial, false) == STATUS_OK)
            partial_finish(&job->partial, false);
    }
    return STATUS_OK;
}

static status decide_whether_to_skip(file_job *job, status (*check)(file_job *)) {
    ON_ROOT(job->resources.ranks, check(job));
    ranks_broadcast(job->resources.ranks, &job->result.skipped, sizeof job->result.skipped);
    if (job->result.skipped)
        ON_ROOT(job->resources.ranks, tidy_after_skip(job));
    return STATUS_OK;
}

status job_check_output(file_job *job) {
    return decide_whether_to_skip(job, check_existing_output);
}

status job_check_in_place(file_job *job) {
    return decide_whether_to_skip(job, check_already_in_place);
}

/* The shards of an output that is replaced go with it, unless the input needs them. */
static status find_replaced_shards(const file_job *job, uint64_t *run) {
    stamp_findings found = {0};
    if (access(job->partial.final_shards, F_OK) == 0 && !job->settings->in_place)
        TRY(stamp_examine(job, job->output_path, &found));
    char name[32];
    snprintf(name, sizeof name, "%016" PRIx64, found.sharded_run);
    *run = found.sharded_run;
    const text_list *needed[] = {&job->settings->inputs, &job->input.behind, &job->plan.linked_files};
    for (size_t list = 0; list < sizeof needed / sizeof(text_list *); list++)
        for (size_t i = 0; i < needed[list]->count; i++)
            *run = strstr(needed[list]->items[i], name) ? 0 : *run;
    return STATUS_OK;
}

static status commit_output(file_job *job) {
    const run_settings *settings = job->settings;
    commit how = {.replace = settings->force || settings->in_place,
                  .sync = !settings->no_sync,
                  .private = job_is_private(job),
                  .in_place = settings->in_place ? &job->input : NULL};
    TRY(find_replaced_shards(job, &how.replaced_run));
    TRY(partial_prepare_commit(&job->partial, &how)); /* first, or the input could change unseen meanwhile */
    if (job->input_path && input_check_unchanged(&job->input, job->behind_digest) != STATUS_OK) {
        job->resume.resumable = false;
        return STATUS_BAD_INPUT;
    }
    return partial_commit(&job->partial, &how);
}

status job_commit(file_job *job) {
    /* The root rank's claim is enough from here, and NFS cannot remove a file that others hold open. */
    if (!is_root(job->resources.ranks))
        folder_hold_release(job->place);
    TOGETHER(job->resources.ranks, STATUS_OK);
    ON_ROOT(job->resources.ranks, commit_output(job));
    return STATUS_OK;
}
