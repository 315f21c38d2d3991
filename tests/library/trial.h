/* One run of a case: its buffers and its job. */
#ifndef ROWSORT_TESTS_TRIAL_H
#define ROWSORT_TESTS_TRIAL_H

#include "cases.h"

/* A key or a field. In place, or with no output, it has only an input. */
typedef struct column {
    mirror input;
    mirror output;
    size_t element_size;
    output_place place;
} column;

typedef struct trial {
    const test_device *device;
    const test_case *sort;
    uint64_t random;
    bool aligned; /* as allocated, and unguarded, so that a sanitizer sees even a stray read */
    size_t element_count, output_count;
    mirror offsets; /* also for even rows, where the library does not get it */
    mirror group_offsets, group_places;
    mirror output_offsets;
    mirror indices;
    mirror results;
    mirror workspace;
    column columns[ROWSORT_MAX_KEYS + MOST_CASE_FIELDS];
    uint64_t gaps[ROWSORT_MAX_KEYS][ROWSORT_MAX_GAPS];
    rowsort_key keys[ROWSORT_MAX_KEYS];
    rowsort_field fields[MOST_CASE_FIELDS];
    double *quantiles;
    rowsort_job job;
} trial;

static inline size_t column_count(const trial *run) {
    return run->sort->key_count + run->sort->field_count;
}

static inline size_t row_start(const trial *run, size_t row) {
    return load_bits(run->offsets.host, sizeof(int64_t), row);
}

static inline size_t quantiles_per_row(const test_case *sort) {
    return sort->quantile_count * (sort->group_count != 0 ? sort->group_count : 1);
}

/* Turns the host's side of every buffer into what the device's side should become. */
void expect_result(trial *run);

#endif
