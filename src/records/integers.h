/* Reading the integers that the steps keep: native int32 or int64. */
#ifndef RECORDS_INTEGERS_H
#define RECORDS_INTEGERS_H

#include "hdf5/array.h"

static inline int64_t integer_at(const char *integers, size_t size, uint64_t n) {
    int32_t narrow;
    int64_t wide;
    if (size == sizeof narrow)
        return memcpy(&narrow, integers + n * size, sizeof narrow), narrow;
    return memcpy(&wide, integers + n * size, sizeof wide), wide;
}

/* Reads elements by their row-major numbers. */
status integers_read(const array *from, uint64_t first, uint64_t count, char *data);

enum { CACHED_INTEGERS = 1024, CACHED_BLOCKS = 64 };

/* Looks up elements by their row-major numbers, and keeps a few blocks of them. One thread uses it. */
typedef struct integer_cache {
    const array *from;
    uint64_t tags[CACHED_BLOCKS]; /* the number of each slot's block, plus 1 */
    buffer blocks;
} integer_cache;

void integer_cache_free(integer_cache *cache);
#define SCOPED_INTEGER_CACHE(name, array)                                                                    \
    __attribute__((cleanup(integer_cache_free))) integer_cache name = {.from = (array)}

status integer_cache_get(integer_cache *cache, uint64_t n, uint64_t *value);
/* Among `rows` uneven rows with these bounds, finds the one that holds an element. */
status integer_cache_find_row(integer_cache *bounds, uint64_t rows, uint64_t element, uint64_t *row);

#endif
