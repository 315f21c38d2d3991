/* Adds up the memory that a schedule's passes, route and chunks need. */
#include "pass/runs.h"

#define LONGEST_GPU_ROW 4000000000 /* see rowsort_sort */

void passes_need_codecs(const sort_task *task, memory_needs *needs) {
    memory_need_chunks(needs, task->largest_chunk);
    for (const task_sink *to = task->sinks; to < task->sinks + task->sink_count; to++)
        for (size_t f = 0; f < to->layout->filters.count; f++) {
            const filter *coder = &to->layout->filters.items[f];
            needs->compressors =
                max_u64(needs->compressors, codec_encoder_bytes(coder->id, coder->values, coder->value_count,
                                                                array_chunk_bytes(to->layout)));
        }
}

status passes_need_memory(const sort_task *task, const sort_schedule *schedule, int batch_threads,
                          memory_needs *needs) {
    *needs = (memory_needs){.shared = task->held_bytes};
    uint64_t written_bytes = 0;
    for (const schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count;
         pass++) {
        TRY(pass->kind->need_memory(task, schedule, pass, batch_threads, needs));
        if (pass->writes_output)
            written_bytes = max_u64(written_bytes, pass->kind->tile_bytes(task, schedule, pass));
    }
    passes_need_codecs(task, needs);
    if (schedule->route->need_memory)
        schedule->route->need_memory(task, written_bytes, needs);
    return STATUS_OK;
}

status passes_place_resident(const sort_task *task, const sort_schedule *schedule,
                             const schedule_request *request, waiting_place *place, uint64_t *bytes) {
    const run_geometry *geometry = &schedule->long_rows.geometry;
    *place = WAITS_NOWHERE;
    *bytes = 0;
    if (!geometry->on_gpu &&
        !(schedule->resident && (request->ranks == 1 || resident_strip_axis(task, request->ranks) >= 0)))
        return STATUS_OK;
    const box strip = geometry->on_gpu
                          ? (box){1, {0}, {geometry->run}}
                          : resident_strip(task, &task->shape, request->ranks - 1, request->ranks);
    /* Measuring needs the GPU, and the library refuses rows that are too long for it. */
    if (request->gpu_memory / element_weight(task) >= box_volume(&strip) &&
        strip.count[task->axis] <= LONGEST_GPU_ROW) {
        TRY(resident_measure(task, &strip, WAITS_IN_GPU, 1, bytes));
        *place = *bytes <= request->gpu_memory ? WAITS_IN_GPU : WAITS_NOWHERE;
    }
    if (*place || geometry->on_gpu || request->memory / element_weight(task) < box_volume(&strip))
        return STATUS_OK;
    memory_needs needs;
    TRY(resident_measure(task, &strip, WAITS_IN_HOST, request->threads, bytes));
    TRY(passes_need_memory(task, schedule, 1, &needs));
    const int alone = memory_fitting_threads(&needs, request->memory, request->threads);
    needs.shared += *bytes;
    const int beside = memory_fitting_threads(&needs, request->memory, request->threads);
    *place = beside > 0 && 2 * beside >= alone ? WAITS_IN_HOST : WAITS_NOWHERE;
    return STATUS_OK;
}

/* Keeping the data in memory is worth half of the threads. */
static bool fits_beside(const job_resources *resources, uint64_t bytes, memory_fit *fit) {
    memory_needs needs = fit->needs;
    needs.shared += bytes;
    const int beside = memory_fitting_threads(&needs, resources->memory, resources->threads);
    if (2 * beside < fit->threads)
        return false;
    *fit = (memory_fit){needs, beside, WAITS_IN_HOST};
    return true;
}

status passes_fit_memory(const sort_task *task, const sort_schedule *schedule, const job_resources *resources,
                         const char *what, memory_fit *fit) {
    const schedule_request request = {
        resources->memory,      resources->gpu_memory, 0,
        resources->ranks->size, resources->threads,    resources->ranks->spans_nodes};
    uint64_t resident_bytes;
    TRY(passes_need_memory(task, schedule, 1, &fit->needs));
    memory_needs alone = fit->needs;
    alone.spare += axis_groups_bytes(&task->groups); /* the list that each batch has a copy of */
    TRY(memory_check(&alone, resources->memory, what));
    const int fitting = memory_fitting_threads(&fit->needs, resources->memory, resources->threads);
    fit->threads = fitting > 0 ? fitting : 1;
    TRY(passes_place_resident(task, schedule, &request, &fit->place, &resident_bytes));
    if (schedule->resident && fit->place != WAITS_IN_GPU && !fits_beside(resources, resident_bytes, fit))
        return fail(STATUS_BAD_INPUT, "the ranks have too different numbers of threads; give --threads");
    if (!has_long_rows(schedule))
        return STATUS_OK;
    /* The merge reads the runs on the host, so they are best kept there. */
    const uint64_t bytes = store_peak_bytes(task, &schedule->long_rows, (uint64_t)resources->ranks->size);
    if (!fits_beside(resources, bytes, fit))
        fit->place = bytes + resident_bytes <= resources->gpu_memory ? WAITS_IN_GPU
                     : resources->local_scratch                      ? WAITS_IN_LOCAL_SCRATCH
                                                                     : WAITS_IN_SHARED_SCRATCH;
    return STATUS_OK;
}
