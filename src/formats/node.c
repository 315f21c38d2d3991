/* Reads objects into nodes. */
#include "formats/node.h"

#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "hdf5/attribute.h"

enum { LARGEST_ATTRIBUTE_READ = 1 << 16 };

static void remember_failure(node_tree *tree) {
    if (!tree->failure)
        tree->failure = pool_format(tree->file.owner, "%s", status_message());
    if (!tree->failure)
        tree->failure = "out of memory";
}

bool tree_note(node_tree *tree, status outcome) {
    tree->stopped |= outcome == STATUS_STOPPED;
    if (outcome == STATUS_FAILED || outcome == STATUS_STOPPED)
        remember_failure(tree);
    return outcome == STATUS_OK;
}

status tree_status(const node_tree *tree) {
    return tree->failure ? fail(tree->stopped ? STATUS_STOPPED : STATUS_FAILED, "%s", tree->failure)
                         : STATUS_OK;
}

status tree_settle(const node_tree *tree, status outcome) {
    return tree && tree->failure ? tree_status(tree) : outcome;
}

const char *tree_format(node_tree *tree, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = NULL;
    const bool made = vasprintf(&text, format, arguments) >= 0;
    va_end(arguments);
    const char *kept = made ? pool_format(tree->file.owner, "%s", text) : NULL;
    free(made ? text : NULL);
    if (!kept)
        tree->failure = "out of memory";
    return kept ? kept : "";
}

static void keep_node(void *item) {
    (void)item;
}

static void release_index(int64_t tree) {
    tdestroy(((node_tree *)(intptr_t)tree)->by_path, keep_node); // NOLINT(performance-no-int-to-ptr)
}

status tree_open(const input *file, node_tree **tree) {
    TRY_ALLOC(*tree = pool_alloc(file->owner, 1, sizeof **tree));
    (*tree)->file = *file;
    return pool_adopt(file->owner, release_index, (intptr_t)*tree);
}

/* An object reference of the old kind, which all these formats use, is the object's address. */
static status read_scales(node *item, attribute *value) {
    if (value->count != (size_t)item->dims || value->type->item->reference != REFERS_TO_OBJECT)
        return STATUS_OK;
    haddr_t *scales = pool_alloc(item->tree->file.owner, value->count, sizeof *scales);
    TRY_ALLOC(scales);
    TRY(attribute_load("DIMENSION_LIST", value));
    const hvl_t *lists = (const hvl_t *)value->values.data;
    for (size_t axis = 0; axis < value->count; axis++)
        scales[axis] = lists[axis].len > 0 ? *(const hobj_ref_t *)lists[axis].p : HADDR_UNDEF;
    item->scales = scales;
    return STATUS_OK;
}

static status read_attribute(node *item, hid_t object, node_attribute *read) {
    SCOPED_ATTRIBUTE(value);
    TRY(attribute_open(object, read->name, &value));
    read->count = value.count;
    read->is_text = value.count > 0 && value.type->class == TYPE_STRING;
    if (value.count == 0 || value.count * value.type->size > LARGEST_ATTRIBUTE_READ)
        return STATUS_OK;
    if (read->is_text)
        return attribute_text(item->tree->file.owner, object, read->name, &read->text);
    if (value.type->class == TYPE_SEQUENCE && strcmp(read->name, "DIMENSION_LIST") == 0)
        return read_scales(item, &value);
    if (value.count == 1 && value.type->reference == REFERS_TO_OBJECT) {
        TRY(attribute_load(read->name, &value));
        read->target = *(const hobj_ref_t *)value.values.data;
    } else if (value.type->is_number) {
        TRY(attribute_load(read->name, &value));
        read->is_number = true;
        read->is_integer = value.type->is_integer;
        for (size_t i = 0; i < value.count && i < NUMBERS_KEPT; i++)
            read->numbers[i] = number_load(&value.type->number, value.values.data + i * value.type->size);
    }
    return STATUS_OK;
}

