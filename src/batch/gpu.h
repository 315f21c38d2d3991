/* This rank's GPU. gpu_cuda.c implements this, or gpu_absent.c in a build without CUDA. */
#ifndef BATCH_GPU_H
#define BATCH_GPU_H

#include <sched.h>

#include "base/status.h"
#include "rowsort.h"

typedef struct gpu_facts {
    bool usable;
    bool present; /* though perhaps not usable */
    char why_not[512];
    int index, visible; /* this GPU's number, and how many the process sees */
    uint64_t free_memory;
    char name[256], uuid[48];
    cpu_set_t near_cpus; /* empty when unknown */
} gpu_facts;

const char *gpu_toolkit_version(void);

/* Call it before any other thread exists, if CUDA may be started later. */
void gpu_prepare(void);
/* gpu_choice.h explains positions. */
void gpu_set_position(int position);
/* Starts CUDA, or waits for the start. Thread-safe, but MPI must have started: CUDA reads the environment,
 * which MPI_Init reallocates. */
const gpu_facts *gpu_await(void);

/* One thread's stream, and its copy on the device of a host arena. */
typedef struct gpu_stream gpu_stream;

/* Makes the stream if *stream is NULL. The arena must stay until the stream is freed. */
status gpu_stream_open(gpu_stream **stream, char *arena, size_t size, char **mirror);
void gpu_stream_free(gpu_stream **owner);

/* Byte ranges of the arena: [0, upload_end) goes up, and [download_begin, download_end) comes back. */
typedef struct gpu_traffic {
    size_t upload_end, download_begin, download_end;
} gpu_traffic;

/* Runs a job whose buffers lie in the mirror, and waits for it. */
status gpu_sort(gpu_stream *stream, rowsort_job *job, const gpu_traffic *traffic);

#endif
