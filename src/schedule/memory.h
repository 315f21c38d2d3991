/* The memory model: what a job's threads need, and so how many of them fit --memory. The sort, verify, the
 * helper processes and --dry-run all use it. Each pass, route and kind of sink adds its own needs. */
#ifndef SCHEDULE_MEMORY_H
#define SCHEDULE_MEMORY_H

#include "schedule/schedule.h"

/* A chunk is decoded whole, so a job on one thread may pass the budget by this much for its chunks. */
#define CHUNK_ALLOWANCE ((uint64_t)192 << 20)

/* In bytes. A thread keeps its buffers from pass to pass, so each is the most that any pass needs. */
typedef struct memory_needs {
    /* For each thread, the buffers of those names in thread_buffers. */
    uint64_t arena, workspace, spare;
    uint64_t chunk_arena; /* the arena of passes that only copy */
    uint64_t chunks, compressors, route;
    uint64_t gpu; /* for each thread, on the GPU */

    uint64_t shared; /* once for each rank */
} memory_needs;

/* Adds a call of the library on this many elements. */
void memory_need_arena(memory_needs *needs, uint64_t arena, uint64_t elements, uint64_t workspace);
/* Adds the room to decode or encode a chunk of this size. */
void memory_need_chunks(memory_needs *needs, uint64_t largest_chunk);

uint64_t memory_per_thread(const memory_needs *needs);
/* How many of the threads fit the budget, which may be none. */
int memory_fitting_threads(const memory_needs *needs, uint64_t budget, int threads);
/* STATUS_BAD_INPUT, with the --memory that would do, unless one thread can work. `what` names its batch. */
status memory_check(const memory_needs *needs, uint64_t budget, const char *what);

#endif
