/* What every job has, whichever command it serves. */
#include "job/job.h"

#include "runtime/crash.h"
#include "plan/offsets.h"
#include "base/stage.h"

status process_device(const process_state *process, bool *on_gpu) {
    const command_options *options = process->options;
    if (process->is_helper) {
        *on_gpu = process->workers->relay != NULL;
        return STATUS_OK;
    }
    *on_gpu = options->verb == COMMAND_SORT && strcmp(options->device, "cpu") != 0 && gpu_await()->usable;
    if (!*on_gpu && options->verb == COMMAND_SORT && strcmp(options->device, "gpu") == 0)
        return fail(STATUS_BAD_INPUT, "--device gpu, but there is no usable GPU: %s; --device cpu needs none",
                    gpu_await()->why_not);
    return STATUS_OK;
}

void process_add_result(process_state *process, json_t *result) {
    pthread_mutex_lock(&process->lock);
    json_array_append_new(process->files, result);
    pthread_mutex_unlock(&process->lock);
}

status say_once(const rank_group *world, status outcome) {
    if (outcome != STATUS_OK && outcome != STATUS_STOPPED && is_root(world))
        say("%s", status_message());
    return outcome == STATUS_DAMAGED ? STATUS_BAD_INPUT : outcome;
}

file_job job_for_thread(process_state *process, size_t number, const char *output_path, thread_buffers *buffers, folder_hold *place,
                   uint64_t memory) {
    static const rank_group alone = {.size = 1, .local_size = 1, .nodes = 1, .one_thread = true};
    return (file_job){.process = process,
                 .ranks = &alone,
                 .input_path = process->options->inputs.items[number],
                 .output_path = output_path,
                 .number = number,
                 .workers = buffers,
                 .place = place,
                 .threads = 1,
                 .memory = memory};
}

file_job job_for_world(process_state *process, const char *input_path, const char *output_path) {
    return (file_job){.process = process,
                 .ranks = &process->world,
                 .input_path = input_path,
                 .output_path = output_path,
                 .workers = process->workers,
                 .place = &process->place,
                 .threads = process->share.threads,
                 .memory = ranks_min(&process->world, process->share.memory)};
}

static status survey(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_PLAN);
    return offsets_survey(context);
}

status job_complete_plan(file_job *job) {
    sort_plan *plan = &job->plan;
    if (plan->uneven) {
        TRY(threads_run_on_root(job->ranks, survey, plan));
        ranks_broadcast(job->ranks, &plan->survey, sizeof plan->survey);
    }
    IN_STAGE(STAGE_PLAN);
    return ranks_agree(job->ranks, plan_complete(plan));
}

static void add_result(const file_job *job, status outcome, double seconds) {
    const sort_plan *plan = &job->plan;
    const bool planned = job->schedule.passes != NULL;
    json_t *result = json_pack(
        "{sI so so si so sb sI sI sI so sb sI sI so sf}", "number", (json_int_t)job->number, "input",
        json_name(job->input_path), "output", json_name(job->output_path), "status", (int)outcome,
        "message", json_name(outcome == STATUS_OK ? NULL : status_message()), "skipped", job->skipped,
        "rows", (json_int_t)(job->skipped ? 0 : plan->survey.rows), "elements",
        (json_int_t)(job->skipped || !plan->shape.dims ? 0 : box_volume(&plan->shape)), "bytes",
        (json_int_t)(job->skipped ? 0 : plan_bytes(plan)), "route",
        json_name(planned ? route_name(job->schedule.route) : NULL), "used_scratch", job->schedule.staged,
        "units", (json_int_t)job->schedule.unit_count, "resumed_units", (json_int_t)job->units_before,
        "warnings", json_names(&plan->warnings), "seconds", seconds);
    process_add_result(job->process, result);
}

status job_run(file_job *job, status (*body)(file_job *)) {
    const double began = clock_seconds();
    crash_blame(job->input_path);
    const status outcome = body(job);
    return job_finish(job, outcome, clock_seconds() - began);
}

status job_finish(file_job *job, status outcome, double seconds) {
    outcome = outcome == STATUS_DAMAGED ? STATUS_BAD_INPUT : outcome;
    if (outcome != STATUS_OK && job->input_path && !strstr(status_message(), job->input_path))
        status_set_message("%s: %s", job->input_path, status_message());
    if (is_root(job->ranks) && !job->deferred) {
        add_result(job, outcome, seconds);
        if (outcome != STATUS_OK && outcome != STATUS_STOPPED)
            say("%s", status_message());
    }
    pool_free(&job->owner);
    if (!job->ranks->one_thread)
        folder_hold_release(job->place);
    /* The next job may share the memory out differently. */
    for (int w = 0; !job->ranks->one_thread && w < job->threads; w++)
        buffers_free(&job->workers[w]);
    return outcome;
}
