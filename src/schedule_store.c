/* A schedule as JSON, for the other ranks and for a later run. */
#include "schedule.h"

json_t *schedule_choices(const schedule *chosen) {
    json_t *passes = json_array();
    for (size_t p = 0; p < chosen->pass_count; p++) {
        const pass *step = &chosen->passes[p];
        const size_t rank = (size_t)step->shape.rank;
        json_array_append_new(passes, json_pack("{so so}", "tile", json_counts(step->tile, rank), "group",
                                                json_counts(step->group, rank)));
    }
    return json_pack("{sb so}", "staged", chosen->staged, "passes", passes);
}

static bool tile_is_sound(const plan *steps, const pass *step) {
    const bool is_sort = step->kind == PASS_SORT;
    if (is_sort && steps->uneven)
        return step->group[0] <= MAX_ELEMENTS;
    for (int d = 0; d < step->shape.rank; d++) {
        const uint64_t side = max_u64(1, (is_sort ? &steps->shape : &step->shape)->count[d]);
        if (step->tile[d] > side || step->group[d] > side ||
            (is_sort && d == steps->axis && step->tile[d] != side))
            return false;
    }
    return true;
}

static status read_choices(const plan *steps, const json_t *choices, schedule *cuts) {
    const json_t *passes = json_object_get(choices, "passes");
    cuts->staged = json_is_true(json_object_get(choices, "staged"));
    TRY(schedule_list_passes(steps, cuts));
    bool sound = json_array_size(passes) == cuts->pass_count;
    for (size_t p = 0; sound && p < cuts->pass_count; p++) {
        pass *step = &cuts->passes[p];
        const json_t *stored = json_array_get(passes, p);
        const size_t rank = (size_t)step->shape.rank;
        sound = json_read_counts(json_object_get(stored, "tile"), step->tile, rank, 1) &&
                json_read_counts(json_object_get(stored, "group"), step->group, rank, 1) &&
                tile_is_sound(steps, step);
    }
    return sound ? STATUS_OK : fail(STATUS_BAD_INPUT, "its batches do not fit the input");
}

status schedule_restore(const plan *steps, const json_t *choices, schedule *restored) {
    *restored = (schedule){0};
    TRY(read_choices(steps, choices, restored));
    TRY(schedule_find_spans(steps, restored));
    return schedule_finish(steps, restored);
}

static status write_text(const plan *steps, const schedule *cuts, const char **text) {
    json_auto_t *choices = schedule_choices(cuts);
    return json_to_text(steps->owner, choices, JSON_COMPACT, text);
}

static status read_text(const plan *steps, const char *text, schedule *cuts) {
    json_auto_t *choices = json_loads(text, 0, NULL);
    TRY_ALLOC(choices);
    TRY(read_choices(steps, choices, cuts));
    return schedule_finish(steps, cuts);
}

status schedule_share(const team *ranks, const plan *steps, schedule *shared) {
    if (ranks->size == 1)
        return STATUS_OK;
    const char *written = "";
    LEADER(ranks, write_text(steps, shared, &written));
    void *text = (void *)written, *spans = shared->spans;
    uint64_t size = strlen(written) + 1;
    TRY(team_share(ranks, steps->owner, &text, &size));
    team_broadcast(ranks, &shared->for_reading, sizeof shared->for_reading);
    if (steps->uneven) {
        size = (shared->span_count + 1) * sizeof *shared->spans;
        TRY(team_share(ranks, steps->owner, &spans, &size));
        shared->spans = spans;
        shared->span_count = size / sizeof *shared->spans - 1;
    }
    return team_agree(ranks, team_leads(ranks) ? STATUS_OK : read_text(steps, text, shared));
}
