/* Which other datasets move with the keys. */
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"

node *plan_find(const sort_plan *plan, const location *place) {
    return *place->link ? tree_find(plan->tree, place->path) : NULL;
}

key_places plan_places(const sort_plan *plan) {
    return (key_places){plan_find(plan, &plan->keys[0].value.data.place), plan->shape.dims, plan->axis};
}

bool plan_moves(const sort_plan *plan, const location *place) {
    for (size_t c = 0; c < plan->column_count; c++)
        if (location_same(&plan->columns[c].data.place, place))
            return true;
    return records_move(plan, place);
}

bool plan_cuts_by(const sort_plan *plan, const node *dataset) {
    const selection *list = plan->spec.offsets ? &plan->offsets : plan->spec.counts ? &plan->counts : NULL;
    return list && location_same(&list->data.place, &dataset->place);
}

status plan_find_named(sort_plan *plan, const char *path, node **named) {
    *named = tree_find(plan->tree, path);
    TRY(tree_status(plan->tree));
    if (*named)
        return STATUS_OK;
    array data;
    const char *member;
    TRY(select_dataset(plan->input, path, &data, &member));
    return fail(STATUS_BAD_INPUT, "there is no dataset %s%s; a dataset moves or stays whole, so name %s",
                data.place.path, member, data.place.path);
}

typedef struct carrier {
    sort_plan *plan;
    key_places places;
    bool found_any; /* in the group at hand */
} carrier;

status plan_carry_dataset(sort_plan *plan, const node *dataset) {
    if (plan_moves(plan, &dataset->place))
        return STATUS_OK;
    if (plan->carried_count++ == MAX_CARRIED)
        return fail(STATUS_BAD_INPUT,
                    "the limit is 4,096 carried datasets, and %s is one more; sort them in "
                    "several runs with the same input",
                    dataset->place.path);
    array data;
    TRY(array_open(plan->input, &dataset->place, &data));
    const bool fits = node_fits(dataset, plan_places(plan).key, plan->shape.dims);
    TRY(fits ? STATUS_OK : plan_check_written(plan, plan_find(plan, &dataset->place)));
    if (!fits)
        return fail(STATUS_BAD_INPUT,
                    "%s cannot be carried: its shape is %s, which does not begin with the shape of %s, %s",
                    dataset->place.path, format_shape(data.extent.dims, data.extent.count, " x ").text,
                    plan->keys[0].value.path, format_shape(plan->shape.dims, plan->shape.count, " x ").text);
    return plan_add_carried(plan, &data);
}

/* Its shape alone would let a square matrix move along the wrong axis, or along one of two. */
static status check_axes(const carrier *state, node *dataset) {
    const sort_plan *plan = state->plan;
    const uint32_t axes = belonging_axes(&state->places, dataset), own = 1U << plan->axis;
    if (axes == 0 || axes == own || plan_moves(plan, &dataset->place) || plan->spec.describes_result)
        return STATUS_OK;
    const char *things = formats_dimension(state->places.key, plan->axis).name;
    const char *all = plan_advise_carry_all(plan, dataset);
    return fail(STATUS_BAD_INPUT,
                "%s cannot be carried: the %s of %s lie along its axis %d%s, but --carry moves %saxis %d%s%s",
                dataset->place.path, things, plan->keys[0].value.path, __builtin_ctz(axes & ~own),
                axes & own ? " too" : "", axes & own ? "only " : "", plan->axis, all ? "; add " : "",
                all ? all : "");
}

/* One that has the records only along one later axis moves along that. */
static status carry_named(const carrier *state, node *dataset) {
    const uint32_t likely = belonging_likely_axes(&state->places, dataset);
    const sort_plan *plan = state->plan;
    if (belonging_axes(&state->places, dataset) & ~(1U << plan->axis) && plan_is_table(plan) &&
        !plan->spec.only && !plan_leaves(plan, dataset, NULL))
        return STATUS_OK; /* it moves by itself, as its format says */
    TRY(check_axes(state, dataset));
    if (__builtin_popcount(likely) == 1 && !node_fits(dataset, state->places.key, 1))
        return plan_add_other_axes(state->plan, dataset, likely);
    return plan_carry_dataset(state->plan, dataset);
}

