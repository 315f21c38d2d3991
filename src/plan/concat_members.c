/* Which datasets of a file --concat joins, and along which axis. */
#include "plan/concat.h"
#include "plan/neighbours.h"

const concat_member *concat_find_member(const concat_members *members, const char *path, size_t likely) {
    for (size_t n = 0; n < members->count; n++) {
        const concat_member *member = &members->items[(likely + n) % members->count];
        if (strcmp(member->data.place.path, path) == 0)
            return member;
    }
    return NULL;
}

static status add(pool *owner, concat_member added, concat_members *members) {
    if (concat_find_member(members, added.data.place.path, 0))
        return STATUS_OK;
    TRY(POOL_EXTEND(owner, members->items, members->count));
    members->items[members->count++] = added;
    return STATUS_OK;
}

/* A format's own positions count within one file. Only a user can know that they count through all. */
static status check_joinable(const sort_plan *plan, const record_dataset *dataset) {
    const char *reason = NULL;
    if (dataset->other_axes)
        reason = "it has the records of its own file along a later axis";
    else if (!dataset->moves)
        reason = "--remap changes it, but it does not move with the key";
    if (dataset->remapped_count > 0 && plan->spec.carry_all.count > 0)
        reason = "it holds positions, which with --carry-all count within its own file";
    if (reason)
        return fail(STATUS_BAD_INPUT, "--concat cannot join %s: %s; --leave keeps it as it is",
                    dataset->data.place.path, reason);
    return STATUS_OK;
}

static status add_records(const sort_plan *plan, concat_members *members) {
    const record_parts *records = plan->records;
    for (size_t d = 0; d < records->dataset_count; d++) {
        const record_dataset *dataset = records->datasets[d];
        TRY(check_joinable(plan, dataset));
        TRY(add(plan->owner, (concat_member){dataset->data, dataset->level ? 0 : plan->axis, NULL}, members));
    }
    for (size_t l = 0; l < records->level_count; l++)
        TRY(add(plan->owner, (concat_member){records->levels[l]->offsets.data, 0, records->levels[l]},
                members));
    return STATUS_OK;
}

static status add_path(const sort_plan *plan, const char *path, concat_members *members) {
    concat_member added = {.axis = plan->axis};
    TRY(array_open_path(plan->input, path, &added.data));
    TRY(array_check_readable(plan->input, &added.data));
    return add(plan->owner, added, members);
}

status concat_list_members(const sort_plan *plan, concat_members *members) {
    *members = (concat_members){0};
    for (size_t k = 0; k < plan->key_count; k++)
        TRY(add(plan->owner, (concat_member){plan->keys[k].value.data, plan->axis, NULL}, members));
    /* The plan's own arrays of these may leave out a compound's variable-length members. */
    for (size_t g = 0; g < plan->group_by_count; g++)
        TRY(add_path(plan, plan->group_by[g].value.data.place.path, members));
    if (plan->spec.describes_result && plan->spec.write_ranks)
        TRY(add_path(plan, plan->spec.write_ranks, members));
    for (size_t c = 0; c < plan->column_count; c++)
        if (!plan->columns[c].internal)
            TRY(add(plan->owner, (concat_member){plan->columns[c].data, plan->axis, NULL}, members));
    return add_records(plan, members);
}

status concat_check_plan(const sort_plan *plan) {
    const input *whole = plan->input;
    concat_members members;
    TRY(concat_list_members(plan, &members));
    for (size_t m = 0; m < members.count; m++)
        if (!members.items[m].data.compute)
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s in %s has the length of all files together, not of its own key; name "
                        "it with --leave",
                        members.items[m].data.place.path, whole->path);
    for (size_t s = 0; s < whole->substitute_count; s++)
        if (!concat_find_member(&members, whole->substitutes[s].place.path, s))
            return fail(STATUS_BAD_INPUT,
                        "--concat: %s moves with the key in each file, but would not in all together; name "
                        "it with --carry or --leave",
                        whole->substitutes[s].place.path);
    return STATUS_OK;
}

static status warn_of_member(sort_plan *plan, const array *data) {
    static const char *const ranges[] = {"actual_range", "actual_min", "actual_max", "data_min", "data_max"};
    node *dataset = node_resolved(plan_find(plan, &data->place));
    if (!dataset)
        return STATUS_OK;
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++)
        if (node_find_attribute(dataset, ranges[i]))
            TRY(plan_warn(plan, "the attribute %s of %s describes one file's values, and may be stale",
                          ranges[i], data->place.path));
    const dimension indexed = formats_positions(dataset);
    if (indexed.name && !anndata_names(indexed))
        TRY(plan_warn(plan,
                      "%s holds positions among the %s of its own file, which must be the same in all files",
                      data->place.path, indexed.name));
    return STATUS_OK;
}

status concat_warn(sort_plan *plan) {
    concat_members members;
    TRY(concat_list_members(plan, &members));
    for (size_t m = 0; m < members.count; m++)
        TRY(warn_of_member(plan, &members.items[m].data));
    return tree_status(plan->tree);
}
