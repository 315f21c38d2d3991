/* One call of librowsort on buffers in one arena, on the CPU or the GPU. */
#ifndef BATCH_LIBRARY_H
#define BATCH_LIBRARY_H

#include "batch/buffers.h"
#include "task/task.h"

/* Byte ranges of the arena: [0, upload_end) goes up, and [download_begin, download_end) comes back. */
typedef struct gpu_traffic {
    size_t upload_end, download_begin, download_end;
} gpu_traffic;

typedef struct library_call {
    char *arena; /* where the job's buffers lie */
    gpu_traffic traffic;
    rowsort_job job;
    rowsort_key keys[ROWSORT_MAX_KEYS];
    uint64_t gaps[ROWSORT_MAX_KEYS][ROWSORT_MAX_GAPS];
    rowsort_field fields[]; /* or the quantiles, for a job that has no fields */
} library_call;

/* Starts an empty call in `space`, on an arena. With none, the call is only for measuring. */
status library_begin(buffer *space, char *arena, size_t most_fields, library_call **call);
/* `to` may be NULL. */
void library_add_key(library_call *call, const key *wanted, const char *from, char *to);
void library_add_field(library_call *call, const char *from, char *to, size_t size);
/* Each quantile counts as one of library_begin's fields. */
void library_ask_quantiles(library_call *call, const sort_task *task);

/* The host memory that the call needs beside the arena, with this many threads. */
status library_cpu_workspace(library_call *call, int threads, size_t *size);
/* Runs a call on the thread's own arena, on whichever device is to have it. */
status library_run(library_call *call, thread_buffers *buffers);
/* Runs a call that has its workspace, where its buffers lie. */
status library_run_in_place(const library_call *call, bool on_gpu, thread_buffers *buffers);

#endif
