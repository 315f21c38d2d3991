/* Which datasets of a file --concat joins, and along which axis. */
#include "collection/joining.h"
#include "formats/describing.h"
#include "plan/keys/computed.h"
#include "plan/rows/axis_groups.h"

const concat_member *concat_find_member(const concat_members *members, const char *path, size_t likely) {
    for (size_t n = 0; n < members->count; n++) {
        const concat_member *member = &members->items[(likely + n) % members->count];
        if (strcmp(member->data.place.path, path) == 0)
            return member;
    }
    return NULL;
}

bool concat_is_member(const concat_file *file, const node *dataset) {
    for (size_t m = 0; m < file->members.count; m++)
        if (location_same(&file->members.items[m].data.place, &dataset->place))
            return true;
    return false;
}

status concat_add_member(pool *owner, concat_member added, concat_members *members) {
    if (concat_find_member(members, added.data.place.path, 0))
        return STATUS_OK;
    TRY(POOL_EXTEND(owner, members->items, members->count));
    members->items[members->count++] = added;
    return STATUS_OK;
}

bool concat_numbers_places(const sort_plan *plan, const array *data) {
    return describing_numbers_places(node_resolved(plan_find(plan, &data->place)),
                                     formats_dimension(plan_places(plan).key, plan->axis));
}

/* A format's own positions count within one file. Only a user can know that others count through all. */
static status check_joinable(const sort_plan *plan, const record_dataset *dataset) {
    node *item = node_resolved(plan_find(plan, &dataset->data.place));
    const char *reason = NULL;
    if (record_is_square(dataset))
        reason = "it has the records of its own file along two axes";
    else if (dataset->remapped_count > 0 && formats_positions(item).name &&
             !(plan_leaves_all(plan) && plan->spec.carry_all.count == 0) &&
             !concat_numbers_places(plan, &dataset->data))
        reason = "it holds positions that count within its own file";
    else if (!dataset->moves && !dataset->other_axes)
        reason = "--remap changes it, but it does not move with the key";
    if (!reason)
        return STATUS_OK;
    const char *path =
        item && sparse_is_matrix(item->parent) ? item->parent->place.path : dataset->data.place.path;
    if (item && sparse_is_matrix(item->parent) &&
        !dimension_same(formats_dimension(item->parent, 0), formats_dimension(item->parent, 1)))
        return fail(
            STATUS_BAD_INPUT,
            "--concat cannot join %s: it is a %s matrix, whose indices count within its own file; save "
            "it as %s, or add %s if it need not follow the records",
            path, sparse_major_axis(item->parent) ? "CSC" : "CSR",
            sparse_major_axis(item->parent) ? "CSR" : "CSC", plan_option(plan, "--leave", path));
    return fail(STATUS_BAD_INPUT, "--concat cannot join %s: %s; add %s", path, reason,
                plan_option(plan, "--leave", path));
}

static status add_records(const sort_plan *plan, bool stay, concat_members *members) {
    const record_plan *records = plan->records;
    for (size_t d = 0; d < records->dataset_count; d++) {
        const record_dataset *dataset = records->datasets[d];
        if (plan->spec.concat || !plan->spec.split)
            TRY(check_joinable(plan, dataset));
        const int axis = dataset->other_axes ? __builtin_ctz(dataset->other_axes)
                         : dataset->level    ? 0
                                             : plan->axis;
        TRY(concat_add_member(plan->owner, (concat_member){dataset->data, axis, NULL, stay}, members));
    }
    for (size_t l = 0; l < records->level_count; l++)
        TRY(concat_add_member(plan->owner,
                              (concat_member){records->levels[l]->offsets.data, 0, records->levels[l], stay},
                              members));
    return STATUS_OK;
}

static status add_column(const sort_plan *plan, const array *data, bool stay, concat_members *members) {
    return concat_add_member(plan->owner, (concat_member){*data, plan->axis, NULL, stay}, members);
}

