/* On the merged route, one thread of the leader builds the output from the pieces as they appear.
 * Every attempt starts that file anew: one that HDF5 had open at a kill cannot be trusted. */
#ifndef ROUTE_MERGED_H
#define ROUTE_MERGED_H

#include "job/job.h"

typedef struct merger {
    file_job *job;
    atomic_bool all_written; /* set once every rank has closed its pieces */
} merger;

/* A task's work, whose context is a merger. */
status merge_pieces(void *context, int member);

#endif
