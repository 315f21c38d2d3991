/* Goes through the files, and joins their members. */
#include <inttypes.h>
#include <xxhash.h>

#include "collection/joining.h"
#include "plan/keys/expression.h"
#include "plan/rows/offsets.h"
#include "runtime/crash.h"

status concat_open_file(const concat_inputs *inputs, size_t number, pool *scope, input *file) {
    TRY(joined_files_open(inputs->files, number, scope, file));
    return joined_blame(file->path, alignment_apply(inputs->aligned, number, false, file));
}

static status lacks(input *file, const char *path, bool *absent) {
    location place;
    TRY(input_locate(file, path, &place));
    *absent = place.kind == OBJECT_ABSENT;
    return STATUS_OK;
}

static status lacks_key_group(joining *state, input *file, const char **key_path, bool *absent) {
    expression parsed;
    TRY(expression_parse(file, state->spec.keys.count ? state->spec.keys.paths[0] : "/", &parsed));
    TRY_ALLOC(*key_path = normal_path(state->owner, expression_first_path(&parsed)));
    TRY_ALLOC(state->named_group = path_folder(state->owner, *key_path));
    return lacks(file, state->named_group, absent);
}

static status find_model(joining *state) {
    const char *key_path = "";
    for (size_t *number = &state->model.number; *number < state->inputs->paths.count; ++*number) {
        SCOPED_POOL(scope);
        const char *path = state->inputs->paths.items[*number];
        input file;
        bool absent = false;
        TRY(stop_check());
        crash_blame(path);
        TRY(joined_files_open(state->inputs->files, *number, &scope, &file));
        TRY(joined_blame(path, lacks_key_group(state, &file, &key_path, &absent)));
        if (!absent)
            return STATUS_OK;
    }
    return fail(STATUS_BAD_INPUT, "none of the files has %s; `rowsort inspect` lists what one has", key_path);
}

static status name_offsets_of(joining *state, const char *path, const uneven_level *level) {
    text_list *named = &state->spec.carry_uneven;
    const size_t before = named->count;
    SCOPED_POOL(scope);
    const char *text = pool_format(&scope, "%s=%s", path, level->offsets.path);
    TRY_ALLOC(text);
    TRY(text_list_add_once(state->owner, named, text));
    state->again |= named->count > before;
    return STATUS_OK;
}

/* In an empty file, or one with as many elements as rows, offsets look like any column. So those that another
 * file gives away are named for all. */
static status name_offsets(joining *state, const sort_plan *plan) {
    const record_plan *records = plan->records;
    for (size_t d = 0; d < records->dataset_count; d++) {
        const uneven_level *level = records->datasets[d]->level;
        if (!level || formats_offsets(plan_find(plan, &level->offsets.data.place)).dataset)
            continue;
        TRY(name_offsets_of(state, records->datasets[d]->data.place.path, level));
        for (; level->parent; level = level->parent)
            TRY(name_offsets_of(state, level->offsets.path, level->parent));
    }
    return STATUS_OK;
}

static status check_members_are_in(const concat_file *file, const concat_file *other) {
    for (size_t m = 0; m < file->members.count; m++) {
        const concat_member *member = &file->members.items[m];
        const char *path = member->data.place.path;
        const concat_member *found = concat_find_member(&other->members, path, m);
        if (!found)
            return concat_refuse_member(file, member, other);
        if (!member->level != !found->level ||
            (member->level && member->level->leading_zero != found->level->leading_zero))
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s must be offsets in both %s and %s, with a leading 0 in both or neither",
                        path, concat_path(file), concat_path(other));
    }
    return STATUS_OK;
}

/* A result's column may by chance look like offsets in one file. Checked alone, it tells nothing anyway. */
static status leave_doubtful(joining *state, const concat_file *file, const concat_file *other) {
    const size_t before = state->spec.leave.count;
    for (size_t m = 0; m < file->members.count; m++) {
        const char *path = file->members.items[m].data.place.path;
        if (!concat_find_member(&other->members, path, m) &&
            node_fits(tree_find(other->plan.tree, path), plan_places(&other->plan).key, 1))
            TRY(text_list_add_once(state->owner, &state->spec.leave, path));
    }
    state->again |= state->spec.leave.count > before;
    return STATUS_OK;
}

static status check_same_members(joining *state, const concat_file *file) {
    status outcome = check_members_are_in(&state->model, file);
    if (outcome == STATUS_OK)
        outcome = check_members_are_in(file, &state->model);
    if (outcome != STATUS_OK && state->spec.carry_all.count > 0) {
        TRY(name_offsets(state, &state->model.plan));
        TRY(name_offsets(state, &file->plan));
    }
    if (outcome != STATUS_OK && !state->again && state->spec.describes_result) {
        TRY(leave_doubtful(state, &state->model, file));
        TRY(leave_doubtful(state, file, &state->model));
    }
    return state->again ? STATUS_OK : outcome;
}

