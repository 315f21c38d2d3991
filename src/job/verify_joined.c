/* Checking the outputs of --concat. */
#include "job/stamp.h"
#include "target/concat_outputs.h"
#include "verify/verify.h"

status job_describe_joined(file_job *job, const sort_spec *spec, bool one_output, const text_list *paths) {
    IN_STAGE(STAGE_PLAN);
    TRY(concat_open(spec, one_output, &job->owner, paths, &job->joined, &job->input));
    return job_describe_check(job, spec);
}

static status check_rest(const file_job *job, const verification *check, size_t number, const char *path) {
    SCOPED_POOL(scope);
    input original, sorted;
    TOGETHER(job->resources.ranks, input_open(&scope, job->joined.paths.items[number], &original));
    TOGETHER(job->resources.ranks, input_open(&scope, path, &sorted));
    original.part = number;
    return concat_blame(path, verify_rest(check, &original, &sorted));
}

status job_check_parts(const file_job *job, const verification *check, const text_list *paths) {
    SCOPED_POOL(scope);
    input sorted;
    TOGETHER(job->resources.ranks,
             as_fault(concat_open_results(&job->plan, &job->joined, &scope, paths, &sorted)));
    TRY(verify_targets(check, &sorted, true));
    for (size_t i = 0; i < paths->count; i++)
        TRY(check_rest(job, check, i, paths->items[i]));
    return STATUS_OK;
}

static status check_counts(const text_list *sorted, const text_list *against) {
    if (against->count > 0 && against->count != sorted->count && sorted->count > 1)
        return fail(STATUS_BAD_INPUT,
                    "there are %zu files to check and %zu to check against; --against takes one file, so "
                    "give it once for each input of the --concat",
                    sorted->count, against->count);
    for (size_t i = 0; i < sorted->count; i++) {
        bool exists;
        TRY(path_exists(sorted->items[i], &exists));
        if (!exists)
            return fail(STATUS_BAD_INPUT, "there is no file %s", sorted->items[i]);
    }
    return STATUS_OK;
}

/* Some of the files hold other records than their own inputs, which would look like a fault. */
static status check_all_given(const file_job *job, const text_list *sorted, const text_list *against) {
    size_t first = 0;
    while (sorted->count > 1 && !job->joined.parts[first].has_key)
        first++;
    stamp_findings found;
    TRY(stamp_examine(job, sorted->items[first], &found));
    if (found.joined_files > 0 && found.joined_files != against->count)
        return fail(STATUS_BAD_INPUT,
                    "%s was sorted from %s files with --concat, so give all of them with --against",
                    sorted->items[first], format_count(found.joined_files).text);
    return STATUS_OK;
}

static status describe_results(file_job *job, sort_spec *spec) {
    const text_list *sorted = &job->settings->inputs;
    if (spec->quantiles.count || (spec->only && spec->write_ranks)) {
        input *file = pool_alloc(&job->owner, 1, sizeof *file);
        TRY_ALLOC(file);
        TRY(input_open(&job->owner, sorted->items[0], file));
        TRY(concat_blame(file->path, job_find_result_key(file, spec)));
    }
    return job_describe_joined(job, spec, false, sorted);
}

status job_verify_joined(file_job *job, const verify_request *request, const text_list *against) {
    const rank_group *ranks = job->resources.ranks;
    const text_list *sorted = &job->settings->inputs;
    const bool compares = against->count > 0;
    sort_spec spec = compares ? *request->spec : spec_of_result(request->spec);
    TOGETHER(ranks, check_counts(sorted, against));
    const status outcome = compares ? job_describe_joined(job, &spec, sorted->count == 1, against)
                                    : describe_results(job, &spec);
    TOGETHER(ranks, outcome == STATUS_DAMAGED && !compares ? STATUS_WRONG_RESULT : outcome);
    ON_ROOT(ranks, compares ? check_all_given(job, sorted, against) : STATUS_OK);
    job->plan.is_divided = sorted->count > 1;
    TRY(job_complete_plan(job));
    verification check = job_verification(job);
    TRY(verify_prepare(&check));
    if (compares || !request->checks_recorded)
        TRY(job_plan_recorded(job, request, &check));
    status checked = job_begin_checked_steps(job, check.scratch);
    if (checked == STATUS_OK)
        checked = !compares            ? verify_targets(&check, &job->input, false)
                  : sorted->count == 1 ? verify_file(&check, sorted->items[0])
                                       : job_check_parts(job, &check, sorted);
    TRY(job_end_checked_steps(job, checked));
    return ranks_agree(ranks, request->checks_recorded ? STATUS_OK : job_warn_of_left_out(&check));
}
