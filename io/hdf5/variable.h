/* Elements that are more than their own bytes: variable-length strings and sequences, and object references,
 * alone or inside compounds and arrays. HDF5 reads and writes them, one block at a time. In between they are
 * packed: an element's bytes, with lengths in place of pointers, and then all that it pointed to. */
#ifndef HDF5_VARIABLE_H
#define HDF5_VARIABLE_H

#include "hdf5/array.h"
#include "hdf5/references.h"

typedef enum variable_kind { VARIABLE_STRING, VARIABLE_SEQUENCE, VARIABLE_REFERENCE } variable_kind;

typedef struct variable_field {
    variable_kind kind;
    size_t offset;
    const struct variable_type *items; /* of a sequence */
} variable_field;

/* What packing needs to know of a type, so that it need not ask HDF5 for each element. */
typedef struct variable_type {
    size_t size;
    variable_field *fields;
    size_t field_count;
    unsigned char *mask; /* 0 for each byte that is padding between members, else 255 */
} variable_type;

/* Refuses region references, and the references that HDF5 1.12 added. */
status variable_describe(pool *owner, const array *data, variable_type *type);
/* The same dataset, read without its variable members. The others keep their offsets. */
status variable_leave_out(pool *owner, const array *data, array *fixed);

/* Visits every element in row-major order, in the form that HDF5 gives it. Blocks shrink until their data
 * fits `memory`. If one element does not, this fails with STATUS_BAD_INPUT and sets `too_large` to its
 * number. It also reads datasets of other types. */
typedef status (*variable_visitor)(void *context, uint64_t element, const char *value);
status variable_scan(const array *data, uint64_t memory, variable_visitor visit, void *context,
                     uint64_t *too_large);

/* Appends the packed element to the first `size` bytes of `packed`. Equal elements give equal bytes. A
 * reference to an object in `moves` points to its replacement. */
status variable_pack(const variable_type *type, const move_list *moves, const char *value, buffer *packed,
                     size_t *size);

/* Writes a dataset from packed elements in row-major order. Set the first three members and zero the rest. */
typedef struct variable_writer {
    const array *to;
    const variable_type *type;
    uint64_t memory;

    buffer packed, values;
    size_t packed_size;
    uint64_t written, waiting;
} variable_writer;

status variable_write(variable_writer *writer, const char *packed, size_t size);
status variable_flush(variable_writer *writer);
void variable_writer_free(variable_writer *writer);

#endif
