/* Each file is planned as if it were sorted alone. The plans must agree, and their columns are joined. */
#include "plan/concat.h"

#include <inttypes.h>
#include <xxhash.h>

#include "plan/offsets.h"
#include "runtime/crash.h"

typedef struct joining {
    const sort_spec *spec;
    concat_inputs *inputs;
    input *whole;
    sort_plan model; /* of the first file that has the key */
    concat_members members;
    concat_facts facts;
    const char *group; /* the key's */
    array *joined;     /* for each of the model's members */
    uint64_t length;
} joining;

status concat_blame(const char *path, status outcome) {
    if (outcome != STATUS_OK && !strstr(status_message(), path))
        status_set_message("%s: %s", path, status_message());
    return outcome;
}

static status lacks(input *file, const char *path, bool *absent) {
    location place;
    TRY(input_locate(file, path, &place));
    *absent = place.kind == OBJECT_ABSENT;
    return STATUS_OK;
}

static status find_model(const joining *state, size_t *number) {
    SCOPED_POOL(names);
    const char *key_path = normal_path(&names, state->spec->keys.count ? state->spec->keys.paths[0] : "/");
    const char *parent = key_path ? path_folder(&names, key_path) : NULL;
    TRY_ALLOC(parent);
    for (*number = 0; *number < state->inputs->paths.count; ++*number) {
        SCOPED_POOL(scope);
        const char *path = state->inputs->paths.items[*number];
        input file;
        bool absent = false;
        TRY(stop_check());
        crash_blame(path);
        TRY(joined_files_open(state->inputs->files, *number, &scope, &file));
        TRY(concat_blame(path, lacks(&file, parent, &absent)));
        if (!absent)
            return STATUS_OK;
    }
    return fail(STATUS_BAD_INPUT, "none of the files has %s; `rowsort inspect` lists what one has", key_path);
}

static status describe_model(joining *state) {
    pool *owner = state->whole->owner;
    const sort_plan *model = &state->model;
    const concat_members *members = &state->members;
    TRY(plan_describe(state->spec, state->whole, &state->model));
    TRY(concat_list_members(model, &state->members));
    TRY(concat_facts_read(model, members, &state->facts));
    state->inputs->axis = model->axis;
    TRY_ALLOC(state->joined = pool_alloc(owner, members->count, sizeof *state->joined));
    for (size_t m = 0; m < members->count; m++)
        TRY(joined_begin(state->inputs->files, &members->items[m].data, members->items[m].axis,
                         &state->joined[m]));
    TRY_ALLOC(state->group = path_folder(owner, members->items[0].data.place.path));
    return STATUS_OK;
}

static status check_same_members(const concat_members *members, const char *path,
                                 const concat_members *others, const char *other_path) {
    for (size_t m = 0; m < members->count; m++)
        if (!concat_find_member(others, members->items[m].data.place.path, m))
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s moves with the key in %s, but in %s it is missing or has another "
                        "length; name the datasets that all files have with --carry",
                        members->items[m].data.place.path, path, other_path);
    return STATUS_OK;
}

static status check_joinable(const char *first, const concat_member *model, const char *second,
                             const concat_member *member) {
    const array *expected = &model->data, *found = &member->data;
    const char *path = found->place.path;
    if (!model->level != !member->level ||
        (model->level && model->level->leading_zero != member->level->leading_zero))
        return fail(STATUS_BAD_INPUT,
                    "--concat: %s must be offsets in both %s and %s, with a leading 0 in both or neither",
                    path, first, second);
    if (!model->level &&
        (found->element_size != expected->element_size || H5Tequal(found->type, expected->type) <= 0)) {
        const type_text a = format_type(expected->type), b = format_type(found->type);
        return fail(STATUS_BAD_INPUT, "--concat: the type of %s is %s in %s, but %s%s in %s", path, a.text,
                    first, strcmp(a.text, b.text) == 0 ? "another kind of " : "", b.text, second);
    }
    const box *a = &expected->extent, *b = &found->extent;
    bool alike = a->dims == b->dims && member->axis == model->axis;
    for (int d = 0; alike && d < a->dims; d++)
        alike = d == model->axis || a->count[d] == b->count[d];
    if (!alike)
        return fail(STATUS_BAD_INPUT, "--concat: %s is %s in %s, but %s in %s; only axis %d may differ", path,
                    format_shape(a->dims, a->count, " x ").text, first,
                    format_shape(b->dims, b->count, " x ").text, second, model->axis);
    return STATUS_OK;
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

static status join_members(joining *state, size_t number, const sort_plan *plan) {
    H5_LOCKED;
    const sort_plan *model = &state->model;
    concat_members members;
    TRY(concat_list_members(plan, &members));
    TRY(check_same_members(&state->members, model->input->path, &members, plan->input->path));
    TRY(check_same_members(&members, plan->input->path, &state->members, model->input->path));
    for (size_t j = 0; j < state->members.count; j++) {
        const concat_member *expected = &state->members.items[j];
        const concat_member *found = concat_find_member(&members, expected->data.place.path, j);
        TRY(check_joinable(model->input->path, expected, plan->input->path, found));
        TRY(found->level ? append_offsets(&state->joined[j], number, found->level)
                         : joined_append(&state->joined[j], number, &found->data));
    }
    concat_facts facts;
    TRY(concat_facts_read(plan, &members, &facts));
    const char *subject = concat_facts_differ(&state->facts, &facts);
    if (subject)
        return fail(STATUS_BAD_INPUT, "--concat: %s is not the same in %s and %s, so their values do not mix",
                    subject, model->input->path, plan->input->path);
    return STATUS_OK;
}

/* Records that have no key would be left out without a word. */
static status check_empty(const joining *state, input *file) {
    for (size_t j = 0; j < state->members.count; j++) {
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

/* The joined input stands for all files: it uses what they use, and is as private as any of them. */
static status note_file(joining *state, const input *file) {
    input *whole = state->whole;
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

static status join_file(joining *state, size_t number) {
    SCOPED_POOL(scope);
    concat_part *part = &state->inputs->parts[number];
    input file;
    bool absent = false;
    TRY(joined_files_open(state->inputs->files, number, &scope, &file));
    TRY(lacks(&file, state->group, &absent));
    *part = (concat_part){.has_key = !absent, .start = state->length};
    if (absent) {
        TRY(check_empty(state, &file));
    } else {
        sort_plan plan;
        TRY(plan_describe(state->spec, &file, &plan));
        TRY(join_members(state, number, &plan));
        part->length = plan.shape.count[plan.axis];
        state->length += part->length;
    }
    return note_file(state, &file);
}

status concat_open(const sort_spec *spec, pool *owner, const text_list *paths, concat_inputs *inputs,
                   input *whole) {
    joining state = {.spec = spec, .inputs = inputs, .whole = whole};
    *inputs = (concat_inputs){.paths = *paths};
    TRY(joined_files_create(owner, paths, &inputs->files));
    TRY_ALLOC(inputs->parts = pool_alloc(owner, paths->count, sizeof *inputs->parts));
    size_t model;
    TRY(find_model(&state, &model));
    TRY(joined_files_open(inputs->files, model, owner, whole));
    TRY(concat_blame(whole->path, describe_model(&state)));
    for (size_t i = 0; i < paths->count; i++) {
        TRY(stop_check());
        crash_blame(paths->items[i]);
        TRY(concat_blame(paths->items[i], join_file(&state, i)));
    }
    crash_blame("one of the files");
    whole->substitutes = state.joined;
    whole->stored_length = inputs->parts[model].length;
    whole->substitute_count = state.members.count;
    return STATUS_OK;
}
