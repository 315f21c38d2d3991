/* Lets every rank encode chunks whose filters only HDF5 has, such as szip and plugins. A chunk is stored in a
 * copy of its dataset in memory, and fetched from there. */
#ifndef HDF5_ENCODER_H
#define HDF5_ENCODER_H

#include "hdf5/array.h"

/* Gives a layout its `encode`. Its dataset in the file must have no chunks yet. Unlike a new dataset, a copy
 * of that is sure to have the very same parameters for its filters. */
status encoder_attach(pool *owner, const input *file, const char *link, array *layout);

#endif
