/* A job with several outputs: --split, or --concat with one for each input. target/division.h says how its
 * result is cut.
 *
 * It is one job, with its steps and its journal in one partial folder. Each output is laid out in a partial
 * folder of its own, where the passes write it, and waits there until all are whole and checked. A manifest
 * then records that they are getting their names. */
#ifndef JOB_PARTS_H
#define JOB_PARTS_H

#include "job/job.h"
#include "job/manifest.h"
#include "route/divided.h"

typedef struct parts_run {
    file_job *whole;
    const rank_group *ranks;
    const char *work_name; /* after which the job's own partial folder is named */
    manifest record;       /* it lists the outputs */
    bool *settled;         /* for each output: it needs no work and no renaming */
    bool has_begun;        /* their folders may hold this run's work */
    folder_hold place;     /* of one output's folder at a time */
    divided_output sink;
} parts_run;

/* Stands for one output. It is planned and laid out, but never run. */
file_job parts_job(parts_run *run, size_t number);
/* Frees that, and passes the outcome on. */
status parts_end_job(file_job *part, status outcome);
/* False for an input of --concat that lacks the key's group. */
bool part_has_records(const parts_run *run, size_t number);
/* Not collective: the plan that lays the output out. See division_fit_plan for `own`. */
status parts_plan(parts_run *run, file_job *part, size_t **own);
/* Not collective: takes the output's folder. */
status parts_take_folder(const parts_run *run, file_job *part);

/* The rest are collective, unless they are for the root rank. In the order of a job's life: */

/* Plans the whole, finds whatever would be refused, and sets result.skipped if an earlier run did the work.
 */
status parts_check(parts_run *run);
/* Finds the bounds and the storage of each part, once the steps have run. */
status parts_divide(parts_run *run);
/* For the root rank: takes over the outputs of a stopped run. STATUS_DAMAGED if one is not as it was laid
 * out. */
status parts_restore(parts_run *run);
status parts_lay_out(parts_run *run);
/* Gives all ranks the files and the addresses that they write. */
status parts_share_files(parts_run *run);
/* As nodes_publish. */
status parts_publish(parts_run *run);
/* `job` is the whole, or one of its matches. */
status parts_verify(parts_run *run, const file_job *job, const verification *check);
status parts_commit(parts_run *run);

#endif
