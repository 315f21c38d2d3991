/* Adds up the memory that a schedule's passes, route and chunks need. */
#include "pass/runs.h"
#include "plan/records.h"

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

status passes_fit_memory(const sort_plan *plan, const sort_schedule *schedule, const job_resources *resources,
                         const char *what, memory_fit *fit) {
    TRY(passes_need_memory(plan, schedule, 1, &fit->needs));
    TRY(memory_check(&fit->needs, resources->memory, what));
    const int fitting = memory_fitting_threads(&fit->needs, resources->memory, resources->threads);
    fit->threads = fitting > 0 ? fitting : 1;
    fit->runs_in_memory = false;
    if (!has_long_rows(schedule))
        return STATUS_OK;
    /* Keeping the runs in memory is worth half of the threads. MPI counts the bytes of a piece in an int. */
    memory_needs with_runs = fit->needs;
    with_runs.shared += store_peak_bytes(plan, &schedule->long_rows, (uint64_t)resources->ranks->size);
    const int beside_runs = memory_fitting_threads(&with_runs, resources->memory, resources->threads);
    if (2 * beside_runs >= fit->threads && fit->needs.spare <= INT_MAX)
        *fit = (memory_fit){with_runs, beside_runs, true};
    return STATUS_OK;
}
