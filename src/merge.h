/* On the merged route, one thread of the leader builds the output from the pieces as they appear.
 * Every attempt starts that file anew: one that HDF5 had open at a kill cannot be trusted. */
#ifndef SRC_MERGE_H
#define SRC_MERGE_H

#include "job.h"

typedef struct merger {
    job *work;
    atomic_bool all_written; /* set once every rank has closed its pieces */
} merger;

/* A task's work, whose context is a merger. */
status merge_pieces(void *context, int member);

#endif
