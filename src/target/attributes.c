/* No datasets, but the changes that keep the output's attributes true: of what they count or claim, and of
 * the other objects that they name. */
#include <inttypes.h>

#include "collection/concat.h"
#include "formats/companions.h"
#include "hdf5/dimension.h"
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"
#include "target/axis_labels.h"

typedef struct editor {
    sort_plan *plan;
    stale_query query;
    dimension replaced; /* the sorted one, if the targets no longer have it */
    node *labels;       /* the --group-by column, if it has become the coordinate of its groups */
} editor;

/* Whether a variable's attribute may still name this one. */
static bool may_name(const editor *state, node *variable, node *named) {
    const sort_plan *plan = state->plan;
    if (node_same(named, state->labels))
        return false;
    if (plan->spec.only)
        return named->copy && strcmp(path_name(named->copy), named->name) == 0;
    if (node_list_has(&plan->removed, named))
        return false;
    for (int axis = 0; plan_moves(plan, &variable->place) && axis < named->dims; axis++)
        if (dimension_same(state->replaced, formats_dimension(named, axis)) &&
            !plan_moves(plan, &named->place))
            return false;
    return true;
}

/* Gives the attribute's text without the names that no longer hold. A list can lose some, but any other
 * attribute holds whole or not at all. `from` finds the names. */
static const char *true_names(const editor *state, node *from, const node *holder, const char *attribute) {
    const char *given = node_text(holder, attribute), *kept = "";
    bool all = true;
    for (const char *text = given + strspn(given, " "); *text; text += strspn(text, " ")) {
        const int length = (int)strcspn(text, " ");
        const char *name = tree_format(holder->tree, "%.*s", length, text);
        const bool is_term = text[length - 1] == ':' && strcmp(attribute, "grid_mapping") != 0;
        node *named = is_term ? NULL
                              : netcdf_find_variable(
                                    from, tree_format(holder->tree, "%.*s", (int)strcspn(name, ":"), name));
        if (named && !may_name(state, from, named))
            all = false;
        else
            kept = tree_format(holder->tree, "%s%s%s", kept, *kept ? " " : "", name);
        text += length;
    }
    return all ? given : name_is_one_of(attribute, "coordinates ancillary_variables") ? kept : "";
}

static status mend_names(editor *state, node *from, const node *holder) {
    for (const char *const *name = naming_attributes; *name; name++) {
        const char *text = true_names(state, from, holder, *name);
        if (!node_says(holder, *name, text))
            TRY(stale_edit(&state->query, holder,
                           (attribute_edit){*text ? EDIT_TEXT : EDIT_REMOVAL, .name = *name, .text = text}));
    }
    return STATUS_OK;
}

/* An attribute that refers to an object is lost in the copy, and made anew if the output has that object. */
static status restore_references(editor *state, const node *holder, node_list copied) {
    for (size_t a = 0; a < holder->attribute_count; a++)
        for (size_t i = 0; holder->attributes[a].target != HADDR_UNDEF && i < copied.count; i++)
            if (!holder->place.external && copied.items[i]->place.address == holder->attributes[a].target)
                TRY(stale_edit(&state->query, holder,
                               (attribute_edit){EDIT_REFERENCE, .name = holder->attributes[a].name,
                                                .text = copied.items[i]->copy}));
    return STATUS_OK;
}

static node_list list_datasets(const sort_plan *plan) {
    node_list found = {0};
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->targets[t].fate != TARGET_ADDED)
            node_list_add(&found, node_resolved(plan_find(plan, &plan->targets[t].origin->place)));
    for (size_t i = 0; i < plan->kept_count; i++)
        node_list_add(&found, node_resolved(plan_find(plan, &plan->kept[i].data.place)));
    return found;
}

/* Updated positions count along the new dimension, and a mesh lies along it. */
static status rename_dimension(editor *state) {
    const sort_plan *plan = state->plan;
    const bool renames = plan->new_dimension && plan_is_table(plan) && plan_sorts(plan);
    const node_list all = node_descendants(renames ? tree_find(plan->tree, "/") : NULL);
    const dimension sorted = formats_dimension(plan_places(plan).key, 0);
    for (size_t i = 0; i < all.count; i++) {
        const node *holder = all.items[i];
        const record_dataset *part = records_find(plan, &holder->place);
        for (size_t a = 0;
             (part ? part->remapped_count > 0 : holder->dims == 0) && a < holder->attribute_count; a++) {
            const char *name = holder->attributes[a].name;
            if ((name_ends_with(name, "_dimension") || strcmp(name, "compress") == 0) &&
                dimension_same(sorted,
                               formats_dimension(netcdf_find_variable(holder, node_text(holder, name)), 0)))
                TRY(stale_edit(
                    &state->query, holder,
                    (attribute_edit){EDIT_TEXT, .name = name, .text = path_name(plan->new_dimension)}));
        }
    }
    return STATUS_OK;
}

