/* Dimension scales, which are netCDF's dimensions. */
#ifndef HDF5_SCALE_H
#define HDF5_SCALE_H

#include "hdf5/array.h"

typedef struct scale_list {
    haddr_t *addresses; /* in the dataset's own file */
    const char **names;
    size_t count;
} scale_list;

bool array_is_scale(const array *data);
/* The scales attached to one axis. A scale has none. */
status array_scales(pool *owner, const array *data, int axis, scale_list *scales);
/* `scale` is an address in the dataset's file. */
status scale_attach(hid_t dataset, haddr_t scale, int axis);
status scale_detach(hid_t dataset, haddr_t scale, int axis);

#endif
