/* Copies one dataset to another file element by element, without its attributes. */
#ifndef HDF5_REPACK_DATASET_H
#define HDF5_REPACK_DATASET_H

#include "hdf5/array.h"
#include "hdf5/references.h"

/* Creates an empty dataset, with no link, that is stored like `from`. */
status repack_create_dataset(const array *from, hid_t file, hid_t type, hid_t *dataset);
/* Gives a creation property list the fill value of the old one, which is `from`'s, whatever its type. */
status repack_copy_fill_value(const array *from, hid_t old, hid_t creation);
/* The map may be NULL for a type without references. */
status repack_copy_elements(const array *from, hid_t dataset, reference_map *references);

#endif
