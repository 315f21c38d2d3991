#include "hdf5/input.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>

#include "hdf5/input_driver.h"

enum { MOST_SOFT_LINKS = 16 }; /* HDF5's own limit */

static bool begins_with(const unsigned char *head, const char *signature) {
    return memcmp(head, signature, strlen(signature)) == 0;
}

/* Names the formats that share a file extension with HDF5's. */
static status refuse_other_format(input *file) {
    unsigned char head[20] = {0};
    const char *path = file->path, *extension = strrchr(path, '.');
    TRY(raw_read(&file->bytes, 0, head, min_u64(sizeof head, (uint64_t)file->facts.st_size)));
    if (begins_with(head, "CDF\1") || begins_with(head, "CDF\2") || begins_with(head, "CDF\5"))
        return fail(
            STATUS_BAD_INPUT,
            "%s is not an HDF5 file but a netCDF-3 one; convert it with `nccopy -k nc4 OLD.nc NEW.nc`", path);
    /* Version 4 has no signature, but begins with a small 32-bit number, and then a matrix's shape. */
    const bool is_version_4 =
        extension && strcmp(extension, ".mat") == 0 && memchr(head, 0, 4) && (head[16] || head[19]);
    if (begins_with(head, "MATLAB 5.0 MAT-file") || is_version_4)
        return fail(STATUS_BAD_INPUT,
                    "%s is not an HDF5 file but a MATLAB one from before version 7.3; convert it in MATLAB "
                    "with `s = load('OLD.mat'); save('NEW.mat', '-struct', 's', '-v7.3')`",
                    path);
    if (begins_with(head, "\16\3\23\1"))
        return fail(STATUS_BAD_INPUT,
                    "%s is not an HDF5 file but an HDF4 one; convert it with `h4toh5 OLD.hdf NEW.h5`", path);
    return fail(STATUS_BAD_INPUT, "%s is not an HDF5 file", path);
}

/* With two handles to a file, HDF5 may read variable-length data through one that has been closed, and crash.
 * So a file that is open already under this name gives its handle instead of the new one. */
static hid_t share_handle(hid_t opened, const char *path) {
    hid_t handles[8];
    char name[PATH_MAX];
    const ssize_t count = H5Fget_obj_ids(opened, H5F_OBJ_FILE, sizeof handles / sizeof *handles, handles);
    for (ssize_t i = 0; i < count; i++)
        if (handles[i] != opened && H5Fget_name(handles[i], name, sizeof name) > 0 &&
            strcmp(name, path) == 0 && H5Iinc_ref(handles[i]) > 0) {
            h5_release(opened);
            return handles[i];
        }
    return opened;
}

status input_open(pool *owner, const char *path, input *file) {
    *file = (input){.owner = owner, .path = path};
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    if (raw_open(owner, path, O_RDONLY | O_NONBLOCK, &file->bytes) != STATUS_OK)
        return status_of_errno();
    if (fstat(file->bytes.descriptor, &file->facts) != 0)
        return fail_errno(STATUS_FAILED, "examine", path);
    if (!S_ISREG(file->facts.st_mode))
        return fail(STATUS_BAD_INPUT, "%s is %s, not an HDF5 file", path,
                    S_ISDIR(file->facts.st_mode) ? "a folder" : "a device or pipe");
    fcntl(file->bytes.descriptor, F_SETFL, 0);
    H5_LOCKED;
    H5_SCOPED access = input_driver_access();
    file->id = access < 0 ? access : H5Fopen(path, H5F_ACC_RDONLY, access);
    if (file->id >= 0)
        return pool_adopt(owner, h5_release, file->id = share_handle(file->id, path));
    const h5_error error = h5_last_error(H5_READING);
    if (strstr(error.cause, "signature not found"))
        return refuse_other_format(file);
    if (strstr(error.cause, "truncated file"))
        return fail(STATUS_BAD_INPUT, "%s is truncated: it is shorter than its header says", path);
    return fail(error.code == STATUS_FAILED ? STATUS_FAILED : STATUS_BAD_INPUT, "cannot open %s: %s", path,
                error.cause);
}

