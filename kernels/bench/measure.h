/* Sets trials up, times contestants on them, and records the results. */
#ifndef ROWSORT_BENCH_MEASURE_H
#define ROWSORT_BENCH_MEASURE_H

#include <stdio.h>

#include "device.h"
#include "options.h"

typedef struct benchmark {
    const bench_options *options;
    const bench_device *device;
    FILE *json; /* may be NULL */
    size_t result_count;
    size_t wrong_count;
    const char *failure; /* once set, nothing more is run */
} benchmark;

/* Allocates the trial's buffers and draws its keys. The output has room for records. Returns false if the
 * benchmark has failed; the trial must be closed in either case. */
bool open_trial(benchmark *bench, const shape *rows, rowsort_type type, key_pattern pattern, trial *sort);
/* Takes a trial whose rows have been sorted on to the shape's operation. Returns false as open_trial does. */
bool add_operation(benchmark *bench, const shape *rows, trial *sort);
void close_trial(const benchmark *bench, const trial *sort);

/* The median seconds of one run, or NAN if it failed or its result was wrong. */
double measure(benchmark *bench, const shape *rows, const trial *sort, contestant who);

/* Measures, and prints a cell of a table. Returns whether the result was right. */
bool print_rate(benchmark *bench, const shape *rows, const trial *sort, contestant who);

/* Which of the library's methods sorts the trial. */
const char *method_of(const trial *sort);

#endif
