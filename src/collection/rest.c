/* One output for all inputs is the model's file, so each dataset that the options do not move gets a fate.
 * One that has the joined axis is joined as it is, or omitted if it is left or the axis is cut. Any other
 * must be the same in all files. */
#include "collection/joining.h"
#include "formats/describing.h"
#include "plan/moves/pruning.h"

enum { NO_AXIS = -1, NO_SINGLE_AXIS = -2 };

static bool cuts_axis(const joining *state) {
    return state->spec.quantiles.count || (state->spec.top && !state->cuts_nothing);
}

static bool is_scale(const node *item) {
    return node_says(item, "CLASS", "DIMENSION_SCALE");
}

static int declared_axis(const concat_file *file, node *dataset) {
    const dimension joined = concat_dimension(file);
    if (formats_role(dataset) == ROLE_PRIVATE && !is_scale(dataset)) /* such as a column's categories */
        return NO_AXIS;
    node *matrix = sparse_is_matrix(dataset->parent) ? dataset->parent : NULL;
    int found = NO_AXIS;
    for (int axis = 0; axis < dataset->dims; axis++)
        if (dimension_same(joined, formats_dimension(dataset, axis)))
            found = found == NO_AXIS && dataset->sides[axis] == file->length ? axis : NO_SINGLE_AXIS;
    const bool in_matrix = name_is_one_of(dataset->name, "data indices indptr") &&
                           (dimension_same(joined, formats_dimension(matrix, 0)) ||
                            dimension_same(joined, formats_dimension(matrix, 1)));
    return in_matrix || dimension_same(joined, formats_positions(dataset)) ||
                   formats_depends_on(dataset, joined)
               ? NO_SINGLE_AXIS
               : found;
}

static bool lies_beside_member(const concat_file *file, const node *dataset) {
    for (size_t m = 0; m < file->members.count; m++) {
        const node *member = concat_node(file, &file->members.items[m]);
        if (member && node_same(member->parent, dataset->parent))
            return true;
    }
    return false;
}

static int likely_axis(const concat_file *file, node *dataset, bool is_model) {
    const sort_plan *plan = &file->plan;
    if (!plan->key_count || concat_dimension(file).exhaustive || formats_dimension(dataset, 0).exhaustive ||
        formats_role(dataset) == ROLE_PRIVATE || !lies_beside_member(file, dataset))
        return NO_AXIS;
    if (node_fits(dataset, plan_places(plan).key, plan->shape.dims))
        return plan->axis;
    for (int axis = 0; axis < plan->shape.dims; axis++)
        if (axis != plan->axis && plan->shape.count[axis] == file->length && is_model)
            return NO_AXIS; /* it could as well run along that one */
    for (int axis = 0; axis < dataset->dims; axis++)
        if (dataset->sides[axis] == file->length)
            return axis;
    return NO_AXIS;
}

/* A shape counts only if it follows the key's in every file. */
static status guess_axis(joining *state, concat_file *file, node *dataset, int *axis) {
    const char *path = dataset->place.path;
    *axis =
        text_list_has(&state->off_axis, path) ? NO_AXIS : likely_axis(file, dataset, file == &state->model);
    if (file == &state->model)
        return *axis == NO_AXIS ? STATUS_OK : text_list_add(state->owner, &state->guessed, path);
    if (!text_list_has(&state->guessed, path)) {
        *axis = tree_find(state->model.plan.tree, path) ? NO_AXIS : *axis;
        return STATUS_OK;
    }
    if (*axis != NO_AXIS || !file->plan.key_count)
        return STATUS_OK;
    state->again = true;
    return text_list_add_once(state->owner, &state->off_axis, path);
}

static bool holds_member(const concat_file *file, const node *group) {
    for (size_t m = 0; m < file->members.count; m++)
        if (normal_path_is_within(file->members.items[m].data.place.link, group->place.path))
            return true;
    return false;
}

/* The outermost group that its reader takes as one thing with the dataset, such as a matrix or a graph. */
static node *whole_of(const concat_file *file, node *dataset) {
    node *whole = dataset;
    for (node *group = dataset->parent; group->parent && !holds_member(file, group); group = group->parent)
        if (formats_is_column(group) || sparse_is_matrix(group) ||
            node_find_attribute(group, "neurodata_type") ||
            name_is_one_of(node_text(group, "encoding-type"), "dataframe awkward-array raw") ||
            (group == dataset->parent && name_ends_with(group->parent->name, "_graphs")))
            whole = group;
    return whole;
}

