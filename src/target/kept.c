/* No targets, but what an output of --only keeps so that its reader can show them: the datasets that describe
 * them, and the attributes of the groups around them. */
#include "formats/companions.h"
#include "hdf5/attribute.h"
#include "plan/moves/neighbours.h"
#include "target/target.h"

static status keep_group(sort_plan *plan, node *group) {
    if (!group || !node_is_group(group) || group->copy)
        return STATUS_OK;
    TRY(keep_group(plan, group->parent));
    group->copy = node_resolved(group)->copy = group->place.path;
    node_list_add(&plan->kept_groups, group);
    return STATUS_OK;
}

static status note_copy(sort_plan *plan, node *dataset, const char *path) {
    if (!dataset)
        return STATUS_OK;
    dataset->copy = node_resolved(dataset)->copy = path;
    return keep_group(plan, dataset->parent);
}

static node *find_origin(const sort_plan *plan, size_t t) {
    return plan->targets[t].origin ? plan_find(plan, &plan->targets[t].origin->place) : NULL;
}

/* Whether it still describes the places of the output, which have another order along the sorted axis. */
static bool stays_true(const sort_plan *plan, node *dataset) {
    const dimension sorted = formats_dimension(plan_places(plan).key, plan->axis);
    if (plan->spec.write_ranks)
        return true;
    if (plan_moves(plan, &dataset->place))
        return false;
    const bool is_label =
        formats_role(dataset) == ROLE_PRIVATE && !node_says(dataset, "CLASS", "DIMENSION_SCALE");
    for (int axis = 0; !is_label && axis < dataset->dims; axis++) {
        const dimension own = formats_dimension(dataset, axis);
        const uint64_t length =
            plan->input->substitutes ? plan->input->stored_length : plan->shape.count[plan->axis];
        if (own.name ? dimension_same(own, sorted) : !sorted.exhaustive && dataset->sides[axis] == length)
            return false;
    }
    for (size_t t = 0; t < plan->target_count; t++) /* uneven rows have moved along it */
        for (int axis = 0; plan->sources[t].level && !plan->sources[t].is_offsets && dataset->scales &&
                           axis < dataset->dims;
             axis++)
            if (dimension_same(formats_dimension(dataset, axis), formats_dimension(find_origin(plan, t), 0)))
                return false;
    return !dimension_same(sorted, formats_positions(dataset));
}

/* A reference is an address in its own file, and a dataset with a substitute has other values. */
static bool can_be_copied(const sort_plan *plan, const node *dataset) {
    for (size_t s = 0; s < plan->input->substitute_count; s++)
        if (location_same(&plan->input->substitutes[s].place, &dataset->place))
            return false;
    return !dataset->unreadable && !type_holds(dataset->type, TYPE_REFERENCE);
}

static status keep_one(sort_plan *plan, node *item) {
    for (size_t i = 0; i < plan->unkept.count; i++)
        if (node_is_within(item, plan->unkept.items[i]))
            return STATUS_OK;
    if (node_is_group(item))
        return keep_group(plan, item);
    if (!node_is_dataset(item) || item->copy || !stays_true(plan, item) || !can_be_copied(plan, item) ||
        plan_name_is_taken(plan, item->place.path))
        return STATUS_OK;
    const size_t earlier = plan->kept_count;
    TRY(scales_keep_dataset(plan, item->place.path));
    for (size_t i = earlier; i < plan->kept_count; i++) /* with its scales */
        TRY(note_copy(plan, plan_find(plan, &plan->kept[i].data.place), plan->kept[i].path));
    return STATUS_OK;
}

static status keep_whole(sort_plan *plan, node_list items) {
    for (size_t i = 0; i < items.count; i++) {
        const node_list below = node_descendants(items.items[i]);
        TRY(keep_one(plan, items.items[i]));
        for (size_t b = 0; b < below.count; b++)
            TRY(keep_one(plan, below.items[b]));
    }
    return STATUS_OK;
}

static status note_target(sort_plan *plan, size_t t) {
    const output_target *target = &plan->targets[t];
    if (target->fate != TARGET_ADDED)
        return note_copy(plan, find_origin(plan, t), target->origin->place.path);
    node *group = NULL;
    for (const char *path = target->layout.place.path; path && !node_is_group(group);
         group = tree_find(plan->tree, path))
        TRY_ALLOC(path = path_folder(plan->owner, path));
    TRY(keep_group(plan, group));
    return plan->spec.write_ranks ? keep_whole(plan, companions_index(group)) : STATUS_OK;
}

static status keep_other_axes(sort_plan *plan) {
    const bool keeps_sorted = plan->spec.write_ranks && plan->shape.dims > 1;
    const dimension sorted = formats_dimension(plan_places(plan).key, plan->axis);
    dimension found[MOST_DIMENSIONS];
    size_t count = 0;
    node_list along = {0};
    for (size_t t = 0; t < plan->target_count; t++)
        if (find_origin(plan, t))
            companions_dimensions(node_resolved(find_origin(plan, t)), found, &count);
    for (size_t i = 0; i < count; i++)
        if (keeps_sorted || !dimension_same(sorted, found[i]))
            companions_along(found[i], &along);
    return keep_whole(plan, along);
}

static bool holds_only_attributes(node *group) {
    if (!node_is_group(group) || !node_is_hard_link(group) || group->copy)
        return false;
    const node_list children = node_children(group);
    for (size_t i = 0; i < children.count; i++)
        if (!node_is_group(children.items[i]))
            return false;
    const node_list below = node_descendants(group);
    for (size_t i = 0; i < below.count; i++)
        if (!node_is_group(below.items[i]))
            return false;
    return true;
}

