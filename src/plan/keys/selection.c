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

static status member_names(pool *owner, hid_t type, text_list *names) {
    *names = (text_list){0};
    for (unsigned m = 0; m < (unsigned)H5Tget_nmembers(type); m++) {
        char *name = H5Tget_member_name(type, m);
        const char *kept = name ? pool_format(owner, "%s", name) : NULL;
        H5free_memory(name);
        TRY(text_list_add(owner, names, kept));
    }
    return STATUS_OK;
}

/* Takes the longest member name that `rest` begins with: such names may hold slashes and brackets. */
static status enter_member(pool *owner, selection *found, const char **rest) {
    const int parent_length = (int)(strlen(found->path) - strlen(*rest));
    if (H5Tget_class(found->type) != H5T_COMPOUND)
        return fail(STATUS_BAD_INPUT, "there is no %s: %.*s is not a group or a compound", found->path,
                    parent_length, found->path);
    text_list names;
    TRY(member_names(owner, found->type, &names));
    const char *wanted = *rest + 1;
    size_t longest = 0;
    unsigned member = 0;
    for (unsigned m = 0; m < names.count; m++) {
        const size_t length = strlen(names.items[m]);
        if (length > longest && strncmp(wanted, names.items[m], length) == 0 &&
            (!wanted[length] || wanted[length] == '/' || wanted + length == find_component(wanted))) {
            longest = length;
            member = m;
        }
    }
    if (longest == 0)
        return fail(STATUS_BAD_INPUT, "%.*s has no member %s; did you mean %s? Its members are %s",
                    parent_length, found->path, wanted, nearest_name(wanted, &names),
                    join_names(owner, &names));
    *rest = wanted + longest;
    found->offset += H5Tget_member_offset(found->type, member);
    H5_READ(found->type = H5Tget_member_type(found->type, member), found->path);
    return pool_adopt(owner, h5_release, found->type);
}

static status enter_component(pool *owner, selection *found, const char *rest) {
    const uint64_t wanted = strtoull(rest + 1, NULL, 10);
    uint64_t count = 0;
    size_t stride = found->data.element_size;
    if (H5Tget_class(found->type) == H5T_ARRAY) {
        const size_t size = H5Tget_size(found->type);
        H5_READ(found->type = H5Tget_super(found->type), found->path);
        TRY(pool_adopt(owner, h5_release, found->type));
        stride = H5Tget_size(found->type);
        count = size / stride;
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

static status refuse_type(pool *owner, const selection *found, const char *what) {
    if (H5Tget_class(found->type) == H5T_COMPOUND) {
        text_list names;
        TRY(member_names(owner, found->type, &names));
        return fail(STATUS_BAD_INPUT, "%s is a compound; name one of its members, as in %s/%s: %s",
                    found->path, found->path, names.count ? names.items[0] : "", join_names(owner, &names));
    }
    if (H5Tget_class(found->type) == H5T_ARRAY)
        return fail(STATUS_BAD_INPUT, "%s holds vectors; name a component, as in '%s[0]'", found->path,
                    found->path);
    return fail(STATUS_BAD_INPUT,
                "%s cannot be a key or offsets: each element is %s, not an integer or float of up to 64 bits",
                found->path, what);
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
        TRY(enter_component(file->owner, found, rest));
    return STATUS_OK;
}

status select_as_number(pool *owner, selection *found) {
    H5_LOCKED;
    const char *other = number_describe(found->type, &found->format);
    if (other)
        return refuse_type(owner, found, other);
    if (found->dims == 0)
        return fail(STATUS_BAD_INPUT, "%s is a scalar, so it has no rows", found->path);
    return STATUS_OK;
}

status select_number(input *file, const char *path, selection *found) {
    TRY(select_value(file, path, found));
    return select_as_number(file->owner, found);
}
