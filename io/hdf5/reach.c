#include "hdf5/reach.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "hdf5/outside.h"

typedef struct reach_walk {
    reach_visitor visit;
    void *context;
    pool names;
    void *followed; /* a tsearch tree of the objects that were followed, since links may form circles */
} reach_walk;

/* The place of the walk: in which file, and how it got there. */
typedef struct reach_step {
    reach_walk *walk;
    const char *holder_path, *through;
    int depth;
} reach_step;

enum { LONGEST_CHAIN = 32 }; /* HDF5 itself follows 16 links */

static int compare_texts(const void *a, const void *b) {
    return strcmp(a, b);
}

static status note_followed(reach_walk *walk, const char *path, const char *object, bool *is_new) {
    struct stat facts;
    TRY(path_stat(path, &facts));
    char *key =
        pool_format(&walk->names, "%ju:%ju:%s", (uintmax_t)facts.st_dev, (uintmax_t)facts.st_ino, object);
    TRY_ALLOC(key);
    char **entry = tsearch(key, &walk->followed, compare_texts);
    TRY_ALLOC(entry);
    *is_new = *entry == key;
    return STATUS_OK;
}

static status follow_use(void *context, const outside_use *use);

/* If the path leads through an external link, follows that link with the rest of the path. */
static status follow_path(input *file, const char *path, reach_step *step) {
    location place;
    TRY(input_locate(file, path, &place));
    for (const char *end = place.link; place.external && *end;) {
        end = strchrnul(end + 1, '/');
        const char *link = pool_format(file->owner, "%.*s", (int)(end - place.link), place.link);
        TRY_ALLOC(link);
        H5L_info_t info;
        H5_READ(H5Lget_info(file->id, link, &info, H5P_DEFAULT), link);
        if (info.type != H5L_TYPE_EXTERNAL)
            continue;
        outside_use use = {OUTSIDE_LINK, link, NULL, NULL};
        TRY(link_target(file->owner, file->id, link, &info, &use.file, &use.object));
        TRY_ALLOC(use.object = pool_format(file->owner, "%s%s", use.object, end));
        return follow_use(step, &use);
    }
    if (place.kind != OBJECT_GROUP && place.kind != OBJECT_DATASET)
        return STATUS_OK;
    H5_SCOPED object = h5_open(file->id, place.link);
    return object < 0 ? h5_tolerate_failure(path) : outside_visit_object(object, path, follow_use, step);
}

static status follow_object(const char *path, const char *object, reach_step *step) {
    SCOPED_POOL(scope);
    input file;
    status outcome = input_open(&scope, path, &file);
    if (outcome != STATUS_OK)
        return outcome == STATUS_FAILED ? outcome : STATUS_OK;
    outcome = follow_path(&file, object, step);
    return outcome == STATUS_DAMAGED ? STATUS_OK : outcome;
}

static status follow_use(void *context, const outside_use *use) {
    const reach_step *from = context;
    const bool same_file = use->kind == OUTSIDE_SOURCE && strcmp(use->file, ".") == 0;
    char found[PATH_MAX];
    if (!same_file)
        TRY(outside_find(from->holder_path, use, found));
    reach_step next = {from->walk, same_file ? from->holder_path : found,
                       from->through ? from->through : use->path, from->depth + 1};
    if (!*next.holder_path)
        return STATUS_OK;
    TRY(from->walk->visit(from->walk->context, next.holder_path, next.through));
    bool is_new = false;
    if (use->object && next.depth < LONGEST_CHAIN)
        TRY(note_followed(from->walk, next.holder_path, use->object, &is_new));
    return is_new ? follow_object(next.holder_path, use->object, &next) : STATUS_OK;
}

static void keep_key(void *key) {
    (void)key;
}

status reach_visit(input *file, reach_visitor visit, void *context) {
    H5_LOCKED;
    reach_walk walk = {visit, context, {0}, NULL};
    const status outcome = outside_visit(file, follow_use, &(reach_step){&walk, file->path, NULL, 0});
    tdestroy(walk.followed, keep_key);
    pool_free(&walk.names);
    return outcome;
}
