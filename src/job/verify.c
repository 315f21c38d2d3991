/* The job of `rowsort verify`. */
#include "verify/verify.h"

#include "job/job.h"
#include "runtime/crash.h"

static status describe_files(file_job *job, const char *against) {
    IN_STAGE(STAGE_PLAN);
    const sort_spec spec = against ? *job->process->spec : spec_of_result(job->process->spec);
    TRY(input_open(&job->owner, against ? against : job->input_path, &job->input));
    const status outcome = plan_describe(&spec, &job->input, &job->plan);
    if (outcome != STATUS_OK && against)
        return fail(outcome, "its input %s: %s", against, status_message());
    return outcome == STATUS_DAMAGED ? STATUS_WRONG_RESULT : outcome;
}

status job_verify(file_job *job, const char *against) {
    crash_blame(job->input_path);
    TOGETHER(job->resources.ranks, describe_files(job, against));
    TRY(job_complete_plan(job));
    const schedule_request request = job_request(job);
    verification check = {.plan = &job->plan, .resources = job->resources};
    TRY(verify_prepare(&check, &request));
    return verify_file(&check, job->input_path, against != NULL);
}
