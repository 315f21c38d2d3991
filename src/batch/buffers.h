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
    bool pinned, tried_pinning;
    buffer spare;     /* for data on its way into or out of the arena */
    buffer workspace; /* the CPU back end's */
    buffer library_call;
    chunk_space chunks;
    piece packed;

    int batch_threads; /* that read, sort and write a batch: several when there are fewer batches than threads
                        */
    uint64_t gpu_claim; /* see device_for_batch */
    bool used_gpu;
    char *mirror; /* on the GPU: a copy of the arena, and then the library's workspace */
    size_t mirror_size;
    char method[METHOD_SIZE]; /* how the library last sorted */
} thread_buffers;

/* The ranks, threads and memory that work on one job. */
typedef struct job_resources {
    const rank_group *ranks;
    int threads;               /* of this rank */
    thread_buffers *buffers;   /* one for each thread */
    uint64_t memory;           /* the budget of each rank */
    uint64_t gpu_memory;       /* what each rank may keep on its GPU, once the job has asked */
    const char *local_scratch; /* --scratch, if each node has that folder for itself */
} job_resources;

status buffers_reserve(thread_buffers *buffers, size_t arena_size);
/* Readies the arena for copies from and to the GPU. */
void buffers_pin(thread_buffers *buffers);
status buffers_reserve_mirror(thread_buffers *buffers, size_t size);
void buffers_note_method(thread_buffers *buffers, const char *method);
void buffers_free(thread_buffers *buffers);
/* Frees every thread's buffers, since the next work may share the memory out differently. A thread that sorts
 * small files keeps its own. */
void resources_free_buffers(const job_resources *resources);

#endif
