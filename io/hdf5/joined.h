/* Arrays that are the datasets of many files, one after another along an axis, and slices of an array. */
#ifndef HDF5_JOINED_H
#define HDF5_JOINED_H

#include "hdf5/array.h"

/* The files that joined arrays read. There may be thousands, so only a few are open at a time. */
typedef struct joined_files joined_files;

status joined_files_create(pool *owner, const text_list *paths, joined_files **files);
/* Opens one in `scope`. The first call for a file notes its size and time, and later calls insist on them. */
status joined_files_open(joined_files *files, size_t number, pool *scope, input *file);
/* Fails if a file that has been opened has changed since. */
status joined_files_check_unchanged(const joined_files *files);

/* Makes an array of length 0 along the axis, with the model's type, attributes and other sides. */
status joined_begin(joined_files *files, const array *model, int axis, array *joined);
/* Appends a dataset of one of the files. The caller has checked its type and its other sides. */
status joined_append(array *joined, size_t number, const array *part);

/* Describes the places of `whole` from `start` along the axis as an array of their own. */
status array_slice(pool *owner, const array *whole, int axis, uint64_t start, uint64_t length, array *slice);

#endif
