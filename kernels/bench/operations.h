/* The table of top-k, quantiles, ranks and rows along the first axis. */
#ifndef ROWSORT_BENCH_OPERATIONS_H
#define ROWSORT_BENCH_OPERATIONS_H

#include "measure.h"

/* Times those of the shapes that are not plain sorts, if there are any. */
void print_operations(benchmark *bench, const shape_list *shapes, rowsort_type type, key_pattern pattern);

#endif
