/* A dataset as a plain description, and reading and writing boxes of its stored bytes. */
#ifndef HDF5_ARRAY_H
#define HDF5_ARRAY_H

#include "hdf5/filter.h"
#include "hdf5/input.h"

#define NO_ADDRESS UINT64_MAX
#define UNLIMITED UINT64_MAX

typedef enum storage_kind {
    STORAGE_CONTIGUOUS,
    STORAGE_CHUNKED,
    STORAGE_COMPACT,
    STORAGE_VIRTUAL,
    STORAGE_EXTERNAL
} storage_kind;

typedef struct array {
    location place;
    hid_t dataset; /* not open for an array that is only described, or only bytes in a file */
    hid_t type;
    size_t element_size;
    box extent; /* starts at 0, except in a shard; a scalar has no dimensions */
    uint64_t max_sides[MAX_DIMS];
    storage_kind storage;
    uint64_t chunk[MAX_DIMS];
    uint64_t source_chunk_bytes; /* of the largest filtered chunk behind a virtual dataset, once checked */
    filter_list filters;
    bool direct_chunks; /* our codecs can do all that HDF5 would do to a chunk */
    bool sparse;      /* when it is written, chunks of the fill value are left out, and zeros become holes */
    bool is_decoded;  /* its attributes no longer tell its packing and gaps, which are NaN or NaT */
    const char *fill; /* one element, or NULL for zeros */
    raw_file *file;
    uint64_t address; /* of contiguous data in that file, or NO_ADDRESS */
    /* Optional: makes the elements of a box, for an array that is computed and not stored. Thread-safe. */
    status (*compute)(const struct array *self, const box *part, char *data, chunk_space *space);
    const void *compute_context;
    struct last_chunk *last_chunk; /* optional: see array_keep_last_chunk */
} array;

status array_open(input *file, const location *place, array *opened);
/* Opens the dataset at a path, or says what is there instead. */
status array_open_path(input *file, const char *path, array *opened);
/* Fills in what HDF5 knows of array->dataset, whose bytes are in `file` unless that is NULL. */
status array_describe(pool *owner, raw_file *file, array *data);
/* Checks that every filter and every file that the data needs is there, and notes those files. */
status array_check_readable(input *file, array *checked);
/* An array of the same elements and shape that is just bytes in a file. */
array array_as_bytes(const array *like, raw_file *file, uint64_t address);

/* Whether the dataset has unwritten chunks that read as its fill value, or holes. */
status array_is_sparse(const array *data, bool *sparse);
/* Removes the filters that cannot take the layout's type or chunks, and lists their names. */
status array_drop_unfit_filters(pool *owner, array *layout, text_list *dropped);

/* Gives a layout another length along an axis. Its greatest length and its chunks follow. */
void array_resize(array *layout, int axis, uint64_t length);

uint64_t array_bytes(const array *data);
uint64_t array_chunk_bytes(const array *data);
const char *storage_name(storage_kind storage);

status array_read(const array *from, const box *part, char *data, chunk_space *space);
/* The same for a stored array, where `data` holds a frame around the part. */
status array_read_into(const array *from, const box *part, const box *frame, char *data, chunk_space *space);

/* For a list that threads read piece by piece, in order: they decode each large chunk once, and share it. */
status array_keep_last_chunk(pool *owner, array *list);

/* A `compute` that reads the array which compute_context points to. */
status array_forward(const array *self, const box *part, char *data, chunk_space *space);

/* Data on its way into an array: one encoded chunk, or a part of a frame of plain elements. */
typedef struct array_block {
    bool is_chunk;
    box part;
    const box *frame;
    const char *data;
    size_t size;      /* of a chunk */
    uint64_t address; /* of a chunk that is in its file already, and has no `data`; else 0 */
} array_block;

typedef status (*block_sink)(void *context, const array_block *item);

/* Turns a part of a frame into records, compressing on this thread. In a chunked array the part
 * must be whole chunks, as far as the extent has them. */
status array_encode(const array *to, const box *part, const box *frame, const char *data, chunk_space *space,
                    block_sink sink, void *context);
status array_store(const array *to, const array_block *item);
/* Both of the above. */
status array_write(const array *to, const box *part, const box *frame, const char *data, chunk_space *space);

#endif
