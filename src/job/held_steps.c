/* Runs a step whose results can wait in memory or on the GPUs. It is just a task: it has no file and no
 * journal, and a later attempt does it again. */
#include "job/held_steps.h"

#include "runtime/threads.h"
#include "target/target.h"

/* Results may take a quarter of the memory, and only if the limit on a record's size stays far away. */
enum { MEMORY_PER_RESULT = 4, MEMORY_PER_ITEM = 16 };

static uint64_t results_share(const plan_step *step, int ranks) {
    uint64_t bytes = 0;
    for (size_t r = 0; r < step->result_count; r++)
        bytes += held_share(&step->results[r]->stored, ranks);
    return bytes;
}

static waiting_place find_place(const file_job *parent, const plan_step *step) {
    const sort_plan *user = step->user ? step->user : &parent->plan;
    const rank_group *ranks = parent->resources.ranks;
    const uint64_t share = max_u64(results_share(step, ranks->size), step->weight / (uint64_t)ranks->size),
                   memory = parent->resources.memory;
    /* Small reads from another rank or from a GPU would be slower than from a file. */
    const bool reads_are_large = user->shape.dims <= 1 && !step->is_read_at_random;
    if (parent->held.count + step->result_count > MOST_HELD_ARRAYS || (ranks->size > 1 && !reads_are_large))
        return WAITS_NOWHERE;
    if (parent->held_bytes + share <= (memory + parent->held_bytes) / MEMORY_PER_RESULT &&
        max_u64(plan_item_bytes(user), plan_item_bytes(&step->plan)) <= memory / MEMORY_PER_ITEM &&
        !user->row_width)
        return WAITS_IN_HOST;
    return reads_are_large && share < job_gpu_budget(parent, share) / 2 ? WAITS_IN_GPU : WAITS_NOWHERE;
}

static status write_part(unit_writer *writer, size_t sink, const box *part, const box *frame,
                         const char *data) {
    return array_write(writer->build->task->sinks[sink].layout, part, frame, data, NULL);
}

static const route_kind held_route = {.name = "held", .write = write_part};

static status choose(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_PLAN);
    file_job *job = context;
    const schedule_request request = job_request(job);
    TRY(path_draw_name(&job->build.identity));
    return schedule_choose(&job->task, &request, &job->schedule);
}

static status prepare(const file_job *parent, file_job *job) {
    job->partial = parent->partial; /* for its claim; runs that fit no memory get a folder of their own */
    TRY_ALLOC(job->partial.spill = pool_format(&job->owner, "%s.runs", job->output_path));
    job->build = (output_build){.task = &job->task,
                                .schedule = &job->schedule,
                                .ranks = job->resources.ranks,
                                .partial = &job->partial,
                                .identity = job->build.identity};
    TRY_ALLOC(job->resume.done =
                  pool_alloc(&job->owner, divide_up(job->schedule.unit_count, 64), sizeof(uint64_t)));
    return passes_fit_memory(&job->task, &job->schedule, &job->resources, "one row with its fields",
                             &job->fit);
}

static status write_at_layout(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_LAYOUT);
    const file_job *job = context;
    const sort_plan *plan = &job->plan;
    for (size_t t = plan->data_target_count; t < plan->target_count; t++)
        if (target_is_written_in_shares(plan, t))
            TRY(plan->sources[t].kind->write_share(plan, t, &plan->targets[t].layout));
        else if (is_root(job->resources.ranks))
            TRY(plan->sources[t].kind->write_whole(plan, t, &plan->targets[t].layout));
    return STATUS_OK;
}

static status fill_results(file_job *parent, plan_step *step, file_job *job, waiting_place place) {
    const rank_group *ranks = job->resources.ranks;
    for (size_t r = 0; r < step->result_count; r++) {
        TRY(held_array_create(&parent->held, ranks, &parent->owner, place, &step->results[r]->stored));
        job->plan.targets[r].layout = step->results[r]->stored;
    }
    TRY(held_arrays_settle(&parent->held));
    TOGETHER(ranks, prepare(parent, job));
    TRY(target_is_written_in_shares(&job->plan, 0)
            ? threads_run(ranks, &(thread_task){.run = write_at_layout, .context = job, .thread_count = 1})
            : threads_run_on_root(ranks, write_at_layout, job));
    execution work = {&job->build, job->resources, job->fit, job->resume.done, .totals = &job->result.passes};
    TRY(passes_execute(&work, false, &job->owner));
    return held_arrays_settle(&parent->held);
}

status step_run_held(file_job *parent, plan_step *step, file_job *job, waiting_place *place) {
    const rank_group *ranks = job->resources.ranks;
    const uint64_t share = results_share(step, ranks->size);
    *place = find_place(parent, step);
    if (*place == WAITS_NOWHERE)
        return STATUS_OK;
    TOGETHER(ranks, plan_task(&job->plan, &job->task));
    job->task.route = &held_route;
    job->resources.memory -= *place == WAITS_IN_HOST ? share : 0;
    TRY(job_claim_gpu(job));
    job->resources.gpu_memory -= *place == WAITS_IN_GPU ? min_u64(share, job->resources.gpu_memory) : 0;
    TRY(threads_run_on_root(ranks, choose, job));
    TRY(schedule_share(ranks, &job->task, &job->schedule));
    if (schedule_is_staged(&job->schedule)) { /* it needs a file anyway */
        *place = WAITS_NOWHERE;
        job->resources = parent->resources;
        job->schedule = (sort_schedule){0};
        return STATUS_OK;
    }
    ranks_broadcast(ranks, &job->build.identity, sizeof job->build.identity);
    parent->held_bytes += parent->resources.memory - job->resources.memory;
    parent->resources.memory = job->resources.memory;
    return fill_results(parent, step, job, *place);
}
