/* HDF5 reads a missing source as fill values, without a word, so we look for the sources first. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "array.h"

enum { DEEPEST_NESTING = 16 };

static status check_readable(input *top, input *holder, array *checked, int depth);

static status note_behind(input *top, const char *path) {
    if (text_list_has(&top->behind, path))
        return STATUS_OK;
    return text_list_add(top->owner, &top->behind, pool_format(top->owner, "%s", path));
}

static status check_filters(const array *checked) {
    for (size_t i = 0; i < checked->filters.count; i++) {
        const filter *step = &checked->filters.items[i];
        if (!codec_find(step->id) && H5Zfilter_avail(step->id) <= 0)
            return fail(
                STATUS_BAD_INPUT,
                "%s needs the filter \"%s\" (number %d); set HDF5_PLUGIN_PATH to a folder with its plugin",
                checked->place.path, step->name, step->id);
    }
    return STATUS_OK;
}

/* Turns %% into %. Returns false for a pattern with %b, which stands for as many sources as exist. */
static bool unescape(char *name) {
    char *out = name;
    for (const char *in = name; *in; in++) {
        if (*in == '%' && *++in != '%')
            return false;
        *out++ = *in;
    }
    *out = '\0';
    return true;
}

/* Whether the path made of these parts exists. */
static bool exists_at(char found[PATH_MAX], const char *beside, int length, const char *folder,
                      const char *name) {
    return snprintf(found, PATH_MAX, "%.*s%.*s%s%s", (int)(path_name(beside) - beside), beside, length,
                    folder, length ? "/" : "", name) < PATH_MAX &&
           access(found, F_OK) == 0;
}

/* Searches as HDF5 does. It allocates nothing, lest a lack of memory pass for a missing file. */
static bool find_source(const char *holder_path, const char *name, char found[PATH_MAX]) {
    if (*name == '/' && exists_at(found, "", 0, "", name))
        return true;
    name = *name == '/' ? path_name(name) : name;
    static const char origin[] = "${ORIGIN}";
    for (const char *prefix = getenv("HDF5_VDS_PREFIX"); prefix && *prefix;) {
        const int length = (int)strcspn(prefix, ":");
        int skip = strncmp(prefix, origin, strlen(origin)) == 0 ? (int)strlen(origin) : 0;
        skip += skip && prefix[skip] == '/';
        if (exists_at(found, skip ? holder_path : "", length - skip, prefix + skip, name))
            return true;
        prefix += length + (prefix[length] == ':');
    }
    char real[PATH_MAX];
    return exists_at(found, holder_path, 0, "", name) || exists_at(found, "", 0, "", name) ||
           (realpath(holder_path, real) && exists_at(found, real, 0, "", name));
}

static status check_source(input *top, const char *holder_path, const char *name, const char *dataset,
                           int depth) {
    SCOPED_POOL(scope);
    const bool same_file = strcmp(name, ".") == 0;
    char found[PATH_MAX];
    if (!same_file && !find_source(holder_path, name, found))
        return fail(STATUS_DAMAGED, "the file is missing");
    const char *path = same_file ? holder_path : found;
    if (!same_file)
        TRY(note_behind(top, path));
    input holder;
    array source;
    TRY(input_open(&scope, path, &holder));
    TRY(array_open_path(&holder, dataset, &source));
    return check_readable(top, &holder, &source, depth + 1);
}