/* Such as a snapshot's header, and openPMD's constants. */
static status keep_constants(sort_plan *plan) {
    for (size_t g = 0, count = plan->kept_groups.count; g < count; g++) {
        const node_list children = node_children(plan->kept_groups.items[g]);
        for (size_t i = 0; i < children.count; i++)
            if (holds_only_attributes(children.items[i]) &&
                !plan_name_is_taken(plan, children.items[i]->place.path))
                TRY(keep_whole(plan, (node_list){&children.items[i], 1}));
    }
    return STATUS_OK;
}

/* anndata reads no file without obs, but takes an empty mapping for it. */
static status keep_empty_observations(sort_plan *plan) {
    node *frame = tree_find(plan->tree, "/obs");
    if (!node_says(frame, "encoding-type", "dataframe") || frame->copy || !formats_dimension(frame, 0).name)
        return STATUS_OK;
    TRY(keep_group(plan, frame));
    stale_query query = plan_stale_query(plan);
    TRY(stale_edit(&query, frame, (attribute_edit){EDIT_TEXT, .name = "encoding-type", .text = "dict"}));
    TRY(stale_edit(&query, frame, (attribute_edit){EDIT_TEXT, .name = "encoding-version", .text = "0.1.0"}));
    TRY(stale_remove(&query, frame, "_index", ""));
    return stale_remove(&query, frame, "column-order", "");
}

/* A shared tree has the marks of the match before. */
static void forget_copies(node *root) {
    const node_list all = node_descendants(root);
    root->copy = NULL;
    for (size_t i = 0; i < all.count; i++)
        all.items[i]->copy = NULL;
}

static status add(sort_plan *plan) {
    if (plan->spec.tree && plan->spec.only)
        forget_copies(tree_find(plan->tree, "/"));
    if (!plan->spec.only || plan->spec.describes_result)
        return STATUS_OK;
    if (plan_leaves_all(plan)) {
        for (size_t t = 0; t < plan->target_count; t++)
            if (plan->targets[t].fate != TARGET_ADDED && find_origin(plan, t))
                node_resolved(find_origin(plan, t))->copy = plan->targets[t].origin->place.path;
        return STATUS_OK;
    }
    for (size_t t = 0; t < plan->target_count; t++)
        TRY(note_target(plan, t));
    for (size_t i = 0; i < plan->kept_count; i++)
        TRY(note_copy(plan, plan_find(plan, &plan->kept[i].data.place), plan->kept[i].path));
    for (size_t t = 0; t < plan->target_count; t++) {
        node *origin = find_origin(plan, t);
        TRY(keep_whole(plan, companions_named(origin)));
        if (origin && !plan_moves(plan, &origin->place)) /* it is remapped */
            TRY(keep_whole(plan, companions_of_entries(node_resolved(origin))));
        if (origin && plan->sources[t].kind != &quantile_targets && plan->targets[t].fate != TARGET_ADDED)
            TRY(keep_whole(plan, companions_labels(origin)));
    }
    TRY(keep_other_axes(plan));
    for (size_t i = 0; i < plan->kept_count; i++) /* the list grows */
        TRY(keep_whole(plan, companions_named(plan_find(plan, &plan->kept[i].data.place))));
    TRY(keep_empty_observations(plan));
    return keep_constants(plan);
}

static status copy_group(const sort_plan *plan, const node *group, output *file) {
    const char *path = group->place.path;
    if (group->parent && H5Lexists(file->id, path, H5P_DEFAULT) == 0) {
        H5_SCOPED naming = h5_link_creation(path);
        H5_SCOPED made = H5Gcreate2(file->id, path, naming, H5P_DEFAULT, H5P_DEFAULT);
        H5_WRITE(made, path);
    }
    H5_SCOPED from = h5_open(plan->input->id, path);
    H5_READ(from, path);
    H5_SCOPED to = H5Oopen(file->id, path, H5P_DEFAULT);
    H5_WRITE(to, path);
    return group->unreadable_attributes ? STATUS_OK
                                        : attributes_copy(from, to, false, (const char *[]){NULL});
}

/* Even under --leave /, values keep their meaning: AnnData's codes and masks need their group's attributes
 * and categories, and in a file that is marked as netCDF's, a type's default fill is a gap. */
static status keep_meaning(const sort_plan *plan, output *file) {
    const char *mark = node_text(tree_find(plan->tree, "/"), "_NCProperties");
    if (*mark)
        TRY(attribute_set_text(file->id, "_NCProperties", mark));
    for (size_t t = 0; t < plan->target_count; t++) {
        const node *member = find_origin(plan, t), *categories = node_sibling(member, "categories");
        if (!member || !name_is_one_of(member->name, "codes values") || !formats_is_column(member->parent) ||
            plan->targets[t].fate == TARGET_ADDED || plan->sources[t].kind == &quantile_targets)
            continue;
        TRY(copy_group(plan, member->parent, file));
        const char *path = categories ? categories->place.path : NULL;
        if (path && H5Lexists(file->id, path, H5P_DEFAULT) == 0)
            H5_WRITE(H5Ocopy(plan->input->id, path, file->id, path, H5P_DEFAULT, H5P_DEFAULT), path);
    }
    return tree_status(plan->tree);
}

static status finish_layout(const sort_plan *plan, output *file) {
    for (size_t g = 0; g < plan->kept_groups.count; g++)
        TRY(copy_group(plan, plan->kept_groups.items[g], file));
    return plan->spec.only && plan_leaves_all(plan) ? keep_meaning(plan, file) : STATUS_OK;
}

const target_kind kept_targets = {.add = add, .finish_layout = finish_layout};
