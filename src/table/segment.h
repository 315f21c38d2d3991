/* Writes one sorted row of a segment, with its samples. */
#ifndef TABLE_SEGMENT_H
#define TABLE_SEGMENT_H

#include "table/order.h"
#include "table/store.h"

/* A sorted row that is in a thread's arena. */
typedef struct segment_source {
    const key_order *order;
    sorted_row row;
    /* Writes `count` whole records, from the row's place `first` on. */
    void (*gather)(const struct segment_source *self, uint64_t first, uint64_t count, char *records);
    const void *context;
} segment_source;

/* `space` has segment_write_bytes. */
status segment_write(run_store *store, int level, const segment_lists *lists, const segment_source *source,
                     const char *arena, char *space);
size_t segment_write_bytes(const sort_task *task, const long_row_set *set);

/* Its parts. `make` writes `count` entries of the list, from entry `first` on. */
typedef void (*entry_maker)(const void *context, uint64_t first, uint64_t count, char *entries);
status segment_write_blocks(run_store *store, int level, const block_range *blocks, entry_maker make,
                            const void *context, char *space);
/* Sets key k's codes in `count` samples, from that key's values as the library reads them. */
void segment_code_samples(const sort_task *task, size_t k, const char *values, uint64_t count,
                          uint64_t *samples);

#endif
