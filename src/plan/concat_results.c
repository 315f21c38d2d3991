/* The outputs of --concat, where there is one for each input: filling them, and reading them back as one. */
#include "plan/concat.h"

static bool spans_joined_axis(const sort_plan *plan, size_t target) {
    return plan->sources[target].timing == FROM_BATCHES;
}

/* Positions and ranks count through all the files, so they may need a wider type than one file's would. */
static status take_type(sort_plan *plan, const array *sorted, array *layout) {
    if (layout->element_size == sorted->element_size)
        return STATUS_OK;
    const filter_list old = layout->filters;
    layout->type = sorted->type;
    layout->element_size = sorted->element_size;
    layout->fill = sorted->fill;
    return filter_list_adapt(plan->owner, &old, true, layout->element_size, array_chunk_bytes(layout),
                             &layout->filters);
}

status concat_copy_targets(sort_plan *plan, input *sorted, const concat_part *part) {
    for (size_t t = 0; t < plan->data_target_count; t++) {
        if (!spans_joined_axis(plan, t))
            continue;
        array *layout = &plan->targets[t].layout;
        array *arrays = pool_alloc(plan->owner, 2, sizeof *arrays), *whole = arrays, *slice = arrays + 1;
        TRY_ALLOC(arrays);
        TRY(array_open_path(sorted, layout->place.path, whole));
        TRY(array_check_readable(sorted, whole));
        TRY(take_type(plan, whole, layout));
        TRY(array_slice(plan->owner, whole, plan->axis, part->start, part->length, slice));
        plan->sources[t].timing = COPIED;
        plan->sources[t].from = slice;
    }
    plan->key_count = plan->column_count = 0;
    return STATUS_OK;
}

static status check_part(const array *model, int axis, uint64_t length, const array *found) {
    box wanted = model->extent;
    const box *shape = &found->extent;
    wanted.count[axis] = length;
    if (shape->dims != wanted.dims ||
        memcmp(shape->count, wanted.count, (size_t)wanted.dims * sizeof *wanted.count) != 0)
        return fail(STATUS_WRONG_RESULT, "%s is %s, but should be %s", found->place.path,
                    format_shape(shape->dims, shape->count, " x ").text,
                    format_shape(wanted.dims, wanted.count, " x ").text);
    H5_LOCKED;
    if (H5Tequal(found->type, model->type) <= 0)
        return fail(STATUS_WRONG_RESULT, "%s is of %s, but of %s in an earlier file", found->place.path,
                    format_type(found->type).text, format_type(model->type).text);
    return STATUS_OK;
}

typedef struct result_joining {
    const concat_inputs *inputs;
    joined_files *files;
    array *joined;
    size_t count;
} result_joining;

static status join_result(const result_joining *state, size_t number) {
    SCOPED_POOL(scope);
    const concat_part *part = &state->inputs->parts[number];
    input file;
    TRY(joined_files_open(state->files, number, &scope, &file));
    for (array *joined = state->joined; joined < state->joined + state->count; joined++) {
        location place;
        array found;
        TRY(input_locate(&file, joined->place.path, &place));
        if (place.kind == OBJECT_ABSENT && !part->has_key)
            continue;
        TRY(array_open_path(&file, place.path, &found));
        TRY(check_part(joined, state->inputs->axis, part->length, &found));
        TRY(array_check_readable(&file, &found));
        TRY(joined_append(joined, number, &found));
    }
    return STATUS_OK;
}

static status begin_results(const sort_plan *plan, input *model, result_joining *state) {
    TRY_ALLOC(state->joined = pool_alloc(model->owner, plan->data_target_count, sizeof *state->joined));
    for (size_t t = 0; t < plan->data_target_count; t++) {
        array found;
        if (!spans_joined_axis(plan, t))
            continue;
        TRY(array_open_path(model, plan->targets[t].layout.place.path, &found));
        TRY(joined_begin(state->files, &found, plan->axis, &state->joined[state->count++]));
    }
    return STATUS_OK;
}

status concat_open_results(const sort_plan *plan, const concat_inputs *inputs, pool *owner,
                           const text_list *paths, input *whole) {
    result_joining state = {.inputs = inputs};
    size_t model = 0;
    while (!inputs->parts[model].has_key)
        model++;
    TRY(joined_files_create(owner, paths, &state.files));
    TRY(joined_files_open(state.files, model, owner, whole));
    TRY(concat_blame(whole->path, begin_results(plan, whole, &state)));
    for (size_t i = 0; i < paths->count; i++) {
        TRY(stop_check());
        TRY(concat_blame(paths->items[i], join_result(&state, i)));
    }
    whole->substitutes = state.joined;
    whole->substitute_count = state.count;
    return STATUS_OK;
}
