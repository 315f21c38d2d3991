/* One thread's buffers, and sorting a batch in them. */
#ifndef BATCH_BUFFERS_H
#define BATCH_BUFFERS_H

#include "batch/gpu.h"
#include "store/piece.h"
#include "schedule/schedule.h"

#define METHOD_SIZE 16

/* Zero it to start. It may serve one job after another. */
typedef struct thread_buffers {
    char *arena; /* what the library sorts; the GPU gets a copy */
    size_t arena_size;
    bool shares_arena; /* with another process, as a mapping of arena_file */
    int arena_file;
    buffer spare;     /* one dataset's part of a batch, while its order of elements changes */
    buffer workspace; /* the CPU back end's */
    buffer description;
    chunk_space chunks;
    piece packed;
    gpu_stream *stream;
    status (*relay)(const void *description, size_t size); /* in a helper, its way to the GPU */
    char method[METHOD_SIZE];                              /* how the library last sorted */
} thread_buffers;

status buffers_reserve(thread_buffers *buffers, size_t arena_size);
/* Until the worker is freed, its arenas, of up to this size, can be mapped by another process. */
status buffers_share_arena(thread_buffers *buffers, uint64_t largest);
void buffers_note_method(thread_buffers *buffers, const char *method);
void buffers_free(thread_buffers *buffers);

/* Where a batch lies in the arena, in this order. Each array is row after row. */
typedef struct arena_map {
    uint64_t elements, rows;
    size_t keys[ROWSORT_MAX_KEYS]; /* each key as the library reads it; the offsets are at 0 */
    size_t columns, indices, end;
} arena_map;

arena_map arena_lay_out(const sort_plan *plan, uint64_t elements, uint64_t rows);
size_t arena_column_size(const sort_plan *plan, const arena_map *map, size_t c);

/* Whether any dataset needs the spare buffer. */
bool batch_needs_spare(const sort_plan *plan);
/* Reads the rows from `sources`, which has an array for each column. */
status batch_load(const sort_plan *plan, const batch_extent *rows, const array *sources, const arena_map *map,
                  thread_buffers *buffers);
/* The bounds of uneven rows, counted from the batch's first element: one more than the rows. */
status batch_read_bounds(const selection *offsets, const batch_extent *rows, uint64_t first_element, int64_t *bounds,
                         buffer *stored, chunk_space *chunks);
/* Gives a target's elements as the output stores them, for all of rows->out. */
status batch_arrange(const sort_plan *plan, const batch_extent *rows, size_t target, const char *sorted, thread_buffers *buffers,
                     const char **arranged);

/* Whether the library reads the key straight from its column. */
bool key_is_plain(const sort_plan *plan, const key *wanted);
size_t key_library_size(const key *wanted);
status batch_sort(const sort_plan *plan, const arena_map *map, bool on_gpu, int threads, thread_buffers *buffers);
/* Sorts on the GPU what a helper's `relay` was given. */
status batch_sort_relayed(void *received, thread_buffers *buffers);
status batch_cpu_workspace(const sort_plan *plan, const arena_map *map, thread_buffers *buffers, size_t *size);

#endif
