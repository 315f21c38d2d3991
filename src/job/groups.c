/* A job's uneven rows, and what it does when the groups of --group-by lie apart. */
#include <inttypes.h>

#include "job/job.h"
#include "plan/rows/offsets.h"
#include "target/record_steps.h"

status job_survey_rows(const file_job *job, sort_plan *plan) {
    const survey_crew crew = job_crew(job);
    return offsets_survey(plan, &crew);
}

/* Groups that are whole may well hold positions that count within each, as the rows of --offsets do. */
static status check_positions(const sort_plan *plan, uint64_t stretches) {
    if (plan->spec.remap.count == 0 || plan->survey.rows < stretches || plan->survey.longest < 2)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT,
                "the groups of %s are whole but out of order, so the positions of --remap may count within "
                "each or in the table; for the first, group by stretch(%s), and for the second, sort by %s "
                "as a --key",
                plan->offsets.path, plan->offsets.path, plan->offsets.path);
}

status job_sort_groups(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    sort_plan *plan = &job->plan;
    const uint64_t stretches = plan->survey.rows;
    if (plan->spec.describes_result && plan_sorts(plan))
        ON_ROOT(ranks, fail(STATUS_WRONG_RESULT, "the groups of %s are out of order at record %" PRIu64,
                            plan->offsets.path, plan->records->groups.unordered));
    if (job->settings->dry_run)
        return STATUS_OK;
    TRY(job->output_path ? job_run_steps(job) : job_begin_checked_steps(job, job_verification(job).scratch));
    plan->records->groups.are_sorted = true;
    TRY(job_survey_rows(job, plan));
    return check_positions(plan, stretches);
}

/* The check itself reports ranks that are missing or have another shape. */
static status add_rank_sort(file_job *job, const char *path) {
    H5_LOCKED;
    const array *wanted = &job->plan.targets[job->plan.stamped_target].layout;
    input *sorted = pool_alloc(&job->step_files, 1, sizeof *sorted);
    array found;
    plan_step *step;
    TRY_ALLOC(sorted);
    TRY(input_open(&job->step_files, path, sorted));
    TRY(as_fault(array_open_path(sorted, wanted->place.path, &found)));
    if (found.extent.dims != 1 || found.extent.count[0] != wanted->extent.count[0] ||
        found.type->class != TYPE_FLOAT)
        return STATUS_OK;
    TRY(as_fault(array_check_readable(sorted, &found)));
    TRY(groups_add_sort(&job->plan, "written-ranks", &step));
    step->reads_output = true;
    return step_add_column(step, &found, &job->plan.records->groups.written_ranking);
}

status job_sort_written_ranking(file_job *job, const char *path) {
    if (!groups_lie_apart(&job->plan) || !job->plan.spec.write_ranks)
        return STATUS_OK;
    TOGETHER(job->resources.ranks, add_rank_sort(job, path));
    const status outcome = job->checked_steps ? job_begin_checked_steps(job, NULL) : job_run_steps(job);
    return outcome == STATUS_DAMAGED ? STATUS_WRONG_RESULT : outcome;
}
