/* Adds up the memory that a schedule's passes, route and chunks need. */
#include "pass/pass.h"

status passes_need_memory(const sort_plan *plan, const sort_schedule *schedule, int sort_threads,
                          memory_needs *needs) {
    *needs = (memory_needs){0};
    uint64_t written_bytes = 0;
    for (const schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count;
         pass++) {
        TRY(pass->kind->need_memory(plan, schedule, pass, sort_threads, needs));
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
    return STATUS_OK;
}
