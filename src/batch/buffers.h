/* The buffers that one thread works in. */
#ifndef BATCH_BUFFERS_H
#define BATCH_BUFFERS_H

#include "batch/gpu.h"
#include "runtime/ranks.h"
#include "store/piece.h"

#define METHOD_SIZE 16

/* Zero it to start. It may serve one job after another. */
typedef struct thread_buffers {
    char *arena; /* holds all that the library reads and writes; the GPU gets a copy */
    size_t arena_size;
    bool shares_arena; /* with another process, as a mapping of arena_file */
    int arena_file;
    buffer spare;     /* for data on its way into or out of the arena */
    buffer workspace; /* the CPU back end's */
    buffer library_call;
    chunk_space chunks;
    piece packed;

    int batch_threads; /* that read, sort and write a batch: several when there are fewer batches than threads
                        */
    uint64_t gpu_claim; /* see device_for_batch */
    bool used_gpu;
    gpu_stream *stream;
    status (*relay)(const void *call, size_t size); /* in a helper process, its way to the rank's GPU */
    char method[METHOD_SIZE];                       /* how the library last sorted */
} thread_buffers;

/* The ranks, threads and memory that work on one job. */
typedef struct job_resources {
    const rank_group *ranks;
    int threads;             /* of this rank */
    thread_buffers *buffers; /* one for each thread */
    uint64_t memory;         /* the budget of each rank */
} job_resources;

status buffers_reserve(thread_buffers *buffers, size_t arena_size);
/* Until the buffers are freed, another process can map their arenas, of up to this size. */
status buffers_share_arena(thread_buffers *buffers, uint64_t largest);
void buffers_note_method(thread_buffers *buffers, const char *method);
void buffers_free(thread_buffers *buffers);
/* Frees every thread's buffers, since the next work may share the memory out differently. A thread that sorts
 * small files keeps its own. */
void resources_free_buffers(const job_resources *resources);

#endif
