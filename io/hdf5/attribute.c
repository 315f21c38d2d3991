#include "hdf5/attribute.h"

enum { LONGEST_FIXED_TEXT = 60000 }; /* an old-style object header holds no message over 64 KiB */

void attribute_free(attribute *value) {
    H5_LOCKED;
    if (value->values.data && value->count > 0)
        H5Dvlen_reclaim(h5_type(value->type), value->space, H5P_DEFAULT, value->values.data);
    buffer_free(&value->values);
    h5_release(value->space);
    h5_release(value->id);
    *value = (attribute){0};
}

/* One attribute that HDF5 cannot decode hides the others, so no name of theirs can be blamed. */
static status fail_to_list(hid_t object) {
    const h5_error error = h5_last_error(H5_READING);
    char path[1024] = "an object";
    H5Iget_name(object, path, sizeof path);
    return fail(error.code == STATUS_DAMAGED ? STATUS_DAMAGED : STATUS_FAILED,
                "cannot read the attributes of %s: %s", path, error.cause);
}

status attribute_open(hid_t object, const char *name, attribute *value) {
    H5_LOCKED;
    const htri_t exists = H5Aexists(object, name);
    if (exists <= 0)
        return exists < 0 ? fail_to_list(object) : STATUS_OK;
    H5_TRY(H5_READING, value->id = H5Aopen(object, name, H5P_DEFAULT), "read the attribute", name);
    TRY(type_adopt(H5Aget_type(value->id), name, &value->type));
    H5_READ(value->space = H5Aget_space(value->id), name);
    value->count = (size_t)H5Sget_simple_extent_npoints(value->space);
    return STATUS_OK;
}

status attribute_load(const char *name, attribute *value) {
    if (value->count == 0)
        return STATUS_OK;
    H5_LOCKED;
    const size_t size = value->count * value->type->size;
    TRY(buffer_reserve(&value->values, size));
    memset(value->values.data, 0, size);
    H5_TRY(H5_READING, H5Aread(value->id, h5_type(value->type), value->values.data), "read the attribute",
           name);
    return STATUS_OK;
}

typedef struct name_listing {
    pool *owner;
    text_list *names;
    status outcome;
} name_listing;

static herr_t list_name(hid_t object, const char *name, const H5A_info_t *info, void *context) {
    (void)object;
    (void)info;
    name_listing *list = context;
    list->outcome = text_list_add(list->owner, list->names, pool_format(list->owner, "%s", name));
    return list->outcome != STATUS_OK;
}

status attribute_names(pool *owner, hid_t object, text_list *names) {
    H5_LOCKED;
    *names = (text_list){0};
    H5O_info_t info;
    if (H5Oget_info2(object, &info, H5O_INFO_NUM_ATTRS) < 0)
        return fail_to_list(object);
    const bool ordered =
        H5Aget_name_by_idx(object, ".", H5_INDEX_CRT_ORDER, H5_ITER_INC, 0, NULL, 0, H5P_DEFAULT) >= 0;
    name_listing list = {owner, names, STATUS_OK};
    const H5_index_t order = ordered ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME;
    if (H5Aiterate2(object, order, H5_ITER_INC, NULL, list_name, &list) >= 0)
        return list.outcome;
    /* Newer HDF5 opens a dataset again for that, which fails if ours has an external prefix. This way
     * always works, but takes quadratic time. */
    *names = (text_list){0};
    for (hsize_t i = 0; i < info.num_attrs; i++) {
        char name[1 << 16]; /* the format's limit */
        if (H5Aget_name_by_idx(object, ".", order, H5_ITER_INC, i, name, sizeof name, H5P_DEFAULT) < 0)
            return fail_to_list(object);
        TRY(text_list_add(owner, names, pool_format(owner, "%s", name)));
    }
    return STATUS_OK;
}

static const char *copy_text(pool *owner, const attribute *value, size_t i) {
    const char *element = value->values.data + i * value->type->size;
    size_t length = value->type->size;
    const char *text =
        value->type->has_pointers ? string_load(value->type, false, element, &length) : element;
    return pool_format(owner, "%.*s", (int)length, text);
}

