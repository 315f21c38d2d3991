/* Elements that are more than their own bytes: variable-length strings and sequences, and object references,
 * alone or inside compounds and arrays. HDF5 reads and writes them, one block at a time. In between they are
 * packed: an element's bytes, with lengths in place of pointers, and then all that it pointed to. */
#ifndef HDF5_VARIABLE_H
#define HDF5_VARIABLE_H

#include "hdf5/array.h"
#include "hdf5/references.h"

/* Refuses region references, and the references that HDF5 1.12 added. */
status variable_check(const array *data);
/* The same dataset, read without its variable members. The others keep their offsets. */
status variable_leave_out(const array *data, array *fixed);

/* HDF5 takes the memory for a block's strings and sequences from here. */
typedef struct variable_arena {
    buffer space;
    size_t used;
    bool full;
} variable_arena;

/* Reads a dataset of any type in the form that HDF5 gives it. An element's size is unknown until it is read,
 * so a block that outgrows the memory is given up, and read again with fewer elements. */
typedef struct variable_reader {
    const array *data;
    /* If set, an element that does not fit this is STATUS_BAD_INPUT, and leaves heap.full set. Otherwise a
     * block is a few megabytes or one element. */
    uint64_t memory;
    uint64_t end; /* optional: no block goes past this element */

    box part; /* the last block */
    buffer values;
    variable_arena heap;
    uint64_t block; /* the elements to try next */
    chunk_space chunks;
} variable_reader;

/* Reads some elements of `within` in row-major order, from its `first` on. */
status variable_read(variable_reader *reader, const box *within, uint64_t first);
void variable_reader_free(variable_reader *reader);
#define SCOPED_VARIABLE_READER(name, of)                                                                     \
    __attribute__((cleanup(variable_reader_free))) variable_reader name = {.data = (of)}

typedef status (*variable_visitor)(void *context, uint64_t element, const char *value);
/* Visits every element in row-major order. */
status variable_scan(const array *data, variable_visitor visit, void *context);

/* Appends the packed element to the first `size` bytes of `packed`. Equal elements give equal bytes. A
 * reference to an object in `moves` points to its replacement. */
status variable_pack(const datatype *type, const move_list *moves, const char *value, buffer *packed,
                     size_t *size);

/* Packs the dataset's fill value, or nulls if it has none. */
status variable_pack_fill(const array *data, buffer *packed, size_t *size);
/* Appends any bytes in the same way. */
status variable_append(buffer *packed, size_t *size, const void *bytes, size_t count);

/* Turns a packed element back into one as HDF5 gives it, in place. It points into the bytes after
 * it, whose end is the result. */
char *variable_unpack(const datatype *type, char *packed);

/* Writes a dataset from packed elements in row-major order. Set the first two members and zero the rest. */
typedef struct variable_writer {
    const array *to;
    uint64_t memory;

    buffer packed, values;
    size_t packed_size;
    uint64_t written, waiting;
} variable_writer;

status variable_write(variable_writer *writer, const char *packed, size_t size);
status variable_flush(variable_writer *writer);
void variable_writer_free(variable_writer *writer);

#endif
