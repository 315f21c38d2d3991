/* Finds the runs that release 1.0 or 1.1 left unfinished. */
#ifndef JOB_OLDER_RUNS_H
#define JOB_OLDER_RUNS_H

#include "job/job.h"

/* Collective. If --resume finds the same command stopped by such a release, the job becomes that release's.
 * `describe` opens a job's input and begins its plan. */
status older_adopt_run(file_job *job, status (*describe)(file_job *job));
/* The same for --concat with an output for each input, by the manifest in this folder. */
status older_adopt_manifest(file_job *job, const partial *folder);
/* For the root rank, if that manifest has no renames. Release 1.1 sorted into one file beside it, of which
 * today's job has no use. An adopted manifest stays, so that the next attempt adopts it too. */
status older_drop_sorted(const file_job *job, const partial *folder);

#endif
