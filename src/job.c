/* What every job has, whichever command it serves. */
#include "job.h"

#include "crash.h"
#include "offsets.h"
#include "stage.h"

status runner_device(const runner *process, bool *on_gpu) {
    const options *given = process->given;
    if (process->is_helper) {
        *on_gpu = process->workers->relay != NULL;
        return STATUS_OK;
    }
    *on_gpu = given->verb == COMMAND_SORT && strcmp(given->device, "cpu") != 0 && gpu_await()->usable;
    if (!*on_gpu && given->verb == COMMAND_SORT && strcmp(given->device, "gpu") == 0)
        return fail(STATUS_BAD_INPUT, "--device gpu, but there is no usable GPU: %s; --device cpu needs none",
                    gpu_await()->why_not);
    return STATUS_OK;
}

void runner_add_result(runner *process, json_t *result) {
    pthread_mutex_lock(&process->lock);
    json_array_append_new(process->files, result);
    pthread_mutex_unlock(&process->lock);
}

status say_once(const team *world, status outcome) {
    if (outcome != STATUS_OK && outcome != STATUS_STOPPED && team_leads(world))
        say("%s", status_message());
    return outcome == STATUS_DAMAGED ? STATUS_BAD_INPUT : outcome;
}

job job_for_thread(runner *process, size_t number, const char *output_path, worker *hand, workplace *place,
                   uint64_t memory) {
    static const team alone = {.size = 1, .local_size = 1, .nodes = 1, .one_thread = true};
    return (job){.process = process,
                 .ranks = &alone,
                 .input_path = process->given->inputs.items[number],
                 .output_path = output_path,
                 .number = number,
                 .workers = hand,
                 .place = place,
                 .threads = 1,
                 .memory = memory};
}

job job_for_world(runner *process, const char *input_path, const char *output_path) {
    return (job){.process = process,
                 .ranks = &process->world,
                 .input_path = input_path,
                 .output_path = output_path,
                 .workers = process->workers,
                 .place = &process->place,
                 .threads = process->share.threads,
                 .memory = team_min(&process->world, process->share.memory)};
}

static status survey(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_PLAN);
    return offsets_survey(context);
}

status job_complete_plan(job *work) {
    plan *steps = &work->plan;
    if (steps->uneven) {
        TRY(crew_run_on_leader(work->ranks, survey, steps));
        team_broadcast(work->ranks, &steps->survey, sizeof steps->survey);
    }
    IN_STAGE(STAGE_PLAN);
    return team_agree(work->ranks, plan_complete(steps));
}

static void add_result(const job *work, status outcome, double seconds) {
    const plan *steps = &work->plan;
    const bool planned = work->schedule.passes != NULL;
    json_t *result = json_pack(
        "{sI so so si so sb sI sI sI so sb sI sI so sf}", "number", (json_int_t)work->number, "input",
        json_name(work->input_path), "output", json_name(work->output_path), "status", (int)outcome,
        "message", json_name(outcome == STATUS_OK ? NULL : status_message()), "skipped", work->skipped,
        "rows", (json_int_t)(work->skipped ? 0 : steps->survey.rows), "elements",
        (json_int_t)(work->skipped || !steps->shape.rank ? 0 : box_volume(&steps->shape)), "bytes",
        (json_int_t)(work->skipped ? 0 : plan_bytes(steps)), "route",
        json_name(planned ? route_name(work->schedule.route) : NULL), "used_scratch", work->schedule.staged,
        "units", (json_int_t)work->schedule.unit_count, "resumed_units", (json_int_t)work->units_before,
        "warnings", json_names(&steps->warnings), "seconds", seconds);
    runner_add_result(work->process, result);
}

status job_run(job *work, status (*body)(job *)) {
    const double began = clock_seconds();
    crash_blame(work->input_path);
    const status outcome = body(work);
    return job_finish(work, outcome, clock_seconds() - began);
}

status job_finish(job *work, status outcome, double seconds) {
    outcome = outcome == STATUS_DAMAGED ? STATUS_BAD_INPUT : outcome;
    if (outcome != STATUS_OK && work->input_path && !strstr(status_message(), work->input_path))
        status_set_message("%s: %s", work->input_path, status_message());
    if (team_leads(work->ranks) && !work->deferred) {
        add_result(work, outcome, seconds);
        if (outcome != STATUS_OK && outcome != STATUS_STOPPED)
            say("%s", status_message());
    }
    pool_free(&work->owner);
    if (!work->ranks->one_thread)
        workplace_leave(work->place);
    /* The next job may share the memory out differently. */
    for (int w = 0; !work->ranks->one_thread && w < work->threads; w++)
        worker_free(&work->workers[w]);
    return outcome;
}
