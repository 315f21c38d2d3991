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
size_t segment_write_bytes(const sort_plan *plan, const long_row_set *set);

#endif
