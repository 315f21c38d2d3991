/* Reads a batch of whole rows into a thread's arena, and sorts it there. */
#ifndef BATCH_BATCH_H
#define BATCH_BATCH_H

#include "batch/library.h"
#include "schedule/memory.h"

/* The library and the GPU's copies are fastest on arrays that start at a multiple of this. */
#define ARENA_ALIGNMENT 256

/* Where a batch lies in the arena, as byte offsets in rising order. Every array keeps the file's order of
 * elements. The bounds of uneven rows, or the groups of even ones, are at 0. */
typedef struct arena_map {
    uint64_t elements, rows, kept; /* `kept` counts the places in the output */
    uint64_t skipped_rows; /* 1 if the first row is just the offsets' leading 0, and gets no output row */
    size_t keys[ROWSORT_MAX_KEYS]; /* each key as the library reads it */
    size_t columns, columns_end;
    size_t sorted_columns; /* the same as `columns`, unless the rows change their length */
    size_t indices, results, kept_bounds, end;
} arena_map;

/* The offset of column c among columns of `count` items each. One past the last column gives their size. */
size_t arena_column_offset(const sort_task *task, uint64_t count, size_t c);

arena_map batch_lay_out(const sort_task *task, uint64_t elements, uint64_t rows, uint64_t kept);
/* Fills in a call on an arena with that map. Even rows have this `length`, and their elements are `inner`
 * apart. */
void batch_describe(const sort_task *task, const arena_map *map, uint64_t length, uint64_t inner,
                    library_call *call);

/* A batch whose columns and indices are in the arena, in their output order and with the shape rows.out. */
typedef struct sorted_batch {
    const sort_task *task;
    batch_extent rows;
    arena_map map;
    thread_buffers *buffers;
} sorted_batch;

char *batch_column(const sorted_batch *batch, size_t c);
char *batch_indices(const sorted_batch *batch);
/* Its quantiles or ranks, in which case it has no sorted columns. */
char *batch_results(const sorted_batch *batch);
rowsort_type batch_result_type(const sort_task *task);
/* Refuses exact quantiles of a row whose values are all masked, since no number says so. */
status batch_check_quantiles(const sorted_batch *batch);

/* For --pad. A block is all of rows.out from the rows' axis on: one row, or several that are interleaved. Its
 * real places come first, and the added ones follow. */
uint64_t batch_block_count(const sorted_batch *batch);
uint64_t batch_real_places(const sorted_batch *batch, uint64_t block);
/* Turns blocks of only real places, one after the other, into whole blocks. */
void batch_pad(const sorted_batch *batch);

status batch_sort(const sort_task *task, const batch_extent *rows, thread_buffers *buffers,
                  sorted_batch *sorted);
/* Adds what one thread needs to sort the schedule's largest batch. */
status batch_memory(const sort_task *task, const sort_schedule *schedule, int batch_threads,
                    memory_needs *needs);

/* The bounds of uneven rows, counted from the batch's first element: one more than the rows. */
status batch_read_bounds(const selection *offsets, const batch_extent *rows, uint64_t first_element,
                         int64_t *bounds, buffer *stored, chunk_space *chunks);

#endif