status attribute_text(pool *owner, hid_t object, const char *name, const char **text) {
    SCOPED_ATTRIBUTE(value);
    *text = NULL;
    TRY(attribute_open(object, name, &value));
    if (value.count != 1 || value.type->class != TYPE_STRING)
        return STATUS_OK;
    TRY(attribute_load(name, &value));
    TRY_ALLOC(*text = copy_text(owner, &value, 0));
    return STATUS_OK;
}

status attribute_texts(pool *owner, hid_t object, const char *name, text_list *texts) {
    SCOPED_ATTRIBUTE(value);
    *texts = (text_list){0};
    TRY(attribute_open(object, name, &value));
    if (value.count == 0 || value.type->class != TYPE_STRING)
        return STATUS_OK;
    TRY(attribute_load(name, &value));
    for (size_t i = 0; i < value.count; i++)
        TRY(text_list_add(owner, texts, copy_text(owner, &value, i)));
    return STATUS_OK;
}

status attribute_set_text(hid_t object, const char *name, const char *text) {
    H5_LOCKED;
    const htri_t exists = H5Aexists(object, name);
    H5_TRY(H5_WRITING, exists, "write the attribute", name);
    if (exists)
        H5_TRY(H5_WRITING, H5Adelete(object, name), "remove the attribute", name);
    if (!text)
        return STATUS_OK;
    /* Fixed-length text is the kind that netCDF's classic model and MATLAB know. */
    const bool fixed = strlen(text) <= LONGEST_FIXED_TEXT;
    H5_SCOPED type = H5Tcopy(H5T_C_S1);
    H5_WRITE(H5Tset_size(type, fixed ? strlen(text) + 1 : H5T_VARIABLE), name);
    H5_WRITE(H5Tset_cset(type, H5T_CSET_UTF8), name);
    H5_SCOPED space = H5Screate(H5S_SCALAR);
    H5_SCOPED id = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    H5_TRY(H5_WRITING, id, "write the attribute", name);
    H5_TRY(H5_WRITING, H5Awrite(id, type, fixed ? (const void *)text : &text), "write the attribute", name);
    return STATUS_OK;
}

status attribute_write(hid_t object, const char *name, hid_t type, const attribute *value) {
    H5_LOCKED;
    H5_SCOPED space = h5_copy_space(value->space);
    H5_SCOPED creation = H5Aget_create_plist(value->id);
    H5_SCOPED copy = H5Acreate2(object, name, type, space, creation, H5P_DEFAULT);
    H5_TRY(H5_WRITING, copy, "write the attribute", name);
    if (value->count > 0)
        H5_TRY(H5_WRITING, H5Awrite(copy, h5_type(value->type), value->values.data), "write the attribute",
               name);
    return STATUS_OK;
}

static status copy_one(hid_t from, hid_t to, const char *name, bool with_references) {
    SCOPED_ATTRIBUTE(value);
    TRY(attribute_open(from, name, &value));
    if (!with_references && type_holds(value.type, TYPE_REFERENCE))
        return STATUS_OK;
    TRY(attribute_load(name, &value));
    H5_SCOPED type = h5_new_type(value.type);
    return attribute_write(to, name, type, &value);
}

status attributes_copy(hid_t from, hid_t to, bool with_references, const char *const *skipped) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    text_list names;
    TRY(attribute_names(&scope, from, &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *const *skip = skipped;
        while (*skip && strcmp(*skip, names.items[i]) != 0)
            skip++;
        if (!*skip)
            TRY(copy_one(from, to, names.items[i], with_references));
    }
    return comment_copy(from, to);
}

status comment_copy(hid_t from, hid_t to) {
    H5_LOCKED;
    SCOPED_BUFFER(comment);
    const ssize_t length = H5Oget_comment(from, NULL, 0);
    H5_READ(length, "a comment");
    if (length == 0 || H5Oget_comment(to, NULL, 0) > 0)
        return STATUS_OK;
    TRY(buffer_reserve(&comment, (size_t)length + 1));
    H5_READ(H5Oget_comment(from, comment.data, (size_t)length + 1), "a comment");
    H5_WRITE(H5Oset_comment(to, comment.data), "a comment");
    return STATUS_OK;
}
