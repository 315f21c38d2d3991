/* The output's name: whether it may be taken or is already this job's, and giving it to the finished output.
 */
#include "store/commit.h"

#include "base/printable.h"
#include "hdf5/outside.h"
#include "hdf5/reach.h"
#include "job/checksums.h"
#include "job/parts.h"
#include "job/stamp.h"
#include "runtime/nodes.h"
#include "store/shards.h"

static status check_existing_output(file_job *job) {
    const job_settings *settings = job->settings;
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
    if (job->settings->in_place && job->settings->resume && !job->part.whole)
        TRY(stamp_examine(job, job->input_path, &found));
    job->result.skipped = found.same_options;
    return STATUS_OK;
}

/* A kill just after the rename leaves the folder behind. One that could be resumed is another job's. */
static status tidy_after_skip(file_job *job) {
    if (job->settings->dry_run) {
        if (!job->part.whole)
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
    for (size_t i = 0; i < how->replaced_set_count; i++)
        if (how->replaced_sets[i] == run)
            how->replaced_sets[i] = how->replaced_sets[--how->replaced_set_count];
}

static status replace_run(file_job *job, commit *how, uint64_t run) {
    spare_run(how, run);
    TRY(POOL_EXTEND(&job->owner, how->replaced_sets, how->replaced_set_count));
    how->replaced_sets[how->replaced_set_count++] = run;
    return STATUS_OK;
}

static status note_own_shard(void *context, const outside_use *use) {
    const shard_search *search = context;
    const char *folder = search->job->partial.shards_name, *name = path_name(use->file);
    const bool is_own = use->kind == OUTSIDE_SOURCE && name == use->file + strlen(folder) + 1 &&
                        strncmp(use->file, folder, strlen(folder)) == 0 && shard_set(name);
    return is_own ? replace_run(search->job, search->how, shard_set(name)) : STATUS_OK;
}

static status spare_used_shard(void *how, const outside_use *use) {
    spare_run(how, shard_set(path_name(use->file)));
    return STATUS_OK;
}

static status spare_reached_shard(void *how, const char *reached_path, const char *through) {
    (void)through;
    spare_run(how, shard_set(path_name(reached_path)));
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
    if (!found.shard_set)
        return STATUS_OK;
    TRY(replace_run(job, how, found.shard_set));
    return job->input_path ? reach_visit(&job->input, spare_reached_shard, how) : STATUS_OK;
}

status job_describe_commit(file_job *job, commit *how) {
    const job_settings *settings = job->settings;
    *how = (commit){.replace = settings->force || settings->in_place,
                    .sync = !settings->no_sync,
                    .private = job_is_private(job),
                    .in_place = settings->in_place ? &job->input.bytes : NULL,
                    .shard_count = job->schedule.route == &sharded_route ? count_written_units(&job->schedule)
                                                                         : job->part.is_sharded};
    bool has_shards;
    TRY(path_exists(job->partial.final_shards, &has_shards));
    if (has_shards)
        TRY(settings->in_place ? find_orphaned_shards(job, how) : find_replaced_shards(job, how));
    for (size_t i = 0; how->replaced_set_count > 0 && i < settings->inputs.count; i++)
        spare_run(how, shard_set(path_name(settings->inputs.items[i])));
    return STATUS_OK;
}

status job_check_inputs(const file_job *job) {
    if (job->joined.files)
        TRY(joined_files_check_unchanged(job->joined.files));
    return job->input_path ? input_check_unchanged(&job->input, &job->digests) : STATUS_OK;
}

static status commit_output(file_job *job) {
    commit how;
    TRY(job_describe_commit(job, &how));
    TRY(partial_prepare_commit(&job->partial, &how)); /* first, or the input could change unseen meanwhile */
    const status unchanged = job_check_inputs(job);
    if (status_severity(unchanged) == STATUS_BAD_INPUT)
        job->resume.resumable = false;
    TRY(unchanged);
    return partial_commit(&job->partial, &how);
}

status job_commit(file_job *job) {
    if (job->is_intermediate) /* while the journal is still there, so that a stop loses no work */
        TRY(checksum_store(&job->resources, &job->partial, !job->settings->no_sync));
    /* The root rank's claim is enough from here, and NFS cannot remove a file that others hold open. */
    TRY(job_release_steps(job, STATUS_OK));
    if (!is_root(job->resources.ranks))
        folder_hold_release(job->place);
    TOGETHER(job->resources.ranks, STATUS_OK);
    if (job->parts)
        return parts_commit(job->parts);
    ON_ROOT(job->resources.ranks, commit_output(job));
    /* What runs next on these nodes must not find the old file. The job is done even if this fails. */
    nodes_await_name(job->resources.ranks, job->output_path);
    return STATUS_OK;
}