static status add_path(const sort_plan *plan, const char *path, int axis, bool stay,
                       concat_members *members) {
    array data;
    TRY(array_open_path(plan->input, path, &data));
    TRY(array_check_readable(plan->input, &data));
    return concat_add_member(plan->owner, (concat_member){data, axis, NULL, stay}, members);
}

/* The plan's own arrays of these may leave out a compound's variable-length members. */
static status add_reads(const sort_plan *plan, const selection *value, int axis, bool stay,
                        concat_members *members) {
    size_t count;
    const selection *reads = computed_reads(value, &count);
    for (size_t r = 0; r < count; r++)
        TRY(add_path(plan, reads[r].data.place.path, axis, stay, members));
    return STATUS_OK;
}

status concat_add_members(const sort_plan *plan, bool stay, concat_members *members) {
    for (size_t k = 0; k < plan->key_count; k++) {
        const computed *call = plan_key_call(plan, k);
        TRY(call ? add_reads(plan, &call->result.value, plan->axis, stay, members)
                 : add_column(plan, &plan->keys[k].value.data, stay, members));
    }
    for (size_t g = 0; g < plan->group_by_count; g++)
        TRY(add_reads(plan, &plan->group_by[g].value, 0, stay, members));
    node *coordinate;
    TRY(axis_groups_window_coordinate(plan, &coordinate));
    if (coordinate)
        TRY(add_path(plan, coordinate->place.path, 0, stay, members));
    if (plan->spec.describes_result && plan->spec.write_ranks)
        TRY(add_path(plan, plan->spec.write_ranks, plan->axis, stay, members));
    /* They tell verify the order of a shuffle. */
    if (plan->spec.describes_result && plan->spec.shuffle.given && plan->spec.indices &&
        tree_find(plan->tree, plan->spec.indices))
        TRY(add_path(plan, plan->spec.indices, plan->axis, stay, members));
    for (size_t c = 0; c < plan->column_count; c++)
        if (!plan->columns[c].internal)
            TRY(add_column(plan, &plan->columns[c].data, stay, members));
    return add_records(plan, stay, members);
}

/* Refuses a plan of all the files that differs from the plan of each. */
static status check_plan(const sort_plan *plan) {
    const input *whole = plan->input;
    concat_members members = {0};
    TRY(concat_add_members(plan, false, &members));
    for (size_t m = 0; m < members.count; m++)
        if (!concat_shown_values(whole->joined, members.items[m].data.place.path))
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s in %s has the length of all files together, not of its own key; name "
                        "it with --leave",
                        members.items[m].data.place.path, whole->path);
    for (size_t s = 0; s < whole->joined->dataset_count; s++)
        if (!whole->joined->datasets[s].member->stays &&
            !concat_find_member(&members, whole->substitutes[s].place.path, s))
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s moves with the key in each file, but would not in all together; name "
                        "it with --carry or --leave",
                        whole->substitutes[s].place.path);
    return STATUS_OK;
}

/* Joined times may have other units than the file's attribute says. */
static void use_shown_units(const concat_inputs *inputs, computed *call) {
    if (!call)
        return;
    const shown_values *shown = concat_shown_values(inputs, call->reads->data.place.path);
    if (call->time.step && shown && shown->units)
        cf_time_parse(shown->units, call->time.calendar, &call->time);
    for (size_t o = 0; o < MOST_ARGUMENTS; o++)
        use_shown_units(inputs, call->operands[o].call);
}

status concat_describe(const sort_spec *spec, input *file, sort_plan *plan) {
    sort_spec named = *spec;
    if (file->joined) {
        named.carry_uneven = file->joined->carry_uneven;
        named.leave = file->joined->leave;
    }
    TRY(plan_describe(&named, file, plan));
    for (size_t k = 0; file->joined && k < plan->key_count; k++)
        use_shown_units(file->joined, plan_key_call(plan, k));
    for (size_t g = 0; file->joined && g < plan->group_by_count; g++)
        use_shown_units(file->joined, computed_of(&plan->group_by[g].value.data));
    return file->joined && file->part == ALL_PARTS ? check_plan(plan) : STATUS_OK;
}
