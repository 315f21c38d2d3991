/* A dataset's filter pipeline: what each filter is, and which a new dataset keeps. */
#ifndef HDF5_FILTER_H
#define HDF5_FILTER_H

#include "array/filter.h"
#include "hdf5/h5.h"

const char *filter_name(int id);
status filter_list_read(pool *owner, hid_t creation, const char *path, filter_list *list);
/* Appends a filter with one parameter. */
status filter_list_add(pool *owner, filter_list *list, int id, unsigned value);
/* The filters worth keeping for a new dataset: none that is lossy, nor, when the type is new, any that
 * is tied to the old type. Parameters that record sizes are set for the new chunks. */
status filter_list_adapt(pool *owner, const filter_list *old, bool new_type, size_t element_size,
                         size_t chunk_bytes, filter_list *list);

bool filter_is_lossy(const filter *coder);
/* Whether we cannot tell, so that what it wrote must be read back. */
bool filter_may_be_lossy(const filter *coder);
bool filter_list_is_ours(const filter_list *list);

#endif
