/* What every job has, whichever command it serves. */
#include "job/job.h"

#include "base/stage.h"
#include "batch/device.h"
#include "job/same_files.h"
#include "plan/keys/computed.h"
#include "plan/moves/records.h"
#include "plan/outline.h"
#include "plan/rows/offsets.h"
#include "target/record_steps.h"

file_job job_for_thread(process_state *process, size_t number, const char *output_path,
                        thread_buffers *buffers, folder_hold *place, uint64_t memory) {
    return (file_job){.process = process,
                      .spec = process->spec,
                      .settings = process->settings,
                      .resources = {&lone_thread, 1, buffers, .memory = memory},
                      .place = place,
                      .began = clock_seconds(),
                      .input_path = process->settings->inputs.items[number],
                      .output_path = output_path,
                      .result.number = number};
}

file_job job_for_world(process_state *process, const char *input_path, const char *output_path) {
    const uint64_t memory = ranks_min(&process->world, process->share.memory);
    return (file_job){.process = process,
                      .spec = process->spec,
                      .settings = process->settings,
                      .resources = {&process->world, process->share.threads, process->buffers, memory,
                                    .local_scratch = process->local_scratch},
                      .place = &process->place,
                      .began = clock_seconds(),
                      .input_path = input_path,
                      .output_path = output_path};
}

schedule_request job_request(const file_job *job) {
    return (schedule_request){.memory = job->resources.memory,
                              .gpu_memory = job->resources.gpu_memory,
                              .batch_size = job->settings->batch_size,
                              .ranks = job->resources.ranks->size,
                              .threads = job->resources.threads,
                              .spans_nodes = job->resources.ranks->spans_nodes};
}

static status find_whether_data_waits(const file_job *job, bool *waits) {
    IN_STAGE(STAGE_PLAN);
    const schedule_request request = job_request(job);
    sort_schedule on_cpu;
    *waits = rows_are_long(&job->task, &request);
    if (*waits || job->plan.uneven)
        return STATUS_OK;
    TRY(schedule_choose(&job->task, &request, &on_cpu));
    *waits = on_cpu.resident || schedule_is_staged(&on_cpu) || job->task.groups.count;
    return STATUS_OK;
}

static bool gpu_would_pay(const file_job *job, uint64_t bytes) {
    return !job->resources.ranks->one_thread && ranks_min(job->resources.ranks, device_would_pay(bytes));
}

uint64_t job_gpu_budget(const file_job *job, uint64_t bytes) {
    return gpu_would_pay(job, bytes) ? ranks_min(job->resources.ranks, device_budget()) : 0;
}

status job_claim_gpu(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    job->resources.gpu_memory = 0;
    if (job->plan.key_count == 0 || !gpu_would_pay(job, task_weight(&job->task) / (uint64_t)ranks->size))
        return STATUS_OK;
    bool waits = false;
    ON_ROOT(ranks, find_whether_data_waits(job, &waits));
    ranks_broadcast(ranks, &waits, sizeof waits);
    if (waits)
        job->resources.gpu_memory = ranks_min(ranks, device_budget());
    return STATUS_OK;
}

static status survey_records(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    return records_survey(context);
}

survey_crew job_crew(const file_job *job) {
    return (survey_crew){job->resources.ranks, job->resources.threads, job->resources.memory};
}

/* One of several outputs is only laid out by its plan. */
static bool reads_keys(const file_job *job) {
    return !job->settings->dry_run && !job->part.whole;
}

static status find_rows(const file_job *job, sort_plan *plan) {
    TRY(computed_survey_groups(plan, job_crew(job)));
    plan->records->memory = job->resources.memory;
    plan->records->groups.counts_stretches = job->settings->dry_run || plan->spec.remap.count > 0;
    if (!plan->uneven)
        return STATUS_OK;
    TRY(job_survey_rows(job, plan));
    TOGETHER(job->resources.ranks, records_choose_positions(plan));
    return groups_lie_apart(plan) ? ranks_agree(job->resources.ranks, groups_add_steps(plan)) : STATUS_OK;
}

