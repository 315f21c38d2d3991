/* Runs a plan's steps, plan/steps.h says what they are. One whose results fit no memory is a job of its own.
 *
 * Their files are in a folder that is named after the input and the options, so no other job's can be taken
 * for them. A step's file gets its name once it is whole, and a later attempt believes it only if its
 * checksum matches. That also tells whether a crash has lost data that was not synced. */
#include "plan/steps.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "job/checksums.h"
#include "job/held_steps.h"
#include "job/plan_file.h"
#include "job/stamp.h"
#include "plan/moves/records.h"
#include "plan/rows/offsets.h"
#include "runtime/nodes.h"
#include "runtime/threads.h"
#include "store/spill.h"
#include "target/target.h"

/* A smaller step is done again sooner than it is synced. */
enum { SMALLEST_SYNCED_STEP = 16 << 20 };

typedef struct step_job {
    file_job job;
    job_settings settings;
    folder_hold place;
    plan_step *step;
    waiting_place held_in; /* WAITS_NOWHERE if its results are a file */
} step_job;

/* The results are only ever read as bytes, so their datasets have no more of a type than a size. */
static status add_target(sort_plan *plan, size_t number, const step_result *result) {
    H5_LOCKED;
    output_target target = {.layout = result->stored, .fate = TARGET_ADDED};
    target_source source = result->source;
    if (!source.kind)
        source.kind = source.is_column ? &column_targets : &index_targets;
    TRY_ALLOC(target.layout.place.path = pool_format(plan->owner, "/%zu", number));
    TRY(type_adopt(H5Tcreate(H5T_OPAQUE, target.layout.element_size), "a type", &target.layout.type));
    return plan_add_target(plan, &target, source, true);
}

static status add_targets(step_job *child) {
    sort_plan *plan = &child->job.plan;
    if (plan->out_shape.dims == 0)
        plan->out_shape = plan->shape;
    for (size_t r = 0; r < child->step->result_count; r++)
        TRY(add_target(plan, r, child->step->results[r]));
    return STATUS_OK;
}

static status build(file_job *parent, step_job *child) {
    file_job *job = &child->job;
    const rank_group *ranks = parent->resources.ranks;
    const survey_crew crew = job_crew(job);
    TOGETHER(ranks, partial_name(&job->owner, job->output_path, job->place, &job->partial));
    for (size_t r = 0; r < child->step->result_count; r++)
        if (child->step->results[r]->lengths)
            TRY(marks_take(&crew, &job->owner, UINT64_MAX, child->step->results[r]->lengths));
    if (child->step->prepare)
        TRY(child->step->prepare(child->step->context, ranks, job->plan.steps_folder));
    TOGETHER(ranks, add_targets(child));
    bool is_begun = false; /* in a file, by an earlier attempt */
    ON_ROOT(ranks, child->settings.resume ? path_exists(job->partial.plan, &is_begun) : STATUS_OK);
    ranks_broadcast(ranks, &is_begun, sizeof is_begun);
    TRY(is_begun ? STATUS_OK : step_run_held(parent, child->step, job, &child->held_in));
    if (child->held_in)
        return STATUS_OK;
    TRY(job_begin(job));
    TRY(job_execute(job));
    return job_commit(job);
}

static status run_child(file_job *parent, step_job *child) {
    file_job *job = &child->job;
    const status outcome = build(parent, child);
    pass_totals *totals = &parent->result.passes;
    if (!child->held_in) {
        if (is_root(job->resources.ranks) && partial_is_held(&job->partial))
            partial_finish(&job->partial, outcome != STATUS_OK);
        totals->units += job->result.passes.units;
        parent->step_units += job->schedule.unit_count;
        parent->result.resumed_units += job->result.resumed_units;
    }
    totals->spilled_bytes += job->result.passes.spilled_bytes;
    totals->exchanged_bytes += job->result.passes.exchanged_bytes;
    note_waiting(totals, job->result.passes.waited_in);
    KEEPING_MESSAGE;
    pool_free(&job->owner);
    folder_hold_release(job->place);
    resources_free_buffers(&job->resources);
    return outcome;
}

