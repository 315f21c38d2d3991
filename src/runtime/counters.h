/* What this rank has done, for the report. All functions are thread-safe. */
#ifndef RUNTIME_COUNTERS_H
#define RUNTIME_COUNTERS_H

#include <stdint.h>

typedef enum counter {
    COUNTER_CPU_BATCHES,
    COUNTER_GPU_BATCHES,
    COUNTER_SMALL_FILES,
    COUNTER_HELPERS,
    COUNTER_HELPER_MEMORY, /* the sum of the helper processes' peaks, in bytes */
    COUNTER_BUSY_THREADS,  /* the most that had work at once */
    COUNTER_MPI_IO_FILES,
    COUNTER_ALONE_MICROSECONDS, /* for which one thread of the root rank worked, and all others waited */
    COUNTER_KINDS
} counter;

void counter_add(counter which, uint64_t amount);
/* Keeps the larger of the counter and the value. */
void counter_raise(counter which, uint64_t value);
uint64_t counter_value(counter which);

#endif
