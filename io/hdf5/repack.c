/* The first pass creates every object and link. Only then is every new address known, so the second pass
 * copies what may hold references: attributes, and the elements of datasets that H5Ocopy cannot take. */
#include "hdf5/repack.h"

#include <fcntl.h>
#include <search.h>

#include "base/striping.h"
#include "hdf5/attribute.h"
#include "hdf5/file_format.h"
#include "hdf5/repack_dataset.h"

typedef struct copied_object {
    haddr_t from, to;
    const char *path; /* for messages */
    H5O_type_t kind;
    bool lacks_elements;
    struct copied_object *next;
} copied_object;

typedef struct repacker {
    file_driver driver; /* of the new file */
    raw_file bytes;
    output_draft *edited;
    copy_list *copies;
    bool shares_messages;
    status written; /* H5Ocopy can crash on a failed write, so it is told of none */
    saved_message failure;

    pool owner;
    hid_t from, to;
    copied_object *first, *last; /* in the order in which they were found */
    void *by_address;            /* a tsearch tree of the same */
    const char *spare_name;      /* a path that no link in the root group has */
    reference_map references;
} repacker;

static int compare_addresses(const void *a, const void *b) {
    const haddr_t left = ((const copied_object *)a)->from, right = ((const copied_object *)b)->from;
    return (left > right) - (left < right);
}

static const copied_object *find_copy(const repacker *repack, haddr_t from) {
    copied_object *const *found =
        tfind(&(copied_object){.from = from}, &repack->by_address, compare_addresses);
    return found ? *found : NULL;
}

static status note_copy(repacker *repack, hid_t from, hid_t to, const char *path, H5O_type_t kind) {
    copied_object *copy = pool_alloc(&repack->owner, 1, sizeof *copy);
    TRY_ALLOC(copy);
    *copy = (copied_object){.from = h5_address(from), .to = h5_address(to), .kind = kind};
    if (copy->from == HADDR_UNDEF || copy->to == HADDR_UNDEF)
        return h5_fail(H5_WRITING, "copy", path);
    TRY_ALLOC(copy->path = pool_format(&repack->owner, "%s", path));
    TRY_ALLOC(tsearch(copy, &repack->by_address, compare_addresses));
    *(repack->last ? &repack->last->next : &repack->first) = copy;
    repack->last = copy;
    return STATUS_OK;
}

static status locate_copy(const void *repack, haddr_t from, haddr_t *to) {
    const copied_object *copy = find_copy(repack, from);
    if (!copy)
        return fail(STATUS_BAD_INPUT, "it holds a reference to an object that no link leads to");
    *to = copy->to;
    return STATUS_OK;
}

/* The type as the new file should store it. A committed type is copied when it is first met, and kept open,
 * because HDF5 deletes an object that nothing uses when it is closed. */
static status translate_type(repacker *repack, hid_t type, const datatype *described, const char *path,
                             hid_t *translated) {
    const bool committed = H5Tcommitted(type) > 0;
    const copied_object *known = committed ? find_copy(repack, h5_address(type)) : NULL;
    H5_WRITE(*translated = known ? H5Oopen_by_addr(repack->to, known->to) : h5_new_type(described), path);
    if (known || !committed)
        return STATUS_OK;
    H5_SCOPED old = H5Tget_create_plist(type);
    H5_SCOPED creation = H5Pcreate(H5P_DATATYPE_CREATE);
    TRY(h5_copy_object_settings(old, creation, path));
    H5_WRITE(H5Tcommit_anon(repack->to, *translated, creation, H5P_DEFAULT), path);
    H5_WRITE(H5Iinc_ref(*translated), path);
    TRY(pool_adopt(&repack->owner, h5_release, *translated));
    return note_copy(repack, type, *translated, path, H5O_TYPE_NAMED_DATATYPE);
}