char *normal_path(pool *owner, const char *path) {
    char *normal = pool_alloc(owner, strlen(path) + 2, 1);
    if (!normal)
        return NULL;
    char *end = normal;
    while (*path) {
        const size_t length = strcspn(path, "/");
        if (length > 1 || (length == 1 && *path != '.')) {
            *end++ = '/';
            end = mempcpy(end, path, length);
        }
        path += length + (path[length] == '/');
    }
    *normal = '/';
    return normal;
}

bool normal_path_is_within(const char *path, const char *other) {
    const size_t length = strlen(other);
    return strncmp(path, other, length) == 0 && (!path[length] || path[length] == '/');
}

status link_target(pool *owner, hid_t file, const char *link, const H5L_info_t *info, const char **target,
                   const char **object) {
    char *value = pool_alloc(owner, info->u.val_size + 1, 1);
    TRY_ALLOC(value);
    H5_READ(H5Lget_val(file, link, value, info->u.val_size, H5P_DEFAULT), link);
    *target = value;
    if (info->type == H5L_TYPE_EXTERNAL)
        H5_READ(H5Lunpack_elink_val(value, info->u.val_size, NULL, target, object), link);
    return STATUS_OK;
}

static status walk(input *file, const char *rest, int soft_links, location *at);

/* Moves from the group at->link to its member at `link`. */
static status step_into(input *file, const char *link, int soft_links, location *at) {
    H5L_info_t info;
    const char *target = NULL, *linked_object = NULL;
    H5_READ(H5Lget_info(file->id, link, &info, H5P_DEFAULT), link);
    if (info.type == H5L_TYPE_SOFT || info.type == H5L_TYPE_EXTERNAL)
        TRY(link_target(file->owner, file->id, link, &info, &target, &linked_object));
    if (target && info.type == H5L_TYPE_SOFT && !at->external && soft_links < MOST_SOFT_LINKS) {
        if (*target == '/')
            at->link = "";
        const char *normal = normal_path(file->owner, target);
        TRY_ALLOC(normal);
        TRY(walk(file, normal, soft_links + 1, at));
        if (at->kind == OBJECT_ABSENT) {
            at->kind = OBJECT_BLOCKED;
            at->dangling = target;
        }
        return STATUS_OK;
    }
    at->link = link;
    at->external |= info.type != H5L_TYPE_HARD;
    at->kind = OBJECT_BLOCKED;
    H5O_info_t object;
    const herr_t examined = H5Oget_info_by_name2(file->id, link, &object, H5O_INFO_BASIC, H5P_DEFAULT);
    if (examined < 0 && target) {
        at->dangling = target;
        return h5_tolerate_failure(link);
    }
    H5_READ(examined, link);
    at->address = at->external ? HADDR_UNDEF : object.addr;
    if (object.type == H5O_TYPE_GROUP || object.type == H5O_TYPE_DATASET)
        at->kind = object.type == H5O_TYPE_GROUP ? OBJECT_GROUP : OBJECT_DATASET;
    return STATUS_OK;
}

static status walk(input *file, const char *rest, int soft_links, location *at) {
    while (rest[0] && rest[1]) {
        const int length = 1 + (int)strcspn(rest + 1, "/");
        const char *link = pool_format(file->owner, "%s%.*s", at->link, length, rest);
        TRY_ALLOC(link);
        rest += length;
        const htri_t exists = at->kind == OBJECT_GROUP ? H5Lexists(file->id, link, H5P_DEFAULT) : 0;
        H5_READ(exists, link);
        if (exists) {
            TRY(step_into(file, link, soft_links, at));
        } else {
            at->link = link;
            at->kind = at->kind == OBJECT_GROUP || at->kind == OBJECT_ABSENT ? OBJECT_ABSENT : OBJECT_BLOCKED;
        }
    }
    return STATUS_OK;
}

