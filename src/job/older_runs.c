#include "job/older_runs.h"

#include "job/older.h"
#include "job/stamp.h"

/* `stored` is the job in plan.json, or NULL for a run that was stopped in its steps. */
static status find_work(file_job *trial, const json_t *stored, bool *found) {
    for (int corrected = 0; !*found && corrected < 2; corrected++) {
        trial->plan_digest = (uint64_t)corrected;
        json_auto_t *identity = stamp_identity(trial);
        if (!stored)
            TRY(job_has_steps(trial, found));
        else
            *found = json_equal(json_object_get(stored, "options"), json_object_get(identity, "options")) &&
                     json_is_true(json_object_get(stored, "corrected")) == corrected &&
                     older_same_input(stored, identity);
    }
    return STATUS_OK;
}

typedef struct adoption {
    bool found;
    int candidate;
    uint64_t plan_digest;
} adoption;

static status try_candidate(const file_job *job, status (*describe)(file_job *), const json_t *stored,
                            adoption *chosen) {
    file_job trial = *job;
    trial.owner = (pool){0};
    status outcome = older_candidate(&trial.owner, job->spec, chosen->candidate, &trial.spec);
    if (outcome == STATUS_OK)
        outcome = describe(&trial);
    if (outcome == STATUS_OK)
        outcome = find_work(&trial, stored, &chosen->found);
    chosen->plan_digest = trial.plan_digest;
    pool_free(&trial.owner);
    return status_severity(outcome) == STATUS_BAD_INPUT ? STATUS_OK : outcome;
}

static status read_stored(pool *owner, const partial *folder, json_t **stored) {
    const char *text = NULL;
    bool exists;
    TRY(path_exists(folder->plan, &exists));
    if (exists)
        TRY(partial_read_plan(owner, folder, &text));
    *stored = text ? json_loads(text, 0, NULL) : NULL;
    return STATUS_OK;
}

static status find_run(const file_job *job, status (*describe)(file_job *), adoption *chosen) {
    SCOPED_POOL(scope);
    partial folder;
    json_auto_t *stored = NULL;
    bool has_spill;
    TRY(partial_name(&scope, job->output_path, NULL, &folder));
    TRY(read_stored(&scope, &folder, &stored));
    TRY(path_exists(folder.spill, &has_spill));
    const json_t *earlier = json_object_get(stored, "job");
    if (earlier ? json_object_get(earlier, "plan") != NULL : !has_spill)
        return STATUS_OK;
    for (int c = 0; !chosen->found && c < OLDER_CANDIDATES; c++) {
        chosen->candidate = c;
        TRY(try_candidate(job, describe, earlier, chosen));
    }
    return STATUS_OK;
}

static status adopt(file_job *job, adoption *chosen) {
    const rank_group *ranks = job->resources.ranks;
    ranks_broadcast(ranks, chosen, sizeof *chosen);
    if (!chosen->found)
        return STATUS_OK;
    job->plan_digest = chosen->plan_digest;
    return ranks_agree(ranks, older_candidate(&job->owner, job->spec, chosen->candidate, &job->spec));
}

status older_adopt_run(file_job *job, status (*describe)(file_job *job)) {
    adoption chosen = {0};
    /* A job with several outputs goes by its manifest. */
    if (!job->settings->resume || job->part.whole || job->parts)
        return STATUS_OK;
    ON_ROOT(job->resources.ranks, find_run(job, describe, &chosen));
    return adopt(job, &chosen);
}

static status find_manifest(const file_job *job, const partial *folder, adoption *chosen) {
    SCOPED_POOL(scope);
    json_auto_t *stored = NULL;
    TRY(read_stored(&scope, folder, &stored));
    chosen->candidate =
        older_match_options(job->spec, json_object_get(json_object_get(stored, "command"), "options"));
    chosen->found = json_integer_value(json_object_get(stored, "manifest_format")) == 1 &&
                    chosen->candidate < OLDER_CANDIDATES;
    return STATUS_OK;
}

status older_adopt_manifest(file_job *job, const partial *folder) {
    adoption chosen = {0};
    if (job->settings->resume)
        ON_ROOT(job->resources.ranks, find_manifest(job, folder, &chosen));
    return adopt(job, &chosen);
}

status older_drop_sorted(const file_job *job, const partial *folder) {
    bool has_sorted;
    if (!job->spec->older)
        return partial_clear(folder);
    TRY(path_exists(folder->spill, &has_sorted));
    if (has_sorted)
        remark("an earlier release began this run, and its sorting starts over");
    return partial_remove_spill(folder);
}
