/* A job whose --key has matches; see plan/matches.h.
 *
 * It hosts a job for each. That one has its own input and plan, but runs its steps in the host's partial
 * folder, and the last of them is its sort. The host's plan is the merged one of target/merged.h. */
#include "job/job.h"

#include "base/xxh3.h"
#include "plan/matches.h"
#include "runtime/crash.h"
#include "target/concat_outputs.h"

status matches_in_files(pool *owner, const sort_spec *spec, const text_list *paths, bool are_results,
                        sort_spec **specs, size_t *count) {
    match_list found = {.owner = owner, .is_literal = !spec_may_match(spec)};
    const size_t rounds = !are_results && spec->join && strcmp(spec->join, "inner") == 0 ? 2 : 1;
    for (size_t n = 0; !found.is_literal && n < rounds * paths->count; n++) {
        const size_t i = n % paths->count;
        SCOPED_POOL(scope);
        input file;
        TRY(stop_check());
        crash_blame(paths->items[i]);
        TRY(input_open(&scope, paths->items[i], &file));
        TRY(n == i ? matches_find(spec, &file, are_results, &found) : matches_keep_shared(&file, &found));
    }
    *count = found.is_literal ? 0 : found.count;
    return found.is_literal ? STATUS_OK : matches_list_specs(spec, &found, specs);
}

static void free_matches(int64_t handle) {
    match_jobs *matches = (match_jobs *)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr)
    for (size_t m = matches->plans.count; m-- > 0;) {
        pool_free(&matches->jobs[m].step_files);
        pool_free(&matches->jobs[m].owner);
    }
}

static status begin_matches(file_job *job, size_t most) {
    match_jobs *matches = pool_alloc(&job->owner, 1, sizeof *matches);
    TRY_ALLOC(matches);
    TRY_ALLOC(matches->jobs = pool_alloc(&job->owner, most, sizeof *matches->jobs));
    TRY_ALLOC(matches->plans.parts = pool_alloc(&job->owner, most, sizeof *matches->plans.parts));
    TRY(pool_adopt(&job->owner, free_matches, (int64_t)(intptr_t)matches));
    job->matches = matches;
    return STATUS_OK;
}

static file_job *add_match(file_job *job, const sort_spec *spec, size_t number) {
    merged_plans *plans = &job->matches->plans;
    file_job *added = &job->matches->jobs[plans->count];
    *added = (file_job){.process = job->process,
                        .spec = spec,
                        .settings = job->settings,
                        .resources = job->resources,
                        .place = job->place,
                        .input_path = job->input_path,
                        .output_path = job->output_path,
                        .part = job->part,
                        .host = job};
    plans->parts[plans->count++] = (merged_part){.plan = &added->plan, .number = number};
    return added;
}

status job_find_matches(file_job *job, const sort_spec *spec, const text_list *paths, bool are_results) {
    IN_STAGE(STAGE_PLAN);
    sort_spec *specs;
    size_t count;
    job->matches = NULL;
    TRY(matches_in_files(&job->owner, spec, paths, are_results, &specs, &count));
    node_tree *tree = NULL;
    if (count > 0 && !spec->concat && !spec->split) { /* otherwise a match has plans of several files */
        input file;
        TRY(input_open(&job->owner, paths->items[0], &file));
        TRY(tree_open(&file, &tree));
    }
    TRY(count ? begin_matches(job, count) : STATUS_OK);
    for (size_t m = 0; m < count; m++) {
        specs[m].tree = tree;
        add_match(job, &specs[m], m);
    }
    return STATUS_OK;
}

status job_find_part_matches(file_job *job) {
    const match_jobs *all = job->part.whole->matches;
    job->matches = NULL;
    TRY(all ? begin_matches(job, all->plans.count) : STATUS_OK);
    for (size_t m = 0; all && m < all->plans.count; m++)
        if (all->jobs[m].joined.parts[job->part.number].has_key)
            add_match(job, all->jobs[m].spec, m)->part.whole = &all->jobs[m];
    return STATUS_OK;
}

status job_each_sort(file_job *job, status (*run)(file_job *)) {
    for (size_t m = 0; job->matches && m < job->matches->plans.count; m++)
        TRY(run(&job->matches->jobs[m]));
    return job->matches ? STATUS_OK : run(job);
}

status job_join_matches(file_job *job, const sort_spec *spec) {
    merged_plans *plans = &job->matches->plans;
    const text_list earlier = job->plan.warnings;
    TRY(merged_begin(plans, spec, &job->owner, &job->plan));
    job->plan.warnings = earlier;
    job->input = job->matches->jobs[plans->base].input;
    job->joined = job->matches->jobs[plans->base].joined;
    job->plan.input = &job->input;
    job->input.behind = (text_list){0};
    job->plan_digest = 0;
    for (const file_job *match = job->matches->jobs; match < job->matches->jobs + plans->count; match++) {
        const uint64_t digest = plan_digest(plan_as_described(&match->plan));
        job->plan_digest = XXH3_64bits_withSeed(&digest, sizeof digest, job->plan_digest);
        for (size_t i = 0; i < match->input.behind.count; i++)
            if (!text_list_has(&job->input.behind, match->input.behind.items[i]))
                TRY(text_list_add(&job->owner, &job->input.behind, match->input.behind.items[i]));
    }
    return STATUS_OK;
}

status matches_complete_plans(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    for (size_t m = 0; m < job->matches->plans.count; m++) {
        file_job *match = &job->matches->jobs[m];
        TOGETHER(ranks,
                 job->plan.is_divided && !job->spec->split ? concat_cut_at_inputs(&match->plan) : STATUS_OK);
        TRY(job_complete_plan(match));
    }
    return ranks_agree(ranks, plans_merge(&job->plan));
}

status matches_run_steps(file_job *job) {
    const rank_group *ranks = job->resources.ranks;
    for (size_t m = 0; m < job->matches->plans.count; m++) {
        file_job *match = &job->matches->jobs[m];
        TRY(job_run_steps(match));
        TOGETHER(ranks, merged_add_step(&job->matches->plans.parts[m]));
        TRY(job_run_steps(match));
    }
    return ranks_agree(ranks, plans_merge(&job->plan));
}
