#include "target/axis_labels.h"

#include <math.h>

#include "collection/concat.h"
#include "hdf5/variable.h"
#include "hdf5/view.h"
#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/axis_groups.h"
#include "plan/rows/categories.h"

static node *column_node(const sort_plan *plan) {
    const array *data = &axis_groups_column(plan)->value.data;
    return computed_of(data) ? NULL : node_resolved(plan_find(plan, &data->place));
}

/* In which AnnData keeps the parts of one column; else NULL. */
static node *column_group(const sort_plan *plan) {
    const node *values = column_node(plan);
    return values && formats_is_column(values->parent) ? values->parent : NULL;
}

const char *axis_labels_name(const sort_plan *plan) {
    const selection *by = &axis_groups_column(plan)->value;
    const computed *call = computed_of(&by->data);
    return call ? call->name : column_group(plan) ? column_group(plan)->name : plan_column_name(plan, by);
}

static bool is_used_by_others(const sort_plan *plan, node *scale) {
    const node_list all = node_descendants(plan->spec.only ? NULL : node_root(scale));
    for (size_t i = 0; i < all.count; i++) {
        node *other = all.items[i];
        for (int axis = 0; other->scales && axis < other->dims; axis++)
            if (other->scales[axis] == scale->place.address && !plan_moves(plan, &other->place) &&
                !node_list_has(&plan->removed, other))
                return true;
    }
    return false;
}

/* It must be a dataset of its own, which no format ties to others, where netCDF sees it from the key. */
static bool can_replace_column(const sort_plan *plan) {
    const selection *by = &axis_groups_column(plan)->value;
    node *column_itself = column_node(plan), *key_node = node_resolved(plan_places(plan).key);
    return column_itself && key_node && strcmp(by->path, by->data.place.path) == 0 &&
           !by->data.place.external && !plan_moves(plan, &by->data.place) &&
           !formats_dimension(column_itself, 0).home && !column_group(plan) &&
           (!key_node->scales || node_is_within(key_node, column_itself->parent)) &&
           (plan->spec.only || !plan_leaves(plan, column_itself, NULL)) &&
           !is_used_by_others(plan, column_itself);
}

/* The labels on their way from the column's values to those that its reader shows. */
typedef struct label_list {
    sort_plan *plan;
    const datatype *type;
    number_format format; /* of numbers */
    char *elements;
    size_t offset; /* of a category in its list's element */
    uint64_t next; /* the first group that has no category yet */
} label_list;

static status begin_list(label_list *list, const datatype *type) {
    list->type = type;
    TRY_ALLOC(list->elements = pool_alloc(list->plan->owner, list->plan->groups.count, list->type->size));
    return STATUS_OK;
}

static status take_category(void *context, uint64_t code, const char *value) {
    label_list *list = context;
    const sort_plan *plan = list->plan;
    if (list->next == plan->groups.count || plan->labels[list->next]->is_gap ||
        plan->labels[list->next]->order != (ordinal)code)
        return STATUS_OK;
    const char *text;
    value += list->offset;
    if (type_is_variable_string(list->type)) {
        memcpy((void *)&text, value, sizeof text);
        TRY_ALLOC(text = pool_format(plan->owner, "%s", text ? text : ""));
        value = (const char *)&text;
    }
    memcpy(list->elements + list->next++ * list->type->size, value, list->type->size);
    return STATUS_OK;
}

static status look_up_categories(label_list *list, const selection *names) {
    sort_plan *plan = list->plan;
    TRY(begin_list(list, names->type));
    list->format = names->format;
    list->offset = names->offset;
    TRY(variable_scan(&names->data, take_category, list));
    if (list->next < plan->groups.count && !plan->labels[list->next]->is_gap)
        return fail(STATUS_BAD_INPUT, "%s has a code that is none of the categories in %s",
                    axis_groups_column(plan)->value.path, names->path);
    return STATUS_OK;
}

