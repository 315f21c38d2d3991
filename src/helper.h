/* A process that sorts small files for one of a rank's threads.
 *
 * HDF5 serves one thread of a process at a time, and takes longer to open a small file than the sort takes.
 * A helper has an HDF5 of its own. It starts neither MPI nor CUDA: the thread sorts its batches on the GPU,
 * from an arena that the two share. command_helper.c is the helper's side. */
#ifndef SRC_HELPER_H
#define SRC_HELPER_H

#include "job.h"

/* A helper's arguments: this name, the settings, and then the rank's own. */
#define HELPER_NAME "rowsort-helper"
/* The descriptors of its socket and of the arena, which is -1 on the CPU, and its memory budget. */
#define HELPER_SETTINGS "%d %d %" PRIu64

typedef struct helper {
    pid_t pid; /* 0 when there is none, and the thread must do the work itself */
    int socket;
    runner *process;
    worker *hand;
    buffer received;
} helper;

/* The helper does not outlive the calling thread. Where none can be had, this gives none. */
helper helper_start(runner *process, worker *hand, uint64_t memory);
/* Does what job_run(work, job_sort) does, in the helper if there is one. */
status helper_sort(helper *aide, job *work);
void helper_end(helper *aide);

#endif
