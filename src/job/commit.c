/* The output's name: whether it may be taken or is already this job's, and giving it to the finished output.
 */
#include "store/commit.h"

#include "base/printable.h"
#include "hdf5/outside.h"
#include "hdf5/reach.h"
#include "job/checksums.h"
#include "job/stamp.h"
#include "runtime/nodes.h"
#include "store/shards.h"

static status check_existing_output(file_job *job) {
    const run_settings *settings = job->settings;
    const char *path = job->output_path;
    struct stat facts;
    bool used = false;
    TRY(path_lstat(path, &facts));
    if (settings->in_place || !facts.st_mode)
        return STATUS_OK;
    if (job->input_path)
        TRY(input_uses(&job->input, path, &used));
    if (used)
        return fail(STATUS_BAD_INPUT, "the output %s holds data of the input %s; choose another", path,
                    job->input_path);
    TRY(path_stat(path, &facts));
    if (facts.st_mode && !S_ISREG(facts.st_mode))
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
    if (job->settings->in_place && job->settings->resume && !job->part.inputs)
        TRY(stamp_examine(job, job->input_path, &found));
    job->result.skipped = found.same_options;
    return STATUS_OK;
}

/* A kill just after the rename leaves the folder behind. One that could be resumed is another job's. */
static status tidy_after_skip(file_job *job) {
    if (job->settings->dry_run) {
        print("%s is already done, and would be skipped.\n", job->output_path);
        return STATUS_OK;
    }
    bool has_folder, has_plan, has_output;
    TRY(path_exists(job->partial.folder, &has_folder));
    TRY(path_exists(job->partial.plan, &has_plan));
    TRY(path_exists(job->partial.unfinished, &has_output));
    if (has_folder && !(has_plan && has_output) && partial_take(&job->partial, false) == STATUS_OK)
        partial_finish(&job->partial, false);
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

typedef struct shard_search {
    file_job *job;
    commit *how;
} shard_search;

static void spare_run(commit *how, uint64_t run) {
    for (size_t i = 0; i < how->replaced_run_count; i++)
        if (how->replaced_runs[i] == run)
            how->replaced_runs[i] = how->replaced_runs[--how->replaced_run_count];
}

static status replace_run(file_job *job, commit *how, uint64_t run) {
    spare_run(how, run);
    TRY(POOL_EXTEND(&job->owner, how->replaced_runs, how->replaced_run_count));
    how->replaced_runs[how->replaced_run_count++] = run;
    return STATUS_OK;
}

static status note_own_shard(void *context, const outside_use *use) {
    const shard_search *search = context;
    const char *folder = search->job->partial.shards_name, *name = path_name(use->file);
    const bool is_own = use->kind == OUTSIDE_SOURCE && name == use->file + strlen(folder) + 1 &&
                        strncmp(use->file, folder, strlen(folder)) == 0 && shard_run(name);
    return is_own ? replace_run(search->job, search->how, shard_run(name)) : STATUS_OK;
}

static status spare_used_shard(void *how, const outside_use *use) {
    spare_run(how, shard_run(path_name(use->file)));
    return STATUS_OK;
}

static status spare_reached_shard(void *how, const char *reached_path, const char *through) {
    (void)through;
    spare_run(how, shard_run(path_name(reached_path)));
    return STATUS_OK;
}

/* An input that is replaced in place takes its shards with it, unless the output still reads some. */
static status find_orphaned_shards(file_job *job, commit *how) {
    SCOPED_POOL(scope);
    input unfinished;
    TRY(outside_visit(&job->input, note_own_shard, &(shard_search){job, how}));
    TRY(input_open(&scope, job->partial.unfinished, &unfinished));
    return outside_visit(&unfinished, spare_used_shard, how);
}

/* An output that --force replaces takes its shards with it, unless the input reads some. */
static status find_replaced_shards(file_job *job, commit *how) {
    stamp_findings found;
    TRY(stamp_examine(job, job->output_path, &found));
    if (!found.sharded_run)
        return STATUS_OK;
    TRY(replace_run(job, how, found.sharded_run));
    return job->input_path ? reach_visit(&job->input, spare_reached_shard, how) : STATUS_OK;
}

static status describe_commit(file_job *job, commit *how) {
    const run_settings *settings = job->settings;
    *how = (commit){.replace = settings->force || settings->in_place,
                    .sync = !settings->no_sync,
                    .private = job_is_private(job),
                    .in_place = settings->in_place ? &job->input.bytes : NULL,
                    .shard_count =
                        job->schedule.route == &sharded_route ? count_written_units(&job->schedule) : 0};
    bool has_shards;
    TRY(path_exists(job->partial.final_shards, &has_shards));
    if (has_shards)
        TRY(settings->in_place ? find_orphaned_shards(job, how) : find_replaced_shards(job, how));
    for (size_t i = 0; how->replaced_run_count > 0 && i < settings->inputs.count; i++)
        spare_run(how, shard_run(path_name(settings->inputs.items[i])));
    return STATUS_OK;
}

status job_check_inputs(const file_job *job) {
    if (job->joined.files)
        TRY(joined_files_check_unchanged(job->joined.files));
    return job->input_path ? input_check_unchanged(&job->input, &job->digests) : STATUS_OK;
}

static status commit_output(file_job *job) {
    commit how;
    TRY(describe_commit(job, &how));
    TRY(partial_prepare_commit(&job->partial, &how)); /* first, or the input could change unseen meanwhile */
    const status unchanged = job_check_inputs(job);
    if (status_severity(unchanged) == STATUS_BAD_INPUT)
        job->resume.resumable = false;
    TRY(unchanged);
    job->part.pending = how;
    return job->part.inputs ? partial_set_aside(&job->partial) : partial_commit(&job->partial, &how);
}

/* This comes while the journal is still there, so that a stop loses no work. */
static status take_checksum(file_job *job) {
    if (!job->part.inputs)
        return job->is_intermediate ? checksum_store(&job->resources, &job->partial, !job->settings->no_sync)
                                    : STATUS_OK;
    const uint64_t sharded_run = job->schedule.route == &sharded_route ? job->build.run : 0;
    return checksum_unfinished(&job->resources, &job->partial, sharded_run, &job->part.checksum);
}

status job_commit(file_job *job) {
    TRY(take_checksum(job));
    /* The root rank's claim is enough from here, and NFS cannot remove a file that others hold open. */
    pool_free(&job->step_files);
    if (!is_root(job->resources.ranks))
        folder_hold_release(job->place);
    TOGETHER(job->resources.ranks, STATUS_OK);
    ON_ROOT(job->resources.ranks, commit_output(job));
    /* What runs next on these nodes must not find the old file. The job is done even if this fails. */
    if (!job->part.inputs)
        nodes_await_name(job->resources.ranks, job->output_path);
    return STATUS_OK;
}