static status omit(joining *state, const concat_file *file, node *dataset) {
    const char *path = whole_of(file, dataset)->place.path;
    if (file != &state->model)
        return STATUS_OK;
    if (!state->spec.only && !state->spec.quantiles.count && plan_leaves(&file->plan, dataset, NULL))
        TRY(text_list_add_once(state->owner, &state->inputs->unfit, path));
    return text_list_add_once(state->owner, &state->inputs->omitted, path);
}

static status join(concat_file *file, node *dataset, int axis) {
    concat_member added = {.axis = axis, .stays = true};
    if (axis == NO_SINGLE_AXIS)
        return fail(
            STATUS_BAD_INPUT,
            "--concat cannot join %s: it has the joined axis, but not as one of its own with the key's "
            "length; %s omits it",
            dataset->place.path, plan_option(&file->plan, "--leave", whole_of(file, dataset)->place.path));
    TRY(array_open(file->plan.input, &dataset->place, &added.data));
    if (type_holds(added.data.type, TYPE_REFERENCE))
        return fail(STATUS_BAD_INPUT, "--concat cannot join %s, which holds references; --leave omits it",
                    dataset->place.path);
    TRY(array_check_readable(file->plan.input, &added.data));
    return concat_add_member(file->plan.owner, added, &file->members);
}

/* No reader shows the others without it. */
static bool labels_joined_axis(const concat_file *file, node *dataset) {
    node *holder = formats_is_column(dataset->parent) ? dataset->parent : dataset;
    return is_scale(dataset) ||
           (node_says(holder->parent, "_index", holder->name) && holds_member(file, holder->parent));
}

/* Whether it is one of the key's auxiliary coordinates, or the bounds of a coordinate. */
static bool places_key(const concat_file *file, node *dataset) {
    node_list named = {0};
    netcdf_find_named(plan_places(&file->plan).key, "coordinates", &named);
    const node_list beside = node_children(dataset->parent);
    for (size_t i = 0; i < beside.count; i++)
        netcdf_find_named(beside.items[i], "bounds", &named);
    return node_list_has(&named, dataset);
}

static status compare_in_all(const joining *state, concat_file *file, node *dataset) {
    const node *optional = describing_optional_column(dataset);
    if (describing_is_note(dataset) || (optional ? holds_member(file, optional) : state->spec.only))
        return STATUS_OK;
    const node *key_node = state->group ? NULL : plan_places(&file->plan).key;
    TRY(tree_status(file->plan.tree)); /* a tree that has failed finds no key */
    const bool in_key_group = state->group ? normal_path_is_within(dataset->place.path, state->group)
                                           : key_node && node_is_within(dataset, key_node->parent);
    return concat_add_fact(file, (concat_fact){dataset, .kind = optional ? FACT_OPTIONAL : FACT_CONTENTS,
                                               .of_file = !in_key_group});
}

/* Whether ranks need it to be shown, though --only does not name it. */
static bool places_ranks(const concat_file *file, node *dataset) {
    return (declared_axis(file, dataset) != NO_AXIS && labels_joined_axis(file, dataset)) ||
           places_key(file, dataset);
}

static status sort_out(joining *state, concat_file *file, node *dataset, const node_list *uneven) {
    const sort_plan *plan = &file->plan;
    int axis = node_list_has(uneven, dataset) ? NO_SINGLE_AXIS : declared_axis(file, dataset);
    const bool left = plan_leaves(plan, dataset, NULL), declared = axis != NO_AXIS;
    if (!declared && (left || !plan_sorts(plan) || plan->shape.dims > 1))
        TRY(guess_axis(state, file, dataset, &axis));
    if (axis == NO_AXIS)
        return compare_in_all(state, file, dataset);
    const bool is_label = declared && labels_joined_axis(file, dataset);
    if (cuts_axis(state) || (left && !is_label))
        return omit(state, file, dataset);
    /* netCDF stores no length for an unlimited dimension that has no coordinate. */
    if (is_scale(dataset) && formats_role(dataset) == ROLE_PRIVATE)
        return file == &state->model && (!state->spec.only || state->spec.write_ranks)
                   ? text_list_add(state->owner, &state->inputs->dimensions, dataset->place.path)
                   : STATUS_OK;
    const bool is_wanted = !state->spec.only || (state->spec.write_ranks && places_ranks(file, dataset));
    return is_wanted ? join(file, dataset, axis) : omit(state, file, dataset);
}

