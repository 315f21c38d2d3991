/* Doing one unit of a schedule: read, sort, write, journal. */
#ifndef PASS_UNIT_H
#define PASS_UNIT_H

#include "job/job.h"

/* The files that a rank has open for one kind of pass. */
typedef struct unit_files {
    const file_job *job;
    raw_file output, scratch;
    array *columns;        /* as the sort pass reads them */
    array *staged_targets; /* in the scratch file, where they have an address */
    array *direct_targets;
    journal *log;     /* NULL when the job keeps none */
    int sort_threads; /* for each worker, when there are too few batches to keep all threads busy */
} unit_files;

status unit_do(unit_files *files, uint64_t unit, thread_buffers *buffers);

#endif
