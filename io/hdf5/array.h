/* HDF5's datasets as arrays. */
#ifndef HDF5_ARRAY_H
#define HDF5_ARRAY_H

#include "hdf5/datatype.h"
#include "hdf5/filter.h"
#include "hdf5/input.h"

_Static_assert(sizeof(hid_t) == sizeof(storage_handle), "an array holds HDF5's identifiers");

extern const array_kind dataset_kind;

status array_open(input *file, const location *place, array *opened);
/* Opens the dataset at a path, or says what is there instead. */
status array_open_path(input *file, const char *path, array *opened);
/* Fills in what HDF5 knows of array->dataset, whose bytes are in `file` unless that is NULL. */
status array_describe(pool *owner, raw_file *file, array *data);
/* Checks that every filter and every file that the data needs is there, and notes those files. */
status array_check_readable(input *file, array *checked);

/* Whether the dataset has unwritten chunks that read as its fill value, or holes. */
status array_is_sparse(const array *data, bool *sparse);
/* Removes the filters that cannot take the layout's type or chunks, and lists their names. */
status array_drop_unfit_filters(pool *owner, array *layout, text_list *dropped);

#endif