static status open_results(pool *owner, const plan_step *step, const char *path) {
    SCOPED_POOL(scope);
    input file;
    raw_file *bytes = pool_alloc(owner, 1, sizeof *bytes);
    TRY_ALLOC(bytes);
    TRY(raw_open(owner, path, O_RDONLY, bytes));
    TRY(input_open(&scope, path, &file));
    for (size_t r = 0; r < step->result_count; r++) {
        array found, *stored = &step->results[r]->stored;
        const char *name = pool_format(&scope, "/%zu", r);
        TRY_ALLOC(name);
        TRY(array_open_path(&file, name, &found));
        if (array_bytes(&found) != array_bytes(stored))
            return fail(STATUS_BAD_INPUT, "%s has the wrong size", name);
        stored->file = bytes;
        stored->address = found.address;
    }
    return STATUS_OK;
}

static status finish_step(pool *owner, const step_job *child) {
    const plan_step *step = child->step;
    const char *path = child->job.output_path;
    const status opened = child->held_in ? STATUS_OK : open_results(owner, step, path);
    if (opened != STATUS_OK)
        return fail(STATUS_FAILED, "cannot read back %s: %s; run again without --resume", path,
                    status_message());
    return step->finish ? step->finish(step->context) : STATUS_OK;
}

static uint64_t result_bytes(const plan_step *step) {
    uint64_t bytes = 0;
    for (size_t r = 0; r < step->result_count; r++)
        bytes += array_bytes(&step->results[r]->stored);
    return bytes;
}

