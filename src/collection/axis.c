/* Whether the files are separate stretches of one axis: all there, none twice, and counting alike. */
#include <math.h>
#include <stdlib.h>

#include "collection/joining.h"
#include "formats/describing.h"
#include "hdf5/digest.h"
#include "hdf5/dimension.h"
#include "plan/keys/computed.h"

enum { COORDINATES_HELD = 4 << 20 };

status concat_check_file_count(const joining *state) {
    const concat_file *model = &state->model;
    const node_list header = describing_header(tree_find(model->plan.tree, "/"));
    const size_t given = state->inputs->paths.count;
    for (const char *const *name = (const char *[]){"NumFilesPerSnapshot", "NumFiles", NULL}; *name; name++) {
        long double files;
        if (header.count > 0 && node_number(header.items[0], *name, &files) && files > (long double)given &&
            !state->spec.describes_result && !plan_leaves_attribute(&model->plan, header.items[0], *name))
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s is one of a snapshot's %.0Lf files, but %zu %s given; give all, or add "
                        "--leave %s@%s",
                        concat_path(model), files, given, given == 1 ? "is" : "are",
                        header.items[0]->place.path, *name);
    }
    return STATUS_OK;
}

/* Whether a recorded sort's positions run along this axis of its results, from the start of the file. */
static bool counts_within_file(const json_t *stamp, const concat_member *member, const sort_plan *plan) {
    const json_t *options = json_object_get(stamp, "options"), *axis = json_object_get(options, "axis");
    if (json_object_get(json_object_get(json_object_get(stamp, "input"), "joined"), "part") ||
        *json_text(options, "offsets") || *json_text(options, "counts") ||
        json_object_get(options, "group_by"))
        return false;
    if (json_is_string(axis)) {
        text_list names = {0};
        tree_note(plan->tree, dimension_names(plan->owner, &member->data, member->axis, &names));
        return names.count == 0 || text_list_has(&names, json_string_value(axis)) ||
               name_starts_with(names.items[0], "rank");
    }
    const json_int_t number = json_integer_value(axis);
    return member->axis == (number < 0 ? number + member->data.extent.dims : number);
}

static status check_recorded(const concat_file *file, const node *stamped) {
    json_auto_t *stamp = json_loads(node_text(stamped, STAMP_ATTRIBUTE), 0, NULL);
    const json_t *options = json_object_get(stamp, "options"), *remapped = json_object_get(options, "remap");
    for (size_t i = 0; i <= json_array_size(remapped); i++) {
        const char *path =
            i ? json_string_value(json_array_get(remapped, i - 1)) : json_text(options, "indices");
        const concat_member *member = path ? concat_find_member(&file->members, path, 0) : NULL;
        if (member && !plan_leaves(&file->plan, concat_node(file, member), NULL) &&
            counts_within_file(stamp, member, &file->plan))
            return fail(STATUS_BAD_INPUT,
                        "--concat cannot join %s: by the rowsort attribute of %s, it holds positions that "
                        "count within its own file; add %s %s to move them as they are",
                        path, stamped->place.path, plan_option(&file->plan, "--carry", path),
                        plan_option(&file->plan, "--leave", path));
    }
    return STATUS_OK;
}

status concat_check_positions(const joining *state, const concat_file *file) {
    const sort_plan *plan = &file->plan;
    if (state->inputs->paths.count == 1 || !plan->key_count)
        return STATUS_OK;
    for (size_t m = 0; m < file->members.count; m++) {
        node *member = concat_node(file, &file->members.items[m]);
        if (dimension_same(concat_dimension(file), formats_positions(member)) &&
            !plan_leaves(plan, member, NULL) && !describing_numbers_places(member, concat_dimension(file)))
            return fail(STATUS_BAD_INPUT,
                        "--concat cannot join %s: it holds positions that count within its own file; add %s",
                        member->place.path, plan_option(plan, "--leave", member->place.path));
    }
    const node_list all = node_descendants(tree_find(plan->tree, "/"));
    for (size_t i = 0; i < all.count; i++)
        if (*node_text(all.items[i], STAMP_ATTRIBUTE))
            TRY(check_recorded(file, all.items[i]));
    return tree_status(plan->tree);
}

/* Repeated coordinates. */

status concat_find_coordinate(joining *state) {
    const sort_plan *plan = &state->model.plan;
    const array *key_data = &state->model.members.items[0].data;
    scale_list scales = {0};
    if (!key_data->place.external && !state->spec.describes_result && state->inputs->paths.count > 1)
        TRY(array_scales(state->owner, key_data, plan->axis, &scales));
    node *coordinate = scales.count ? tree_find(plan->tree, scales.names[0]) : NULL;
    /* The ranks of earlier sorts say nothing of which records they are. */
    if (!coordinate || coordinate->dims != 1 || formats_role(coordinate) == ROLE_PRIVATE ||
        name_starts_with(coordinate->name, "rank") || plan_leaves(plan, coordinate, NULL))
        return tree_status(plan->tree);
    for (size_t k = 0; k < plan->key_count + plan->group_by_count; k++) {
        const key *chosen = k < plan->key_count ? &plan->keys[k] : &plan->group_by[k - plan->key_count];
        if (location_same(&chosen->value.data.place, &coordinate->place) &&
            (k >= plan->key_count || !plan_key_call(plan, k)))
            return STATUS_OK;
    }
    state->coordinate = coordinate;
    return STATUS_OK;
}

typedef struct held_coordinate {
    uint64_t digest;
    size_t number;
} held_coordinate;

