/* --concat with an output for each input. One job sorts the joined datasets into a file in a work folder.
 * Then a job for each input builds that input's output, copying its stretch of the sorted data. Those outputs
 * wait in their partial folders until all are whole and checked, and only then get their names. */
#ifndef JOB_PARTS_H
#define JOB_PARTS_H

#include "job/job.h"
#include "job/manifest.h"

typedef struct parts_run {
    file_job *whole; /* plans all the inputs as one, and holds the result for the report */
    const rank_group *ranks;
    const text_list *outputs;
    manifest record;
    bool resumed;
    bool *settled; /* for each input: its output needs no work and no renaming */
    input sorted;
} parts_run;

/* The job that writes the output of the input with this number. */
file_job parts_job(const parts_run *run, size_t number);

/* The rest are collective. */

/* Adds an inner job's figures to the whole run's, and frees it. */
status parts_end_job(parts_run *run, file_job *job, status outcome);
/* Finds whatever would be refused, and sets the whole run's result.skipped if an earlier one did the work. */
status parts_check(parts_run *run);
/* Sorts the joined datasets into `record.sorted`. With --dry-run it prints that job's plan. */
status parts_sort_joined(parts_run *run);
/* Makes every unfinished output whole, and records it in the manifest. */
status parts_build(parts_run *run);

#endif
