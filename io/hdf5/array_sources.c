/* HDF5 reads a missing source as fill values, without a word, so we look for the sources first. */
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "hdf5/array.h"
#include "hdf5/outside.h"

enum { DEEPEST_NESTING = 16 };

static status check_readable(input *top, input *holder, array *checked, int depth);

static status check_filters(const array *checked) {
    for (size_t i = 0; i < checked->filters.count; i++) {
        const filter *coder = &checked->filters.items[i];
        if (!codec_find(coder->id) && H5Zfilter_avail(coder->id) <= 0)
            return fail(
                STATUS_BAD_INPUT,
                "%s needs the filter \"%s\" (number %d); set HDF5_PLUGIN_PATH to a folder with its plugin",
                checked->place.path, coder->name, coder->id);
    }
    return STATUS_OK;
}

static status check_source(input *top, const char *holder_path, const outside_use *use, int depth,
                           array *whole) {
    SCOPED_POOL(scope);
    const bool same_file = strcmp(use->file, ".") == 0;
    char found[PATH_MAX];
    if (!same_file)
        TRY(outside_find(holder_path, use, found));
    if (!same_file && !*found)
        return fail(STATUS_DAMAGED, "the file is missing");
    const char *path = same_file ? holder_path : found;
    if (!same_file)
        TRY(text_list_add_once(top->owner, &top->behind, path));
    input holder;
    array source;
    TRY(input_open(&scope, path, &holder));
    TRY(array_open_path(&holder, use->object, &source));
    TRY(check_readable(top, &holder, &source, depth + 1));
    const uint64_t chunk_bytes =
        source.filters.count ? array_chunk_bytes(&source) : source.source_chunk_bytes;
    whole->source_chunk_bytes = max_u64(whole->source_chunk_bytes, chunk_bytes);
    return STATUS_OK;
}

typedef struct source_check {
    input *top;
    const char *holder_path;
    int depth;
    array *whole;
} source_check;

static status check_mapping(void *context, const outside_use *use) {
    const source_check *check = context;
    if (check->depth == DEEPEST_NESTING)
        return fail(STATUS_DAMAGED, "%s is its own source", use->path);
    const status outcome = check_source(check->top, check->holder_path, use, check->depth, check->whole);
    if (outcome == STATUS_OK || check->depth > 0)
        return outcome;
    return fail(outcome == STATUS_FAILED ? outcome : STATUS_DAMAGED,
                "cannot read the source %s of the virtual dataset %s: %s", use->file, use->path,
                status_message());
}

static status check_external(input *top, const array *checked, bool is_source) {
    SCOPED_POOL(scope);
    const char *path = checked->place.path;
    H5_SCOPED creation = H5Dget_create_plist(checked->dataset);
    H5_SCOPED access = H5Dget_access_plist(checked->dataset);
    char prefix[PATH_MAX] = "";
    /* HDF5 opens a virtual dataset's sources by itself, so it will not look beside their files. */
    if (!is_source || getenv("HDF5_EXTFILE_PREFIX"))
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
        TRY(path_stat(found, &facts));
        if (!facts.st_mode)
            return fail(STATUS_DAMAGED, "%s is stored in the file %s, which is missing", path, found);
        if ((uint64_t)facts.st_size < (uint64_t)offset + used)
            return fail(STATUS_DAMAGED, "%s is stored in the file %s, which is truncated", path, found);
        TRY(text_list_add_once(top->owner, &top->behind, found));
        wanted -= used;
    }
    return STATUS_OK;
}

static status check_readable(input *top, input *holder, array *checked, int depth) {
    char holder_path[PATH_MAX];
    H5_READ(H5Fget_name(checked->dataset, holder_path, sizeof holder_path), checked->place.path);
    if (checked->place.external)
        TRY(text_list_add_once(top->owner, &top->behind, holder_path));
    if (checked->storage == STORAGE_VIRTUAL)
        return outside_visit_sources(checked->dataset, checked->place.path, check_mapping,
                                     &(source_check){top, holder_path, depth, checked});
    if (checked->storage == STORAGE_EXTERNAL)
        return check_external(top, checked, depth > 0);
    const uint64_t size = (uint64_t)holder->facts.st_size;
    if (checked->address != NO_ADDRESS &&
        (checked->address > size || array_bytes(checked) > size - checked->address))
        return fail(STATUS_DAMAGED, "%s is truncated: its data runs past the end of the file",
                    checked->place.path);
    return check_filters(checked);
}

/* HDF5 keeps every source open. */
static status check_open_file_limit(const input *file, const array *checked) {
    enum { OTHER_FILES = 200 };
    SCOPED_POOL(scope);
    struct rlimit limit;
    text_list open_now = {0};
    if (checked->storage != STORAGE_VIRTUAL || getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return STATUS_OK;
    TRY(folder_list(&scope, "/proc/self/fd", &open_now));
    const size_t needed = open_now.count + file->behind.count + OTHER_FILES;
    if (needed > limit.rlim_cur)
        return fail(STATUS_FAILED,
                    "%s has its data in %zu files, more than may be open at once; `ulimit -n %zu` would do",
                    checked->place.path, file->behind.count, needed);
    return STATUS_OK;
}

status array_check_readable(input *file, array *checked) {
    H5_LOCKED;
    if (checked->compute)
        return STATUS_OK;
    TRY(check_readable(file, file, checked, 0));
    return check_open_file_limit(file, checked);
}