/* Without the column's attributes, only float64 can show a gap or a packed value. */
static status show_values(label_list *list) {
    const sort_plan *plan = list->plan;
    const value_meaning *meaning = &axis_groups_column(plan)->meaning;
    const uint64_t last = plan->groups.count - 1;
    const label_list stored = *list;
    if (list->type->class == TYPE_STRING && plan->labels[last]->is_gap) {
        memset(list->elements + last * list->type->size, 0, list->type->size);
        if (type_is_variable_string(list->type))
            ((const char **)list->elements)[last] = "";
    }
    if (list->type->class == TYPE_STRING || !(plan->labels[last]->is_gap || meaning->packed))
        return STATUS_OK;
    TRY(begin_list(list, standard_type("float64")));
    for (uint64_t g = 0; g <= last; g++)
        ((double *)list->elements)[g] =
            plan->labels[g]->is_gap
                ? NAN
                : meaning_unpack(
                      meaning, (double)number_load(&stored.format, stored.elements + g * stored.type->size));
    return STATUS_OK;
}

/* netCDF's classic model, which most climate models write, has no int64 for a function's values. */
static status narrow_for_classic_model(label_list *list) {
    const sort_plan *plan = list->plan;
    const int64_t *wide = (const int64_t *)list->elements;
    if (!node_find_attribute(tree_find(plan->tree, "/"), "_nc3_strict") ||
        !same_type(list->type, standard_type("int64")) || wide[0] < INT32_MIN ||
        wide[plan->groups.count - 1] > INT32_MAX)
        return STATUS_OK;
    TRY(begin_list(list, standard_type("int32")));
    for (uint64_t g = 0; g < plan->groups.count; g++)
        ((int32_t *)list->elements)[g] = (int32_t)wide[g];
    return STATUS_OK;
}

status axis_labels_make(sort_plan *plan, axis_labels **labels) {
    const selection *by = &axis_groups_column(plan)->value;
    selection categories;
    TRY(categories_select(plan, by, plan->owner, &categories));
    axis_labels *made = *labels = pool_alloc(plan->owner, 1, sizeof *made);
    TRY_ALLOC(made);
    made->in_place = can_replace_column(plan);
    label_list list = {.plan = plan, .format = by->format};
    if (categories.path) {
        TRY(look_up_categories(&list, &categories));
    } else {
        TRY(begin_list(&list, by->type));
        for (uint64_t g = 0; g < plan->groups.count; g++)
            memcpy(list.elements + g * list.type->size, plan->labels[g]->stored, list.type->size);
    }
    if (!made->in_place)
        TRY(show_values(&list));
    if (computed_of(&by->data))
        TRY(narrow_for_classic_model(&list));
    made->elements = list.elements;
    const array like = {.place = by->data.place, .type = list.type, .extent = {1, {0}, {plan->groups.count}}};
    return array_in_memory(&(memory_file){.owner = plan->owner}, &like, list.elements, &made->values);
}

static status add_text(sort_plan *plan, const char *path, const char *name, const char *text) {
    edit_list *edits = &plan->attribute_edits;
    if (!*text)
        return STATUS_OK;
    TRY(POOL_EXTEND(plan->owner, edits->items, edits->count));
    edits->items[edits->count++] =
        (attribute_edit){EDIT_TEXT, .output_path = path, .name = name, .text = text};
    return STATUS_OK;
}

static status describe_new(sort_plan *plan, const char *path) {
    const selection *by = &axis_groups_column(plan)->value;
    const node *column_itself = column_node(plan);
    const shown_values *joined =
        plan->input->joined ? concat_shown_values(plan->input->joined, by->data.place.path) : NULL;
    if (!column_itself || column_itself->member_count > 0)
        return add_text(plan, path, "long_name", by->path);
    TRY(add_text(plan, path, "units",
                 joined && joined->units ? joined->units : node_text(column_itself, "units")));
    TRY(add_text(plan, path, "calendar", node_text(column_itself, "calendar")));
    return add_text(plan, path, "long_name", node_text(column_itself, "long_name"));
}

