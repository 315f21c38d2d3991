/* Lists what describes a file's members, and so must agree with the other files. Whatever is not known to be
 * about the file alone is listed, unless --leave names it. */
#include <stdlib.h>

#include "collection/joining.h"
#include "formats/describing.h"
#include "hdf5/digest.h"
#include "hdf5/scale.h"

static bool is_left(const sort_plan *plan, const concat_fact *fact) {
    if (fact->kind != FACT_DECODES)
        return fact->attribute ? plan_leaves_attribute(plan, fact->holder, fact->attribute)
                               : plan_leaves(plan, fact->holder, NULL);
    if (fact->attribute)
        return plan_names_attribute(plan, fact->holder, fact->attribute);
    return plan_names_attribute(plan, fact->member, "categories") ||
           (formats_is_column(fact->member->parent) &&
            plan_names_attribute(plan, fact->member->parent, "categories"));
}

status concat_add_fact(concat_file *file, concat_fact added) {
    /* Of a result that is checked alone, it only matters that the keys compare. */
    if (!added.holder || is_left(&file->plan, &added) ||
        (!added.attribute && alignment_has_merged(file->aligned, added.holder)) ||
        (file->plan.spec.describes_result && added.kind != FACT_DECODES))
        return STATUS_OK;
    TRY(POOL_EXTEND(file->plan.owner, file->facts, file->fact_count));
    file->facts[file->fact_count++] = added;
    return STATUS_OK;
}

static status add_attribute(concat_file *file, concat_fact added) {
    const char *path = added.holder->place.path;
    H5_SCOPED object = h5_open(file->plan.input->id, path);
    H5_READ(object, path);
    const status outcome = digest_attribute(object, added.attribute, &added.digest);
    /* One that HDF5 cannot decode means nothing to any reader. */
    return outcome == STATUS_OK || outcome == STATUS_DAMAGED ? concat_add_fact(file, added) : outcome;
}

typedef enum attribute_choice {
    OF_MEMBER,  /* all, and those that decode do so for a member */
    OF_HEADER,  /* all, and every file has them */
    OF_LABELS,  /* those without which their values cannot be compared */
    OF_OUTSIDE, /* only those that decode */
} attribute_choice;

static status add_attributes(concat_file *file, node *holder, attribute_choice which, node *member) {
    cf_time time;
    const bool is_time = cf_time_read(holder, &time);
    for (size_t i = 0; holder && i < holder->attribute_count; i++) {
        const char *name = holder->attributes[i].name;
        const attribute_use use = describing_use(holder, name);
        concat_fact fact = {holder, name, FACT_DESCRIBES, .of_file = which == OF_HEADER};
        if (is_time && name_is_one_of(name, "units calendar"))
            continue;
        if (use == USE_DECODES && member)
            fact = (concat_fact){holder, name, FACT_DECODES, .member = member};
        else if (use == USE_OF_FILE || which == OF_OUTSIDE ||
                 (which == OF_LABELS && !name_is_one_of(name, "units unit calendar scale_factor add_offset")))
            continue;
        TRY(add_attribute(file, fact));
    }
    return STATUS_OK;
}

/* Units are spelled in many ways, and bounds take theirs from another variable. */
static status add_time(concat_file *file, node *member) {
    cf_time time;
    if (!cf_time_read(member, &time))
        return STATUS_OK;
    const uint64_t units =
        digest_number((long double)(int64_t)(time.epoch / time.step),
                      digest_number((int64_t)(time.epoch % time.step), (uint64_t)time.step));
    const concat_fact facts[] = {
        {member, "units", FACT_DECODES, .member = member, .digest = units},
        {member, "calendar", FACT_DECODES, .member = member, .digest = digest_text(time.calendar, 0)}};
    for (size_t i = 0; i < sizeof facts / sizeof *facts; i++)
        if (!plan_names_attribute(&file->plan, time.holder, facts[i].attribute))
            TRY(concat_add_fact(file, facts[i]));
    return STATUS_OK;
}

bool concat_has_joined_axis(const sort_plan *plan, node *dataset) {
    const dimension joined = formats_dimension(plan_places(plan).key, plan->axis);
    for (int axis = 0; axis < dataset->dims; axis++)
        if (dimension_same(joined, formats_dimension(dataset, axis)))
            return true;
    return false;
}

