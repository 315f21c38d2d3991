/* A process that sorts small files for one of a rank's threads.
 *
 * HDF5 serves one thread of a process at a time, and takes longer to open a small file than the sort takes.
 * A helper has an HDF5 of its own, and a file that crashes it stops no other. It starts neither MPI nor CUDA:
 * the thread sorts its batches on the GPU, from an arena that the two share. server.c is the helper's
 * side. */
#ifndef HELPER_CLIENT_H
#define HELPER_CLIENT_H

#include "helper/protocol.h"
#include "job/job.h"

/* Zero it to start. The process does not outlive the thread that uses this. */
typedef struct helper_process {
    pid_t pid; /* 0 while there is none */
    bool unavailable;
    int socket;
    process_state *process;
    thread_buffers *buffers;
    buffer received;
    helper_totals counted;   /* what the rank has already added to its own */
    const char *last_output; /* whose emptied work folder the helper keeps for the next */
} helper_process;

/* Sorts and finishes the job: in the helper, or on this thread where none can be had. Every job has the same
 * process, buffers and memory. */
status helper_sort(helper_process *helper, file_job *job);
void helper_end(helper_process *helper);

#endif
