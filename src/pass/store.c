/* A schedule as JSON, for the other ranks and for a later attempt. */
#include "pass/pass.h"

static json_t *describe_runs(const run_geometry *geometry, size_t dims) {
    const uint64_t lengths[] = {geometry->run, geometry->slab, geometry->block};
    return json_pack("{so sI sI sI so}", "lengths", json_counts(lengths, 3), "fan_in",
                     (json_int_t)geometry->fan_in, "share", (json_int_t)geometry->share, "files",
                     (json_int_t)geometry->files, "bundle", json_counts(geometry->sides, dims));
}

static bool read_runs(const sort_task *task, const json_t *stored, sort_schedule *schedule) {
    enum { MOST_FILES = 1 << 20, LARGEST_FAN_IN = 1 << 20 };
    run_geometry *geometry = &schedule->long_rows.geometry;
    uint64_t lengths[3];
    if (task->key_count == 0 || box_volume(&task->shape) == 0 ||
        !json_read_counts(json_object_get(stored, "lengths"), lengths, 3, 1) ||
        !json_read_counts(json_object_get(stored, "bundle"), geometry->sides, (size_t)task->shape.dims, 1))
        return false;
    geometry->run = lengths[0];
    geometry->slab = lengths[1];
    geometry->block = lengths[2];
    geometry->fan_in = (uint64_t)json_integer_value(json_object_get(stored, "fan_in"));
    geometry->share =
        (uint64_t)json_integer_value(json_object_get(stored, "share")); /* absent up to format 2 */
    geometry->files = (uint64_t)json_integer_value(json_object_get(stored, "files"));
    for (int d = 0; d < task->shape.dims; d++)
        if (geometry->sides[d] > (d == task->axis ? 1 : task->shape.count[d]))
            return false;
    if (geometry->fan_in < 2 || geometry->fan_in > LARGEST_FAN_IN || geometry->files < 1 ||
        geometry->files > MOST_FILES || geometry->share > MAX_ELEMENTS ||
        max_u64(geometry->run, geometry->slab) > INT32_MAX / 2 || geometry->block > geometry->slab ||
        geometry->run >= longest_span(task) || task->operation == ROWSORT_RANKS ||
        (task->offsets && has_chunked_sinks(task) && !schedule->staged_sinks))
        return false;
    const int levels = long_rows_levels(geometry, task->longest);
    return levels == 1 || (levels <= MAX_LEVELS && geometry->slab % geometry->block == 0);
}

json_t *schedule_choices(const sort_schedule *chosen) {
    json_t *passes = json_array();
    for (size_t p = 0; p < chosen->pass_count; p++) {
        const schedule_pass *pass = &chosen->passes[p];
        const size_t dims = (size_t)pass->shape.dims;
        json_array_append_new(passes, json_pack("{so so}", "tile", json_counts(pass->tile, dims), "group",
                                                json_counts(pass->group, dims)));
    }
    json_t *choices = json_pack("{sb sb sb so}", "staged", chosen->staged_columns, "staged_targets",
                                chosen->staged_sinks, "cells", !chosen->row_major_scratch, "passes", passes);
    if (chosen->resident || chosen->long_rows.geometry.on_gpu)
        json_object_set_new(choices, "resident", json_true());
    if (chosen->uneven_batches && !chosen->cuts_at_any_row)
        json_object_set_new(choices, "marks", json_true());
    if (has_long_rows(chosen))
        json_object_set_new(
            choices, "runs",
            describe_runs(&chosen->long_rows.geometry,
                          chosen->uneven_batches ? 1 : (size_t)schedule_sort_pass(chosen)->shape.dims));
    return choices;
}

static status read_choices(const sort_task *task, const json_t *choices, sort_schedule *schedule) {
    const json_t *passes = json_object_get(choices, "passes");
    const json_t *runs = json_object_get(choices, "runs"),
                 *staged_sinks = json_object_get(choices, "staged_targets");
    schedule->staged_columns = json_is_true(json_object_get(choices, "staged"));
    /* In format 1, `staged` covers both. */
    schedule->staged_sinks = staged_sinks ? json_is_true(staged_sinks) : schedule->staged_columns;
    schedule->row_major_scratch = !json_is_true(json_object_get(choices, "cells"));
    schedule->cuts_at_any_row = !json_is_true(json_object_get(choices, "marks"));
    const bool resident = json_is_true(json_object_get(choices, "resident"));
    schedule->resident = resident && !runs;
    schedule->long_rows.geometry.on_gpu = resident && runs;
    if (resident &&
        (runs ? !runs_may_be_resident(task) : !rows_may_be_resident(task) || schedule_is_staged(schedule)))
        return fail(STATUS_BAD_INPUT, "its batches do not fit the input");
    if (runs && !read_runs(task, runs, schedule))
        return fail(STATUS_BAD_INPUT, "its runs do not fit the input");
    TRY(passes_list(task, schedule));
    bool sound = json_array_size(passes) == schedule->pass_count;
    for (size_t p = 0; sound && p < schedule->pass_count; p++) {
        schedule_pass *pass = &schedule->passes[p];
        const json_t *stored = json_array_get(passes, p);
        const size_t dims = (size_t)pass->shape.dims;
        sound = json_read_counts(json_object_get(stored, "tile"), pass->tile, dims, 1) &&
                json_read_counts(json_object_get(stored, "group"), pass->group, dims, 1) &&
                pass->tiling->is_sound(task, schedule, pass);
    }
    return sound ? STATUS_OK : fail(STATUS_BAD_INPUT, "its batches do not fit the input");
}

status schedule_restore(const sort_task *task, const json_t *choices, sort_schedule *restored) {
    *restored = (sort_schedule){0};
    TRY(read_choices(task, choices, restored));
    return passes_derive(task, restored);
}

static status write_text(const sort_task *task, const sort_schedule *schedule, const char **text) {
    json_auto_t *choices = schedule_choices(schedule);
    return json_to_text(task->owner, choices, JSON_COMPACT, text);
}

static status read_text(const sort_task *task, const char *text, sort_schedule *schedule) {
    json_auto_t *choices = json_loads(text, 0, NULL);
    TRY_ALLOC(choices);
    TRY(read_choices(task, choices, schedule));
    return schedule_finish(task, schedule);
}

status schedule_share(const rank_group *ranks, const sort_task *task, sort_schedule *shared) {
    if (ranks->size == 1)
        return STATUS_OK;
    const char *written = "";
    ON_ROOT(ranks, write_text(task, shared, &written));
    void *text = (void *)written, *uneven_batches = shared->uneven_batches;
    uint64_t size = strlen(written) + 1;
    TRY(ranks_share(ranks, task->owner, &text, &size));
    if (task->offsets && task->key_count > 0) { /* a task that only copies has no batches */
        size = (shared->uneven_batch_count + 1) * sizeof *shared->uneven_batches;
        TRY(ranks_share(ranks, task->owner, &uneven_batches, &size));
        shared->uneven_batches = uneven_batches;
        shared->uneven_batch_count = size / sizeof *shared->uneven_batches - 1;
    }
    return ranks_agree(ranks, is_root(ranks) ? STATUS_OK : read_text(task, text, shared));
}
