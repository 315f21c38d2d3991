/* Reading a dataset as if it had another type, other values or another order along some axes. */
#ifndef HDF5_VIEW_H
#define HDF5_VIEW_H

#include "hdf5/array.h"

/* With all its members zero, it changes nothing. */
typedef struct array_view {
    hid_t type; /* what the stored bytes are taken for, if they need converting */
    /* Optional: changes a block of values on their way, while they have the type `via`. */
    void (*map)(const void *context, void *values, size_t count);
    const void *context;
    hid_t via;
    /* Optional, for each axis: where each stored place is shown. */
    const uint32_t *destinations[MAX_DIMS];
} array_view;

/* Like array_read_into, with elements of the type of `shown`, which holds no variable-length data. */
status view_read(const array_view *view, const array *stored, const array *shown, const box *part,
                 const box *frame, char *data, chunk_space *space);
/* Where the nth stored element of an array of this shape is shown. */
uint64_t view_destination(const array_view *view, const box *extent, uint64_t n);

/* Set its owner, and it is created when it is first needed. */
typedef struct memory_file {
    pool *owner;
    hid_t id;
} memory_file;

/* A new type, of UTF-8 strings of any length. */
hid_t h5_text_type(void);
/* Holds values of any type in a dataset that is only in memory. */
status array_in_memory(memory_file *file, const array *like, const void *values, array *held);
/* A dataset as a view shows it that only has destinations. Variable-length data is held in that file. */
status array_reordered(memory_file *file, const array_view *view, const array *stored, array *shown);

#endif