static status check_virtual(input *top, const char *holder_path, const array *checked, int depth) {
    const char *path = checked->place.path;
    if (depth == DEEPEST_NESTING)
        return fail(STATUS_DAMAGED, "%s is its own source", path);
    H5_SCOPED creation = H5Dget_create_plist(checked->dataset);
    size_t count = 0;
    H5_READ(H5Pget_virtual_count(creation, &count), path);
    for (size_t i = 0; i < count; i++) {
        char name[PATH_MAX], dataset[PATH_MAX];
        H5_READ(H5Pget_virtual_filename(creation, i, name, sizeof name), path);
        H5_READ(H5Pget_virtual_dsetname(creation, i, dataset, sizeof dataset), path);
        if (!unescape(name) || !unescape(dataset))
            continue;
        const status outcome = check_source(top, holder_path, name, dataset, depth);
        if (outcome != STATUS_OK && depth > 0)
            return outcome;
        if (outcome != STATUS_OK)
            return fail(outcome == STATUS_FAILED ? outcome : STATUS_DAMAGED,
                        "cannot read the source %s of the virtual dataset %s: %s", name, path,
                        status_message());
    }
    return STATUS_OK;
}

static status check_external(input *top, const array *checked) {
    SCOPED_POOL(scope);
    const char *path = checked->place.path;
    H5_SCOPED creation = H5Dget_create_plist(checked->dataset);
    H5_SCOPED access = H5Dget_access_plist(checked->dataset);
    char prefix[PATH_MAX] = "";
    H5_READ(H5Pget_efile_prefix(access, prefix, sizeof prefix), path);
    uint64_t wanted = array_bytes(checked);
    for (int i = 0; i < H5Pget_external_count(creation) && wanted > 0; i++) {
        char name[PATH_MAX] = "";
        off_t offset = 0;
        hsize_t size = 0;
        H5_READ(H5Pget_external(creation, (unsigned)i, sizeof name - 1, name, &offset, &size), path);
        const char *found = *name == '/' || !*prefix ? name : pool_format(&scope, "%s/%s", prefix, name);
        TRY_ALLOC(found);
        const uint64_t used = min_u64(wanted, size);
        struct stat facts;
        if (stat(found, &facts) != 0)
            return fail(STATUS_DAMAGED, "%s is stored in the file %s, which is missing", path, found);
        if ((uint64_t)facts.st_size < (uint64_t)offset + used)
            return fail(STATUS_DAMAGED, "%s is stored in the file %s, which is truncated", path, found);
        TRY(note_behind(top, found));
        wanted -= used;
    }
    return STATUS_OK;
}

/* HDF5 looks for external storage in the working directory alone. When it is not there, look beside
 * the file. The prefix is fixed when a dataset is first opened, so every handle to it must go. */
static status reopen_beside_file(input *holder, array *checked) {
    H5_SCOPED access = H5Pcreate(H5P_DATASET_ACCESS);
    H5_READ(H5Pset_efile_prefix(access, "${ORIGIN}"), checked->place.path);
    pool_release(holder->owner, checked->dataset);
    H5_READ(checked->dataset = H5Dopen2(holder->id, checked->place.link, access), checked->place.path);
    return pool_adopt(holder->owner, h5_release, checked->dataset);
}

static status check_readable(input *top, input *holder, array *checked, int depth) {
    char holder_path[PATH_MAX];
    H5_READ(H5Fget_name(checked->dataset, holder_path, sizeof holder_path), checked->place.path);
    if (checked->place.external)
        TRY(note_behind(top, holder_path));
    if (checked->storage == STORAGE_VIRTUAL)
        return check_virtual(top, holder_path, checked, depth);
    if (checked->storage == STORAGE_EXTERNAL) {
        const status outcome = check_external(top, checked);
        if (outcome != STATUS_DAMAGED || depth > 0)
            return outcome;
        TRY(reopen_beside_file(holder, checked));
        return check_external(top, checked);
    }
    const uint64_t size = (uint64_t)holder->facts.st_size;
    if (checked->address != NO_ADDRESS &&
        (checked->address > size || array_bytes(checked) > size - checked->address))
        return fail(STATUS_DAMAGED, "%s is truncated: its data runs past the end of the file",
                    checked->place.path);
    return check_filters(checked);
}

status array_check_readable(input *file, array *checked) {
    H5_LOCKED;
    return check_readable(file, file, checked, 0);
}
