/* Which other datasets move with the keys, and which of those left behind deserve a word. */
#include "hdf5/scale.h"
#include "plan/plan.h"

typedef struct location_list {
    location *items;
    size_t count;
} location_list;

static status add_location(pool *owner, location_list *list, const location *place) {
    TRY(POOL_EXTEND(owner, list->items, list->count));
    list->items[list->count++] = *place;
    return STATUS_OK;
}

static bool has_location(const location_list *list, const location *place) {
    for (size_t i = 0; i < list->count; i++)
        if (location_same(&list->items[i], place))
            return true;
    return false;
}

/* Appends a group's own datasets. */
static status list_group(sort_plan *plan, const location *group, location_list *datasets) {
    text_list names;
    TRY(group_link_names(plan->owner, plan->input->id, group->link, &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *path = pool_format(plan->owner, "%s/%s", group->path, names.items[i]);
        TRY_ALLOC(path);
        location place;
        TRY(input_locate(plan->input, path, &place));
        if (place.kind == OBJECT_DATASET)
            TRY(add_location(plan->owner, datasets, &place));
    }
    return STATUS_OK;
}

/* A dataset, or a group's datasets. */
static status list_named(sort_plan *plan, const char *path, location *named, location_list *datasets) {
    TRY(input_locate(plan->input, path, named));
    if (named->kind == OBJECT_GROUP)
        return list_group(plan, named, datasets);
    if (named->kind == OBJECT_DATASET)
        return add_location(plan->owner, datasets, named);
    array data;
    const char *member;
    TRY(select_dataset(plan->input, path, &data, &member));
    return fail(STATUS_BAD_INPUT, "there is no dataset %s; a dataset moves or stays whole, so name %s",
                named->path, data.place.path);
}

static status list_left(sort_plan *plan, location_list *left) {
    *left = (location_list){0};
    /* What was left is of no concern to verify, and --only has dropped it. */
    const bool may_be_absent = plan->spec.describes_result;
    for (size_t i = 0; i < plan->spec.leave.count; i++) {
        location named;
        const status outcome = list_named(plan, plan->spec.leave.items[i], &named, left);
        if (outcome != STATUS_BAD_INPUT || !may_be_absent)
            TRY(outcome);
    }
    return STATUS_OK;
}

static bool fits(const sort_plan *plan, const array *data) {
    return data->extent.dims >= plan->shape.dims &&
           memcmp(data->extent.count, plan->shape.count, (size_t)plan->shape.dims * sizeof(uint64_t)) == 0;
}

bool plan_moves(const sort_plan *plan, const location *place) {
    for (size_t c = 0; c < plan->column_count; c++)
        if (location_same(&plan->columns[c].data.place, place))
            return true;
    return false;
}

/* netCDF shows a variable at its dimensions' full length, though it stores only the steps written. */
static status warn_if_partly_written(sort_plan *plan, pool *scope, const array *data) {
    const array *first = &plan->columns[0].data;
    if (data->extent.dims < plan->shape.dims)
        return STATUS_OK;
    for (int axis = 0; axis < plan->shape.dims; axis++) {
        scale_list ours, theirs;
        TRY(array_scales(scope, first, axis, &ours));
        TRY(array_scales(scope, data, axis, &theirs));
        if (ours.count == 0 || theirs.count == 0 || ours.addresses[0] != theirs.addresses[0])
            return STATUS_OK;
    }
    status_set_message("%s has the key's dimensions, but is stored with another length, so it cannot move",
                       data->place.path);
    return text_list_add_once(plan->owner, &plan->warnings, status_message());
}

/* Whether a dataset in a group looks like one of the matrix's fields. */
static status is_field(sort_plan *plan, const location *place, const location_list *left, bool *field) {
    *field = false;
    if (has_location(left, place) || (plan->uneven && location_same(&plan->offsets.data.place, place)))
        return STATUS_OK;
    SCOPED_POOL(scope);
    input view = input_view(plan->input, &scope);
    array data;
    TRY(array_open(&view, place, &data));
    *field = fits(plan, &data) && !array_is_scale(&data);
    return fits(plan, &data) ? STATUS_OK : warn_if_partly_written(plan, &scope, &data);
}

static status carry_dataset(sort_plan *plan, const location *place, size_t key_columns) {
    if (plan_moves(plan, place))
        return STATUS_OK;
    if (plan->column_count - key_columns == MAX_CARRIED)
        return fail(STATUS_BAD_INPUT,
                    "the limit is 4,096 carried datasets, and %s is one more; sort them in "
                    "several runs with the same input",
                    place->path);
    array data;
    size_t index;
    TRY(array_open(plan->input, place, &data));
    if (!fits(plan, &data))
        return fail(STATUS_BAD_INPUT,
                    "%s cannot be carried: its shape is %s, which does not begin with the shape of %s, %s",
                    place->path, format_shape(data.extent.dims, data.extent.count, " x ").text,
                    plan->keys[0].value.path, format_shape(plan->shape.dims, plan->shape.count, " x ").text);
    return plan_add_column(plan, &data, &index);
}

static status carry_named(sort_plan *plan, const char *path, const location_list *left, size_t key_columns) {
    location named;
    location_list datasets = {0};
    TRY(list_named(plan, path, &named, &datasets));
    bool any = false;
    for (size_t i = 0; i < datasets.count; i++) {
        const location *place = &datasets.items[i];
        bool field = true;
        if (named.kind == OBJECT_GROUP && !plan_moves(plan, place))
            TRY(is_field(plan, place, left, &field));
        if (field)
            TRY(carry_dataset(plan, place, key_columns));
        any |= field || has_location(left, place);
    }
    if (!any)
        return fail(STATUS_BAD_INPUT, "--carry %s: none of that group's own datasets has the shape of %s, %s",
                    named.path, plan->keys[0].value.path,
                    format_shape(plan->shape.dims, plan->shape.count, " x ").text);
    return STATUS_OK;
}

static status list_forgotten(sort_plan *plan, const char *key_path, const location_list *left,
                             text_list *forgotten) {
    location group;
    location_list datasets = {0};
    const char *folder = path_folder(plan->owner, key_path);
    TRY_ALLOC(folder);
    TRY(input_locate(plan->input, folder, &group));
    TRY(list_group(plan, &group, &datasets));
    for (size_t i = 0; i < datasets.count; i++) {
        const location *place = &datasets.items[i];
        bool field = false;
        /* A neighbour that cannot be opened is no field, and survives all the same. */
        if (!plan_moves(plan, place) && is_field(plan, place, left, &field) == STATUS_FAILED)
            return STATUS_FAILED;
        if (field)
            TRY(text_list_add_once(plan->owner, forgotten, place->path));
    }
    return STATUS_OK;
}

static status check_neighbours(sort_plan *plan, const location_list *left) {
    text_list forgotten = {0};
    for (size_t k = 0; k < plan->key_count; k++)
        TRY(list_forgotten(plan, plan->keys[k].value.data.place.path, left, &forgotten));
    if (forgotten.count == 0)
        return STATUS_OK;
    const bool one = forgotten.count == 1;
    status_set_message("%s %s the key's shape but will not move with it; name %s with --carry or --leave",
                       join_names(plan->owner, &forgotten), one ? "has" : "have", one ? "it" : "them");
    if (plan->uneven || plan->spec.top)
        return fail(STATUS_BAD_INPUT, "%s, or add --only", status_message());
    return plan_warn(plan, "%s", status_message());
}

static status check_scales(sort_plan *plan, const array *data, text_list *stale) {
    scale_list scales;
    TRY(array_scales(plan->owner, data, plan->axis, &scales));
    const bool is_scale = array_is_scale(data);
    if (data->place.external && H5Aexists(data->dataset, "DIMENSION_LIST") > 0)
        TRY(plan_warn(plan, "%s comes from another file, and will have no dimension scales here",
                      data->place.path));
    if (plan_resizes_axis(plan)) /* the axis gets a new scale */
        return STATUS_OK;
    if (is_scale)
        TRY(plan_warn(plan,
                      "%s is a dimension scale, so it will be stale for any dataset that is not carried",
                      data->place.path));
    for (size_t i = 0; i < scales.count; i++)
        if (!plan_moves(plan, &(location){.link = scales.names[i], .address = scales.addresses[i]}))
            TRY(text_list_add_once(plan->owner, stale, scales.names[i]));
    return STATUS_OK;
}

static status check_pytables_index(sort_plan *plan, const array *data) {
    const char *name = path_name(data->place.link);
    const char *path =
        pool_format(plan->owner, "%.*s_i_%s", (int)(name - data->place.link), data->place.link, name);
    TRY_ALLOC(path);
    location index;
    TRY(input_locate(plan->input, path, &index));
    if (index.kind == OBJECT_GROUP)
        TRY(plan_warn(plan, "the PyTables index %s will be stale; rebuild it with reindex()", path));
    return STATUS_OK;
}

static status check_sparse_matrix(sort_plan *plan) {
    const char *path = plan->keys[0].value.path, *name = path_name(path);
    if (plan->uneven || plan->shape.dims != 1 || (strcmp(name, "indices") != 0 && strcmp(name, "data") != 0))
        return STATUS_OK;
    const char *offsets = pool_format(plan->owner, "%.*sindptr", (int)(name - path), path);
    TRY_ALLOC(offsets);
    location place;
    TRY(input_locate(plan->input, offsets, &place));
    if (place.kind == OBJECT_DATASET)
        TRY(plan_warn(
            plan,
            "%s is sorted as one row, which scrambles a sparse matrix; did you mean to add --offsets %s?",
            path, offsets));
    return STATUS_OK;
}

static status check_stale(sort_plan *plan, const location_list *left) {
    text_list stale = {0};
    for (size_t c = 0; c < plan->column_count; c++) {
        if (plan->columns[c].internal)
            continue;
        TRY(check_scales(plan, &plan->columns[c].data, &stale));
        TRY(check_pytables_index(plan, &plan->columns[c].data));
    }
    if (stale.count > 0)
        TRY(plan_warn(plan, "the dimension scale%s %s will be stale: the sorted axis no longer follows %s",
                      stale.count == 1 ? "" : "s", join_names(plan->owner, &stale),
                      stale.count == 1 ? "it" : "them"));
    if (plan->spec.offsets && plan->spec.top && !plan->row_width &&
        H5Tget_class(plan->offsets.data.type) == H5T_COMPOUND)
        TRY(plan_warn(plan, "--top rewrites %s, but not the other members of its dataset",
                      plan->offsets.path));
    TRY(check_sparse_matrix(plan));
    return plan_sorts(plan) ? check_neighbours(plan, left) : STATUS_OK;
}

status plan_carry(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    const size_t key_columns = plan->column_count;
    location_list left;
    TRY(list_left(plan, &left));
    for (size_t i = 0; i < spec->carry.count; i++)
        TRY(carry_named(plan, spec->carry.items[i], &left, key_columns));
    for (size_t i = 0; i < spec->leave.count; i++) {
        location named;
        TRY(input_locate(plan->input, spec->leave.items[i], &named));
        if (named.kind == OBJECT_DATASET && plan_moves(plan, &named))
            return fail(STATUS_BAD_INPUT, "%s cannot both move and be left", named.path);
    }
    return STATUS_OK;
}

status plan_check_stale(sort_plan *plan) {
    H5_LOCKED;
    if (plan->spec.only || plan->spec.write_ranks)
        return STATUS_OK;
    location_list left;
    TRY(list_left(plan, &left));
    return check_stale(plan, &left);
}
