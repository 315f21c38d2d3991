#include "pass/pass.h"

/* In the order in which they run. Stored journals number their units in this order. */
static const pass_kind *const kinds[] = {&unpack_pass, &runs_pass, &load_pass, &sort_pass, &pack_pass};

status passes_list(const sort_task *task, sort_schedule *schedule) {
    schedule->pass_count = 0;
    TRY(POOL_EXTEND(task->owner, schedule->passes, 0)); /* so that an empty list is not NULL either */
    schedule->route = task->route;
    const run_geometry *geometry = &schedule->long_rows.geometry;
    schedule->long_rows.levels = geometry->run ? long_rows_levels(geometry, task->longest) : 0;
    TRY_ALLOC(schedule->pass_of_sink = pool_alloc(task->owner, task->sink_count, sizeof(size_t)));
    for (size_t k = 0; k < sizeof kinds / sizeof(pass_kind *); k++)
        TRY(kinds[k]->add(task, schedule));
    for (size_t t = 0; t < task->sink_count; t++)
        schedule->passes[schedule->pass_of_sink[t]].writes_output = true;
    return STATUS_OK;
}

status passes_derive(const sort_task *task, sort_schedule *schedule) {
    for (const schedule_pass *pass = schedule->passes; pass < schedule->passes + schedule->pass_count; pass++)
        if (pass->tiling->scan)
            TRY(pass->tiling->scan(task, schedule, pass));
    return schedule_finish(task, schedule);
}
