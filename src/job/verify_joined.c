/* Checking the outputs of --concat and --split. */
#include "job/stamp.h"
#include "target/concat_outputs.h"
#include "target/division.h"
#include "verify/parts.h"
#include "verify/verify.h"

status job_describe_joined(file_job *job, const sort_spec *spec, bool one_output, const text_list *paths) {
    IN_STAGE(STAGE_PLAN);
    TRY(job_find_matches(job, spec, paths, false));
    for (size_t m = 0; job->matches && m < job->matches->plans.count; m++)
        TRY(job_describe_joined(&job->matches->jobs[m], job->matches->jobs[m].spec, one_output, paths));
    if (job->matches)
        return job_join_matches(job, spec);
    TRY(concat_open(spec, one_output, &job->owner, paths, &job->joined, &job->input));
    TRY(job->settings->in_place ? alignment_check_in_place(job->joined.aligned) : STATUS_OK);
    return job_describe_check(job, spec);
}

static status check_rest(const file_job *job, const verification *check, size_t number, const char *path,
                         output_division *division) {
    SCOPED_POOL(scope);
    const rank_group *ranks = job->resources.ranks;
    input original = input_view(&job->input, &scope), sorted;
    sort_plan cut;
    verification part = *check;
    part.cut = job->plan.spec.split ? &cut : NULL;
    TOGETHER(ranks, part.cut ? division_cut_plan(division, number, &scope, &cut)
                             : input_open(&scope, job->joined.paths.items[number], &original));
    TOGETHER(ranks, input_open(&scope, path, &sorted));
    if (!part.cut) {
        TOGETHER(ranks, concat_align_part(&job->joined, number, &original));
        original.part = number;
    }
    return joined_blame(path, verify_rest(&part, &original, &sorted));
}

status job_check_parts(const file_job *job, const verification *check, const text_list *paths) {
    SCOPED_POOL(scope);
    input sorted;
    output_division division = division_begin(check->plan);
    if (!job->matches) { /* each checks its own */
        TOGETHER(job->resources.ranks, as_fault(parts_open_joined(check->plan, &scope, paths, &sorted)));
        TRY(verify_targets(check, &sorted, true));
    }
    for (size_t i = 0; !job->host && i < paths->count; i++)
        TRY(check_rest(job, check, i, paths->items[i], &division));
    return STATUS_OK;
}

/* A shell lists train, val and test in another order than the split's, so each file is asked for its number.
 */
static status order_split(file_job *job, const text_list *given, text_list *ordered) {
    const size_t count = job->plan.cuts.count;
    if (given->count != count)
        return fail(STATUS_BAD_INPUT, "that --split gives %zu files, and --against needs them all, not %zu",
                    count, given->count);
    *ordered = (text_list){(const char **)pool_alloc(&job->owner, count, sizeof(char *)), count};
    TRY_ALLOC(ordered->items);
    for (size_t i = 0; i < count; i++) {
        stamp_findings found;
        TRY(stamp_examine(job, given->items[i], &found));
        const size_t number = found.split_part ? found.split_part - 1 : i;
        if (number >= count || ordered->items[number])
            return fail(STATUS_BAD_INPUT,
                        "%s is not from the same --split as the other files, or is given twice",
                        given->items[i]);
        ordered->items[number] = given->items[i];
    }
    return STATUS_OK;
}

static status describe_inputs(file_job *job, const sort_spec *spec, bool one_output,
                              const text_list *against) {
    if (spec->concat)
        return job_describe_joined(job, spec, one_output, against);
    if (against->count > 1)
        return fail(STATUS_BAD_INPUT, "a --split without --concat has one input, so give --against once");
    TRY(input_open(&job->owner, against->items[0], &job->input));
    return job_describe_check(job, spec);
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
    while (job->joined.files && !job->joined.one_output && !job->joined.parts[first].has_key)
        first++;
    stamp_findings found;
    TRY(stamp_examine(job, sorted->items[first], &found));
    if (found.joined_files > 0 && found.joined_files != against->count)
        return fail(STATUS_BAD_INPUT,
                    "%s was sorted from %s files with --concat, so give all of them with --against, which "
                    "takes one file each time",
                    sorted->items[first], format_count(found.joined_files).text);
    return STATUS_OK;
}