static bool has_same_axes(const concat_member *model, const concat_member *member) {
    const box *a = &model->data.extent, *b = &member->data.extent;
    bool alike = a->dims == b->dims && member->axis == model->axis;
    for (int d = 0; alike && d < a->dims; d++)
        alike = d == model->axis || a->count[d] == b->count[d];
    return alike;
}

/* Joining drops a leading 0, so it is checked here. */
static status append_offsets(array *joined, size_t number, const uneven_level *level) {
    SCOPED_OFFSETS_READER(reader);
    int64_t first = 0;
    if (level->leading_zero)
        TRY(offsets_read(&level->offsets, 0, 1, &first, &reader.stored, &reader.chunks));
    if (first != 0)
        return fail(
            STATUS_BAD_INPUT,
            "the offsets %s have an entry more than there are rows, so they must begin with 0, not %" PRId64,
            level->offsets.path, first);
    return joined_append_offsets(joined, number, &level->offsets.data, level->leading_zero, level->length);
}

static const concat_member *counterpart(const joining *state, const concat_file *file, size_t m) {
    return concat_find_member(&file->members, state->model.members.items[m].data.place.path, m);
}

static status compare_with_model(joining *state, concat_file *file) {
    TRY(file->plan.key_count ? check_same_members(state, file) : STATUS_OK);
    if (state->again)
        return STATUS_OK;
    for (size_t m = 0; m < file->members.count; m++)
        if (!has_same_axes(&state->model.members.items[m], counterpart(state, file, m)))
            return concat_refuse_axes(state, file, state->model.members.items[m].data.place.path);
    TRY(concat_compare(state, file));
    for (size_t m = 0; m < file->members.count; m++)
        TRY(concat_note_form(state, &state->inputs->datasets[m], file, counterpart(state, file, m)));
    return STATUS_OK;
}

static status join_members(joining *state, const concat_file *file) {
    for (size_t m = 0; m < file->members.count; m++) {
        const concat_member *found = counterpart(state, file, m);
        if (found->level)
            TRY(append_offsets(&state->joined[m], file->number, found->level));
        else if (concat_numbers_places(&file->plan, &found->data))
            TRY(joined_append_offsets(&state->joined[m], file->number, &found->data, false, file->length));
        else
            TRY(joined_append(&state->joined[m], file->number, &found->data));
    }
    return concat_note_coordinate(state, file);
}

/* Records that have no key would be left out without a word. */
static status check_empty(const joining *state, input *file) {
    for (size_t j = 0; j < state->model.members.count; j++) {
        location place;
        array data;
        TRY(input_locate(file, state->joined[j].place.path, &place));
        if (place.kind == OBJECT_ABSENT)
            continue;
        TRY(array_open_path(file, place.path, &data));
        if (box_volume(&data.extent) > 0)
            return fail(STATUS_BAD_INPUT, "--concat: %s has data in %s, but lacks the key's group %s",
                        file->path, place.path, state->group);
    }
    return STATUS_OK;
}

/* A format's position of one record, such as scanpy's root cell, counts within its own file. Its reader does
 * without it, so one output for all the files omits it, as it does what is left. */
static status leave_lone_positions(joining *state, input *opened, concat_file *file) {
    sort_plan *plan = &file->plan;
    const size_t before = state->spec.leave.count;
    if (!state->inputs->one_output || state->inputs->paths.count == 1 || state->spec.only ||
        state->spec.older)
        return STATUS_OK;
    const node_list all = node_descendants(tree_find(plan->tree, "/"));
    for (size_t i = 0; i < all.count; i++) {
        node *item = all.items[i];
        if (node_is_dataset(item) && item->dims == 0 &&
            dimension_same(concat_dimension(file), formats_positions(item)) && !plan_leaves(plan, item, NULL))
            TRY(text_list_add_once(state->owner, &state->spec.leave, item->place.path));
    }
    if (state->spec.leave.count == before)
        return STATUS_OK;
    state->again = true;
    return plan_describe(&state->spec, opened, plan);
}

