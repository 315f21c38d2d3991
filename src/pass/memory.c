/* Adds up the memory that a schedule's passes, route and chunks need. */
#include "pass/runs.h"
#include "plan/records.h"

#define LONGEST_GPU_ROW 4000000000 /* see rowsort_sort */

status passes_need_memory(const sort_plan *plan, const sort_schedule *schedule, int batch_threads,
                          memory_needs *needs) {
    *needs = (memory_needs){.shared = records_held_bytes(plan)};
    uint64_t written_bytes = 0;
    for (const schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count;
         pass++) {
        TRY(pass->kind->need_memory(plan, schedule, pass, batch_threads, needs));
        if (pass->writes_output)
            written_bytes = max_u64(written_bytes, pass->kind->tile_bytes(plan, schedule, pass));
    }
    memory_need_chunks(needs, plan, true);
    if (schedule->route->need_memory)
        schedule->route->need_memory(plan, written_bytes, needs);
    return STATUS_OK;
}

status passes_place_resident(const sort_plan *plan, const sort_schedule *schedule,
                             const schedule_request *request, waiting_place *place, uint64_t *bytes) {
    const run_geometry *geometry = &schedule->long_rows.geometry;
    *place = WAITS_NOWHERE;
    *bytes = 0;
    if (!geometry->on_gpu &&
        !(schedule->resident && (request->ranks == 1 || resident_strip_axis(plan, request->ranks) >= 0)))
        return STATUS_OK;
    const box strip = geometry->on_gpu ? (box){1, {0}, {geometry->run}}
                                       : resident_strip(plan, &plan->shape, 0, request->ranks);
    /* Measuring needs the GPU, and the library refuses rows that are too long for it. */
    if (request->gpu_memory / element_weight(plan) >= box_volume(&strip) &&
        strip.count[plan->axis] <= LONGEST_GPU_ROW) {
        TRY(resident_measure(plan, &strip, WAITS_IN_GPU, 1, bytes));
        *place = *bytes <= request->gpu_memory ? WAITS_IN_GPU : WAITS_NOWHERE;
    }
    if (*place || geometry->on_gpu || request->memory / element_weight(plan) < box_volume(&strip))
        return STATUS_OK;
    memory_needs needs;
    TRY(resident_measure(plan, &strip, WAITS_IN_HOST, request->threads, bytes));
    TRY(passes_need_memory(plan, schedule, 1, &needs));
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

status passes_fit_memory(const sort_plan *plan, const sort_schedule *schedule, const job_resources *resources,
                         const char *what, memory_fit *fit) {
    const schedule_request request = {resources->memory, resources->gpu_memory, 0, resources->ranks->size,
                                      resources->threads};
    uint64_t resident_bytes;
    TRY(passes_need_memory(plan, schedule, 1, &fit->needs));
    TRY(memory_check(&fit->needs, resources->memory, what));
    const int fitting = memory_fitting_threads(&fit->needs, resources->memory, resources->threads);
    fit->threads = fitting > 0 ? fitting : 1;
    TRY(passes_place_resident(plan, schedule, &request, &fit->place, &resident_bytes));
    if (schedule->resident && fit->place != WAITS_IN_GPU && !fits_beside(resources, resident_bytes, fit))
        return fail(STATUS_BAD_INPUT, "the ranks have too different numbers of threads; give --threads");
    if (!has_long_rows(schedule))
        return STATUS_OK;
    /* The merge reads the runs on the host, so they are best kept there. */
    const uint64_t bytes = store_peak_bytes(plan, &schedule->long_rows, (uint64_t)resources->ranks->size);
    if (!fits_beside(resources, bytes, fit))
        fit->place = bytes + resident_bytes <= resources->gpu_memory ? WAITS_IN_GPU
                     : resources->local_scratch                      ? WAITS_IN_LOCAL_SCRATCH
                                                                     : WAITS_IN_SHARED_SCRATCH;
    return STATUS_OK;
}
