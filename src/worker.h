/* One thread's buffers, and sorting a batch in them. */
#ifndef SRC_WORKER_H
#define SRC_WORKER_H

#include "gpu.h"
#include "piece.h"
#include "schedule.h"

#define METHOD_SIZE 16

/* Zero it to start. It may serve one job after another. */
typedef struct worker {
    char *arena; /* what the library sorts; the GPU gets a copy */
    size_t arena_size;
    bool shares_arena; /* with another process, as a mapping of arena_file */
    int arena_file;
    buffer spare;     /* one dataset's part of a batch, while its order of elements changes */
    buffer workspace; /* the CPU back end's */
    buffer description;
    chunk_space chunks;
    piece packed;
    gpu_lane *lane;
    status (*relay)(const void *description, size_t size); /* in a helper, its way to the GPU */
    char method[METHOD_SIZE];                              /* how the library last sorted */
} worker;

status worker_reserve(worker *hand, size_t arena_size);
/* Until the worker is freed, its arenas, of up to this size, can be mapped by another process. */
status worker_share_arena(worker *hand, uint64_t largest);
void worker_note_method(worker *hand, const char *method);
void worker_free(worker *hand);

/* Where a batch lies in the arena, in this order. Each array is row after row. */
typedef struct arena_map {
    uint64_t elements, rows;
    size_t keys[ROWSORT_MAX_KEYS]; /* each key as the library reads it; the offsets are at 0 */
    size_t columns, indices, end;
} arena_map;

arena_map arena_lay_out(const plan *steps, uint64_t elements, uint64_t rows);
size_t arena_column_size(const plan *steps, const arena_map *map, size_t c);

/* Whether any dataset needs the spare buffer. */
bool batch_needs_spare(const plan *steps);
/* Reads the rows from `sources`, which has an array for each column. */
status batch_load(const plan *steps, const batch *rows, const array *sources, const arena_map *map,
                  worker *hand);
/* The bounds of uneven rows, counted from the batch's first element: one more than the rows. */
status batch_read_bounds(const selection *offsets, const batch *rows, uint64_t first_element, int64_t *bounds,
                         buffer *stored, chunk_space *chunks);
/* Gives a target's elements as the output stores them, for all of rows->out. */
status batch_arrange(const plan *steps, const batch *rows, size_t target, const char *sorted, worker *hand,
                     const char **arranged);

/* Whether the library reads the key straight from its column. */
bool key_is_plain(const plan *steps, const key *wanted);
size_t key_library_size(const key *wanted);
status batch_sort(const plan *steps, const arena_map *map, bool on_gpu, int threads, worker *hand);
/* Sorts on the GPU what a helper's `relay` was given. */
status batch_sort_relayed(void *received, worker *hand);
status batch_cpu_workspace(const plan *steps, const arena_map *map, worker *hand, size_t *size);

#endif
