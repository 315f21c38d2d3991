/* Consecutive rows that are sorted together, and the routines that sort them. */
#ifndef ROWSORT_CPU_BATCH_H
#define ROWSORT_CPU_BATCH_H

#include "backend.h"

/* Either at most BATCH_CAPACITY elements, or a single row. */
typedef struct row_batch {
    const sort_task *task;
    size_t first_row, end_row;
    size_t first; /* its first element */
    size_t count;
    size_t longest;
    size_t threads;

    /* Workspace for `count` elements. A lone key has only words, and only if it is narrower than one. */
    void *words;
    void *scratch;        /* holds the first key, or a slice of a column that is moved in place */
    uint16_t *row_starts; /* with ROW_STARTS_SLACK to spare; NULL for a single row */
} row_batch;

enum { ROW_STARTS_SLACK = 32 };

static inline size_t row_start(const rowsort_job *job, size_t row) {
    return job->offsets != NULL ? (size_t)job->offsets[row] : row * job->row_length;
}

static inline size_t row_length(const rowsort_job *job, size_t row) {
    return job->offsets != NULL ? (size_t)(job->offsets[row + 1] - job->offsets[row]) : job->row_length;
}

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

typedef void batch_sort(const row_batch *batch);

/* lone.c and stable.c are compiled once for each method and word size. */
#define DECLARE_BATCH_SORTS(method)                                                                          \
    batch_sort rowsort_cpu_lone_##method##_32, rowsort_cpu_lone_##method##_64,                               \
        rowsort_cpu_stable_##method##_32, rowsort_cpu_stable_##method##_64

DECLARE_BATCH_SORTS(avx512);
DECLARE_BATCH_SORTS(avx2);
DECLARE_BATCH_SORTS(portable);

#endif
