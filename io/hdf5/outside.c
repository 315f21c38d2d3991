#include "hdf5/outside.h"

#include <stdio.h>
#include <stdlib.h>

/* Turns %% into % and %b into the block's number. Returns whether there was a %b. */
static bool expand(const char *pattern, unsigned block, char name[PATH_MAX]) {
    enum { LONGEST_NUMBER = 12 };
    bool numbered = false;
    char *out = name;
    for (const char *in = pattern; *in && out < name + PATH_MAX - LONGEST_NUMBER; in++) {
        const bool is_number = in[0] == '%' && in[1] == 'b';
        in += in[0] == '%' && in[1];
        if (is_number)
            out += sprintf(out, "%u", block);
        else
            *out++ = *in;
        numbered |= is_number;
    }
    *out = '\0';
    return numbered;
}

typedef struct file_search {
    const char *name;
    char *found;
    bool done;
    status outcome;
} file_search;

/* Tries the folder of the file `beside`, then `length` bytes of `folder`, then the name. */
static void try_place(file_search *search, const char *beside, int length, const char *folder) {
    if (search->done || snprintf(search->found, PATH_MAX, "%.*s%.*s%s%s", (int)(path_name(beside) - beside),
                                 beside, length, folder, length ? "/" : "", search->name) >= PATH_MAX)
        return;
    search->outcome = path_exists(search->found, &search->done);
    search->done |= search->outcome != STATUS_OK;
}

static void try_prefixes(file_search *search, const char *holder_path, outside_kind kind) {
    static const char *const variables[] = {[OUTSIDE_SOURCE] = "HDF5_VDS_PREFIX",
                                            [OUTSIDE_STORAGE] = "HDF5_EXTFILE_PREFIX",
                                            [OUTSIDE_LINK] = "HDF5_EXT_PREFIX"};
    static const char origin[] = "${ORIGIN}";
    const char *prefixes = getenv(variables[kind]);
    for (const char *prefix = prefixes; prefix && *prefix;) {
        const int length = (int)strcspn(prefix, kind == OUTSIDE_STORAGE ? "" : ":");
        try_place(search, "", length, prefix);
        prefix += length + (prefix[length] == ':');
    }
    /* ${ORIGIN} counts only at the very start, and then the rest is one folder. */
    if (kind != OUTSIDE_LINK && prefixes && strncmp(prefixes, origin, strlen(origin)) == 0) {
        const char *folder = prefixes + strlen(origin) + (prefixes[strlen(origin)] == '/');
        try_place(search, holder_path, (int)strlen(folder), folder);
    }
}

status outside_find(const char *holder_path, const outside_use *use, char found[PATH_MAX]) {
    file_search search = {use->file, found, false, STATUS_OK};
    char real[PATH_MAX];
    if (*use->file == '/') {
        try_place(&search, "", 0, "");
        search.name = path_name(use->file);
    }
    try_prefixes(&search, holder_path, use->kind);
    if (use->kind == OUTSIDE_STORAGE) /* HDF5 seeks it in the working directory; we also look beside */
        try_place(&search, "", 0, "");
    try_place(&search, holder_path, 0, "");
    try_place(&search, "", 0, "");
    if (!search.done && realpath(holder_path, real))
        try_place(&search, real, 0, "");
    else if (!search.done && errno_is_machines(errno))
        return fail_errno(STATUS_FAILED, "examine", holder_path);
    if (!search.done)
        *found = '\0';
    return search.outcome;
}

static status source_exists(hid_t dataset, const outside_use *use, bool *exists) {
    SCOPED_POOL(scope);
    char holder[PATH_MAX] = "", found[PATH_MAX];
    input opened;
    location place;
    H5_READ(H5Fget_name(dataset, holder, sizeof holder), use->path);
    const bool same_file = strcmp(use->file, ".") == 0;
    if (!same_file)
        TRY(outside_find(holder, use, found));
    status outcome = input_open(&scope, same_file ? holder : found, &opened);
    if (outcome == STATUS_OK)
        outcome = input_locate(&opened, use->object, &place);
    *exists = outcome == STATUS_OK && place.kind == OBJECT_DATASET;
    return outcome == STATUS_FAILED ? outcome : STATUS_OK;
}