/* --write-ranks moves nothing, so it joins what a shuffle of the same table would move. */
static status join_records(concat_file *file) {
    const sort_plan *plan = &file->plan;
    const char *root = "/";
    const sort_spec shuffle = {.keys = {.paths = {file->members.items[0].data.place.path}, .count = 1},
                               .shuffle.given = true,
                               .concat = true,
                               .leave = plan->spec.leave,
                               .other_matches = plan->spec.other_matches,
                               .carry_all = {&root, !plan_leaves_all(plan)}};
    sort_plan *trial = pool_alloc(plan->owner, 1, sizeof *trial);
    TRY_ALLOC(trial);
    TRY(plan_describe(&shuffle, plan->input, trial));
    return concat_add_members(trial, true, &file->members);
}

static node_list list_uneven(const concat_file *file) {
    const key_places places = plan_places(&file->plan);
    const belonging_list parts = belongings_below(&places, node_root(places.key));
    node_list found = {0};
    for (const belonging *part = parts.items; part && part < parts.items + parts.count; part++) {
        for (size_t i = 0; i < part->offsets.count; i++)
            node_list_add(&found, part->offsets.items[i]);
        if (part->offsets.count > 0)
            node_list_add(&found, part->dataset);
    }
    return found;
}

status concat_sort_out_rest(joining *state, concat_file *file) {
    const sort_plan *plan = &file->plan;
    if (!state->inputs->one_output ||
        (state->inputs->paths.count == 1 && !cuts_axis(state) && !state->spec.split))
        return STATUS_OK;
    const bool is_table = plan->key_count && plan->shape.dims == 1;
    if (is_table && state->spec.write_ranks && !state->spec.only)
        TRY(join_records(file));
    for (size_t m = 0; state->spec.write_ranks && state->spec.only && m < file->members.count; m++) {
        concat_member *member = &file->members.items[m]; /* a key or a group column, which ranks only read */
        node *dataset = concat_node(file, member);
        member->stays |= dataset && places_ranks(file, dataset);
    }
    const node_list uneven = is_table && !state->spec.only ? list_uneven(file) : (node_list){0};
    const node_list all = node_descendants(tree_find(plan->tree, "/"));
    for (size_t i = 0; i < all.count; i++) {
        node *dataset = all.items[i];
        if (node_is_dataset(dataset) && node_is_hard_link(dataset) && !concat_is_member(file, dataset) &&
            !plan_leaves_to_match(plan, dataset))
            TRY(sort_out(state, file, dataset, &uneven));
    }
    /* The other parts of what is omitted, such as a column's categories, need not agree. */
    size_t kept = 0;
    for (size_t i = 0; i < file->fact_count; i++)
        if (!concat_omits(state->inputs, file->facts[i].holder->place.path))
            file->facts[kept++] = file->facts[i];
    file->fact_count = kept;
    return tree_status(plan->tree);
}

status concat_sort_out_split(sort_plan *plan, concat_inputs *inputs) {
    *inputs = (concat_inputs){.paths = {&plan->input->path, 1}, .one_output = true};
    joining state = {.spec = plan->spec,
                     .inputs = inputs,
                     .owner = plan->owner,
                     .cuts_nothing = !plan_resizes_axis(plan),
                     .model = {.plan = *plan, .length = plan->shape.count[0]}};
    const concat_members *members = &state.model.members;
    TRY(concat_add_members(plan, false, &state.model.members));
    for (size_t l = 0; l < plan->records->pruned_count; l++) {
        const selection *offsets = &plan->records->pruned[l]->offsets;
        if (offsets->path)
            TRY(concat_add_member(plan->owner, (concat_member){.data = offsets->data}, &state.model.members));
    }
    TRY(concat_sort_out_rest(&state, &state.model));
    TRY_ALLOC(inputs->datasets = pool_alloc(plan->owner, members->count, sizeof *inputs->datasets));
    for (concat_member *member = members->items; member < members->items + members->count; member++)
        inputs->datasets[inputs->dataset_count++] =
            (joined_dataset){.member = member, .joined = &member->data};
    return STATUS_OK;
}