static status describe_results(file_job *job, sort_spec *spec) {
    const text_list *sorted = &job->settings->inputs;
    if (spec->quantiles.count || (spec->only && spec->write_ranks)) {
        input *file = pool_alloc(&job->owner, 1, sizeof *file);
        TRY_ALLOC(file);
        TRY(input_open(&job->owner, sorted->items[0], file));
        TRY(joined_blame(file->path, job_find_result_key(file, spec)));
    }
    return job_describe_joined(job, spec, false, sorted);
}

status job_verify_matches(file_job *job, const verify_request *request, const text_list *against) {
    const rank_group *ranks = job->resources.ranks;
    for (file_job *match = job->matches->jobs; match < job->matches->jobs + job->matches->plans.count;
         match++) {
        const verify_request own = {match->spec, request->against, .checks_recorded = true};
        match->spec = job->spec; /* which the files record */
        TRY(job_end_checked_steps(match, against ? job_verify_joined(match, &own, against)
                                                 : job_verify(match, &own)));
    }
    TOGETHER(ranks, job_join_matches(job, request->spec));
    if (against ? against->count == 0 : !request->against)
        return ranks_agree(ranks, merged_collect_warnings(&job->plan));
    text_list outputs = against ? job->settings->inputs : (text_list){&job->input_path, 1};
    TOGETHER(ranks, plans_merge(&job->plan));
    TOGETHER(ranks, request->spec->split ? order_split(job, &job->settings->inputs, &outputs) : STATUS_OK);
    job->plan.records->memory = job->resources.memory;
    verification check = job_verification(job);
    TRY(job_plan_recorded(job, request, &check));
    TRY(job->plan.cuts.count ? job_check_parts(job, &check, &outputs)
                             : verify_file(&check, outputs.items[0]));
    return ranks_agree(ranks, request->checks_recorded ? STATUS_OK : job_warn_of_left_out(&check));
}

status job_verify_joined(file_job *job, const verify_request *request, const text_list *against) {
    const rank_group *ranks = job->resources.ranks;
    const text_list *sorted = &job->settings->inputs;
    const bool compares = against->count > 0;
    TOGETHER(ranks, job_find_matches(job, request->spec, compares ? against : sorted, !compares));
    if (job->matches)
        return job_verify_matches(job, request, against);
    sort_spec spec = compares ? *request->spec : spec_of_result(request->spec);
    const bool is_divided = sorted->count > 1 && !spec.split;
    text_list outputs = *sorted;
    TOGETHER(ranks, check_counts(sorted, is_divided ? against : &(text_list){0}));
    const status outcome =
        compares ? describe_inputs(job, &spec, !is_divided, against) : describe_results(job, &spec);
    TOGETHER(ranks, outcome == STATUS_DAMAGED && !compares ? STATUS_WRONG_RESULT : outcome);
    ON_ROOT(ranks, compares ? check_all_given(job, sorted, against) : STATUS_OK);
    TOGETHER(ranks, is_divided ? concat_cut_at_inputs(&job->plan) : STATUS_OK);
    TRY(job_complete_plan(job));
    TOGETHER(ranks, spec.split ? order_split(job, sorted, &outputs) : STATUS_OK);
    verification check = job_verification(job);
    TRY(verify_prepare(&check));
    if (compares || !request->checks_recorded)
        TRY(job_plan_recorded(job, request, &check));
    status checked = job_begin_checked_steps(job, check.scratch);
    if (checked == STATUS_OK)
        checked = job_sort_written_ranking(job, sorted->items[0]);
    if (checked == STATUS_OK)
        checked = !compares                   ? verify_targets(&check, &job->input, false)
                  : job->plan.cuts.count == 0 ? verify_file(&check, sorted->items[0])
                                              : job_check_parts(job, &check, &outputs);
    TRY(job_end_checked_steps(job, checked));
    return ranks_agree(ranks, request->checks_recorded ? STATUS_OK : job_warn_of_left_out(&check));
}