typedef struct coordinate_scan {
    bool is_time, is_duration;
    cf_time time;
    uint64_t units; /* a digest of those that cannot be decoded */
    coordinate_range range;

    /* The coordinates whose digests leave the remainder `share` are held at a time. */
    pool *owner;
    uint64_t shares, share;
    held_coordinate *held;
    size_t held_count;
} coordinate_scan;

static status take_coordinate(void *context, uint64_t element, uint64_t digest, long double number) {
    (void)element;
    coordinate_scan *scan = context;
    if (scan->is_time && isfinite(number)) {
        const instant moment = cf_time_decode(&scan->time, number);
        digest = digest_number((int64_t)(moment >> 64), (uint64_t)moment);
        number = (long double)moment;
    } else if (scan->is_duration) {
        number *= (long double)scan->time.step;
        digest = digest_number(number, 0);
    }
    scan->range.least = isnan(number) ? -INFINITY : fminl(scan->range.least, number);
    scan->range.greatest = isnan(number) ? INFINITY : fmaxl(scan->range.greatest, number);
    if (!scan->shares || digest % scan->shares != scan->share || digest == digest_number(NAN, 0))
        return STATUS_OK;
    TRY(POOL_EXTEND(scan->owner, scan->held, scan->held_count));
    scan->held[scan->held_count++] = (held_coordinate){digest + scan->units, scan->range.number};
    return STATUS_OK;
}

static status scan_coordinate(const joining *state, node_tree *tree, size_t number, coordinate_scan *scan) {
    node *coordinate = tree_find(tree, state->coordinate->place.path);
    array data;
    scan->range = (coordinate_range){INFINITY, -INFINITY, number};
    scan->is_time = cf_time_read(coordinate, &scan->time);
    scan->is_duration = !scan->is_time && cf_duration_read(coordinate, &scan->time);
    scan->units = scan->is_time || scan->is_duration ? 0 : digest_text(node_text(coordinate, "units"), 0);
    if (!node_is_dataset(coordinate))
        return tree_status(tree);
    TRY(array_open(&tree->file, &coordinate->place, &data));
    return digest_each(&data, take_coordinate, scan);
}

status concat_note_coordinate(joining *state, const concat_file *file) {
    coordinate_scan scan = {0};
    cf_time expected;
    if (!state->coordinate || !file->plan.key_count)
        return STATUS_OK;
    const char *path = state->coordinate->place.path;
    TRY(scan_coordinate(state, file->plan.tree, file->number, &scan));
    if (scan.is_time && cf_time_read(state->coordinate, &expected) && expected.days != scan.time.days &&
        !plan_names_attribute(&state->model.plan, state->coordinate, "calendar"))
        return fail(STATUS_BAD_INPUT,
                    "--concat: the calendar of %s is %s in %s, but %s in %s; %s accepts that", path,
                    expected.calendar, concat_path(&state->model), scan.time.calendar, concat_path(file),
                    plan_option(&file->plan, "--leave", tree_format(file->plan.tree, "%s@calendar", path)));
    TRY(POOL_EXTEND(state->owner, state->ranges, state->range_count));
    state->ranges[state->range_count++] = scan.range;
    return STATUS_OK;
}

static int compare_ranges(const void *left, const void *right) {
    const coordinate_range *a = left, *b = right;
    return (a->least > b->least) - (a->least < b->least);
}

static int compare_held(const void *left, const void *right) {
    const held_coordinate *a = left, *b = right;
    if (a->digest != b->digest)
        return a->digest < b->digest ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static status hold_coordinates(const joining *state, size_t number, coordinate_scan *scan) {
    SCOPED_POOL(scope);
    input file;
    node_tree *tree;
    TRY(concat_open_file(state->inputs, number, &scope, &file));
    TRY(tree_open(&file, &tree));
    return joined_blame(file.path, scan_coordinate(state, tree, number, scan));
}

static status check_share(const joining *state, const coordinate_range *ranges, size_t count, uint64_t shares,
                          uint64_t share) {
    SCOPED_POOL(scope);
    coordinate_scan scan = {.owner = &scope, .shares = shares, .share = share};
    for (size_t i = 0; i < count; i++)
        TRY(hold_coordinates(state, ranges[i].number, &scan));
    if (scan.held_count > 0)
        qsort(scan.held, scan.held_count, sizeof *scan.held, compare_held);
    for (size_t i = 1; i < scan.held_count; i++) {
        const held_coordinate *a = &scan.held[i - 1], *b = &scan.held[i];
        if (a->digest == b->digest && a->number != b->number)
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s and %s have a value of the coordinate %s in common, which would count "
                        "twice; %s accepts that",
                        state->inputs->paths.items[a->number], state->inputs->paths.items[b->number],
                        state->coordinate->place.path,
                        plan_option(&state->model.plan, "--leave", state->coordinate->place.path));
    }
    return STATUS_OK;
}

/* Only files whose ranges overlap are read again. */
status concat_check_repeats(joining *state) {
    const coordinate_range *ranges = state->ranges;
    if (state->range_count > 0)
        qsort(state->ranges, state->range_count, sizeof *ranges, compare_ranges);
    for (size_t first = 0, end = 0; first < state->range_count; first = end) {
        uint64_t length = 0;
        for (long double reach = ranges[first].least; end < state->range_count && ranges[end].least <= reach;
             end++) {
            reach = fmaxl(reach, ranges[end].greatest);
            length += state->inputs->parts[ranges[end].number].length;
        }
        const uint64_t shares = end - first > 1 ? divide_up(length, COORDINATES_HELD) : 0;
        for (uint64_t share = 0; share < shares; share++)
            TRY(check_share(state, ranges + first, end - first, shares, share));
    }
    return STATUS_OK;
}
