/* A stable sort of items of any size, on one thread and in bounded memory. Steps move only items of one
 * size. Long strings would have to go through their files in blocks, which is slower than this.
 *
 * Items collect in memory. Whenever that is full, librowsort orders them by 64-bit codes, and they go to a
 * temporary file as a run. The runs are then merged, in several rounds if there are too many to read at once.
 */
#ifndef RECORDS_SORTER_H
#define RECORDS_SORTER_H

#include "base/raw_file.h"

/* Set the first three members and zero the rest. */
typedef struct item_sorter {
    bool by_bytes;      /* as memcmp orders them, a prefix first; otherwise by their numbers */
    uint64_t memory;    /* it takes more only to hold two items */
    const char *folder; /* for the temporary file */

    pool handles;
    buffer items, offsets;
    size_t items_size, item_count, largest_item;
    raw_file file;
    uint64_t file_size;
    struct sorted_run *runs;
    size_t run_count;
} item_sorter;

status sorter_add(item_sorter *sorter, uint64_t number, const char *bytes, size_t size);
/* Visits all items in order, once. */
typedef status (*item_visitor)(void *context, uint64_t number, const char *bytes, size_t size);
status sorter_drain(item_sorter *sorter, item_visitor visit, void *context);
void sorter_free(item_sorter *sorter);

#endif