/* xarray lists in a group the coordinates that no variable names, as those of the old dimension may now be.
 */
static status list_coordinates(editor *state, node_list datasets) {
    const node *sorted = plan_places(state->plan).key;
    node *group = sorted ? sorted->parent : NULL;
    const char *given = node_text(group, "coordinates"), *text = given;
    node_list named = {0};
    if (state->plan->spec.only || !state->replaced.name || datasets.count == 0)
        return STATUS_OK;
    netcdf_find_named(datasets.items[0], "coordinates", &named);
    for (size_t i = 0; i < named.count; i++) {
        node *coordinate = named.items[i];
        if (coordinate->parent == group && !node_list_has(&state->plan->removed, coordinate) &&
            !node_same(coordinate, state->labels) && !may_name(state, datasets.items[0], coordinate) &&
            !node_says(coordinate, "CLASS", "DIMENSION_SCALE") &&
            !strstr(tree_format(group->tree, " %s ", text),
                    tree_format(group->tree, " %s ", coordinate->name)))
            text = tree_format(group->tree, "%s%s%s", text, *text ? " " : "", coordinate->name);
    }
    return text == given ? STATUS_OK
                         : stale_edit(&state->query, group,
                                      (attribute_edit){EDIT_TEXT, .name = "coordinates", .text = text});
}

static status mend_links(sort_plan *plan) {
    editor state = {plan, plan_stale_query(plan), {0}, axis_labels_replaced(plan)};
    if (!plan->spec.write_ranks && (plan_resizes_axis(plan) || plan_relabels_axis(plan)))
        state.replaced = formats_dimension(plan_places(plan).key, plan->axis);
    const node_list datasets = list_datasets(plan);
    for (size_t i = 0; i < datasets.count; i++) {
        state.query.dataset = datasets.items[i];
        TRY(mend_names(&state, datasets.items[i], datasets.items[i]));
        if (plan->spec.only)
            TRY(restore_references(&state, datasets.items[i], datasets));
    }
    const node_list all = node_descendants(plan->spec.only ? NULL : node_root(state.labels));
    for (size_t i = 0; i < all.count; i++)
        if (node_is_dataset(all.items[i]) && !node_list_has(&datasets, all.items[i]) &&
            !node_list_has(&plan->removed, all.items[i]))
            TRY(mend_names(&state, all.items[i], all.items[i]));
    for (size_t g = 0; g < plan->kept_groups.count; g++) {
        const node_list children = node_children(plan->kept_groups.items[g]);
        if (children.count > 0)
            TRY(mend_names(&state, children.items[0], plan->kept_groups.items[g]));
    }
    TRY(list_coordinates(&state, datasets));
    return rename_dimension(&state);
}

status plan_lose_format(sort_plan *plan, const char *reason, const char *advice) {
    if (plan_leaves_all(plan) || plan->format_lost)
        return STATUS_OK;
    if (!plan->spec.only)
        return fail(STATUS_BAD_INPUT, "%s; %s", reason, advice);
    plan->format_lost = reason;
    return plan_warn(plan, "the output is plain HDF5, since %s", reason);
}