static status add_labels(concat_file *file, node *labels) {
    if (!node_is_dataset(labels) || concat_has_joined_axis(&file->plan, labels) ||
        concat_is_member(file, labels))
        return STATUS_OK;
    TRY(add_attributes(file, labels, OF_LABELS, NULL));
    return concat_add_fact(file, (concat_fact){labels, .kind = FACT_DESCRIBES});
}

static status add_labels_with_bounds(concat_file *file, node *labels) {
    node_list named = {0};
    node_list_add(&named, labels);
    netcdf_find_named(labels, "bounds", &named);
    for (size_t i = 0; i < named.count; i++)
        TRY(add_labels(file, named.items[i]));
    return STATUS_OK;
}

/* CF's auxiliary and scalar coordinates, and its grid mappings, which are all attributes. */
static status add_named(concat_file *file, node *member) {
    node_list named = {0}, mappings = {0};
    netcdf_find_named(member, "coordinates", &named);
    netcdf_find_named(member, "cell_measures", &named);
    netcdf_find_named(member, "grid_mapping", &mappings);
    for (size_t i = 0; i < named.count; i++)
        TRY(add_labels_with_bounds(file, named.items[i]));
    for (size_t i = 0; i < mappings.count; i++)
        TRY(mappings.items[i]->dims == 0 ? add_attributes(file, mappings.items[i], OF_MEMBER, NULL)
                                         : add_labels(file, mappings.items[i]));
    return STATUS_OK;
}

/* What the members have in common, so that each is gone through once. */
typedef struct shared_parts {
    dimension *dimensions; /* of the axes that are not joined */
    size_t dimension_count;
    node_list groups, surroundings;
} shared_parts;

static status add_dimension(concat_file *file, dimension added, shared_parts *shared) {
    for (size_t i = 0; i < shared->dimension_count; i++)
        if (dimension_same(added, shared->dimensions[i]))
            return STATUS_OK;
    if (!added.name || dimension_same(added, concat_dimension(file)))
        return STATUS_OK;
    TRY(POOL_EXTEND(file->plan.owner, shared->dimensions, shared->dimension_count));
    shared->dimensions[shared->dimension_count++] = added;
    return STATUS_OK;
}

static status add_other_axes_of(concat_file *file, const concat_member *member, shared_parts *shared) {
    node *dataset = concat_node(file, member);
    if (!dataset) /* only a tree that has failed finds none */
        return tree_status(file->plan.tree);
    uint64_t names = 0; /* axes of one length may have changed places */
    for (int axis = 0; axis < dataset->dims; axis++) {
        scale_list scales = {0};
        if (axis == member->axis)
            continue;
        if (!member->data.place.external)
            TRY(array_scales(file->plan.owner, &member->data, axis, &scales));
        for (size_t i = 0; i < scales.count; i++) {
            names += digest_text(scales.names[i], (uint64_t)axis);
            TRY(add_labels_with_bounds(file, tree_find(file->plan.tree, scales.names[i])));
        }
        TRY(add_dimension(file, formats_dimension(dataset, axis), shared));
    }
    return names ? concat_add_fact(file,
                                   (concat_fact){dataset, "DIMENSION_LIST", FACT_DESCRIBES, .digest = names})
                 : STATUS_OK;
}

static status add_groups(concat_file *file, node_list groups, attribute_choice which, node *member,
                         node_list *done) {
    for (size_t i = 0; i < groups.count; i++) {
        if (node_list_has(done, groups.items[i]))
            continue;
        node_list_add(done, groups.items[i]);
        TRY(add_attributes(file, groups.items[i], which, member));
    }
    return STATUS_OK;
}

