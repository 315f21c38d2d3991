/* plan.json, which says what the rest of a partial folder means. See docs/internals/stored-formats.md. */
#ifndef JOB_PLAN_FILE_H
#define JOB_PLAN_FILE_H

#include "job/job.h"

status plan_file_store(file_job *job);
/* STATUS_BAD_INPUT, with the reason, when it is not this job's. Either way, says whether steps did all the
 * work of the job that stored it. */
status plan_file_check(const file_job *job, const char *text, bool *by_steps);
/* Restores the job's schedule, run and addresses. STATUS_BAD_INPUT, with the reason, when it is not this
 * job's. STATUS_DAMAGED when the output's layout has changed, so that the job must start afresh. */
status plan_file_restore(file_job *job, const char *text);
/* Adds to `sum` the checksum of a laid-out file, but for the arrays that the passes write, which have theirs
 * in the journal. What the build has summed as it copied is not read again. */
status layout_checksum(const output_build *build, int threads, const char *path, const byte_range *arrays,
                       size_t count, uint64_t size, uint64_t *sum);

#endif