static status describe_file(joining *state, input *opened, bool has_key, concat_file *file) {
    sort_plan *plan = &file->plan;
    file->aligned = state->inputs->aligned;
    if (has_key) {
        TRY(plan_describe(&state->spec, opened, plan));
        TRY(leave_lone_positions(state, opened, file));
        file->length = opened->stored_length = plan->shape.count[plan->axis];
        TRY(concat_add_members(plan, false, &file->members));
    } else {
        TRY(check_empty(state, opened));
        *plan = (sort_plan){.owner = opened->owner, .spec = state->spec, .input = opened};
        TRY(tree_open(opened, &plan->tree));
        TRY(plan_find_left(plan));
    }
    /* Earlier releases compared less, and what they began or wrote stays as good as it was. */
    if (state->spec.older)
        return STATUS_OK;
    if (!state->spec.describes_result) {
        TRY(concat_check_positions(state, file));
        TRY(concat_sort_out_rest(state, file));
    }
    return concat_read_facts(state, file);
}

/* The joined input stands for all files: it uses what they use, and is as private as any of them. */
static status note_file(joining *state, const input *file) {
    input *whole = state->model.plan.input;
    const char *name = path_name(file->path);
    const int64_t marks[] = {file->facts.st_size, file->facts.st_mtim.tv_sec, file->facts.st_mtim.tv_nsec,
                             (int64_t)XXH3_64bits(name, strlen(name))};
    state->inputs->digest = XXH3_64bits_withSeed(marks, sizeof marks, state->inputs->digest);
    whole->facts.st_mode &= file->facts.st_mode | ~(mode_t)(S_IRWXG | S_IRWXO);
    for (size_t i = 0; i < file->behind.count; i++)
        TRY(text_list_add(whole->owner, &whole->behind,
                          pool_format(whole->owner, "%s", file->behind.items[i])));
    return text_list_add(whole->owner, &whole->behind, file->path);
}

/* A plan passes over a --leave that names nothing in its own file. */
static void note_left(const concat_file *file, bool *found) {
    for (size_t i = 0; i < file->plan.spec.leave.count; i++)
        found[i] = found[i] || plan_finds_left(&file->plan, file->plan.spec.leave.items[i]);
}

/* So that it can grow. */
static status own_list(pool *owner, text_list *list) {
    const text_list given = *list;
    *list = (text_list){0};
    for (size_t i = 0; i < given.count; i++)
        TRY(text_list_add(owner, list, given.items[i]));
    return STATUS_OK;
}

/* Unless an option asks for that, it waits until a file does not fit the model. */
static status align_files(joining *state) {
    concat_inputs *inputs = state->inputs;
    state->again = true;
    /* All matches of --key must see the same files, so here the others count as carried. */
    sort_spec shared = state->spec;
    shared.other_matches = (text_list){0};
    TRY(own_list(state->owner, &shared.leave));
    TRY(own_list(state->owner, &shared.carry));
    for (size_t i = 0; i < state->spec.other_matches.count; i++)
        TRY(text_list_add(state->owner, &shared.carry, state->spec.other_matches.items[i]));
    TRY(alignment_survey(&shared, state->owner, &inputs->paths, inputs->files, state->named_group,
                         &inputs->aligned));
    return joined_blame(state->whole->path,
                        alignment_apply(inputs->aligned, state->model.number, true, state->whole));
}

static status join_file(joining *state, size_t number, bool *found_left) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    concat_input *part = &state->inputs->parts[number];
    input opened;
    concat_file file = {.number = number};
    bool absent = false;
    TRY(concat_open_file(state->inputs, number, &scope, &opened));
    TRY(lacks(&opened, state->group, &absent));
    *part = (concat_input){.has_key = !absent, .start = state->length};
    status outcome = describe_file(state, &opened, !absent, &file);
    const bool compares = outcome == STATUS_OK && !state->again && number != state->model.number;
    if (compares)
        outcome = compare_with_model(state, &file);
    else if (outcome == STATUS_BAD_INPUT && state->spec.carry_all.count > 0)
        TRY(name_offsets(state, &state->model.plan));
    if (state->again)
        return STATUS_OK;
    if (outcome == STATUS_BAD_INPUT && !state->inputs->aligned && !state->spec.older &&
        !state->spec.describes_result)
        return align_files(state);
    if (outcome == STATUS_BAD_INPUT && compares) {
        alignment_explain(state->inputs->aligned, state->model.number, number);
        concat_explain_frame(state, &file);
    }
    TRY(tree_settle(file.plan.tree, outcome));
    TRY(join_members(state, &file));
    part->length = file.length;
    state->inputs->lengths_differ |= !absent && file.length != state->model.length;
    state->length += file.length;
    note_left(&file, found_left);
    return note_file(state, &opened);
}

