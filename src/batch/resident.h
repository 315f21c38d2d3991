/* A resident batch: rows that are too large for a thread, and lie whole in a holding. Threads fill it a tile
 * at a time, one call of the library sorts it where it lies, and threads take the result out again.
 *
 * With several ranks, each holds a strip of the rows, and a tile's parts go to and come from their holders.
 * Example: two ranks sort an array of 3,650 x 360 x 720 along its first axis. They hold the strips
 * 3,650 x 180 x 720. Whichever of them decodes the chunk of one day keeps half of it, and sends the other
 * half. */
#ifndef BATCH_RESIDENT_H
#define BATCH_RESIDENT_H

#include "batch/batch.h"
#include "batch/holding.h"

typedef struct resident_batch {
    const sort_task *task;
    box area;        /* in the key, of all ranks together */
    int rank, ranks; /* that hold it; one rank may have it to itself */
    bool spans_nodes;
    int threads;
    holding held;
    size_t workspace_size; /* it follows the arrays */
    _Atomic uint64_t exchanged_bytes;
} resident_batch;

/* The axis along which ranks share the rows, or -1 if there are too few for that many. */
int resident_strip_axis(const sort_task *task, int ranks);
/* The strip that one rank holds. The last is the largest, since the first ranks get any tiles that are left
 * over. */
box resident_strip(const sort_task *task, const box *area, int rank, int ranks);
/* What holding and sorting a strip takes in that place. On the GPU, that must have started. */
status resident_measure(const sort_task *task, const box *strip, waiting_place place, int threads,
                        uint64_t *bytes);

/* The caller sets the members up to `threads`. */
status resident_create(resident_batch *batch, waiting_place place);

/* Reads a box of the key's places from one column, and the keys that come from it. */
status resident_load(resident_batch *batch, size_t c, const box *part, thread_buffers *buffers);
/* The arena that this takes for each place. */
size_t resident_load_bytes(const sort_task *task, size_t c);
status resident_sort(resident_batch *batch, thread_buffers *buffers);

/* These number what can be taken out, after the columns. */
#define RESIDENT_INDICES(task) ((task)->column_count)
#define RESIDENT_RESULTS(task) ((task)->column_count + 1)
size_t resident_item_size(const sort_task *task, size_t number);
/* Copies a box of the sorted places of one of those. */
status resident_unload(resident_batch *batch, size_t number, const box *part, char *items);

#endif
