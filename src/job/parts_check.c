/* Plans every output of a --concat job before the long work, so that a refusal comes at once. */
#include "job/parts.h"
#include "job/stamp.h"

/* An input without the key has no `rowsort` attribute to go by, so its copy gets its time. */
static status check_keyless_output(file_job *job) {
    const run_settings *settings = job->settings;
    struct stat original, copy;
    job->result.skipped = settings->in_place;
    TRY(path_stat(job->input_path, &original));
    TRY(path_lstat(job->output_path, &copy));
    if (settings->in_place || !copy.st_mode)
        return STATUS_OK;
    job->result.skipped = settings->resume &&
                          file_mark_of(&original).modified == file_mark_of(&copy).modified &&
                          (job->process->spec->only || original.st_size == copy.st_size);
    if (job->result.skipped || (settings->force && !S_ISDIR(copy.st_mode)))
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT, "%s exists; add --force to replace it", job->output_path);
}

/* Inputs that are alike give the same warnings, and each is said once. */
static status collect_warnings(parts_run *run, const file_job *job) {
    text_list *said = &run->whole->plan.warnings;
    for (size_t i = 0; i < job->plan.warnings.count; i++) {
        if (text_list_has(said, job->plan.warnings.items[i]))
            continue;
        say("warning: %s: %s", job->input_path, job->plan.warnings.items[i]);
        TRY(text_list_add_once(&run->whole->owner, said, job->plan.warnings.items[i]));
    }
    return STATUS_OK;
}

static status check_part(parts_run *run, file_job *job) {
    const size_t number = job->part.number;
    TOGETHER(run->ranks, stop_check());
    if (job->part.inputs->parts[number].has_key) {
        TRY(job_plan_sort(job));
        ON_ROOT(run->ranks, collect_warnings(run, job));
    } else {
        ON_ROOT(run->ranks, check_keyless_output(job));
        ranks_broadcast(run->ranks, &job->result.skipped, sizeof job->result.skipped);
    }
    run->settled[number] = job->result.skipped;
    return STATUS_OK;
}

/* Whether the inputs are the outputs of one earlier run with these options, in the same order. */
static status find_sorted_in_place(file_job *job) {
    const concat_inputs *inputs = &job->joined;
    uint64_t digest = 0;
    job->result.skipped = job->settings->in_place && job->settings->resume;
    for (size_t i = 0; job->result.skipped && i < inputs->paths.count; i++) {
        stamp_findings found;
        if (!inputs->parts[i].has_key)
            continue;
        TRY(stamp_examine(job, inputs->paths.items[i], &found));
        digest = digest ? digest : found.joined_digest;
        job->result.skipped = found.same_options && found.joined_digest == digest &&
                              found.joined_files == inputs->paths.count && found.part == i;
    }
    return STATUS_OK;
}

static status describe_whole(parts_run *run) {
    IN_STAGE(STAGE_PLAN);
    file_job *job = run->whole;
    TRY_ALLOC(run->settled = pool_alloc(&job->owner, run->outputs->count, sizeof *run->settled));
    TRY(job_describe_joined(job, job->process->spec, false, &job->settings->inputs));
    return is_root(run->ranks) ? input_digest(&job->input, &job->digests) : STATUS_OK;
}

status parts_check(parts_run *run) {
    file_job *whole = run->whole;
    TOGETHER(run->ranks, describe_whole(run));
    /* Each output depends on the content of every input. */
    whole->joined.digest += whole->digests.sources + whole->digests.sample;
    ranks_broadcast(run->ranks, &whole->joined.digest, sizeof whole->joined.digest);
    ON_ROOT(run->ranks, find_sorted_in_place(whole));
    ranks_broadcast(run->ranks, &whole->result.skipped, sizeof whole->result.skipped);
    if (whole->result.skipped)
        return STATUS_OK;
    whole->plan.warnings = (text_list){0};
    bool all_settled = true;
    for (size_t i = 0; i < run->outputs->count; i++) {
        file_job job = parts_job(run, i);
        TRY(parts_end_job(run, &job, check_part(run, &job)));
        all_settled &= run->settled[i];
    }
    whole->result.skipped = all_settled;
    if (all_settled)
        return STATUS_OK;
    const text_list said = whole->plan.warnings;
    whole->plan.warnings = (text_list){0};
    whole->plan.is_divided = true;
    const status outcome = job_complete_plan(whole);
    whole->plan.warnings = said;
    return outcome;
}
