/* What a file takes from other files: virtual sources, external storage and external links. */
#ifndef HDF5_OUTSIDE_H
#define HDF5_OUTSIDE_H

#include <limits.h>

#include "hdf5/input.h"

typedef enum outside_kind { OUTSIDE_SOURCE, OUTSIDE_STORAGE, OUTSIDE_LINK } outside_kind;

typedef struct outside_use {
    outside_kind kind;
    const char *path;   /* of the dataset or link */
    const char *file;   /* as stored; "." is the same file */
    const char *object; /* the source dataset or the link's target; NULL for external storage */
} outside_use;

typedef status (*outside_visitor)(void *context, const outside_use *use);

/* Visits every use in the file. A dataset that this HDF5 cannot open has none. */
status outside_visit(input *file, outside_visitor visit, void *context);
/* Visits the uses of one object: a dataset, or a group and all below it. */
status outside_visit_object(hid_t object, const char *path, outside_visitor visit, void *context);
/* Visits a virtual dataset's sources. */
status outside_visit_sources(hid_t dataset, const char *path, outside_visitor visit, void *context);
/* Searches, as HDF5 does, for the file that a use in the file at `holder_path` names. Gives "" if it is
 * missing. */
status outside_find(const char *holder_path, const outside_use *use, char found[PATH_MAX]);

#endif
