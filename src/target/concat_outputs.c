#include "target/concat_outputs.h"

#include "formats/describing.h"
#include "plan/neighbours.h"
#include "plan/offsets.h"
#include "records/destinations.h"
#include "target/target.h"

/* How a target is divided among the outputs. */
typedef struct division {
    bool divided;
    int axis;
    const uneven_level *level; /* whose elements it has, or whose offsets it is; NULL for the key's places */
    bool is_offsets;
    bool numbers_places;
} division;

static division division_of(const sort_plan *plan, size_t target) {
    const target_source *source = &plan->sources[target];
    if (source->level)
        return (division){true, 0, source->level, source->is_offsets, false};
    if (source->is_column && concat_numbers_places(plan, plan->targets[target].origin))
        return (division){.divided = true, .numbers_places = true};
    if (source->kind == &record_targets) {
        const record_dataset *dataset = source->context;
        return (division){true, dataset->other_axes ? __builtin_ctz(dataset->other_axes) : plan->axis,
                          .level = NULL};
    }
    if (source->kind == &variable_targets)
        return (division){true, plan->axis, .level = NULL};
    return (division){source->timing == FROM_BATCHES, plan->axis, .level = NULL};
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

/* Turns a record's position into that of its first element in a level. */
static status descend(input *file, const uneven_level *level,
                      uint64_t *position) { /* NOLINT(misc-no-recursion) */
    if (!level)
        return STATUS_OK;
    TRY(descend(file, level->parent, position));
    return read_bound(file, level, *position, position);
}

/* The elements of a level that these records own, or without a level the records themselves. */
static status find_owned(input *file, const uneven_level *level, concat_part records, concat_part *owned) {
    uint64_t start = records.start, end = records.start + records.length;
    TRY(descend(file, level, &start));
    TRY(descend(file, level, &end));
    *owned = (concat_part){.start = start, .length = end - start};
    return STATUS_OK;
}

/* Filling. */

typedef struct variable_copy {
    const move_list *moves;
    variable_type type;
    variable_writer writer;
    buffer packed;
} variable_copy;

static status copy_element(void *context, uint64_t element, const char *value) {
    (void)element;
    variable_copy *copy = context;
    size_t size = 0;
    TRY(variable_pack(&copy->type, copy->moves, value, &copy->packed, &size));
    return variable_write(&copy->writer, copy->packed.data, size);
}

static status copy_elements(const sort_plan *plan, const array *from, variable_copy *copy) {
    SCOPED_POOL(scope);
    const uint64_t item_elements = product(from->extent.count, plan->shape.dims, from->extent.dims);
    TRY(variable_describe(&scope, copy->writer.to, &copy->type));
    TRY(record_scan(plan, from, item_elements, copy_element, copy));
    return variable_flush(&copy->writer);
}

status concat_copy_variable(const sort_plan *plan, size_t target, output *file) {
    variable_copy copy = {.moves = &file->moves,
                          .writer = {.to = &file->arrays[target],
                                     .type = &copy.type,
                                     .memory = records_sorter_bytes(plan) / 4}};
    const status outcome = copy_elements(plan, plan->sources[target].from, &copy);
    variable_writer_free(&copy.writer);
    buffer_free(&copy.packed);
    return outcome;
}

static const target_kind copied_variable_targets = {.write_in_file = concat_copy_variable};

static status slice_offsets(sort_plan *plan, size_t target, input *sorted, const array *whole,
                            concat_part records, array *slice) {
    const uneven_level *level = plan->sources[target].level;
    array *layout = &plan->targets[target].layout;
    concat_part rows, elements;
    TRY(find_owned(sorted, level->parent, records, &rows));
    TRY(find_owned(sorted, level, records, &elements));
    TRY(offsets_make_room(plan->owner, elements.length, layout));
    return offsets_slice(plan->owner, whole, rows.start, rows.length + level->leading_zero, elements.start,
                         layout->type, slice);
}

static status copy_target(sort_plan *plan, size_t target, input *sorted, concat_part records) {
    const division how = division_of(plan, target);
    target_source *source = &plan->sources[target];
    array *layout = &plan->targets[target].layout;
    array *arrays = pool_alloc(plan->owner, 2, sizeof *arrays), *whole = arrays, *slice = arrays + 1;
    TRY_ALLOC(arrays);
    TRY(array_open_path(sorted, layout->place.path, whole));
    TRY(array_check_readable(sorted, whole));
    if (how.is_offsets) {
        TRY(slice_offsets(plan, target, sorted, whole, records, slice));
    } else if (how.numbers_places) {
        TRY(offsets_slice(plan->owner, whole, records.start, records.length, records.start, layout->type,
                          slice));
    } else {
        concat_part owned;
        TRY(find_owned(sorted, how.level, records, &owned));
        TRY(array_slice(plan->owner, whole, how.axis, owned.start, owned.length, slice));
        /* Positions and ranks count through all the files, so they may need a wider type than one file's. */
        if (layout->element_size != whole->element_size)
            TRY(array_retype(plan->owner, whole->type, layout));
    }
    if (how.level)
        TRY(plan_resize_target(plan, target, slice->extent.count[0]));
    source->from = slice;
    if (source->timing == AT_LAYOUT)
        source->kind = &copied_variable_targets;
    else
        source->timing = COPIED;
    return STATUS_OK;
}

status concat_copy_targets(sort_plan *plan, input *sorted, const concat_part *part) {
    for (size_t t = 0; t < plan->target_count; t++)
        if (division_of(plan, t).divided)
            TRY(copy_target(plan, t, sorted, *part));
    plan->key_count = plan->column_count = plan->step_count = 0;
    return STATUS_OK;
}

static status clear_counts(const sort_plan *whole, const node *header, const char *name, output *file) {
    const node_attribute *counts = node_find_attribute(header, name);
    for (size_t type = 0; counts && counts->is_number && type < counts->count; type++) {
        const char *group = tree_format(header->tree, "/PartType%zu", type);
        const attribute_edit zero = {EDIT_INTEGER, .output_path = header->place.path, .name = name,
                                     .element = type};
        if (!normal_path_is_within(whole->keys[0].value.path, group))
            TRY(attribute_edit_apply(file->id, &zero));
    }
    return STATUS_OK;
}

status concat_copy_header(const sort_plan *whole, const input *file, output *empty) {
    static const char *const counts[] = {"NumPart_ThisFile", "NumPart_Total", "NumPart_Total_HighWord",
                                         "TotalNumberOfParticles"};
    H5_LOCKED;
    node_tree *tree;
    TRY(tree_open(file, &tree));
    const node_list header =
        plan_leaves_all(whole) ? (node_list){0} : describing_header(tree_find(tree, "/"));
    for (size_t i = 0; i < header.count; i++) {
        const char *path = header.items[i]->place.path;
        H5_WRITE(H5Ocopy(file->id, path, empty->id, path, H5P_DEFAULT, H5P_DEFAULT), path);
        for (size_t c = 0; c < sizeof counts / sizeof *counts; c++)
            TRY(clear_counts(whole, header.items[i], counts[c], empty));
    }
    return tree_status(tree);
}

/* Reading back. */

static status check_part(const array *model, division how, uint64_t length, const array *found) {
    box wanted = model->extent;
    const box *shape = &found->extent;
    wanted.count[how.axis] = length;
    if (shape->dims != wanted.dims ||
        memcmp(shape->count, wanted.count, (size_t)wanted.dims * sizeof *wanted.count) != 0)
        return fail(STATUS_WRONG_RESULT, "%s is %s, but should be %s", found->place.path,
                    format_shape(shape->dims, shape->count, " x ").text,
                    format_shape(wanted.dims, wanted.count, " x ").text);
    H5_LOCKED;
    if (!how.is_offsets && H5Tequal(found->type, model->type) <= 0)
        return fail(STATUS_WRONG_RESULT, "%s is of %s, but of %s in an earlier file", found->place.path,
                    format_type(found->type).text, format_type(model->type).text);
    return STATUS_OK;
}

typedef struct result_joining {
    const concat_inputs *inputs;
    joined_files *files;
    array *joined;
    division *divisions; /* of each of those */
    size_t count;
} result_joining;

static status join_dataset(input *file, size_t number, uint64_t length, division how, array *joined) {
    const concat_part records = {.length = length};
    array found;
    concat_part owned, rows;
    TRY(array_open_path(file, joined->place.path, &found));
    TRY(array_check_readable(file, &found));
    TRY(find_owned(file, how.level, records, &owned));
    if (owned.start != 0)
        return fail(STATUS_WRONG_RESULT, "%s does not begin with 0", how.level->offsets.path);
    if (!how.is_offsets) {
        TRY(check_part(joined, how, owned.length, &found));
        return how.numbers_places ? joined_append_offsets(joined, number, &found, false, length)
                                  : joined_append(joined, number, &found);
    }
    TRY(find_owned(file, how.level->parent, records, &rows));
    TRY(check_part(joined, how, rows.length + how.level->leading_zero, &found));
    return joined_append_offsets(joined, number, &found, how.level->leading_zero, owned.length);
}

static status join_result(const result_joining *state, size_t number) {
    SCOPED_POOL(scope);
    const concat_part *part = &state->inputs->parts[number];
    input file;
    TRY(joined_files_open(state->files, number, &scope, &file));
    for (size_t j = 0; j < state->count; j++) {
        location place;
        TRY(input_locate(&file, state->joined[j].place.path, &place));
        if (place.kind != OBJECT_ABSENT || part->has_key)
            TRY(join_dataset(&file, number, part->length, state->divisions[j], &state->joined[j]));
    }
    return STATUS_OK;
}

static status begin_results(const sort_plan *plan, input *model, result_joining *state) {
    TRY_ALLOC(state->joined = pool_alloc(model->owner, plan->target_count, sizeof *state->joined));
    TRY_ALLOC(state->divisions = pool_alloc(model->owner, plan->target_count, sizeof *state->divisions));
    for (size_t t = 0; t < plan->target_count; t++) {
        /* Each output's ranks go on from the last one's. */
        const division how =
            plan->sources[t].kind == &rank_scale_targets ? (division){.divided = true} : division_of(plan, t);
        array found;
        if (!how.divided)
            continue;
        TRY(array_open_path(model, plan->targets[t].layout.place.path, &found));
        state->divisions[state->count] = how;
        TRY(joined_begin(state->files, &found, how.axis, &state->joined[state->count++]));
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
