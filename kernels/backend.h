/* What the public functions hand to a back end: a job that has been checked. */
#ifndef ROWSORT_BACKEND_H
#define ROWSORT_BACKEND_H

#include <stdbool.h>

#include "key_code.h"
#include "rowsort.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sort_key {
    const void *input;
    void *output;
    size_t width; /* bytes */
    key_rule rule;
    rowsort_type type;
    bool descending, nan_is_largest; /* as the caller gave them; the rule holds their effect */
} sort_key;

/* A back end sees only tasks that write something. For a sort or ranks, element_count is therefore not 0.
 * Quantiles of empty rows, padding and output_offsets are written even with no elements, and
 * output_offsets also with a k or row_count of 0. */
typedef struct sort_task {
    /* element_count is set for even rows too. threads and inner are at least 1, and with groups so is window.
     * With output_offsets, k is at most element_count. */
    rowsort_job job;
    sort_key keys[ROWSORT_MAX_KEYS];
    /* One key with an output, and no gaps, fields or indices: sort its exact codes. A key that lists only
     * NaNs as gaps is not lone, although its rule has no gap_count. */
    bool lone_key;
    size_t output_length; /* of each output row; 0 when offsets or output_offsets say where those lie */
    size_t output_count;  /* the elements that each output has room for */
} sort_task;

typedef struct sort_backend {
    rowsort_status (*check_device)(void);
    rowsort_status (*workspace_size)(const sort_task *task, size_t *size);
    rowsort_status (*method)(const sort_task *task, const char **name);
    /* The workspace is large enough and aligned to SORT_WORKSPACE_ALIGNMENT. */
    rowsort_status (*sort)(const sort_task *task);
    rowsort_status (*gather)(const sort_task *task);
} sort_backend;

#define SORT_WORKSPACE_ALIGNMENT 256

/* Internal names keep the prefix so that the static library cannot clash with its caller. */
extern const sort_backend rowsort_cpu_backend;
extern const sort_backend rowsort_cuda_backend;

/* The task's columns are its keys, and then its fields. */
static inline size_t column_count(const sort_task *task) {
    return task->job.key_count + task->job.field_count;
}

rowsort_field rowsort_task_column(const sort_task *task, size_t column);

/* The most elements that one place of a group brings. */
static inline size_t widest_window(const rowsort_job *job) {
    return job->window < job->row_length ? job->window : job->row_length;
}

/* Sets this thread's message and returns the status. */
rowsort_status rowsort_fail(rowsort_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif

#endif
