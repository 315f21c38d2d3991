/* What every job has, whichever command it serves. */
#include "job/job.h"

#include "base/stage.h"
#include "batch/device.h"
#include "job/same_files.h"
#include "plan/offsets.h"
#include "plan/outline.h"
#include "plan/records.h"
#include "target/target.h"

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
                              .threads = job->resources.threads};
}

static status find_whether_data_waits(const file_job *job, bool *waits) {
    IN_STAGE(STAGE_PLAN);
    const schedule_request request = job_request(job);
    sort_schedule on_cpu;
    *waits = rows_are_long(&job->plan, &request);
    if (*waits || job->plan.uneven)
        return STATUS_OK;
    TRY(schedule_choose(&job->plan, &request, &on_cpu));
    *waits = on_cpu.resident || schedule_is_staged(&on_cpu);
    return STATUS_OK;
}

status job_claim_gpu(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    job->resources.gpu_memory = 0;
    if (ranks->one_thread || job->plan.key_count == 0 ||
        !ranks_min(ranks, device_would_pay(job_bytes(&job->plan) / (uint64_t)ranks->size)))
        return STATUS_OK;
    bool waits = false;
    ON_ROOT(ranks, find_whether_data_waits(job, &waits));
    ranks_broadcast(ranks, &waits, sizeof waits);
    if (waits)
        job->resources.gpu_memory = ranks_min(ranks, device_budget());
    return STATUS_OK;
}

static status survey(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    return offsets_survey(context);
}

static status survey_records(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    return records_survey(context);
}

status job_complete_plan(file_job *job) {
    TRY(check_same_files(&job->resources, &job->input.behind));
    return job_complete_other_plan(job, &job->plan);
}

status job_complete_other_plan(const file_job *job, sort_plan *plan) {
    if (plan->uneven) {
        TRY(threads_run_on_root(job->resources.ranks, survey, plan));
        TRY(survey_share(job->resources.ranks, plan));
    }
    plan->records->memory = job->resources.memory;
    if (plan->records->dataset_count > 0)
        TRY(threads_run_on_root(job->resources.ranks, survey_records, plan));
    IN_STAGE(STAGE_PLAN);
    return ranks_agree(job->resources.ranks, targets_add(plan));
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
        result->outline = outcome == STATUS_OK ? plan_outline(&job->owner, plan_as_described(plan)) : NULL;
        result->rows = plan->survey.rows;
        result->elements = plan->shape.dims ? box_volume(&plan->shape) : 0;
        result->bytes = plan_bytes(plan_as_described(plan));
    }
    process_add_result(job->process, result);
    result->message = NULL;
}

status job_finish(file_job *job, status outcome) {
    outcome = outcome == STATUS_DAMAGED ? STATUS_BAD_INPUT : outcome;
    if (outcome != STATUS_OK && job->input_path && !job->process->spec->concat &&
        !strstr(status_message(), job->input_path))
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
