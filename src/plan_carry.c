/* Which other datasets move with the keys, and which of those left behind deserve a word. */
#include "plan.h"
#include "scale.h"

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
static status list_group(plan *steps, const location *group, location_list *datasets) {
    text_list names;
    TRY(group_link_names(steps->owner, steps->input->id, group->link, &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *path = pool_format(steps->owner, "%s/%s", group->path, names.items[i]);
        TRY_ALLOC(path);
        location place;
        TRY(input_locate(steps->input, path, &place));
        if (place.kind == OBJECT_DATASET)
            TRY(add_location(steps->owner, datasets, &place));
    }
    return STATUS_OK;
}

/* A dataset, or a group's datasets. */
static status list_named(plan *steps, const char *path, location *named, location_list *datasets) {
    TRY(input_locate(steps->input, path, named));
    if (named->kind == OBJECT_GROUP)
        return list_group(steps, named, datasets);
    if (named->kind == OBJECT_DATASET)
        return add_location(steps->owner, datasets, named);
    array data;
    const char *member;
    TRY(select_dataset(steps->input, path, &data, &member));
    return fail(STATUS_BAD_INPUT, "there is no dataset %s; a dataset moves or stays whole, so name %s",
                named->path, data.place.path);
}

static status list_left(plan *steps, location_list *left) {
    *left = (location_list){0};
    /* What was left is of no concern to verify, and --only has dropped it. */
    const bool may_be_absent = steps->given->verb == COMMAND_VERIFY && !steps->given->against;
    for (size_t i = 0; i < steps->given->leave.count; i++) {
        location named;
        const status outcome = list_named(steps, steps->given->leave.items[i], &named, left);
        if (outcome != STATUS_BAD_INPUT || !may_be_absent)
            TRY(outcome);
    }
    return STATUS_OK;
}

static bool fits(const plan *steps, const array *data) {
    return data->extent.rank >= steps->shape.rank &&
           memcmp(data->extent.count, steps->shape.count, (size_t)steps->shape.rank * sizeof(uint64_t)) == 0;
}

bool plan_moves(const plan *steps, const location *place) {
    for (size_t c = 0; c < steps->column_count; c++)
        if (location_same(&steps->columns[c].data.place, place))
            return true;
    return false;
}

/* netCDF shows a variable at its dimensions' full length, though it stores only the steps written. */
static status warn_if_partly_written(plan *steps, pool *scope, const array *data) {
    const array *first = &steps->columns[0].data;
    if (data->extent.rank < steps->shape.rank)
        return STATUS_OK;
    for (int axis = 0; axis < steps->shape.rank; axis++) {
        scale_list ours, theirs;
        TRY(array_scales(scope, first, axis, &ours));
        TRY(array_scales(scope, data, axis, &theirs));
        if (ours.count == 0 || theirs.count == 0 || ours.addresses[0] != theirs.addresses[0])
            return STATUS_OK;
    }
    status_set_message("%s has the key's dimensions, but is stored with another length, so it cannot move",
                       data->place.path);
    return text_list_add_once(steps->owner, &steps->warnings, status_message());
}

/* Whether a dataset in a group looks like one of the matrix's fields. */
static status is_field(plan *steps, const location *place, const location_list *left, bool *field) {
    *field = false;
    if (has_location(left, place) || (steps->uneven && location_same(&steps->offsets.data.place, place)))
        return STATUS_OK;
    SCOPED_POOL(scope);
    input view = input_view(steps->input, &scope);
    array data;
    TRY(array_open(&view, place, &data));
    *field = fits(steps, &data) && !array_is_scale(&data);
    return fits(steps, &data) ? STATUS_OK : warn_if_partly_written(steps, &scope, &data);
}

static status carry_dataset(plan *steps, const location *place, size_t key_columns) {
    if (plan_moves(steps, place))
        return STATUS_OK;
    if (steps->column_count - key_columns == MAX_CARRIED)
        return fail(STATUS_BAD_INPUT,
                    "the limit is 4,096 carried datasets, and %s is one more; sort them in "
                    "several runs with the same input",
                    place->path);
    array data;
    size_t index;
    TRY(array_open(steps->input, place, &data));
    if (!fits(steps, &data))
        return fail(STATUS_BAD_INPUT,
                    "%s cannot be carried: its shape is %s, which does not begin with the shape of %s, %s",
                    place->path, format_shape(data.extent.rank, data.extent.count, " x ").text,
                    steps->keys[0].value.path,
                    format_shape(steps->shape.rank, steps->shape.count, " x ").text);
    return plan_add_column(steps, &data, &index);
}

static status carry_named(plan *steps, const char *path, const location_list *left, size_t key_columns) {
    location named;
    location_list datasets = {0};
    TRY(list_named(steps, path, &named, &datasets));
    bool any = false;
    for (size_t i = 0; i < datasets.count; i++) {
        const location *place = &datasets.items[i];
        bool field = true;
        if (named.kind == OBJECT_GROUP && !plan_moves(steps, place))
            TRY(is_field(steps, place, left, &field));
        if (field)
            TRY(carry_dataset(steps, place, key_columns));
        any |= field || has_location(left, place);
    }
    if (!any)
        return fail(STATUS_BAD_INPUT, "--carry %s: none of that group's own datasets has the shape of %s, %s",
                    named.path, steps->keys[0].value.path,
                    format_shape(steps->shape.rank, steps->shape.count, " x ").text);
    return STATUS_OK;
}

static status list_forgotten(plan *steps, const char *key_path, const location_list *left,
                             text_list *forgotten) {
    location group;
    location_list datasets = {0};
    const char *folder = path_folder(steps->owner, key_path);
    TRY_ALLOC(folder);
    TRY(input_locate(steps->input, folder, &group));
    TRY(list_group(steps, &group, &datasets));
    for (size_t i = 0; i < datasets.count; i++) {
        const location *place = &datasets.items[i];
        bool field = false;
        /* A neighbour that cannot be opened is no field, and survives all the same. */
        if (!plan_moves(steps, place) && is_field(steps, place, left, &field) == STATUS_FAILED)
            return STATUS_FAILED;
        if (field)
            TRY(text_list_add_once(steps->owner, forgotten, place->path));
    }
    return STATUS_OK;
}

static status check_neighbours(plan *steps, const location_list *left) {
    text_list forgotten = {0};
    for (size_t k = 0; k < steps->key_count; k++)
        TRY(list_forgotten(steps, steps->keys[k].value.data.place.path, left, &forgotten));
    if (forgotten.count == 0)
        return STATUS_OK;
    const bool one = forgotten.count == 1;
    status_set_message("%s %s the key's shape but will not move with it; name %s with --carry or --leave",
                       join_names(steps->owner, &forgotten), one ? "has" : "have", one ? "it" : "them");
    if (steps->uneven || steps->given->top)
        return fail(STATUS_BAD_INPUT, "%s, or add --only", status_message());
    return plan_warn(steps, "%s", status_message());
}

static status check_scales(plan *steps, const array *data, text_list *stale) {
    scale_list scales;
    TRY(array_scales(steps->owner, data, steps->axis, &scales));
    const bool is_scale = array_is_scale(data);
    if (data->place.external && H5Aexists(data->dataset, "DIMENSION_LIST") > 0)
        TRY(plan_warn(steps, "%s comes from another file, and will have no dimension scales here",
                      data->place.path));
    if (steps->given->top && (scales.count > 0 || is_scale))
        return fail(
            STATUS_BAD_INPUT,
            "--top would leave the dimension scale %s on the sorted axis of %s the wrong length; add --only",
            is_scale ? data->place.path : scales.names[0], is_scale ? "its datasets" : data->place.path);
    if (is_scale)
        TRY(plan_warn(steps,
                      "%s is a dimension scale, so it will be stale for any dataset that is not carried",
                      data->place.path));
    for (size_t i = 0; i < scales.count; i++)
        if (!plan_moves(steps, &(location){.link = scales.names[i], .address = scales.addresses[i]}))
            TRY(text_list_add_once(steps->owner, stale, scales.names[i]));
    return STATUS_OK;
}

static status check_pytables_index(plan *steps, const array *data) {
    const char *name = path_name(data->place.link);
    const char *path =
        pool_format(steps->owner, "%.*s_i_%s", (int)(name - data->place.link), data->place.link, name);
    TRY_ALLOC(path);
    location index;
    TRY(input_locate(steps->input, path, &index));
    if (index.kind == OBJECT_GROUP)
        TRY(plan_warn(steps, "the PyTables index %s will be stale; rebuild it with reindex()", path));
    return STATUS_OK;
}

static status check_sparse_matrix(plan *steps) {
    const char *path = steps->keys[0].value.path, *name = path_name(path);
    if (steps->uneven || steps->shape.rank != 1 ||
        (strcmp(name, "indices") != 0 && strcmp(name, "data") != 0))
        return STATUS_OK;
    const char *offsets = pool_format(steps->owner, "%.*sindptr", (int)(name - path), path);
    TRY_ALLOC(offsets);
    location place;
    TRY(input_locate(steps->input, offsets, &place));
    if (place.kind == OBJECT_DATASET)
        TRY(plan_warn(
            steps,
            "%s is sorted as one row, which scrambles a sparse matrix; did you mean to add --offsets %s?",
            path, offsets));
    return STATUS_OK;
}

static status check_stale(plan *steps, const location_list *left) {
    text_list stale = {0};
    for (size_t c = 0; c < steps->column_count; c++) {
        TRY(check_scales(steps, &steps->columns[c].data, &stale));
        TRY(check_pytables_index(steps, &steps->columns[c].data));
    }
    if (stale.count > 0)
        TRY(plan_warn(steps, "the dimension scale%s %s will be stale: the sorted axis no longer follows %s",
                      stale.count == 1 ? "" : "s", join_names(steps->owner, &stale),
                      stale.count == 1 ? "it" : "them"));
    if (steps->uneven && steps->given->top && H5Tget_class(steps->offsets.data.type) == H5T_COMPOUND)
        TRY(plan_warn(steps, "--top rewrites %s, but not the other members of its dataset",
                      steps->offsets.path));
    TRY(check_sparse_matrix(steps));
    return check_neighbours(steps, left);
}

status plan_carry(plan *steps) {
    const options *given = steps->given;
    const size_t key_columns = steps->column_count;
    location_list left;
    TRY(list_left(steps, &left));
    for (size_t i = 0; i < given->carry.count; i++)
        TRY(carry_named(steps, given->carry.items[i], &left, key_columns));
    for (size_t i = 0; i < given->leave.count; i++) {
        location named;
        TRY(input_locate(steps->input, given->leave.items[i], &named));
        if (named.kind == OBJECT_DATASET && plan_moves(steps, &named))
            return fail(STATUS_BAD_INPUT, "%s cannot both move and be left", named.path);
    }
    return given->verb == COMMAND_SORT && !given->only ? check_stale(steps, &left) : STATUS_OK;
}
