/* Fork and join. */
#ifndef ROWSORT_CPU_PARALLEL_H
#define ROWSORT_CPU_PARALLEL_H

#include <stddef.h>

#include "tuning.h"

/* Calls run(context, part) for each part below count, each on its own thread, and waits for them all.
 * The caller's thread takes the first part, and any whose thread cannot start. */
void rowsort_cpu_run_parts(size_t count, void (*run)(void *context, size_t part), void *context);

/* How many of the allowed threads are worth starting; at least 1. */
static inline size_t threads_for(size_t element_count, size_t allowed) {
    const size_t worthwhile = element_count / ELEMENTS_PER_THREAD;
    return worthwhile <= 1 || allowed <= 1 ? 1 : worthwhile < allowed ? worthwhile : allowed;
}

/* Where a part begins when `total` things are dealt out evenly. */
static inline size_t part_start(size_t total, size_t part, size_t part_count) {
    return total / part_count * part + total % part_count * part / part_count;
}

#endif
