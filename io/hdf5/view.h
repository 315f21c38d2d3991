/* Reading a dataset as if it had another type or other values. */
#ifndef HDF5_VIEW_H
#define HDF5_VIEW_H

#include "hdf5/array.h"

/* With all its members zero, it changes nothing. */
typedef struct array_view {
    const datatype *type; /* what the stored bytes are taken for, if they need converting */
    /* Optional: changes a block of values on their way, while they have the type `via`: a number, or the
     * shown type. */
    void (*map)(const void *context, void *values, size_t count);
    const void *context;
    const datatype *via;
    const char *background; /* optional: an element with the members that the stored compound lacks */
} array_view;

/* Like array_read_into, but from any array, and with elements of the type of `shown`, which holds no
 * variable-length data. */
status view_read(const array_view *view, const array *stored, const array *shown, const box *part,
                 const box *frame, char *data, chunk_space *space);

/* Set its owner, and it is created when it is first needed. */
typedef struct memory_file {
    pool *owner;
    hid_t id;
} memory_file;

/* Holds values of any type in a dataset that is only in memory. */
status array_in_memory(memory_file *file, const array *like, const void *values, array *held);

#endif
