/* Reading a virtual dataset's sources ourselves, which many threads can do at once. */
#ifndef HDF5_VIRTUAL_H
#define HDF5_VIRTUAL_H

#include "hdf5/joined.h"

/* The source files of some virtual datasets, such as the shards of one output. Zero it but for its owner. */
typedef struct virtual_sources {
    pool *owner;
    text_list paths;
    joined_files *files;
} virtual_sources;

/* Turns a virtual dataset into a joined array, if it is whole datasets of other files, one after another
 * along an axis. Any other array stays as it is. Join all that share `sources` before reading any. */
status virtual_join(virtual_sources *sources, array *data);

#endif
