#include "verify/parts.h"

#include "records/integers.h"
#include "target/division.h"

typedef struct result_joining {
    const sort_plan *plan;
    joined_files *files;
    array *joined;
    target_division *divisions; /* of each of those */
    size_t count;
} result_joining;

static bool has_records(const sort_plan *plan, size_t number) {
    return plan->spec.split || plan->input->joined->parts[number].has_key;
}

/* Where a row of a level begins, by that level's offsets in a file. */
static status read_bound(input *file, const uneven_level *level, uint64_t row, uint64_t *bound) {
    SCOPED_POOL(scope);
    SCOPED_OFFSETS_READER(reader);
    input view = input_view(file, &scope);
    selection offsets;
    int64_t end = 0;
    TRY(select_number(&view, level->offsets.path, &offsets));
    TRY(array_check_readable(&view, &offsets.data));
    const uint64_t entries = row + level->leading_zero;
    if (offsets.data.extent.dims != 1 || entries > offsets.data.extent.count[0])
        return fail(STATUS_WRONG_RESULT, "%s has too few entries", offsets.path);
    if (entries > 0)
        TRY(offsets_read(&offsets, entries - 1, 1, &end, &reader.stored, &reader.chunks));
    *bound = (uint64_t)end;
    return end < 0 ? fail(STATUS_WRONG_RESULT, "%s has a negative entry", offsets.path) : STATUS_OK;
}

/* How many elements of a level a part has, or without a level how many records. */
static status count_elements(input *file, const uneven_level *level, const uint64_t cut[2],
                             uint64_t *count) { /* NOLINT(misc-no-recursion) */
    uint64_t first;
    *count = cut[1] - cut[0];
    if (!level)
        return STATUS_OK;
    if (level->are_counts) { /* they are checked as a column, so their sums are those that the steps found */
        SCOPED_INTEGER_CACHE(bounds, &level->new_bounds);
        TRY(integer_cache_get(&bounds, cut[0], &first));
        TRY(integer_cache_get(&bounds, cut[1], count));
        *count -= first;
        return STATUS_OK;
    }
    TRY(count_elements(file, level->parent, cut, count));
    TRY(read_bound(file, level, 0, &first));
    return first == 0 ? read_bound(file, level, *count, count)
                      : fail(STATUS_WRONG_RESULT, "%s does not begin with 0", level->offsets.path);
}

static status check_part(const array *model, target_division how, uint64_t length, const array *found) {
    box wanted = model->extent;
    const box *shape = &found->extent;
    wanted.count[how.axis] = length;
    if (shape->dims != wanted.dims ||
        memcmp(shape->count, wanted.count, (size_t)wanted.dims * sizeof *wanted.count) != 0)
        return fail(STATUS_WRONG_RESULT, "%s is %s, but should be %s", found->place.path,
                    format_shape(shape->dims, shape->count, " x ").text,
                    format_shape(wanted.dims, wanted.count, " x ").text);
    if (!how.is_offsets && !same_type(found->type, model->type))
        return fail(STATUS_WRONG_RESULT, "%s is of %s, but of %s in an earlier file", found->place.path,
                    format_type(found->type).text, format_type(model->type).text);
    return STATUS_OK;
}

static status join_dataset(input *file, size_t number, const uint64_t cut[2], target_division how,
                           array *joined) {
    const uneven_level *level = how.level;
    array found;
    uint64_t elements, rows, first = 0;
    TRY(array_open_path(file, joined->place.path, &found));
    TRY(array_check_readable(file, &found));
    TRY(count_elements(file, level, cut, &elements));
    if (how.sorted)
        elements = how.sorted->part_bounds[number + 1] - how.sorted->part_bounds[number];
    if (!how.is_offsets) {
        TRY(check_part(joined, how, elements, &found));
        return how.numbers_places ? joined_append_offsets(joined, number, &found, false, cut[1] - cut[0])
                                  : joined_append(joined, number, &found);
    }
    if (how.sorted) {
        rows = pruned_rows(how.sorted);
        TRY(read_bound(file, &(uneven_level){.offsets = how.sorted->offsets, .leading_zero = true}, 0,
                       &first));
    } else {
        TRY(count_elements(file, level->parent, cut, &rows));
    }
    if (first != 0)
        return fail(STATUS_WRONG_RESULT, "%s does not begin with 0", found.place.path);
    TRY(check_part(joined, how, rows + (how.sorted || level->leading_zero), &found));
    return joined_append_offsets(joined, number, &found, how.sorted || level->leading_zero, elements);
}

static status join_result(const result_joining *state, size_t number) {
    SCOPED_POOL(scope);
    input file;
    TRY(joined_files_open(state->files, number, &scope, &file));
    for (size_t j = 0; j < state->count; j++) {
        location place;
        TRY(input_locate(&file, state->joined[j].place.path, &place));
        if (place.kind != OBJECT_ABSENT || has_records(state->plan, number))
            TRY(join_dataset(&file, number, &state->plan->cuts.bounds[number], state->divisions[j],
                             &state->joined[j]));
    }
    return STATUS_OK;
}

static status begin_results(input *model, result_joining *state) {
    const sort_plan *plan = state->plan;
    TRY_ALLOC(state->joined = pool_alloc(model->owner, plan->target_count, sizeof *state->joined));
    TRY_ALLOC(state->divisions = pool_alloc(model->owner, plan->target_count, sizeof *state->divisions));
    for (size_t t = 0; t < plan->target_count; t++) {
        const target_division how = division_of(plan, t);
        array found;
        if (!how.is_divided)
            continue;
        TRY(array_open_path(model, plan->targets[t].layout.place.path, &found));
        state->divisions[state->count] = how;
        TRY(joined_begin(state->files, &found, how.axis, &state->joined[state->count++]));
    }
    return STATUS_OK;
}

status parts_open_joined(const sort_plan *plan, pool *owner, const text_list *paths, input *whole) {
    result_joining state = {.plan = plan};
    size_t model = 0;
    while (!has_records(plan, model))
        model++;
    TRY(joined_files_create(owner, paths, &state.files));
    TRY(joined_files_open(state.files, model, owner, whole));
    TRY(joined_blame(whole->path, begin_results(whole, &state)));
    for (size_t i = 0; i < paths->count; i++) {
        TRY(stop_check());
        TRY(joined_blame(paths->items[i], join_result(&state, i)));
    }
    whole->substitutes = state.joined;
    whole->substitute_count = state.count;
    return STATUS_OK;
}