static status copy_group_settings(hid_t group, hid_t creation, const char *path) {
    H5_SCOPED old = H5Gget_create_plist(group);
    unsigned order, most_compact, fewest_dense;
    H5_READ(H5Pget_link_creation_order(old, &order), path);
    H5_READ(H5Pget_link_phase_change(old, &most_compact, &fewest_dense), path);
    H5_WRITE(H5Pset_link_creation_order(creation, order), path);
    H5_WRITE(H5Pset_link_phase_change(creation, most_compact, fewest_dense), path);
    return h5_copy_object_settings(old, creation, path);
}

/* A link that is being made in the new file. */
typedef struct new_link {
    hid_t group, creation;
    const char *name, *path;
} new_link;

static status link_to(const new_link *link, hid_t object) {
    H5_WRITE(H5Olink(object, link->group, link->name, link->creation, H5P_DEFAULT), link->path);
    return STATUS_OK;
}

static status copy_group(repacker *repack, hid_t group, const new_link *link) {
    H5_SCOPED creation = H5Pcreate(H5P_GROUP_CREATE);
    TRY(copy_group_settings(group, creation, link->path));
    H5_SCOPED copy = H5Gcreate2(link->group, link->name, link->creation, creation, H5P_DEFAULT);
    H5_WRITE(copy, link->path);
    return note_copy(repack, group, copy, link->path, H5O_TYPE_GROUP);
}

/* H5Ocopy moves chunks without decoding them. It uses a committed type of ours only if a path leads there. */
static status copy_stored_bytes(repacker *repack, const array *from, hid_t type, const new_link *link) {
    const bool committed = H5Tcommitted(type) > 0;
    output_draft *edited = repack->edited;
    H5_SCOPED copying = H5Pcreate(H5P_OBJECT_COPY);
    const unsigned flags = H5O_COPY_WITHOUT_ATTR_FLAG | (committed ? H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG : 0);
    H5_WRITE(H5Pset_copy_object(copying, flags), link->path);
    if (committed) {
        H5_WRITE(H5Olink(type, repack->to, repack->spare_name, H5P_DEFAULT, H5P_DEFAULT), link->path);
        H5_WRITE(H5Padd_merge_committed_dtype_path(copying, repack->spare_name), link->path);
    }
    /* The data is only listed, unless HDF5 may also read heaps, which a driver cannot tell from chunks. */
    if (from->address != NO_ADDRESS)
        edited->defers = (byte_range){from->address, from->address + array_bytes(from)};
    else if (from->storage == STORAGE_CHUNKED && !committed && !repack->shares_messages)
        edited->defers = (byte_range){0, UINT64_MAX};
    const herr_t copied = H5Ocopy(from->dataset, ".", link->group, link->name, copying, link->creation);
    edited->defers = (byte_range){0};
    H5_TRY(H5_READING, copied, "copy", link->path);
    if (edited->deferred_buffer)
        return fail(STATUS_BAD_INPUT, "HDF5 did not copy %s byte for byte", link->path);
    TRY(repack->written);
    if (committed)
        H5_WRITE(H5Ldelete(repack->to, repack->spare_name, H5P_DEFAULT), link->path);
    return STATUS_OK;
}

static status copy_dataset(repacker *repack, hid_t dataset, const new_link *link) {
    SCOPED_POOL(scope);
    array from = {.place.path = link->path, .dataset = dataset};
    H5_SCOPED type = H5I_INVALID_HID;
    H5_SCOPED copy = H5I_INVALID_HID;
    TRY(array_describe(&scope, &repack->edited->bytes, &from));
    H5_SCOPED stored = H5Dget_type(dataset);
    TRY(translate_type(repack, stored, from.type, link->path, &type));
    const bool elementwise = type_is_variable(from.type); /* H5Ocopy would keep the old file's addresses */
    if (elementwise) {
        TRY(repack_create_dataset(&from, repack->to, type, &copy));
        TRY(link_to(link, copy));
    } else {
        TRY(copy_stored_bytes(repack, &from, type, link));
        H5_WRITE(copy = H5Oopen(link->group, link->name, H5P_DEFAULT), link->path);
    }
    TRY(note_copy(repack, dataset, copy, link->path, H5O_TYPE_DATASET));
    repack->last->lacks_elements = elementwise;
    return STATUS_OK;
}

