/* Runs an array's filters on a chunk. */
#ifndef ARRAY_FILTER_H
#define ARRAY_FILTER_H

#include "base/codec.h"
#include "base/pool.h"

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

status filter_list_copy(pool *owner, const filter_list *from, filter_list *to);

/* One thread's room for chunks. Zero it to start. */
typedef struct chunk_space {
    buffer front, back; /* the chunk is in front, before and after each function below */
    codec_state codecs;
} chunk_space;

void chunk_space_free(chunk_space *space);
/* Both need a codec for every filter. A set bit of `skipped` names a filter that the writer left out. */
status filter_encode(const filter_list *list, chunk_space *space, size_t chunk_bytes, size_t *stored_size);
status filter_decode(const filter_list *list, chunk_space *space, size_t stored_size, uint32_t skipped,
                     size_t chunk_bytes);

#endif
