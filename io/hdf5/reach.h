/* Every file that an HDF5 file reaches, through any chain of links, sources and external storage. */
#ifndef HDF5_REACH_H
#define HDF5_REACH_H

#include "hdf5/input.h"

/* `through` is the link or dataset, in the first file, at which the chain starts. */
typedef status (*reach_visitor)(void *context, const char *reached_path, const char *through);

/* A file may be visited more than once. A chain ends at a file that is missing or cannot be read. */
status reach_visit(input *file, reach_visitor visit, void *context);

#endif