static status describe_child(file_job *parent, plan_step *step, const char *folder, const char *name,
                             step_job *child) {
    const job_settings *settings = parent->settings;
    const bool syncs =
        parent->resources.ranks->spans_nodes ||
        (!settings->no_sync && !parent->checked_steps && result_bytes(step) >= SMALLEST_SYNCED_STEP);
    *child = (step_job){.settings = {.resume = settings->resume && !step->reads_output,
                                     .force = true,
                                     .no_sync = !syncs,
                                     .batch_size = settings->batch_size},
                        .step = step};
    TRY_ALLOC(name);
    const char *path = pool_format(&parent->owner, "%s/%s.h5", folder, name);
    TRY_ALLOC(path);
    child->job = (file_job){.process = parent->process,
                            .spec = parent->spec,
                            .settings = &child->settings,
                            .resources = parent->resources,
                            .place = &child->place,
                            .input_path = parent->input.path,
                            .output_path = path,
                            .input = parent->input,
                            .digests = parent->digests,
                            .plan = step->plan,
                            .is_intermediate = !parent->checked_steps};
    child->job.plan.steps_folder = folder;
    child->job.plan.cuts = (table_cuts){0}; /* a step's results are one file, also if the job's are many */
    return STATUS_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static status run_step(file_job *parent, plan_step *step, const char *folder, const char *name) {
    const rank_group *ranks = parent->resources.ranks;
    step_job child;
    bool finished = false;
    TOGETHER(ranks, describe_child(parent, step, folder, name, &child));
    const char *path = child.job.output_path;
    if (child.settings.resume)
        TRY(checksum_keep_if_intact(&parent->resources, path, &finished));
    for (size_t s = 0; !finished && s < step->plan.step_count; s++) {
        plan_step *needed = step->plan.steps[s];
        needed->user = step->user;
        TRY(run_step(parent, needed, folder, pool_format(&parent->owner, "%s-%s", name, needed->name)));
    }
    step->has_run = true;
    if (step->result_count == 0 && step->plan.step_count > 0) /* it only stands for those */
        return STATUS_OK;
    if (!finished) {
        child.job.resources = parent->resources; /* their results may have taken memory */
        TRY(run_child(parent, &child));
    } else {
        parent->step_units++;
        parent->result.resumed_units++;
    }
    note_waiting(&parent->result.passes, child.held_in ? child.held_in : WAITS_IN_SHARED_SCRATCH);
    return ranks_agree(ranks, finish_step(&parent->step_files, &child));
}

static status run_steps_in(file_job *job, const char *folder, bool writes) {
    job->plan.steps_folder = folder;
    while (job->steps_done < job->plan.step_count) {
        plan_step *step = job->plan.steps[job->steps_done++];
        if (writes ? !step->only_for_checking || job->settings->verify : !step->only_for_writing)
            TRY(run_step(job, step, folder, step->name));
    }
    return STATUS_OK;
}

static const char *folder_for(file_job *job, uint64_t identity) {
    return pool_format(&job->owner, "%s/steps-%016" PRIx64, job->partial.spill, identity);
}

/* A job that is done wholly by steps has another folder than the same job with only some. */
static status name_folder(file_job *job, bool by_steps, uint64_t *number, const char **folder) {
    json_auto_t *identity = stamp_identity(job);
    const char *text;
    TRY(json_to_text(&job->owner, identity, JSON_COMPACT | JSON_SORT_KEYS, &text));
    *number = XXH3_64bits(text, strlen(text)) + by_steps;
    TRY_ALLOC(*folder = folder_for(job, *number));
    return STATUS_OK;
}

status job_has_steps(file_job *job, bool *found) {
    uint64_t number;
    const char *folder;
    *found = false;
    for (int by_steps = 0; !*found && by_steps < 2; by_steps++) {
        TRY(name_folder(job, by_steps, &number, &folder));
        TRY(path_exists(folder, found));
    }
    return STATUS_OK;
}

static status find_earlier_choice(file_job *job, bool *by_steps) {
    uint64_t number;
    const char *folder, *text;
    bool has_steps, had_steps = false;
    TRY(name_folder(job, true, &number, &folder));
    TRY(path_exists(folder, &has_steps));
    TRY(partial_read_plan(&job->owner, &job->partial, &text));
    if (text && plan_file_check(job, text, &had_steps) == STATUS_FAILED)
        return STATUS_FAILED;
    *by_steps = has_steps || had_steps || (*by_steps && (!text || job->settings->force));
    return STATUS_OK;
}

status job_keep_choice_of_steps(file_job *job, bool *by_steps) {
    ON_ROOT(job->resources.ranks, job->settings->resume ? find_earlier_choice(job, by_steps) : STATUS_OK);
    ranks_broadcast(job->resources.ranks, by_steps, sizeof *by_steps);
    return STATUS_OK;
}

typedef struct folder_choice {
    file_job *job;
    uint64_t identity;
} folder_choice;

/* The steps may be gone with the folder of --scratch. They give the same results again, so the rest holds. */
static status keep_work_without_steps(file_job *job, bool *keeps) {
    const char *text;
    bool by_steps;
    TRY(partial_read_plan(&job->owner, &job->partial, &text));
    const status same = text ? plan_file_check(job, text, &by_steps) : STATUS_OK;
    *keeps = text && same == STATUS_OK;
    if (same != STATUS_BAD_INPUT)
        return same;
    return job->settings->force ? STATUS_OK
                                : fail(same, "cannot resume from %s: %s; add --force to start afresh",
                                       job->partial.folder, status_message());
}

static status take_folder(void *context, int thread) {
    (void)thread;
    folder_choice *choice = context;
    file_job *job = choice->job;
    const job_settings *settings = job->settings;
    const char *folder;
    TRY(name_folder(job, job->plan.described != NULL, &choice->identity, &folder));
    TRY(partial_take(&job->partial, settings->in_place || job_is_private(job)));
    /* A failure before the folder is examined must not discard an earlier attempt's work. */
    job->resume.resumable = job->resume.resumed = true;
    bool has_ours, keeps = false;
    TRY(path_exists(folder, &has_ours));
    if (settings->resume && !has_ours)
        TRY(keep_work_without_steps(job, &keeps));
    job->resume.resumed = keeps || (settings->resume && has_ours);
    if (!job->resume.resumed)
        TRY(partial_clear(&job->partial));
    if (!job->resume.resumed || !has_ours) {
        uint64_t random;
        TRY(path_draw_name(&random));
        TRY(spill_create(job->partial.spill, settings->scratch, random));
        if (mkdir(folder, 0700) != 0)
            return fail_errno(STATUS_FAILED, "create", folder);
    }
    job->partial.has_steps = true;
    return STATUS_OK;
}

/* A match's steps become its host's, under names of their own. */
static status give_steps_to_host(file_job *job) {
    sort_plan *host = &job->host->plan;
    for (; job->steps_done < job->plan.step_count; job->steps_done++) {
        plan_step *step = job->plan.steps[job->steps_done];
        step->user = &job->plan;
        TRY_ALLOC(step->name =
                      pool_format(&job->owner, "match-%td-%s", job - job->host->matches->jobs, step->name));
        TRY(pool_extend(host->owner, &host->steps, host->step_count, sizeof(plan_step *)));
        host->steps[host->step_count++] = step;
    }
    return STATUS_OK;
}

status job_run_steps(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    if (job->plan.step_count == 0)
        return STATUS_OK;
    if (job->host) {
        TOGETHER(ranks, give_steps_to_host(job));
        TRY(job_run_steps(job->host));
        job->plan.steps_folder = job->host->plan.steps_folder;
        job->resources.memory = job->host->resources.memory;
        return STATUS_OK;
    }
    if (job->steps_done > 0)
        return run_steps_in(job, job->plan.steps_folder, true);
    folder_choice choice = {job, 0};
    TRY(threads_run_on_root(ranks, take_folder, &choice));
    ranks_broadcast(ranks, &choice.identity, sizeof choice.identity);
    const char *folder = folder_for(job, choice.identity);
    TOGETHER(ranks, folder ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    TRY(nodes_check_spill(ranks, job->partial.spill));
    return run_steps_in(job, folder, true);
}

status job_begin_checked_steps(file_job *job, const char *scratch) {
    const rank_group *ranks = job->resources.ranks;
    char folder[PATH_MAX];
    if (!plan_checks_by_steps(&job->plan) || job->plan.step_count == 0)
        return STATUS_OK;
    if (job->checked_steps)
        return run_steps_in(job, job->checked_steps, false);
    ON_ROOT(ranks, input_digest(&job->input, &job->digests)); /* each step checks that it has not changed */
    snprintf(folder, sizeof folder, "%s/rowsort-verify-XXXXXX", scratch);
    ON_ROOT(ranks, mkdtemp(folder) ? STATUS_OK : fail_errno(status_of_errno(), "create", folder));
    ranks_broadcast(ranks, folder, sizeof folder);
    const char *kept = pool_format(&job->owner, "%s", folder);
    TOGETHER(ranks, kept ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    job->checked_steps = kept;
    TOGETHER(ranks, scratch_check_visible(folder));
    return run_steps_in(job, kept, false);
}

status job_release_steps(file_job *job, status outcome) {
    pool_free(&job->step_files);
    job->resources.memory += job->held_bytes;
    job->held_bytes = 0;
    return held_arrays_free(&job->held, outcome, &job->result.passes.exchanged_bytes);
}

status job_end_checked_steps(file_job *job, status outcome) {
    if (!job->checked_steps)
        return outcome;
    outcome = job_release_steps(job, outcome);
    KEEPING_MESSAGE;
    ranks_min(job->resources.ranks, 0); /* NFS cannot remove files that other ranks hold open */
    if (is_root(job->resources.ranks))
        scratch_remove(job->checked_steps);
    job->checked_steps = NULL;
    return outcome;
}
