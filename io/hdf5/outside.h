/* What a file takes from elsewhere: virtual sources, external storage and external links. */
#ifndef HDF5_OUTSIDE_H
#define HDF5_OUTSIDE_H

#include <limits.h>

#include "hdf5/input.h"

typedef struct outside_use {
    const char *path;    /* of the dataset or link */
    const char *file;    /* as stored; "." is this file */
    const char *dataset; /* a virtual dataset's source, else NULL */
} outside_use;

typedef status (*outside_visitor)(void *context, const outside_use *use);

/* Visits every use in the file. A dataset that cannot be opened has none. */
status outside_visit(input *file, outside_visitor visit, void *context);
/* Visits a virtual dataset's sources. */
status outside_visit_sources(hid_t dataset, const char *path, outside_visitor visit, void *context);
/* Searches as HDF5 does for a file that the one at `holder_path` names. */
bool outside_find(const char *holder_path, const char *name, char found[PATH_MAX]);

#endif
