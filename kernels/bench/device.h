/* What the benchmark needs from the device that it times. */
#ifndef ROWSORT_BENCH_DEVICE_H
#define ROWSORT_BENCH_DEVICE_H

#include "trial.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_REPEATS = 1000 };

/* Given no workspace, sets the size that it needs; given one, runs. Returns NULL, or why it failed. */
typedef const char *contestant_function(const trial *sort, void *workspace, size_t *workspace_size);

typedef struct contestant {
    const char *name;
    contestant_function *run;
    bool (*is_right)(const trial *sort);
} contestant;

typedef struct bench_device {
    rowsort_device kind;
    const char *(*name)(void);
    /* Why an earlier call failed, or NULL. After a failure, results mean nothing. */
    const char *(*failure)(void);
    void *(*allocate)(size_t size); /* NULL if there is no room */
    void (*release)(void *memory);
    void (*copy)(void *target, const void *source, size_t size); /* either may be host memory */
    void (*fill)(void *target, int byte, size_t size);
    void (*generate)(const trial *sort);
    bool (*is_sorted)(const trial *sort);
    bool (*is_copied)(const trial *sort);
    bool (*has_right_results)(const trial *sort);
    /* Marks 0 to MAX_REPEATS note the time at which the work queued before them ends. */
    void (*mark)(int number);
    double (*seconds_until_next_mark)(int number);
} bench_device;

extern const bench_device cpu_device;

#if ROWSORT_HAS_CUDA
extern const bench_device gpu_device;

/* The peers sort int32 and int64 keys, ascending; those that work per row need even rows, and Thrust takes
 * only int32 keys alone. */
contestant_function cub_segmented_sort, cub_segmented_radix_sort, cub_radix_sort_per_row, thrust_sort_per_row;

/* These take the int32 keys and their columns as two fields, either apart or from the records. */
contestant_function update_fields, update_records, sort_fields, sort_records;
void make_records(const trial *sort);
bool is_updated(const trial *sort);
#endif

/* The library's whole sort. */
contestant_function sort_rows;

/* Sizes or runs a job as a contestant does. */
const char *run_job(rowsort_job *job, void *workspace, size_t *workspace_size);

/* The job that sorts the trial's input into its output and indices. It points to `key`, which this fills. */
rowsort_job job_for(const trial *sort, rowsort_key *key);

#ifdef __cplusplus
}
#endif

#endif