/* A name with %b stands for the sources from 0 up to the first that is missing. */
static status visit_mapping(hid_t dataset, const outside_use *pattern, outside_visitor visit, void *context) {
    bool numbered = true, exists = true;
    for (unsigned block = 0; numbered && exists; block++) {
        char file[PATH_MAX], source[PATH_MAX];
        const outside_use use = {OUTSIDE_SOURCE, pattern->path, file, source};
        numbered = expand(pattern->file, block, file);
        numbered |= expand(pattern->object, block, source);
        if (numbered)
            TRY(source_exists(dataset, &use, &exists));
        if (exists)
            TRY(visit(context, &use));
    }
    return STATUS_OK;
}

status outside_visit_sources(hid_t dataset, const char *path, outside_visitor visit, void *context) {
    H5_SCOPED creation = H5Dget_create_plist(dataset);
    size_t count = 0;
    H5_READ(H5Pget_virtual_count(creation, &count), path);
    for (size_t i = 0; i < count; i++) {
        char file[PATH_MAX], source[PATH_MAX];
        H5_READ(H5Pget_virtual_filename(creation, i, file, sizeof file), path);
        H5_READ(H5Pget_virtual_dsetname(creation, i, source, sizeof source), path);
        TRY(visit_mapping(dataset, &(outside_use){OUTSIDE_SOURCE, path, file, source}, visit, context));
    }
    return STATUS_OK;
}

typedef struct link_walk {
    const char *prefix; /* the path of the group that is walked, or "" for the root */
    outside_visitor visit;
    void *context;
    status outcome;
} link_walk;

static status visit_dataset(hid_t dataset, hid_t creation, const char *path, outside_visitor visit,
                            void *context) {
    if (creation < 0)
        return h5_tolerate_failure(path);
    if (H5Pget_layout(creation) == H5D_VIRTUAL)
        return outside_visit_sources(dataset, path, visit, context);
    for (int i = 0; i < H5Pget_external_count(creation); i++) {
        char file[PATH_MAX] = "";
        H5_READ(H5Pget_external(creation, (unsigned)i, sizeof file - 1, file, NULL, NULL), path);
        TRY(visit(context, &(outside_use){OUTSIDE_STORAGE, path, file, NULL}));
    }
    return STATUS_OK;
}

static status visit_link(hid_t group, const char *name, const H5L_info_t *info, const link_walk *walk) {
    SCOPED_POOL(scope);
    outside_use use = {OUTSIDE_LINK, pool_format(&scope, "%s/%s", walk->prefix, name), NULL, NULL};
    TRY_ALLOC(use.path);
    TRY(stop_check());
    if (info->type == H5L_TYPE_EXTERNAL) {
        TRY(link_target(&scope, group, name, info, &use.file, &use.object));
        return walk->visit(walk->context, &use);
    }
    if (info->type != H5L_TYPE_HARD)
        return STATUS_OK;
    H5_SCOPED creation = H5I_INVALID_HID;
    H5_SCOPED object = h5_open_with_creation(group, name, &creation);
    if (object < 0)
        return h5_tolerate_failure(use.path);
    if (creation >= 0)
        return visit_dataset(object, creation, use.path, walk->visit, walk->context);
    /* For a dataset, a second try gives the cause of the failure. */
    return H5Iget_type(object) == H5I_DATASET
               ? outside_visit_object(object, use.path, walk->visit, walk->context)
               : STATUS_OK;
}

static herr_t on_link(hid_t group, const char *name, const H5L_info_t *info, void *context) {
    link_walk *walk = context;
    walk->outcome = visit_link(group, name, info, walk);
    return walk->outcome != STATUS_OK;
}

status outside_visit_object(hid_t object, const char *path, outside_visitor visit, void *context) {
    H5_LOCKED;
    const H5I_type_t kind = H5Iget_type(object);
    if (kind == H5I_DATASET) {
        H5_SCOPED creation = H5Dget_create_plist(object);
        return visit_dataset(object, creation, path, visit, context);
    }
    link_walk walk = {strcmp(path, "/") == 0 ? "" : path, visit, context, STATUS_OK};
    if (kind != H5I_DATATYPE)
        H5_READ(H5Lvisit(object, H5_INDEX_NAME, H5_ITER_NATIVE, on_link, &walk), "its groups");
    return walk.outcome;
}

status outside_visit(input *file, outside_visitor visit, void *context) {
    return outside_visit_object(file->id, "/", visit, context);
}