/* HDF5 lists no attributes if it cannot decode one, but among many it may still find the others by name. */
static status find_value_attributes(node *item, hid_t object, text_list *names) {
    static const char *const wanted[] = {"_FillValue", "missing_value",  "_Unsigned", "scale_factor",
                                         "add_offset", "valid_range",    "valid_min", "valid_max",
                                         "units",      "DIMENSION_LIST", "CLASS"};
    *names = (text_list){0};
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++) {
        SCOPED_ATTRIBUTE(value);
        TRY(attribute_open(object, wanted[i], &value));
        if (value.count > 0)
            TRY(text_list_add(item->tree->file.owner, names, wanted[i]));
    }
    return STATUS_OK;
}

/* An attribute that this HDF5 cannot decode is left without a value. */
static status read_attributes(node *item, hid_t object) {
    pool *owner = item->tree->file.owner;
    text_list names;
    status listed = attribute_names(owner, object, &names);
    if (listed == STATUS_DAMAGED)
        listed = find_value_attributes(item, object, &names);
    if (listed == STATUS_DAMAGED)
        item->unreadable_attributes = tree_format(item->tree, "%s", status_message());
    if (listed != STATUS_OK || names.count == 0)
        return listed == STATUS_FAILED ? listed : STATUS_OK;
    TRY_ALLOC(item->attributes = pool_alloc(owner, names.count, sizeof *item->attributes));
    for (size_t i = 0; i < names.count; i++) {
        node_attribute *read = &item->attributes[item->attribute_count++];
        *read = (node_attribute){.name = names.items[i], .target = HADDR_UNDEF};
        if (read_attribute(item, object, read) == STATUS_FAILED)
            return STATUS_FAILED;
    }
    return STATUS_OK;
}

static const datatype no_type = {.class = TYPE_OPAQUE};

static status read_dataset(node *item) {
    SCOPED_POOL(scope);
    input view = input_view(&item->tree->file, &scope);
    array data;
    TRY(array_open(&view, &item->place, &data));
    uint64_t *sides = pool_alloc(item->tree->file.owner, (size_t)data.extent.dims + 1, sizeof *sides);
    TRY_ALLOC(sides);
    item->dims = data.extent.dims;
    item->sides = memcpy(sides, data.extent.count, (size_t)item->dims * sizeof *sides);
    item->type = data.type;
    item->is_number = data.type->is_number;
    item->is_integer = data.type->is_integer;
    item->is_float = item->is_number && data.type->class == TYPE_FLOAT;
    item->is_variable = type_is_variable(data.type);
    item->member_count = data.type->class == TYPE_COMPOUND ? data.type->member_count : 0;
    item->members = item->member_count ? data.type->members : NULL;
    return read_attributes(item, data.dataset);
}

static status read_object(node *item) {
    SCOPED_POOL(scope);
    input view = input_view(&item->tree->file, &scope), *file = &view;
    location place;
    TRY(input_locate(file, item->place.path, &place));
    /* A tree may have very many nodes, so each keeps no more than its own paths. */
    place.path = item->place.path;
    place.link = strcmp(place.link, place.path) == 0 ? place.path : tree_format(item->tree, "%s", place.link);
    place.dangling = NULL;
    item->place = place;
    if (place.kind != OBJECT_GROUP)
        return place.kind == OBJECT_DATASET ? read_dataset(item) : STATUS_OK;
    H5_SCOPED group = H5Gopen2(file->id, place.link, H5P_DEFAULT);
    H5_READ(group, place.path);
    if (!item->parent)
        item->place.address = h5_address(group);
    return read_attributes(item, group);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(((const node *)a)->place.path, ((const node *)b)->place.path);
}

