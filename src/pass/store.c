/* A schedule as JSON, for the other ranks and for a later attempt. */
#include "pass/pass.h"

json_t *schedule_choices(const sort_schedule *chosen) {
    json_t *passes = json_array();
    for (size_t p = 0; p < chosen->pass_count; p++) {
        const schedule_pass *pass = &chosen->passes[p];
        const size_t dims = (size_t)pass->shape.dims;
        json_array_append_new(passes, json_pack("{so so}", "tile", json_counts(pass->tile, dims), "group",
                                                json_counts(pass->group, dims)));
    }
    return json_pack("{sb so}", "staged", chosen->staged_columns, "passes", passes);
}

static status read_choices(const sort_plan *plan, const json_t *choices, sort_schedule *schedule) {
    const json_t *passes = json_object_get(choices, "passes");
    schedule->staged_columns = schedule->staged_targets = json_is_true(json_object_get(choices, "staged"));
    TRY(passes_list(plan, schedule));
    bool sound = json_array_size(passes) == schedule->pass_count;
    for (size_t p = 0; sound && p < schedule->pass_count; p++) {
        schedule_pass *pass = &schedule->passes[p];
        const json_t *stored = json_array_get(passes, p);
        const size_t dims = (size_t)pass->shape.dims;
        sound = json_read_counts(json_object_get(stored, "tile"), pass->tile, dims, 1) &&
                json_read_counts(json_object_get(stored, "group"), pass->group, dims, 1) &&
                pass->tiling->is_sound(plan, pass);
    }
    return sound ? STATUS_OK : fail(STATUS_BAD_INPUT, "its batches do not fit the input");
}

status schedule_restore(const sort_plan *plan, const json_t *choices, sort_schedule *restored) {
    *restored = (sort_schedule){0};
    TRY(read_choices(plan, choices, restored));
    return passes_derive(plan, restored);
}

static status write_text(const sort_plan *plan, const sort_schedule *schedule, const char **text) {
    json_auto_t *choices = schedule_choices(schedule);
    return json_to_text(plan->owner, choices, JSON_COMPACT, text);
}

static status read_text(const sort_plan *plan, const char *text, sort_schedule *schedule) {
    json_auto_t *choices = json_loads(text, 0, NULL);
    TRY_ALLOC(choices);
    TRY(read_choices(plan, choices, schedule));
    return schedule_finish(plan, schedule);
}

status schedule_share(const rank_group *ranks, const sort_plan *plan, sort_schedule *shared) {
    if (ranks->size == 1)
        return STATUS_OK;
    const char *written = "";
    ON_ROOT(ranks, write_text(plan, shared, &written));
    void *text = (void *)written, *uneven_batches = shared->uneven_batches;
    uint64_t size = strlen(written) + 1;
    TRY(ranks_share(ranks, plan->owner, &text, &size));
    ranks_broadcast(ranks, &shared->for_reading, sizeof shared->for_reading);
    if (plan->uneven) {
        size = (shared->uneven_batch_count + 1) * sizeof *shared->uneven_batches;
        TRY(ranks_share(ranks, plan->owner, &uneven_batches, &size));
        shared->uneven_batches = uneven_batches;
        shared->uneven_batch_count = size / sizeof *shared->uneven_batches - 1;
    }
    return ranks_agree(ranks, is_root(ranks) ? STATUS_OK : read_text(plan, text, shared));
}