static status check_format(sort_plan *plan) {
    node *key_node = plan_places(plan).key;
    const dimension first = formats_dimension(key_node, 0);
    if (plan->shape.dims == 2 && !plan->spec.write_ranks && plan->spec.only && first.home &&
        dimension_same(first, formats_dimension(key_node, 1)))
        TRY(plan_lose_format(plan,
                             tree_format(plan->tree,
                                         "its format's reader expects the %s along both axes of %s",
                                         first.name, key_node->place.path),
                             ""));
    for (size_t g = 0; g < plan->kept_groups.count; g++) {
        const char *lacking = companions_lacking(plan->kept_groups.items[g]);
        if (lacking)
            TRY(plan_lose_format(plan, tree_format(plan->tree, "its format's reader would need %s", lacking),
                                 ""));
    }
    for (size_t t = 0; t < plan->target_count; t++) {
        const output_target *target = &plan->targets[t];
        node *origin =
            target->fate == TARGET_ADDED ? NULL : node_resolved(plan_find(plan, &target->origin->place));
        const bool is_recast = target->fate == TARGET_MEMBER || (plan->uneven && plan->row_width) ||
                               plan->sources[t].kind == &quantile_targets;
        if (origin && is_recast && companions_is_rigid(origin, plan->axis))
            TRY(plan_lose_format(plan,
                                 tree_format(plan->tree,
                                             "%s gives %s a form that its format's reader does not take",
                                             plan->spec.quantiles.count      ? "--quantiles"
                                             : target->fate == TARGET_MEMBER ? "--to-soa"
                                                                             : "--pad",
                                             origin->place.path),
                                 "add --only"));
    }
    return STATUS_OK;
}

/* Codes and masks keep their meaning in any file. */
static status drop_marks(sort_plan *plan) {
    stale_query query = plan_stale_query(plan);
    for (size_t g = 0; g < plan->kept_groups.count; g++) {
        node *group = plan->kept_groups.items[g];
        for (size_t a = 0; a < group->attribute_count; a++)
            if (companions_is_mark(group->attributes[a].name) &&
                (!formats_is_column(group) || companions_lacking(group)))
                TRY(stale_remove(&query, group, group->attributes[a].name, ""));
    }
    return STATUS_OK;
}

/* Quantiles are unpacked, so a group that describes the packing must no longer do so. */
static status drop_packing(sort_plan *plan) {
    static const char *const names[] = {"gain", "offset", "nodata", "undetect"};
    stale_query query = plan_stale_query(plan);
    const char *holder = plan->spec.quantiles.count ? plan->keys[0].meaning.packing_holder : NULL;
    for (size_t i = 0; holder && i < sizeof names / sizeof *names; i++)
        TRY(stale_remove(&query, tree_find(plan->tree, holder), names[i], ""));
    return STATUS_OK;
}

/* CF has no word for a quantile but the median, so the comment says what was done. */
static status add_cell_method(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    const array *data = &plan->keys[0].value.data;
    node *variable = node_resolved(plan_places(plan).key);
    text_list names = {0};
    if (plan_adds_group_axis(plan) && variable && plan->targets[plan->stamped_target].fate != TARGET_MEMBER)
        TRY(dimension_names(plan->owner, data, plan->axis, &names));
    if (names.count == 0)
        return STATUS_OK;
    const char *earlier = node_text(variable, "cell_methods"), *window = "";
    const bool is_median = spec->quantiles.count == 1 && spec->quantiles.values[0] == 0.5;
    if (spec->window > 1)
        window = tree_format(plan->tree, ", in windows of %" PRIu64, spec->window);
    const char *text =
        tree_format(plan->tree, "%s%s%s: %s (%s quantiles of each %s%s)", earlier, *earlier ? " " : "",
                    names.items[0], is_median ? "median" : "quantile",
                    spec->quantile_method ? spec->quantile_method : "linear", axis_labels_name(plan), window);
    stale_query query = plan_stale_query(plan);
    query.dataset = variable;
    return stale_edit(&query, variable, (attribute_edit){EDIT_TEXT, .name = "cell_methods", .text = text});
}

static status add(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    if (spec->describes_result || plan->is_divided)
        return STATUS_OK;
    TRY(check_format(plan));
    TRY(register_new_datasets(plan));
    TRY(add_cell_method(plan));
    if (plan->format_lost)
        TRY(drop_marks(plan));
    if (!plan_leaves_all(plan)) {
        TRY(mend_links(plan));
        TRY(drop_packing(plan));
    }
    /* Each part of a split has its own length to claim. */
    return spec->split ? STATUS_OK : concat_find_stale_attributes(plan);
}

static status finish_layout(const sort_plan *plan, output *file) {
    for (size_t i = 0; i < plan->attribute_edits.count; i++)
        TRY(attribute_edit_apply(file->id, &plan->attribute_edits.items[i]));
    return STATUS_OK;
}

const target_kind attribute_targets = {.add = add, .finish_layout = finish_layout};
