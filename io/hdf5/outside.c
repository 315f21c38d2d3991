#include "hdf5/outside.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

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

/* Whether the path made of these parts exists. */
static bool exists_at(char found[PATH_MAX], const char *beside, int length, const char *folder,
                      const char *name) {
    return snprintf(found, PATH_MAX, "%.*s%.*s%s%s", (int)(path_name(beside) - beside), beside, length,
                    folder, length ? "/" : "", name) < PATH_MAX &&
           access(found, F_OK) == 0;
}

/* It allocates nothing, lest a lack of memory pass for a missing file. */
bool outside_find(const char *holder_path, const char *name, char found[PATH_MAX]) {
    if (*name == '/' && exists_at(found, "", 0, "", name))
        return true;
    name = *name == '/' ? path_name(name) : name;
    static const char origin[] = "${ORIGIN}";
    const char *prefixes = getenv("HDF5_VDS_PREFIX");
    for (const char *prefix = prefixes; prefix && *prefix;) {
        const int length = (int)strcspn(prefix, ":");
        if (exists_at(found, "", length, prefix, name))
            return true;
        prefix += length + (prefix[length] == ':');
    }
    /* ${ORIGIN} counts only at the very start, and then the rest is one folder. */
    if (prefixes && strncmp(prefixes, origin, strlen(origin)) == 0) {
        const char *folder = prefixes + strlen(origin) + (prefixes[strlen(origin)] == '/');
        if (exists_at(found, holder_path, (int)strlen(folder), folder, name))
            return true;
    }
    char real[PATH_MAX];
    return exists_at(found, holder_path, 0, "", name) || exists_at(found, "", 0, "", name) ||
           (realpath(holder_path, real) && exists_at(found, real, 0, "", name));
}

static bool source_exists(hid_t dataset, const char *file, const char *source) {
    SCOPED_POOL(scope);
    char holder[PATH_MAX] = "", found[PATH_MAX];
    input opened;
    location place;
    H5Fget_name(dataset, holder, sizeof holder);
    const bool same_file = strcmp(file, ".") == 0;
    return (same_file || outside_find(holder, file, found)) &&
           input_open(&scope, same_file ? holder : found, &opened) == STATUS_OK &&
           input_locate(&opened, source, &place) == STATUS_OK && place.kind == OBJECT_DATASET;
}

/* A name with %b stands for the sources from 0 up to the first that is missing. */
static status visit_mapping(hid_t dataset, const outside_use *pattern, outside_visitor visit, void *context) {
    bool numbered = true;
    for (unsigned block = 0; numbered; block++) {
        char file[PATH_MAX], source[PATH_MAX];
        numbered = expand(pattern->file, block, file);
        numbered |= expand(pattern->dataset, block, source);
        if (numbered && !source_exists(dataset, file, source))
            break;
        TRY(visit(context, &(outside_use){pattern->path, file, source}));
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
        TRY(visit_mapping(dataset, &(outside_use){path, file, source}, visit, context));
    }
    return STATUS_OK;
}

typedef struct link_walk {
    outside_visitor visit;
    void *context;
    status outcome;
} link_walk;

static status visit_dataset(hid_t root, const char *path, const link_walk *walk) {
    H5_SCOPED dataset = H5Oopen(root, path, H5P_DEFAULT);
    H5_SCOPED creation = H5Iget_type(dataset) == H5I_DATASET ? H5Dget_create_plist(dataset) : H5I_INVALID_HID;
    if (creation < 0)
        return STATUS_OK;
    if (H5Pget_layout(creation) == H5D_VIRTUAL)
        return outside_visit_sources(dataset, path, walk->visit, walk->context);
    for (int i = 0; i < H5Pget_external_count(creation); i++) {
        char file[PATH_MAX] = "";
        H5_READ(H5Pget_external(creation, (unsigned)i, sizeof file - 1, file, NULL, NULL), path);
        TRY(walk->visit(walk->context, &(outside_use){path, file, NULL}));
    }
    return STATUS_OK;
}

static status visit_link(hid_t root, const char *name, const H5L_info_t *info, const link_walk *walk) {
    SCOPED_POOL(scope);
    const char *path = pool_format(&scope, "/%s", name), *file = NULL;
    TRY_ALLOC(path);
    TRY(stop_check());
    if (info->type != H5L_TYPE_EXTERNAL)
        return info->type == H5L_TYPE_HARD ? visit_dataset(root, path, walk) : STATUS_OK;
    TRY(link_target(&scope, root, path, info, &file));
    return walk->visit(walk->context, &(outside_use){path, file, NULL});
}

static herr_t on_link(hid_t root, const char *name, const H5L_info_t *info, void *context) {
    link_walk *walk = context;
    walk->outcome = visit_link(root, name, info, walk);
    return walk->outcome != STATUS_OK;
}

status outside_visit(input *file, outside_visitor visit, void *context) {
    H5_LOCKED;
    link_walk walk = {visit, context, STATUS_OK};
    H5_READ(H5Lvisit(file->id, H5_INDEX_NAME, H5_ITER_NATIVE, on_link, &walk), "its groups");
    return walk.outcome;
}
