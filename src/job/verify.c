/* The job of `rowsort verify`. */
#include "verify/verify.h"

#include <stdlib.h>
#include <unistd.h>

#include "job/job.h"
#include "runtime/crash.h"

/* A file that is only checked may lie where nothing can be written. */
static const char *scratch_folder(file_job *job, const char *beside) {
    if (job->settings->scratch)
        return job->settings->scratch;
    const char *folder = path_folder(&job->owner, beside), *temporary = getenv("TMPDIR");
    return folder && access(folder, W_OK) == 0 ? folder : temporary && *temporary ? temporary : "/tmp";
}

verification job_verification(file_job *job) {
    const char *name = job->output_path ? job->output_path : job->input_path;
    return (verification){.plan = plan_as_described(&job->plan),
                          .warnings = &job->plan.warnings,
                          .resources = job->resources,
                          .name = name,
                          .batch_size = job->settings->batch_size,
                          .scratch = scratch_folder(job, name)};
}

/* The quantiles of a frame's column have the name of its block, and a `rowsort` attribute with the key. */
static status find_stamped(input *file, const char **path) {
    H5_LOCKED;
    node_tree *tree;
    const char *whole = normal_path(file->owner, *path);
    TRY_ALLOC(whole);
    TRY(tree_open(file, &tree));
    const char *as_key = tree_format(tree, "{\"path\": \"%s\"", whole);
    const node_list all = node_descendants(tree_find(tree, "/"));
    for (size_t i = 0; i < all.count; i++)
        if (node_is_dataset(all.items[i]) && strstr(node_text(all.items[i], STAMP_ATTRIBUTE), as_key))
            *path = all.items[i]->place.path;
    return tree_status(tree);
}

status job_find_result_key(input *file, sort_spec *spec) {
    array data;
    location place;
    const char *member;
    if (spec->write_ranks && spec->only)
        return fail(STATUS_BAD_INPUT,
                    "it holds ranks without their keys, so it can be verified only with --against");
    if (!spec->quantiles.count || spec->keys.count == 0)
        return STATUS_OK;
    TRY(input_locate(file, spec->keys.paths[0], &place));
    if (place.kind == OBJECT_GROUP)
        return STATUS_OK;
    if (place.kind != OBJECT_DATASET)
        TRY(find_stamped(file, &spec->keys.paths[0]));
    TRY(select_dataset(file, spec->keys.paths[0], &data, &member));
    spec->keys.paths[0] = data.place.path;
    return STATUS_OK;
}

status job_describe_check(file_job *job, const sort_spec *spec) {
    const text_list earlier = job->plan.warnings;
    TRY(concat_describe(spec, &job->input, &job->plan));
    for (size_t i = 0; i < earlier.count; i++)
        TRY(text_list_add_once(&job->owner, &job->plan.warnings, earlier.items[i]));
    return STATUS_OK;
}

static status describe_files(file_job *job, const verify_request *request) {
    IN_STAGE(STAGE_PLAN);
    const char *against = request->against;
    sort_spec spec = against ? *request->spec : spec_of_result(request->spec);
    TRY(input_open(&job->owner, against ? against : job->input_path, &job->input));
    status outcome = against ? STATUS_OK : job_find_result_key(&job->input, &spec);
    if (outcome == STATUS_OK)
        outcome = job_describe_check(job, &spec);
    if (outcome != STATUS_OK && against)
        return fail(outcome, "its input %s: %s", against, status_message());
    return outcome == STATUS_DAMAGED ? STATUS_WRONG_RESULT : outcome;
}

/* Without the input, only what is written under the name of a key belongs to the job that is checked. */
static bool bears_on(const sort_plan *recorded, const sort_plan *plan) {
    return !plan->spec.describes_result || plan_moves(recorded, &plan->keys[0].value.data.place);
}

/* A joined input joins only the datasets that its own spec moves, so each spec opens one. */
static status describe_recorded(file_job *job, const sort_spec *spec, sort_plan *plan) {
    if (!job->joined.files)
        return plan_describe(spec, &job->input, plan);
    concat_inputs *inputs = pool_alloc(&job->owner, 1, sizeof *inputs);
    input *whole = pool_alloc(&job->owner, 1, sizeof *whole);
    TRY_ALLOC(inputs);
    TRY_ALLOC(whole);
    TRY(concat_open(spec, job->joined.one_output, &job->owner, &job->joined.paths, inputs, whole));
    return concat_describe(spec, whole, plan);
}

