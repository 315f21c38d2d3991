/* A dataset's filter pipeline: what each filter is, and running the whole of it on a chunk. */
#ifndef HDF5_FILTER_H
#define HDF5_FILTER_H

#include "base/codec.h"
#include "hdf5/h5.h"

typedef struct filter {
    int id;
    unsigned flags;
    const char *name;
    const unsigned *values;
    size_t value_count;
} filter;

typedef struct filter_list {
    filter *items;
    size_t count;
} filter_list;

const char *filter_name(int id);
status filter_list_read(pool *owner, hid_t creation, const char *path, filter_list *list);
/* Appends a filter with one parameter. */
status filter_list_add(pool *owner, filter_list *list, int id, unsigned value);
/* The filters worth keeping for a new dataset: none that is lossy, nor, when the type is new, any that
 * is tied to the old type. Parameters that record sizes are set for the new chunks. */
status filter_list_adapt(pool *owner, const filter_list *old, bool new_type, size_t element_size,
                         size_t chunk_bytes, filter_list *list);

bool filter_is_lossy(const filter *step);
/* Whether we cannot tell, so that what it wrote must be read back. */
bool filter_may_be_lossy(const filter *step);
bool filter_list_is_ours(const filter_list *list);

/* One thread's room for chunks. Zero it to start. */
typedef struct chunk_space {
    buffer front, back; /* the chunk is in front, before and after each function below */
    codec_state codecs;
} chunk_space;

void chunk_space_free(chunk_space *space);
/* Both need a list that is ours. A set bit of `skipped` names a filter that the writer left out. */
status filter_encode(const filter_list *list, chunk_space *space, size_t chunk_bytes, size_t *stored_size);
status filter_decode(const filter_list *list, chunk_space *space, size_t stored_size, uint32_t skipped,
                     size_t chunk_bytes);

#endif
