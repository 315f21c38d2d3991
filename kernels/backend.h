/* What the public functions hand to a back end: a job that has been checked and brought up to date. */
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
} sort_key;

typedef struct sort_task {
    rowsort_job job; /* element_count is set for even rows too, and is not 0; threads is at least 1 */
    sort_key keys[ROWSORT_MAX_KEYS];
    bool lone_key; /* one key with an output, and no gaps, fields or indices: sort its exact codes */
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

/* The caller's array may hold structs of another release's size, so read its items through this. */
rowsort_field rowsort_task_field(const sort_task *task, size_t index);

/* Sets this thread's message and returns the status. */
rowsort_status rowsort_fail(rowsort_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif

#endif