static status copy_hard_link(repacker *repack, haddr_t address, const new_link *link) {
    const copied_object *known = find_copy(repack, address);
    H5_SCOPED object =
        known ? H5Oopen_by_addr(repack->to, known->to) : H5Oopen_by_addr(repack->from, address);
    H5_READ(object, link->path);
    if (known)
        return link_to(link, object);
    if (H5Iget_type(object) == H5I_GROUP)
        return copy_group(repack, object, link);
    if (H5Iget_type(object) == H5I_DATASET)
        return copy_dataset(repack, object, link);
    H5_SCOPED type = H5I_INVALID_HID;
    const datatype *described;
    TRY(type_adopt(H5Tcopy(object), link->path, &described));
    TRY(translate_type(repack, object, described, link->path, &type));
    return link_to(link, type);
}

static status copy_links(repacker *repack, const copied_object *group) {
    SCOPED_POOL(scope);
    text_list names;
    H5_SCOPED from = H5Oopen_by_addr(repack->from, group->from);
    H5_SCOPED to = H5Oopen_by_addr(repack->to, group->to);
    TRY(group_link_names(&scope, from, ".", &names));
    for (size_t i = 0; i < names.count; i++) {
        H5_SCOPED creation = H5Pcreate(H5P_LINK_CREATE);
        const char *name = names.items[i];
        const new_link link = {to, creation, name, pool_format(&scope, "%s/%s", group->path, name)};
        H5L_info_t info;
        TRY_ALLOC(link.path);
        TRY(stop_check());
        H5_READ(H5Lget_info(from, name, &info, H5P_DEFAULT), link.path);
        H5_WRITE(H5Pset_char_encoding(creation, info.cset), link.path);
        if (info.type == H5L_TYPE_HARD)
            TRY(copy_hard_link(repack, info.u.address, &link));
        else
            H5_TRY(H5_READING, H5Lcopy(from, name, to, name, creation, H5P_DEFAULT), "copy", link.path);
    }
    return STATUS_OK;
}

static status copy_attribute(repacker *repack, hid_t from, hid_t to, const char *name) {
    SCOPED_ATTRIBUTE(value);
    H5_SCOPED type = H5I_INVALID_HID;
    TRY(attribute_open(from, name, &value));
    TRY(attribute_load(name, &value));
    H5_SCOPED stored = H5Aget_type(value.id);
    TRY(translate_type(repack, stored, value.type, name, &type));
    TRY(references_translate(&repack->references, value.type, value.values.data, value.count));
    return attribute_write(to, name, type, &value);
}

static status copy_contents(repacker *repack, const copied_object *object) {
    SCOPED_POOL(scope);
    text_list names;
    H5_SCOPED from = H5Oopen_by_addr(repack->from, object->from);
    H5_READ(from, object->path);
    H5_SCOPED to = H5Oopen_by_addr(repack->to, object->to);
    H5_WRITE(to, object->path);
    TRY(stop_check());
    TRY(repack->written);
    TRY(attribute_names(&scope, from, &names));
    for (size_t i = 0; i < names.count; i++)
        TRY(copy_attribute(repack, from, to, names.items[i]));
    TRY(comment_copy(from, to));
    if (!object->lacks_elements)
        return STATUS_OK;
    array data = {.place.path = object->path, .dataset = from};
    TRY(array_describe(&scope, NULL, &data));
    return repack_copy_elements(&data, to, &repack->references);
}

static status copy_objects(repacker *repack) {
    H5_SCOPED from_root = H5Gopen2(repack->from, "/", H5P_DEFAULT);
    H5_SCOPED to_root = H5Gopen2(repack->to, "/", H5P_DEFAULT);
    repack->spare_name = "/rowsort";
    while (H5Lexists(repack->from, repack->spare_name, H5P_DEFAULT) > 0)
        TRY_ALLOC(repack->spare_name = pool_format(&repack->owner, "%s_", repack->spare_name));
    repack->references = (reference_map){repack->from, repack->to, locate_copy, repack, false};
    TRY(note_copy(repack, from_root, to_root, "", H5O_TYPE_GROUP));
    for (const copied_object *object = repack->first; object; object = object->next)
        if (object->kind == H5O_TYPE_GROUP)
            TRY(copy_links(repack, object));
    for (const copied_object *object = repack->first; object; object = object->next)
        TRY(copy_contents(repack, object));
    return STATUS_OK;
}

