/* The names of a dataset's axes, and making the dimensions of an output in the way that netCDF reads them. */
#ifndef HDF5_DIMENSION_H
#define HDF5_DIMENSION_H

#include "hdf5/scale.h"

/* Every name that an axis goes by, the usual one first: its scales' names and paths, and its label. */
status dimension_names(pool *owner, const array *data, int axis, text_list *names);
/* "" for an axis that has none. */
status dimension_label(pool *owner, const array *data, int axis, const char **label);
status dimension_set_label(hid_t dataset, int axis, const char *label);

/* Makes a dataset a scale. */
status dimension_create(hid_t dataset, const char *name);
/* Has netCDF take a scale for a dimension that has no coordinate. */
status dimension_make_bare(hid_t scale);
/* Copies a dataset to a path in another file, with all its attributes but references and netCDF's numbers. */
status dimension_copy(const array *scale, hid_t file, const char *path);
status dimension_attach(hid_t dataset, int axis, const char *scale_path);

/* netCDF numbers a file's dimensions in an attribute of each scale. This gives -1 for a scale with none. */
status dimension_number(hid_t scale, int *number);
status dimension_set_number(hid_t scale, int number);
/* A scale cannot have scales, so one with several axes lists the numbers of its dimensions. `numbers` has
 * room for one for each axis. They are all -1 if it has no such list. */
status dimension_axis_numbers(const array *scale, int *numbers);
status dimension_set_axis_numbers(hid_t scale, const int *numbers, int count);

#endif
