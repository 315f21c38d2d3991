/* Key paths: a dataset, then any members of a compound, then perhaps one component as [N]. */
#include <inttypes.h>
#include <stdlib.h>

#include "plan/plan.h"

/* Where a final "[digits]" begins, or NULL. */
static const char *find_component(const char *path) {
    const char *open = strrchr(path, '[');
    const size_t digits = open ? strspn(open + 1, "0123456789") : 0;
    return digits > 0 && strcmp(open + 1 + digits, "]") == 0 ? open : NULL;
}

status select_dataset(input *file, const char *path, array *data, const char **rest) {
    const char *whole = normal_path(file->owner, path);
    TRY_ALLOC(whole);
    const char *component = find_component(whole);
    /* The longest prefix that names something, so that a literal name wins. */
    for (const char *end = whole + strlen(whole); end > whole; end--) {
        if (*end && *end != '/' && end != component)
            continue;
        const char *prefix = pool_format(file->owner, "%.*s", (int)(end - whole), whole);
        TRY_ALLOC(prefix);
        location place;
        TRY(input_locate(file, prefix, &place));
        *rest = end;
        if (place.kind == OBJECT_DATASET)
            return array_open(file, &place, data);
        if (place.kind == OBJECT_GROUP)
            break;
    }
    *rest = "";
    return array_open_path(file, whole, data);
}

static status member_names(pool *owner, const datatype *type, text_list *names) {
    *names = (text_list){0};
    for (size_t m = 0; m < type->member_count; m++)
        TRY(text_list_add(owner, names, type->members[m].name));
    return STATUS_OK;
}

/* Takes the longest member name that `rest` begins with: such names may hold slashes and brackets. */
static status enter_member(pool *owner, selection *found, const char **rest) {
    const int parent_length = (int)(strlen(found->path) - strlen(*rest));
    if (found->type->class != TYPE_COMPOUND)
        return fail(STATUS_BAD_INPUT, "there is no %s: %.*s is not a group or a compound", found->path,
                    parent_length, found->path);
    const char *wanted = *rest + 1;
    size_t longest = 0;
    const type_member *members = found->type->members, *member = NULL;
    for (size_t m = 0; m < found->type->member_count; m++) {
        const size_t length = strlen(members[m].name);
        if (length > longest && strncmp(wanted, members[m].name, length) == 0 &&
            (!wanted[length] || wanted[length] == '/' || wanted + length == find_component(wanted))) {
            longest = length;
            member = &members[m];
        }
    }
    if (!member) {
        text_list names;
        TRY(member_names(owner, found->type, &names));
        return fail(STATUS_BAD_INPUT, "%.*s has no member %s; did you mean %s? Its members are %s",
                    parent_length, found->path, wanted, nearest_name(wanted, &names),
                    join_names(owner, &names));
    }
    *rest = wanted + longest;
    found->offset += member->offset;
    found->type = member->type;
    return STATUS_OK;
}

static status enter_component(selection *found, const char *rest) {
    const uint64_t wanted = strtoull(rest + 1, NULL, 10);
    uint64_t count = 0;
    size_t stride = found->data.element_size;
    if (found->type->class == TYPE_ARRAY) {
        count = box_volume(&found->type->sides);
        found->type = found->type->item;
        stride = found->type->size;
    } else if (found->dims >= 2) {
        count = found->data.extent.count[--found->dims];
    } else {
        return fail(STATUS_BAD_INPUT, "there is no %s: a dataset needs two or more axes to have components",
                    found->path);
    }
    if (wanted >= count)
        return fail(STATUS_BAD_INPUT,
                    "there is no %s: its vectors have %" PRIu64 " components, counted from 0", found->path,
                    count);
    found->offset += wanted * stride;
    return STATUS_OK;
}

static status refuse_type(pool *owner, const selection *found) {
    if (found->type->class == TYPE_COMPOUND) {
        text_list names;
        TRY(member_names(owner, found->type, &names));
        return fail(STATUS_BAD_INPUT, "%s is a compound; name one of its members, as in %s/%s: %s",
                    found->path, found->path, names.count ? names.items[0] : "", join_names(owner, &names));
    }
    if (found->type->class == TYPE_ARRAY)
        return fail(STATUS_BAD_INPUT, "%s holds vectors; name a component, as in '%s[0]'", found->path,
                    found->path);
    return fail(STATUS_BAD_INPUT,
                "%s cannot be a key or offsets: each element is %s, not an integer or float of up to 64 bits",
                found->path, found->type->other);
}

status select_value(input *file, const char *path, selection *found) {
    H5_LOCKED;
    const char *rest;
    *found = (selection){0};
    TRY_ALLOC(found->path = normal_path(file->owner, path));
    TRY(select_dataset(file, path, &found->data, &rest));
    found->type = found->data.type;
    found->dims = found->data.extent.dims;
    while (*rest == '/')
        TRY(enter_member(file->owner, found, &rest));
    if (*rest)
        TRY(enter_component(found, rest));
    return STATUS_OK;
}

const char *selection_member(const selection *value) {
    const datatype *type = value->data.type;
    const size_t offset = value->offset % type->size;
    for (size_t m = 0; type->class == TYPE_COMPOUND && m < type->member_count; m++)
        if (offset >= type->members[m].offset &&
            offset < type->members[m].offset + type->members[m].type->size)
            return type->members[m].name;
    return NULL;
}

status select_as_number(pool *owner, selection *found) {
    found->format = found->type->number;
    if (!found->type->is_number)
        return refuse_type(owner, found);
    if (found->dims == 0)
        return fail(STATUS_BAD_INPUT, "%s is a scalar, so it has no rows", found->path);
    return STATUS_OK;
}

status select_number(input *file, const char *path, selection *found) {
    TRY(select_value(file, path, found));
    return select_as_number(file->owner, found);
}