static status read_new(file_driver *self, bool is_data, uint64_t offset, void *data, size_t size) {
    (void)is_data;
    memset(data, 0, size); /* past the last write, HDF5 may read space that it has only taken */
    const status outcome = raw_read(&((repacker *)self)->bytes, offset, data, size);
    return outcome == STATUS_DAMAGED ? STATUS_OK : outcome;
}

static status write_new(file_driver *self, bool is_data, uint64_t offset, const void *data, size_t size) {
    repacker *repack = (repacker *)self;
    byte_range range;
    status outcome = is_data ? stop_check() : STATUS_OK;
    if (!is_data || !draft_take_deferred(repack->edited, data, size, &range))
        outcome = outcome == STATUS_OK ? raw_write(&repack->bytes, offset, data, size) : outcome;
    else if (outcome == STATUS_OK && repack->written == STATUS_OK)
        outcome = draft_copy_range(repack->edited, range, &repack->bytes, offset, repack->copies);
    if (outcome != STATUS_OK && repack->written == STATUS_OK) {
        repack->written = outcome == STATUS_DAMAGED ? STATUS_FAILED : outcome;
        repack->failure = status_save_message();
    }
    return STATUS_OK;
}

static status resize_new(file_driver *self, uint64_t size) {
    return raw_resize(&((repacker *)self)->bytes, size);
}

/* Asks for no newer format than the old file has, so that the same readers can open the new one. */
static status create_file(repacker *repack, const input *from, hsize_t *user_block_size) {
    const char *path = repack->bytes.path;
    file_format format;
    TRY(file_format_read(from->id, from->path, &format));
    repack->shares_messages = format.shares_messages;
    const H5F_libver_t oldest = format.superblock_version >= 3   ? H5F_LIBVER_V110
                                : format.superblock_version == 2 ? H5F_LIBVER_V18
                                                                 : H5F_LIBVER_EARLIEST;
    H5_SCOPED access = driver_access(&repack->driver);
    H5_SCOPED creation = H5Fget_create_plist(from->id);
    H5_SCOPED root = H5Gopen2(from->id, "/", H5P_DEFAULT);
    H5_WRITE(H5Pset_libver_bounds(access, oldest, H5F_LIBVER_LATEST), path);
    H5_READ(H5Pget_userblock(creation, user_block_size), from->path);
    TRY(copy_group_settings(root, creation, "/"));
    H5_WRITE(repack->to = H5Fcreate(path, H5F_ACC_TRUNC, creation, access), path);
    return STATUS_OK;
}

static void keep_node(void *node) {
    (void)node;
}

status repack_file(output_draft *edited, const input *from, const char *to_path, copy_list *copies) {
    SCOPED_POOL(scope);
    H5_LOCKED;
    repacker repack = {.driver = {read_new, write_new, resize_new, .size = 0},
                       .edited = edited,
                       .copies = copies,
                       .from = from->id};
    hsize_t user_block_size = 0;
    TRY(striping_prepare_file(to_path, &from->bytes));
    TRY(raw_open(&scope, to_path, O_RDWR | O_CREAT, &repack.bytes));
    TRY(create_file(&repack, from, &user_block_size));
    status outcome = copy_objects(&repack);
    tdestroy(repack.by_address, keep_node);
    pool_free(&repack.owner);
    if (H5Fclose(repack.to) < 0 && outcome == STATUS_OK)
        outcome = h5_fail(H5_WRITING, "write", to_path);
    if (repack.written != STATUS_OK)
        return fail(repack.written, "%s", repack.failure.text);
    TRY(outcome);
    TRY(draft_copy_range(edited, (byte_range){0, user_block_size}, &repack.bytes, 0, copies));
    TRY(raw_check_named(&repack.bytes));
    return raw_flush(&repack.bytes);
}