/* The column becomes a dimension of its own, and loses what described its places. */
static status replace_column(sort_plan *plan, target_edits *edits) {
    static const char *const of_places[] = {"bounds", "climatology", "coordinates", "ancillary_variables",
                                            "actual_range"};
    node *column_itself = column_node(plan);
    for (size_t i = 0; i < sizeof of_places / sizeof *of_places; i++)
        TRY(text_list_add(plan->owner, &edits->dropped_attributes, of_places[i]));
    size_t kept = 0;
    for (size_t i = 0; i < plan->removed.count; i++)
        if (!node_same(plan->removed.items[i], column_itself))
            plan->removed.items[kept++] = plan->removed.items[i];
    plan->removed.count = kept;
    edits->is_new_scale = !node_says(column_itself, "CLASS", "DIMENSION_SCALE");
    if (!edits->is_new_scale)
        return STATUS_OK;
    static const target_axis no_scale = {.label = ""};
    edits->axes = &no_scale;
    TRY(text_list_add(plan->owner, &edits->dropped_attributes, "DIMENSION_LIST"));
    return text_list_add(plan->owner, &edits->dropped_attributes, "_Netcdf4Dimid");
}

/* CDO takes the first unlimited dimension for time, and passes over variables of four axes that lack it. So
 * where the old coordinate stays, it gets a fixed length. */
static status fix_old_length(sort_plan *plan) {
    node *coordinate;
    array *old = pool_alloc(plan->owner, 1, sizeof *old);
    TRY_ALLOC(old);
    TRY(axis_groups_coordinate(plan, &coordinate));
    if (!coordinate || !coordinate->is_number || coordinate->sides[0] != plan->survey.longest ||
        plan->spec.only || plan->input->joined || plan_leaves(plan, coordinate, NULL) ||
        node_same(coordinate, axis_labels_replaced(plan)))
        return STATUS_OK;
    TRY(array_open(plan->input, &coordinate->place, old));
    if (old->max_sides[0] != UNLIMITED)
        return STATUS_OK;
    TRY(array_check_readable(plan->input, old));
    output_target target = {*old, TARGET_RECREATED, old, false};
    target.layout.max_sides[0] = old->extent.count[0];
    return plan_add_target(plan, &target,
                           (target_source){.kind = &small_targets, .timing = AT_LAYOUT, .from = old}, true);
}

status axis_labels_add(sort_plan *plan, const axis_labels *labels, const char *path) {
    const array *origin = &axis_groups_column(plan)->value.data, *values = &labels->values;
    output_target target = {
        .layout = {.type = values->type, .element_size = values->element_size, .extent = values->extent},
        .fate = labels->in_place ? TARGET_RECREATED : TARGET_ADDED,
        .origin = labels->in_place ? origin : NULL};
    array *layout = &target.layout;
    TRY(input_locate(plan->input, path, &layout->place));
    layout->fill = labels->in_place && !type_is_variable(origin->type) ? origin->fill : NULL;
    const bool is_unlimited = plan->targets[plan->stamped_target].layout.max_sides[plan->axis] == UNLIMITED;
    if (is_unlimited) {
        layout->storage = STORAGE_CHUNKED;
        layout->max_sides[0] = UNLIMITED;
        layout->chunk[0] = plan->groups.count;
    }
    const target_source source = {
        .kind = &axis_label_targets, .timing = AT_LAYOUT, .from = values, .context = labels};
    TRY(plan_add_target(plan, &target, source, true));
    target_edits *edits = &plan->edits[plan->target_count - 1];
    edits->is_new_scale = true;
    TRY(labels->in_place ? replace_column(plan, edits) : describe_new(plan, path));
    return is_unlimited ? fix_old_length(plan) : STATUS_OK;
}

node *axis_labels_replaced(const sort_plan *plan) {
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->sources[t].kind == &axis_label_targets && plan->targets[t].fate == TARGET_RECREATED)
            return column_node(plan);
    return NULL;
}

static status write_whole(const sort_plan *plan, size_t target, const array *to) {
    const axis_labels *labels = plan->sources[target].context;
    H5_LOCKED;
    H5_WRITE(
        H5Dwrite(to->dataset, h5_type(labels->values.type), H5S_ALL, H5S_ALL, H5P_DEFAULT, labels->elements),
        to->place.path);
    return STATUS_OK;
}

const target_kind axis_label_targets = {.write_whole = write_whole};
