/* The cores and memory that this rank may use. */
#ifndef RUNTIME_RESOURCES_H
#define RUNTIME_RESOURCES_H

#include <sched.h>

#include "runtime/ranks.h"

typedef struct resources {
    int threads;
    uint64_t memory;
    bool starved; /* mpirun bound this rank to one core while others idle */
} resources;

/* Collective. Finds the default for each of `threads` and `memory` that is 0. */
resources resources_find(const rank_group *world, uint64_t threads, uint64_t memory);
/* Reads a list like "0-3,8" from a file. The set is empty when there is none. */
void read_cpu_list(const char *path, cpu_set_t *cpus);
/* Keeps this thread on those of its cores that are `near`, if they are enough for all the threads. */
void stay_near(const cpu_set_t *near, int threads);
/* All that the ranks on this node and their page cache may fill. */
uint64_t node_memory_bytes(void);
uint64_t peak_memory_bytes(void);
/* The peak without the libraries, which a helper shares with its rank. */
uint64_t peak_own_memory_bytes(void);

#endif
