/* Arrays, and reading and writing boxes of their elements. An array is one of three things:
 *
 * - A view has `compute`, which makes its elements, mostly from other arrays.
 * - Plain bytes in a file have an `address`.
 * - Any other has a `kind`, which knows where it is: in an HDF5 dataset, or in the memory of the ranks or
 *   their GPUs. Chunks are still coded here, on every thread. */
#ifndef ARRAY_ARRAY_H
#define ARRAY_ARRAY_H

#include "array/datatype.h"
#include "array/filter.h"
#include "base/box.h"
#include "base/raw_file.h"

#define NO_ADDRESS UINT64_MAX
#define UNLIMITED UINT64_MAX

typedef enum object_kind {
    OBJECT_ABSENT,  /* and could be created */
    OBJECT_BLOCKED, /* a dangling link, or a path through something that is no group */
    OBJECT_GROUP,
    OBJECT_DATASET
} object_kind;

typedef struct location {
    object_kind kind;
    const char *path;     /* as asked for, normalised */
    const char *link;     /* the same place with no soft link on the way, up to any external link */
    const char *dangling; /* where a dangling link points */
    bool external;
    uint64_t address; /* in this file; undefined when external */
} location;

/* Only an array's kind knows what it stands for. */
typedef int64_t storage_handle;

typedef enum storage_kind {
    STORAGE_CONTIGUOUS,
    STORAGE_CHUNKED,
    STORAGE_COMPACT,
    STORAGE_VIRTUAL,
    STORAGE_EXTERNAL
} storage_kind;

/* An array that is cut along an axis and stored in several files, whose chunks begin anew in each. Its own
 * chunk is the longest of theirs along that axis, and a multiple of all along the others. */
typedef struct array_seams {
    int axis;
    size_t count;           /* of files */
    const uint64_t *bounds; /* where each file begins, and where the last ends */
    const uint64_t *chunks; /* each file's chunk along the axis, or 1 */
} array_seams;

struct array_block;

typedef struct array {
    location place;
    const struct array_kind *kind;
    const void *kind_context;
    storage_handle dataset; /* not open for an array that is only described, or only bytes in a file */
    const datatype *type;
    size_t element_size;
    box extent; /* starts at 0, except in a shard; a scalar has no dimensions */
    uint64_t max_sides[MAX_DIMS];
    storage_kind storage;
    uint64_t chunk[MAX_DIMS];
    const array_seams *seams;    /* optional */
    uint64_t source_chunk_bytes; /* of the largest filtered chunk behind a virtual dataset, once checked */
    uint64_t source_bytes;       /* that a view reads for each element, if that is more than its size */
    filter_list filters;
    bool direct_chunks; /* our codecs can do all that its kind would do to a chunk */
    bool sparse;      /* when it is written, chunks of the fill value are left out, and zeros become holes */
    bool is_decoded;  /* its attributes no longer tell its packing and gaps, which are NaN or NaT */
    const char *fill; /* one element, or NULL for zeros */
    raw_file *file;
    uint64_t address; /* of contiguous data in that file, or NO_ADDRESS */
    /* Optional: makes the elements of a box, for an array that is computed and not stored. Thread-safe. */
    status (*compute)(const struct array *self, const box *part, char *data, chunk_space *space);
    const void *compute_context;
    /* Optional, without direct_chunks: turns plain elements into an encoded chunk, or leaves them. */
    status (*encode)(const struct array *self, const box *chunk, chunk_space *space,
                     struct array_block *item);
    void *encode_context;
    struct last_chunk *last_chunk; /* optional: see array_keep_last_chunk */
} array;

/* An array of the same elements and shape that is just bytes in a file. */
array array_as_bytes(const array *like, raw_file *file, uint64_t address);

/* Gives a layout another length along an axis. Its greatest length and its chunks follow. */
void array_resize(array *layout, int axis, uint64_t length);

/* The first place at or after this one where a chunk begins. It may lie past the end. */
uint64_t array_next_chunk(const array *data, int axis, uint64_t place);
static inline bool array_has_seams(const array *data, int axis) {
    return data->seams && data->seams->axis == axis && data->storage == STORAGE_CHUNKED;
}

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
    size_t size;              /* of a chunk */
    uint64_t address;         /* of a chunk that is in its file already, and has no `data`; else 0 */
    uint32_t skipped_filters; /* of a chunk; see filter_decode */
} array_block;

typedef struct array_kind {
    /* `data` holds a frame around the part. */
    status (*read)(const array *from, const box *part, const box *frame, char *data);
    /* Gives a chunk as it is stored, or a size of 0 to leave it to `read`. See filter_decode for `skipped`.
     */
    status (*fetch_chunk)(const array *from, const box *chunk, buffer *stored, size_t *size,
                          uint32_t *skipped);
    /* Says where a chunk without filters lies, or gives NO_ADDRESS. It may use `stored`. */
    status (*locate_chunk)(const array *from, const box *chunk, buffer *stored, raw_file *file,
                           uint64_t *address);
    /* Does raw_request for the chunks that are about to be fetched. It may use `stored`. */
    status (*request_chunks)(const array *from, const box *tiles, buffer *stored);
    status (*store)(const array *to, const array_block *item);
} array_kind;

typedef status (*block_sink)(void *context, const array_block *item);

/* Turns a part of a frame into records, compressing on this thread. In a chunked array the part
 * must be whole chunks, as far as the extent has them. */
status array_encode(const array *to, const box *part, const box *frame, const char *data, chunk_space *space,
                    block_sink sink, void *context);
status array_store(const array *to, const array_block *item);
/* Both of the above. */
status array_write(const array *to, const box *part, const box *frame, const char *data, chunk_space *space);
/* Fills all of `to` on this thread, in order. */
status array_copy(const array *from, const array *to);

#endif
