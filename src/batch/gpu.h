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

/* All of these are thread-safe, and wait for their work. */
status gpu_allocate(size_t size, char **memory);
void gpu_free(char *memory);
/* Makes copies from and to this memory faster, if it can. */
bool gpu_pin(char *memory, size_t size);
void gpu_unpin(char *memory);

/* Lines of equal width, at equal steps on both sides. */
typedef struct gpu_lines {
    char *on_gpu, *on_host;
    size_t gpu_stride, host_stride, width, count;
} gpu_lines;

status gpu_copy(const gpu_lines *lines, bool to_gpu);

/* For a job whose buffers lie on the GPU. */
status gpu_workspace_size(const rowsort_job *job, size_t *size);
status gpu_sort(const rowsort_job *job, const char **method);

#endif