static status add_member(concat_file *file, const concat_member *member, shared_parts *shared) {
    node *dataset = concat_node(file, member);
    if (!dataset)
        return STATUS_OK;
    TRY(add_attributes(file, dataset, OF_MEMBER, dataset));
    TRY(add_time(file, dataset));
    const node_list lists = formats_labels(dataset);
    for (size_t i = 0; i < lists.count; i++) {
        TRY(concat_add_fact(file, (concat_fact){lists.items[i], .kind = FACT_DECODES, .member = dataset}));
        TRY(add_attributes(file, lists.items[i], OF_OUTSIDE, dataset));
    }
    TRY(add_named(file, dataset));
    TRY(add_other_axes_of(file, member, shared));
    TRY(add_dimension(file, formats_positions(dataset), shared));
    TRY(add_groups(file, describing_groups(dataset), OF_MEMBER, dataset, &shared->groups));
    return add_groups(file, describing_surroundings(dataset), OF_OUTSIDE, dataset, &shared->surroundings);
}

static status add_dimension_labels(concat_file *file, const shared_parts *shared) {
    const node_list all =
        shared->dimension_count ? node_descendants(tree_find(file->plan.tree, "/")) : (node_list){0};
    for (size_t i = 0; i < all.count; i++)
        for (size_t d = 0; d < shared->dimension_count; d++)
            if (describing_labels(all.items[i], shared->dimensions[d]))
                TRY(add_labels_with_bounds(file, all.items[i]));
    return STATUS_OK;
}

/* Where no format names the key's axes, a list beside it with the length of another axis may label that. Only
 * the model is asked, so that a chance length in one file does not count as a difference. */
static status add_likely_labels(const joining *state, concat_file *file) {
    const concat_file *model = &state->model;
    node *key_node = concat_node(model, &model->members.items[0]);
    const node_list beside =
        key_node && key_node->dims > 1 ? node_children(key_node->parent) : (node_list){0};
    for (size_t i = 0; i < beside.count; i++) {
        node *list = beside.items[i];
        if (list->dims != 1 || list->sides[0] == model->length || formats_dimension(list, 0).name)
            continue;
        for (int axis = 0; axis < key_node->dims; axis++)
            if (list->sides[0] == key_node->sides[axis] && !formats_dimension(key_node, axis).name)
                TRY(add_labels(file, tree_find(file->plan.tree, list->place.path)));
    }
    return STATUS_OK;
}

static status add_units_beside(concat_file *file, const node_list *groups) {
    for (size_t g = 0; g < groups->count; g++) {
        const node_list beside = node_children(groups->items[g]);
        for (size_t i = 0; i < beside.count; i++)
            TRY(describing_gives_units(beside.items[i]) ? add_labels(file, beside.items[i]) : STATUS_OK);
    }
    return STATUS_OK;
}

static status add_header(concat_file *file) {
    const node_list header = describing_header(tree_find(file->plan.tree, "/"));
    for (size_t i = 0; i < header.count; i++) {
        TRY(add_attributes(file, header.items[i], OF_HEADER, NULL));
        if (node_is_dataset(header.items[i]))
            TRY(concat_add_fact(file,
                                (concat_fact){header.items[i], .kind = FACT_DESCRIBES, .of_file = true}));
    }
    return STATUS_OK;
}

int concat_order_facts(const concat_fact *a, const concat_fact *b) {
    const int by_path = strcmp(a->holder->place.path, b->holder->place.path);
    return by_path ? by_path : strcmp(a->attribute ? a->attribute : "", b->attribute ? b->attribute : "");
}

static int compare_facts(const void *left, const void *right) {
    const concat_fact *a = left, *b = right;
    const int order = concat_order_facts(a, b);
    return order ? order : (int)b->kind - (int)a->kind;
}

status concat_read_facts(const joining *state, concat_file *file) {
    shared_parts shared = {0};
    for (size_t m = 0; m < file->members.count; m++)
        TRY(add_member(file, &file->members.items[m], &shared));
    TRY(add_dimension_labels(file, &shared));
    TRY(file->plan.key_count ? add_likely_labels(state, file) : STATUS_OK);
    TRY(add_units_beside(file, &shared.surroundings));
    TRY(add_header(file));
    if (file->fact_count > 0)
        qsort(file->facts, file->fact_count, sizeof *file->facts, compare_facts);
    size_t kept = 0;
    for (size_t i = 0; i < file->fact_count; i++)
        if (kept == 0 || concat_order_facts(&file->facts[kept - 1], &file->facts[i]) != 0)
            file->facts[kept++] = file->facts[i];
    file->fact_count = kept;
    return tree_status(file->plan.tree);
}