static status describe_model(joining *state, input *whole) {
    H5_LOCKED;
    concat_inputs *inputs = state->inputs;
    const concat_members *members = &state->model.members;
    const status outcome = describe_file(state, whole, true, &state->model);
    TRY(tree_settle(state->model.plan.tree, outcome));
    inputs->dataset_count = members->count;
    TRY_ALLOC(state->joined = pool_alloc(state->owner, members->count, sizeof *state->joined));
    TRY_ALLOC(inputs->datasets = pool_alloc(state->owner, members->count, sizeof *inputs->datasets));
    for (size_t m = 0; m < members->count; m++) {
        inputs->datasets[m] = (joined_dataset){.member = &members->items[m], .joined = &state->joined[m]};
        TRY(joined_begin(inputs->files, &members->items[m].data, members->items[m].axis, &state->joined[m]));
    }
    TRY_ALLOC(state->group = path_folder(state->owner, state->joined->place.path));
    return concat_find_coordinate(state);
}

static status join_files(joining *state, input *whole) {
    const text_list *paths = &state->inputs->paths, *leave = &state->spec.leave;
    bool *found_left = pool_alloc(state->owner, leave->count + 1, sizeof *found_left);
    TRY_ALLOC(found_left);
    crash_blame(whole->path);
    TRY(joined_blame(whole->path, describe_model(state, whole)));
    for (size_t i = 0; i < paths->count && !state->again; i++) {
        TRY(stop_check());
        crash_blame(paths->items[i]);
        TRY(joined_blame(paths->items[i], join_file(state, i, found_left)));
    }
    crash_blame("one of the files");
    for (size_t i = 0; i < leave->count && !state->again && !state->spec.describes_result; i++)
        if (!found_left[i])
            return fail(STATUS_BAD_INPUT, "--leave %s: none of the files has that", leave->items[i]);
    if (!state->again && !state->cuts_nothing && state->inputs->omitted.count > 0 &&
        !state->model.plan.uneven && !state->spec.pad.count && state->spec.top >= state->length)
        state->again = state->cuts_nothing = true;
    return STATUS_OK;
}

/* Forgets all but what made it begin again. */
static void begin_again(joining *state, input *whole) {
    concat_inputs *inputs = state->inputs;
    *inputs = (concat_inputs){.paths = inputs->paths,
                              .files = inputs->files,
                              .aligned = inputs->aligned,
                              .parts = inputs->parts,
                              .one_output = inputs->one_output,
                              .memory = inputs->memory};
    *state = (joining){.spec = state->spec,
                       .inputs = inputs,
                       .owner = state->owner,
                       .whole = whole,
                       .named_group = state->named_group,
                       .model.number = state->model.number,
                       .off_axis = state->off_axis,
                       .cuts_nothing = state->cuts_nothing};
    whole->behind = (text_list){0};
}

static status open_all(const sort_spec *spec, bool one_output, pool *owner, const text_list *paths,
                       concat_inputs *inputs, input *whole) {
    joining state = {.spec = *spec, .inputs = inputs, .owner = owner, .whole = whole};
    *inputs = (concat_inputs){.paths = *paths, .one_output = one_output, .memory.owner = owner};
    TRY(own_list(owner, &state.spec.carry_uneven));
    TRY(own_list(owner, &state.spec.leave));
    TRY(joined_files_create(owner, paths, &inputs->files));
    TRY_ALLOC(inputs->parts = pool_alloc(owner, paths->count, sizeof *inputs->parts));
    TRY(find_model(&state));
    TRY(joined_files_open(inputs->files, state.model.number, owner, whole));
    if (spec->stack || spec->join)
        TRY(align_files(&state));
    do {
        begin_again(&state, whole);
        TRY(join_files(&state, whole));
    } while (state.again);
    concat_mark_input(inputs, ALL_PARTS, whole);
    /* Beside the joined arrays, what should have moved no longer has the key's length. */
    if (one_output && !spec->describes_result)
        TRY(joined_blame(whole->path, plan_check_stale(&state.model.plan)));
    TRY(concat_check_file_count(&state));
    TRY(concat_check_repeats(&state));
    TRY(concat_reconcile(&state));
    inputs->carry_uneven = state.spec.carry_uneven;
    inputs->leave = state.spec.leave;
    return concat_substitute(state.joined, inputs->dataset_count, whole);
}

status concat_open(const sort_spec *spec, bool one_output, pool *owner, const text_list *paths,
                   concat_inputs *inputs, input *whole) {
    const status outcome = open_all(spec, one_output, owner, paths, inputs, whole);
    if (outcome != STATUS_BAD_INPUT)
        return outcome;
    alignment_suggest_axis(inputs->aligned);
    /* A refusal begins with the option that the user gave. */
    const char *message = status_message(), *option = strstr(message, "--concat");
    if (spec->stack && option &&
        (name_starts_with(option, "--concat:") || name_starts_with(option, "--concat cannot")))
        status_set_message("%.*s--stack%s", (int)(option - message), message, option + strlen("--concat"));
    return outcome;
}