/* Without --only, it is named with all else that is left behind. */
static status warn_if_partly_written(carrier *state, node *dataset) {
    if (!state->plan->spec.only || !dataset->scales || belonging_axes(&state->places, dataset) ||
        !belonging_obstacle(&state->places, dataset))
        return STATUS_OK;
    return plan_warn(state->plan,
                     "%s has the key's dimensions, but is stored with another length, so it cannot move",
                     dataset->place.path);
}

static status carry_if_field(carrier *state, node *dataset, const node *group) {
    sort_plan *plan = state->plan;
    const bool is_settled = plan_moves(plan, &dataset->place) || plan_leaves(plan, dataset, group);
    state->found_any |= is_settled;
    if (is_settled || plan_cuts_by(plan, dataset))
        return STATUS_OK;
    if (dataset->unreadable)
        return fail(STATUS_DAMAGED, "%s; --leave keeps it as it is", dataset->unreadable);
    if (node_says(dataset, "CLASS", "DIMENSION_SCALE"))
        return STATUS_OK;
    if (!node_fits(dataset, state->places.key, plan->shape.dims))
        return warn_if_partly_written(state, dataset);
    const uint32_t axes = belonging_axes(&state->places, dataset);
    const bool belongs = axes == 1U << plan->axis;
    state->found_any |= belongs;
    if (belongs)
        return plan_carry_dataset(plan, dataset);
    if (axes == 0 && dataset->scales && !formats_offsets(dataset).dataset)
        return plan_warn(
            plan, "%s has the key's shape but other dimensions, so it stays; name it with --carry or --leave",
            dataset->place.path);
    return STATUS_OK;
}

static status carry_group(carrier *state, node *group) {
    sort_plan *plan = state->plan;
    const node_list children = node_children(group);
    if (group->unreadable)
        return fail(STATUS_DAMAGED, "%s", group->unreadable);
    state->found_any = false;
    for (size_t i = 0; i < children.count; i++) {
        node *child = children.items[i];
        const node_list members = formats_is_column(child) ? node_descendants(child) : (node_list){&child, 1};
        for (size_t m = 0; m < members.count; m++)
            if (members.items[m]->place.kind != OBJECT_GROUP)
                TRY(carry_if_field(state, members.items[m], group));
    }
    TRY(tree_status(plan->tree));
    if (!state->found_any && plan_is_table(plan) && sparse_is_matrix(group))
        return fail(STATUS_BAD_INPUT, "--carry cannot move %s, which is a sparse matrix; use %s",
                    group->place.path, plan_option(plan, "--carry-all", group->place.path));
    if (!state->found_any)
        return fail(STATUS_BAD_INPUT,
                    "--carry %s: none of that group's own datasets has the shape of %s, %s%s",
                    group->place.path, plan->keys[0].value.path,
                    format_shape(plan->shape.dims, plan->shape.count, " x ").text,
                    formats_dimension(state->places.key, plan->axis).exhaustive
                        ? ", and belongs to the same records; --carry does not look into subgroups"
                        : "");
    return STATUS_OK;
}

status plan_carry(sort_plan *plan) {
    carrier state = {plan, plan_places(plan), false};
    TRY(plan_carry_uneven(plan));
    TRY(plan_carry_all(plan));
    for (size_t i = 0; i < plan->spec.carry.count; i++) {
        node *named;
        TRY(plan_find_named(plan, plan->spec.carry.items[i], &named));
        if (named->place.kind == OBJECT_GROUP) {
            TRY(carry_group(&state, named));
        } else {
            TRY(carry_named(&state, named));
        }
    }
    TRY(plan_remap(plan));
    TRY(plan_carry_declared(plan));
    TRY(plan_find_starts(plan));
    TRY(plan_check_unused_offsets(plan));
    return tree_status(plan->tree);
}
