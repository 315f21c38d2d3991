/* Turns packed elements into what a file stores of them, without HDF5, so that many threads can.
 *
 * Each string or sequence becomes an object in a collection of the global heap. In its element, a descriptor
 * takes its place: its length, the collection's address and the object's number there. A null string and an
 * empty sequence have no object, and a descriptor of zeros. */
#ifndef HDF5_HEAP_H
#define HDF5_HEAP_H

#include "hdf5/input.h"

/* A type as the file has it. A descriptor is larger than a pointer, so later members lie further on. */
typedef struct stored_form {
    const datatype *type;
    size_t size, offset;       /* the latter within its compound */
    struct stored_form *parts; /* its item, or its members */
} stored_form;

status stored_form_describe(pool *owner, const datatype *type, stored_form *form);

/* Whether the file's addresses and lengths have the 8 bytes that these functions write. Its addresses count
 * from `base`, where its user block ends. */
status heap_examine_file(const input *file, bool *is_usual, uint64_t *base);

/* Makes whole collections that will lie at `address`, and the stored elements. The type must hold no
 * references. Returns the size of the collections, and with NULL for both results does nothing else. */
size_t heap_build(const stored_form *form, const char *packed, uint64_t count, uint64_t address,
                  char *collections, char *elements);

#endif