status input_locate(input *file, const char *path, location *found) {
    H5_LOCKED;
    *found = (location){.kind = OBJECT_GROUP, .link = "", .address = HADDR_UNDEF};
    TRY_ALLOC(found->path = normal_path(file->owner, path));
    TRY(walk(file, found->path, 0, found));
    if (!*found->link)
        found->link = "/";
    return STATUS_OK;
}

bool location_same(const location *a, const location *b) {
    if (a->address != HADDR_UNDEF && b->address != HADDR_UNDEF)
        return a->address == b->address;
    return strcmp(a->link, b->link) == 0;
}

typedef struct listing {
    pool *owner;
    text_list *names;
    status outcome;
} listing;

static herr_t list_add(listing *list, const char *prefix, const char *name) {
    list->outcome = text_list_add(list->owner, list->names, pool_format(list->owner, "%s%s", prefix, name));
    return list->outcome == STATUS_OK ? 0 : 1;
}

static herr_t list_link(hid_t group, const char *name, const H5L_info_t *info, void *list) {
    (void)group;
    (void)info;
    return list_add(list, "", name);
}

status group_link_names(pool *owner, hid_t file, const char *group, text_list *names) {
    H5_LOCKED;
    listing list = {owner, names, STATUS_OK};
    H5_SCOPED id = H5Gopen2(file, group, H5P_DEFAULT);
    H5_READ(id, group);
    H5_SCOPED creation = H5Gget_create_plist(id);
    unsigned order = 0;
    H5_READ(H5Pget_link_creation_order(creation, &order), group);
    *names = (text_list){0};
    H5_READ(H5Literate(id, order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, NULL, list_link, &list),
            group);
    return list.outcome;
}

static herr_t list_dataset(hid_t root, const char *name, const H5O_info_t *info, void *list) {
    (void)root;
    return info->type == H5O_TYPE_DATASET ? list_add(list, "/", name) : 0;
}

static herr_t list_external_dataset(hid_t root, const char *name, const H5L_info_t *link, void *context) {
    listing *list = context;
    H5O_info_t info;
    if (link->type != H5L_TYPE_EXTERNAL)
        return 0;
    if (H5Oget_info_by_name2(root, name, &info, H5O_INFO_BASIC, H5P_DEFAULT) >= 0)
        return list_dataset(root, name, &info, list);
    list->outcome = h5_tolerate_failure(name);
    return list->outcome != STATUS_OK;
}

status input_list_datasets(input *file, text_list *paths) {
    H5_LOCKED;
    listing list = {file->owner, paths, STATUS_OK};
    *paths = (text_list){0};
    H5_READ(H5Ovisit2(file->id, H5_INDEX_NAME, H5_ITER_INC, list_dataset, &list, H5O_INFO_BASIC),
            "its groups");
    TRY(list.outcome);
    H5_READ(H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_INC, list_external_dataset, &list), "its groups");
    return list.outcome;
}

/* Levenshtein's distance, ignoring case, over the names' last bytes. */
static size_t edit_distance(const char *a, const char *b) {
    enum { LONGEST = 256 };
    a += strlen(a) - min_u64(strlen(a), LONGEST);
    b += strlen(b) - min_u64(strlen(b), LONGEST);
    const size_t length = strlen(b);
    size_t row[LONGEST + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const size_t replaced =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = min_u64(replaced, min_u64(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

const char *nearest_name(const char *wrong, const text_list *candidates) {
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < candidates->count; i++) {
        const char *candidate = candidates->items[i];
        /* The right name in the wrong group counts as near. */
        const size_t edits = min_u64(edit_distance(wrong, candidate),
                                     edit_distance(path_name(wrong), path_name(candidate)) + 2);
        if (edits < fewest) {
            fewest = edits;
            nearest = candidate;
        }
    }
    return nearest;
}