static status add_node(node_tree *tree, const char *path, node **added) {
    pool *owner = tree->file.owner;
    node *item = *added = pool_alloc(owner, 1, sizeof *item);
    TRY_ALLOC(item);
    *item = (node){.tree = tree, .place = {.kind = OBJECT_BLOCKED, .address = HADDR_UNDEF}, .type = &no_type};
    TRY_ALLOC(item->place.path = item->place.link = pool_format(owner, "%s", path));
    item->name = strrchr(item->place.path, '/') + 1;
    if (*item->name) {
        SCOPED_POOL(scope);
        const char *folder = pool_format(&scope, "%.*s", (int)(item->name - item->place.path), path);
        TRY_ALLOC(folder);
        item->parent = tree_find(tree, folder);
        TRY(tree_status(tree));
    }
    const status outcome = read_object(item);
    if (outcome == STATUS_FAILED)
        return outcome;
    if (outcome != STATUS_OK)
        item->unreadable = tree_format(tree, "%s", status_message());
    TRY_ALLOC(tsearch(item, &tree->by_path, compare_paths));
    return STATUS_OK;
}

static node *find_node(node_tree *tree, const char *folder, const char *path, bool may_be_new) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    const char *joined = pool_format(&scope, "%s/%s", folder, path);
    const node wanted = {.place.path = joined ? normal_path(&scope, joined) : NULL};
    if (!wanted.place.path)
        tree->failure = "out of memory";
    if (tree->failure)
        return NULL;
    node **known = tfind(&wanted, &tree->by_path, compare_paths);
    node *item = known ? *known : NULL;
    if (!item && (!may_be_new || !tree_note(tree, add_node(tree, wanted.place.path, &item))))
        return NULL;
    return item->unreadable || item->place.kind == OBJECT_GROUP || item->place.kind == OBJECT_DATASET ? item
                                                                                                      : NULL;
}

node *tree_find(node_tree *tree, const char *path) {
    return find_node(tree, "", path, true);
}

node *node_child(const node *group, const char *path) {
    if (!node_is_group(group))
        return NULL;
    return find_node(group->tree, group->place.path, path, !group->listed || strchr(path, '/'));
}

void node_list_add(node_list *list, node *item) {
    if (!item)
        return;
    if (pool_extend(item->tree->file.owner, &list->items, list->count, sizeof(node *)) == STATUS_OK)
        list->items[list->count++] = item;
    else
        remember_failure(item->tree);
}

node_list node_children(node *group) {
    if (!node_is_group(group))
        return (node_list){0};
    if (!group->listed) {
        SCOPED_POOL(scope);
        text_list names = {0};
        node_list children = {0};
        const status outcome = group_link_names(&scope, group->tree->file.id, group->place.link, &names);
        if (outcome == STATUS_FAILED)
            remember_failure(group->tree);
        else if (outcome != STATUS_OK)
            group->unreadable = tree_format(group->tree, "%s", status_message());
        for (size_t i = 0; i < names.count && tree_note(group->tree, stop_check()); i++)
            node_list_add(&children, node_child(group, names.items[i]));
        group->listed = true;
        group->children = children;
    }
    return group->children;
}

static int compare_addresses(const void *a, const void *b) {
    const haddr_t left = ((const node *)a)->place.address, right = ((const node *)b)->place.address;
    return (left > right) - (left < right);
}

/* Hard links can lead to one group in many ways, and in circles. */
static bool is_first_visit(node *group, void **visited) {
    node **found = tsearch(group, visited, compare_addresses);
    if (!found)
        group->tree->failure = "out of memory";
    return found && *found == group;
}

node_list node_descendants(node *group) {
    node_list found = {0};
    void *visited = NULL;
    for (size_t next = 0; next <= found.count; next++) {
        node *parent = next == 0 ? group : found.items[next - 1];
        if (!node_is_group(parent) || (next > 0 && !node_is_hard_link(parent)) ||
            !is_first_visit(parent, &visited))
            continue;
        const node_list children = node_children(parent);
        for (size_t i = 0; i < children.count; i++)
            node_list_add(&found, children.items[i]);
    }
    tdestroy(visited, keep_node);
    return found;
}