/* One for each match, where a key has those. */
static status list_recorded(file_job *job, const verify_request *request, sort_spec **specs, size_t *count) {
    const text_list paths = job->joined.files ? job->joined.paths : (text_list){&job->input.path, 1};
    for (const sort_spec *given = request->recorded;
         given && given < request->recorded + request->recorded_count; given++) {
        sort_spec *matches;
        size_t match_count = 0;
        if (job->matches && specs_give_same_data(given, request->spec))
            continue;
        const status outcome = matches_in_files(&job->owner, given, &paths, job->plan.spec.describes_result,
                                                &matches, &match_count);
        TRY(outcome == STATUS_BAD_INPUT ? STATUS_OK : outcome);
        for (size_t m = 0; outcome == STATUS_OK && m < max_u64(1, match_count); m++) {
            TRY(POOL_EXTEND(&job->owner, *specs, *count));
            (*specs)[(*count)++] = match_count ? matches[m] : *given;
        }
    }
    return STATUS_OK;
}

/* What a recorded sort wrote may differ from the input. Options that do not fit the input are left out. */
status job_plan_recorded(file_job *job, const verify_request *request, verification *check) {
    const rank_group *ranks = job->resources.ranks;
    sort_spec *specs = NULL;
    size_t count = 0;
    TOGETHER(ranks, list_recorded(job, request, &specs, &count));
    sort_plan *plans = pool_alloc(&job->owner, count, sizeof *plans);
    TOGETHER(ranks, plans ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    check->recorded = plans;
    for (size_t i = 0; plans && i < count; i++) {
        const sort_spec spec = job->plan.spec.describes_result ? spec_of_result(&specs[i]) : specs[i];
        sort_plan *plan = &plans[check->recorded_count];
        status outcome = ranks_agree(ranks, describe_recorded(job, &spec, plan));
        plan->is_divided = job->plan.is_divided;
        if (outcome == STATUS_OK)
            outcome = job_complete_other_plan(job, plan);
        if (status_severity(outcome) != STATUS_BAD_INPUT)
            TRY(outcome);
        check->recorded_count += outcome == STATUS_OK && bears_on(plan, &job->plan);
    }
    return STATUS_OK;
}

static bool writes(const sort_plan *plan, const location *place) {
    for (const output_target *target = plan->targets; target < plan->targets + plan->target_count; target++)
        if (strcmp(target->layout.place.link, place->link) == 0)
            return true;
    return false;
}

status job_warn_of_left_out(const verification *check) {
    SCOPED_POOL(scope);
    text_list names = {0};
    for (const sort_plan *other = check->recorded; other && other < check->recorded + check->recorded_count;
         other++)
        for (size_t t = 0; t < other->data_target_count; t++)
            if (!writes(check->plan, &other->targets[t].layout.place))
                TRY(text_list_add_once(&scope, &names, other->targets[t].layout.place.path));
    status_set_message(
        "%s %s not checked, though the rowsort attribute says that the sort wrote %s; --recorded "
        "checks with the sort's own options",
        join_names(&scope, &names), names.count == 1 ? "was" : "were", names.count == 1 ? "it" : "them");
    return names.count ? verify_warn(check) : STATUS_OK;
}

status job_verify(file_job *job, const verify_request *request) {
    const rank_group *ranks = job->resources.ranks;
    const char *described = request->against ? request->against : job->input_path;
    crash_blame(job->input_path);
    TOGETHER(ranks, job_find_matches(job, request->spec, &(text_list){&described, 1}, !request->against));
    if (job->matches)
        return job_verify_matches(job, request, NULL);
    TOGETHER(ranks, describe_files(job, request));
    TRY(job_complete_plan(job));
    verification check = job_verification(job);
    TRY(verify_prepare(&check));
    TRY(job_plan_recorded(job, request, &check));
    status outcome = job_begin_checked_steps(job, check.scratch);
    if (outcome == STATUS_OK)
        outcome = job_sort_written_ranking(job, job->input_path);
    if (outcome == STATUS_OK)
        outcome = request->against ? verify_file(&check, job->input_path)
                                   : verify_targets(&check, &job->input, false);
    TRY(job_end_checked_steps(job, outcome));
    return ranks_agree(ranks, request->checks_recorded ? STATUS_OK : job_warn_of_left_out(&check));
}