/* Rows can be read one by one only from plain bytes. Sorting their elements on the GPU spares that copy. */
static bool gpu_sorts_levels(const file_job *job, const sort_plan *plan) {
    enum { GPU_BYTES_PER_BYTE = 6 }; /* the elements with their keys, the workspace, and the result */
    const uint64_t ranks = (uint64_t)job->resources.ranks->size, share = levels_encoded_bytes(plan) / ranks;
    return job->output_path && share > (ranks == 1 ? job->resources.memory / 4 : 0) &&
           job_gpu_budget(job, share) / GPU_BYTES_PER_BYTE >= share;
}

static status add_targets(const file_job *job, sort_plan *plan) {
    plan->records->sorts_levels = gpu_sorts_levels(job, plan);
    const survey_crew crew = job_crew(job);
    if (plan->records->dataset_count > 0) {
        TRY(levels_measure(plan, &crew));
        TRY(threads_run_on_root(job->resources.ranks, survey_records, plan));
    }
    IN_STAGE(STAGE_PLAN);
    return ranks_agree(job->resources.ranks, targets_add(plan));
}

status job_complete_plan(file_job *job) {
    if (job->matches)
        return matches_complete_plans(job);
    if (job->host && job > job->host->matches->jobs)
        job->plan.earlier_match = &job[-1].plan;
    TRY(check_same_files(&job->resources, &job->input.behind));
    if (reads_keys(job))
        TRY(computed_survey_keys(&job->plan, job_crew(job)));
    TRY(find_rows(job, &job->plan));
    job->deferred = groups_lie_apart(&job->plan) && job->resources.ranks->one_thread;
    if (job->deferred)
        return STATUS_OK;
    if (groups_lie_apart(&job->plan))
        TRY(job_sort_groups(job));
    return add_targets(job, &job->plan);
}

status job_complete_other_plan(const file_job *job, sort_plan *plan) {
    TRY(find_rows(job, plan));
    return add_targets(job, plan);
}

static void add_result(file_job *job, status outcome) {
    const sort_plan *plan = &job->plan;
    const saved_message message = status_save_message();
    file_result *result = &job->result;
    result->input = job->input_path;
    result->output = job->output_path;
    result->outcome = outcome;
    result->message = outcome == STATUS_OK ? NULL : message.text;
    result->seconds = clock_seconds() - job->began;
    result->warnings = plan->warnings;
    result->route = job->schedule.route ? job->schedule.route->name : result->route;
    result->used_scratch |=
        schedule_is_staged(&job->schedule) || result->passes.waited_in >= WAITS_IN_LOCAL_SCRATCH;
    result->units += job->step_units + job->schedule.unit_count;
    if (!result->skipped) {
        result->outline = outcome != STATUS_OK ? NULL
                          : plan->merged       ? merged_outline(plan)
                                               : plan_outline(&job->owner, plan_as_described(plan));
        result->rows = plan->survey.rows;
        result->elements = plan->shape.dims ? box_volume(&plan->shape) : 0;
        result->bytes = plan_bytes(plan_as_described(plan));
    }
    process_add_result(job->process, result);
    result->message = NULL;
}

status job_finish(file_job *job, status outcome) {
    outcome = job_end_checked_steps(job, outcome == STATUS_DAMAGED ? STATUS_BAD_INPUT : outcome);
    if (outcome != STATUS_OK && job->input_path && !job->process->spec->concat &&
        (job->output_path || !job->plan.spec.split) && !strstr(status_message(), job->input_path))
        status_set_message("%s: %s", job->input_path, status_message());
    if (is_root(job->resources.ranks) && !job->deferred) {
        add_result(job, outcome);
        if (outcome != STATUS_OK && outcome != STATUS_STOPPED)
            say("%s", status_message());
    }
    pool_free(&job->owner);
    if (!job->resources.ranks->one_thread)
        folder_hold_release(job->place);
    resources_free_buffers(&job->resources);
    return outcome;
}
