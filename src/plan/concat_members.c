/* Which datasets of a file --concat joins, and along which axis. */
#include "formats/describing.h"
#include "plan/concat_joining.h"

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
    if (__builtin_popcount(dataset->other_axes) + dataset->moves > 1)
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
    return fail(STATUS_BAD_INPUT, "--concat cannot join %s: %s; add %s", path, reason,
                plan_option(plan, "--leave", path));
}

static status add_records(const sort_plan *plan, bool stay, concat_members *members) {
    const record_parts *records = plan->records;
    for (size_t d = 0; d < records->dataset_count; d++) {
        const record_dataset *dataset = records->datasets[d];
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

static status add_path(const sort_plan *plan, const char *path, bool stay, concat_members *members) {
    array data;
    TRY(array_open_path(plan->input, path, &data));
    TRY(array_check_readable(plan->input, &data));
    return add_column(plan, &data, stay, members);
}

status concat_add_members(const sort_plan *plan, bool stay, concat_members *members) {
    for (size_t k = 0; k < plan->key_count; k++)
        TRY(add_column(plan, &plan->keys[k].value.data, stay, members));
    /* The plan's own arrays of these may leave out a compound's variable-length members. */
    for (size_t g = 0; g < plan->group_by_count; g++)
        TRY(add_path(plan, plan->group_by[g].value.data.place.path, stay, members));
    if (plan->spec.describes_result && plan->spec.write_ranks)
        TRY(add_path(plan, plan->spec.write_ranks, stay, members));
    /* They tell verify the order of a shuffle. */
    if (plan->spec.describes_result && plan->spec.shuffle.given && plan->spec.indices &&
        tree_find(plan->tree, plan->spec.indices))
        TRY(add_path(plan, plan->spec.indices, stay, members));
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
        if (!members.items[m].data.compute)
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s in %s has the length of all files together, not of its own key; name "
                        "it with --leave",
                        members.items[m].data.place.path, whole->path);
    for (size_t s = 0; s < whole->substitute_count; s++)
        if (!whole->joined->datasets[s].member->stays &&
            !concat_find_member(&members, whole->substitutes[s].place.path, s))
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s moves with the key in each file, but would not in all together; name "
                        "it with --carry or --leave",
                        whole->substitutes[s].place.path);
    return STATUS_OK;
}

status concat_describe(const sort_spec *spec, input *file, sort_plan *plan) {
    sort_spec named = *spec;
    if (file->joined) {
        named.carry_uneven = file->joined->carry_uneven;
        named.leave = file->joined->leave;
    }
    TRY(plan_describe(&named, file, plan));
    return file->joined && file->part == ALL_PARTS ? check_plan(plan) : STATUS_OK;
}
