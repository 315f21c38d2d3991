/* Arrays that are the datasets of many files, one after another along an axis, and slices of an array. */
#ifndef HDF5_JOINED_H
#define HDF5_JOINED_H

#include "hdf5/aligned.h"
#include "hdf5/view.h"

/* The files that joined arrays read. There may be thousands, so only a few are open at a time. */
typedef struct joined_files joined_files;

status joined_files_create(pool *owner, const text_list *paths, joined_files **files);
/* Opens one in `scope`. The first call for a file notes its size and time, and later calls insist on them. */
status joined_files_open(joined_files *files, size_t number, pool *scope, input *file);
/* Makes a failure's message name the file. */
status joined_blame(const char *path, status outcome);
/* Fails if a file that has been opened has changed since. */
status joined_files_check_unchanged(const joined_files *files);

/* Makes an array of length 0 along the axis, with the model's type, attributes and other sides. */
status joined_begin(joined_files *files, const array *model, int axis, array *joined);
/* Appends a dataset of one of the files. The caller has checked its other sides, and gives it a view if its
 * type is not the joined array's. If the part is an aligned array, its view must last. */
status joined_append(array *joined, size_t number, const array *part);
/* The same for offsets of any integer type, whose last entry is given. They continue from the earlier parts'
 * last, and only the first part keeps its leading 0. */
status joined_append_offsets(array *joined, size_t number, const array *part, bool leading_zero,
                             uint64_t last);
/* Has each file's dataset read through a view, or as it is where that is NULL. The list is kept. The
 * joined array must have its final type. */
void joined_set_views(array *joined, const array_view *const *views);

/* Describes the places of `whole` from `start` along the axis as an array of their own. */
status array_slice(pool *owner, const array *whole, int axis, uint64_t start, uint64_t length, array *slice);

/* Gives a layout another type, and fits its filters to that. */
status array_retype(pool *owner, const datatype *type, array *layout);
/* Refuses any but integers. */
status offsets_format(const array *offsets, number_format *format);
/* Adds `shift` to each of some offsets, and gives them another format. */
status offsets_shift(const char *path, const number_format *from, const char *values, uint64_t count,
                     int64_t shift, const number_format *to, char *shifted);
/* Makes a layout of offsets int64 if its type cannot hold this entry. */
status offsets_make_room(pool *owner, uint64_t last, array *layout);

/* For data that only HDF5 can read. `from` is a dataset, a joined or aligned array, or a slice, and the
 * reader is called for each dataset that holds some of the wanted elements. */
status array_read_datasets(const array *from, const box *wanted, char *data, dataset_reader read,
                           void *context);

/* For the two files behind this header. */
status joined_read_datasets(const array *whole, const box *wanted, char *data, dataset_reader read,
                            void *context);
/* Reads offsets, adds `shift` to each, and stores them in the type of `as`. */
status offsets_read_shifted(const array *from, const box *part, int64_t shift, const array *as, char *data,
                            chunk_space *space);

#endif
