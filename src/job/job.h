/* One file's way from input to output: describe it, begin or resume, run the passes, verify, commit. */
#ifndef JOB_JOB_H
#define JOB_JOB_H

#include "batch/held_arrays.h"
#include "collection/concat.h"
#include "hdf5/identity.h"
#include "job/process.h"
#include "plan/keys/call.h"
#include "route/route.h"
#include "runtime/threads.h"
#include "store/commit.h"
#include "target/merged.h"
#include "verify/verify.h"

/* What a job took over from earlier attempts, and whether it leaves anything for a later one. */
typedef struct resume_state {
    bool resumed, resumable, is_kept;
    uint8_t *done; /* a bit for each unit that is finished */
} resume_state;

/* Which of a job's several outputs this stands for; see job/parts.h. */
typedef struct output_part {
    const struct file_job *whole; /* NULL for any other job */
    size_t number;
    bool private; /* one of the inputs is, and any output may get its records */
    bool is_sharded;
} output_part;

typedef struct file_job {
    process_state *process;
    const sort_spec *spec; /* the process's, unless it finishes an older release's run */
    const job_settings *settings;
    job_resources resources;
    folder_hold *place;                   /* the claim on its partial folder */
    const char *input_path, *output_path; /* either may be NULL */
    double began;
    pool owner;

    input input;
    input_digests digests; /* on the root rank */
    concat_inputs joined;  /* with --concat, the files that `input` stands for */
    output_part part;
    struct parts_run *parts;    /* if it has several outputs */
    struct match_jobs *matches; /* if its key has those; see matches.c */
    struct file_job *host;      /* if it is one of them */
    sort_plan plan;
    uint64_t plan_digest; /* under an older spec, whether its identity says `corrected` */
    sort_task task;
    sort_schedule schedule;
    memory_fit fit;

    partial partial;
    pool step_files;           /* holds the files of finished steps open */
    const char *checked_steps; /* the steps' folder, if they run only for a check */
    held_arrays held;          /* the results of the others */
    uint64_t held_bytes;       /* that these have taken out of resources.memory */
    size_t steps_done;
    uint64_t step_units;
    output_build build;
    resume_state resume;
    bool is_intermediate; /* a later attempt at a larger job may take its finished output over */

    file_result result;
    size_t said_warnings; /* the first of the plan's */
    bool deferred;        /* it proved too large for one thread, and is left to all ranks */
} file_job;

typedef struct match_jobs {
    file_job *jobs;
    merged_plans plans; /* theirs, in the same order */
} match_jobs;

/* Whether only its owner may read the input, and so the output. */
static inline bool job_is_private(const file_job *job) {
    return job->part.private || (job->input_path && !(job->input.facts.st_mode & (S_IRGRP | S_IROTH)));
}

/* Whether a later attempt could take over its work. One unit is either done or not begun. */
static inline bool job_keeps_journal(const file_job *job) {
    return job->input_path && job->schedule.unit_count > 1;
}

/* A job for one thread of one rank, on the input with this number. */
file_job job_for_thread(process_state *process, size_t number, const char *output_path,
                        thread_buffers *buffers, folder_hold *place, uint64_t memory);
schedule_request job_request(const file_job *job);
survey_crew job_crew(const file_job *job);
/* How to check the job's output, or its input if it has none. */
verification job_verification(file_job *job);

typedef struct verify_request {
    const sort_spec *spec;
    const char *against;       /* the sorted file's input, or NULL */
    const sort_spec *recorded; /* what the file's attributes say was done to it, if that may be more */
    size_t recorded_count;
    bool checks_recorded; /* each of those gets a check of its own */
} verify_request;

/* The rest are collective. */

/* A job for all ranks and all their threads. */
file_job job_for_world(process_state *process, const char *input_path, const char *output_path);
/* Reports the result and frees the job. Returns an exit status. */
status job_finish(file_job *job, status outcome);

/* The kinds of job. Give each one's status to job_finish. */
status job_sort(file_job *job);
/* --split, or --concat with an output for each input. */
status job_sort_parts(file_job *job);
status job_generate(file_job *job, const generate_spec *generate);
/* Checks the job's input, which is a sorted file. */
status job_verify(file_job *job, const verify_request *request);
/* The same for --concat. The sorted files are the job's inputs, and `against`, which may be empty, stands for
 * the request's own. */
status job_verify_joined(file_job *job, const verify_request *request, const text_list *against);

/* The parts of those jobs. */

/* The two halves of job_sort. The second is not for a job that the first has skipped or deferred. */
status job_plan_sort(file_job *job);
status job_produce(file_job *job);
/* Not collective: opens the job's input, and begins its plan. */
status job_describe_input(file_job *job);
/* Keeps the partial folder for --resume, or empties it. Passes the outcome on. */
status job_leave_folder(file_job *job, status outcome);

/* Not collective: opens the files as one input, and begins its plan. */
status job_describe_joined(file_job *job, const sort_spec *spec, bool one_output, const text_list *paths);
/* Not collective: begins the plan for one of a job's checks, keeping the warnings of those before. */
status job_describe_check(file_job *job, const sort_spec *spec);
/* Gives the check the plans of the request's recorded specs. */
status job_plan_recorded(file_job *job, const verify_request *request, verification *check);
/* Not collective: names what those plans wrote and the check's own did not. */
status job_warn_of_left_out(const verification *check);
/* Not collective: names the key of a result that is checked without its input. Quantiles take the place of
 * the whole dataset that held their key, unless --to-soa split it. Ranks without their keys are refused. */
status job_find_result_key(input *file, sort_spec *spec);
/* Checks the outputs, one for each of the plan's cuts. */
status job_check_parts(const file_job *job, const verification *check, const text_list *paths);
/* Surveys the offsets, if any, and completes a plan that plan_describe began: the job's own, or another. If
 * the groups lie apart, the first runs a step, or defers a job of one thread. The second then only names the
 * targets, whose shapes mean nothing. */
status job_complete_plan(file_job *job);
status job_complete_other_plan(const file_job *job, sort_plan *plan);
/* Sets the survey of a plan with uneven rows. */
status job_survey_rows(const file_job *job, sort_plan *plan);
/* Runs the step that brings the groups together, and surveys its result. A dry run does neither, and so has a
 * row for each stretch of equal values. */
status job_sort_groups(file_job *job);
/* Comes before the check of a sorted file. Its ranks are in the input's order, but are checked by groups. */
status job_sort_written_ranking(file_job *job, const char *path);
/* Refuses an output that must not be replaced. Sets result.skipped if --resume finds it finished. */
status job_check_output(file_job *job);
/* The same for an input that --in-place has already sorted. */
status job_check_in_place(file_job *job);
/* What each rank may keep on its GPU, or 0 if that would not pay for this many bytes on each. */
uint64_t job_gpu_budget(const file_job *job, uint64_t bytes);
/* Sets resources.gpu_memory, if the job's data has to wait somewhere and the GPU would pay. */
status job_claim_gpu(file_job *job);
status job_print_plan(file_job *job);
/* Takes the partial folder and runs the plan's steps there, if it has any that have not run. */
status job_run_steps(file_job *job);
/* Closes or frees their results, and passes the outcome on. */
status job_release_steps(file_job *job, status outcome);
/* Not collective: whether the partial folder has steps of this very job. */
status job_has_steps(file_job *job, bool *found);
/* For a job that can do with steps or without: one that resumes does as the stopped run did. */
status job_keep_choice_of_steps(file_job *job, bool *by_steps);
/* For a check that follows no such run: runs the steps that it needs in a new folder within `scratch`. The
 * second removes that folder, whether or not the first succeeded, and passes the outcome on. */
status job_begin_checked_steps(file_job *job, const char *scratch);
status job_end_checked_steps(file_job *job, status outcome);
/* Takes the partial folder, and either resumes what is there or lays out a new output. */
status job_begin(file_job *job);
/* Does every unit that is not done, and leaves the unfinished output whole. */
status job_execute(file_job *job);
/* Reads back the shards that this attempt wrote, and compares their checksums. */
status job_check_shards(file_job *job);
/* Not collective. STATUS_BAD_INPUT if an input has changed since it was described. */
status job_check_inputs(const file_job *job);
/* For the root rank. */
status job_describe_commit(file_job *job, commit *how);
/* Gives the output its name. */
status job_commit(file_job *job);

/* For a --key with `*`. */

/* Not collective. Gives a spec for each match in these files, or a count of 0 if the key is no pattern. */
status matches_in_files(pool *owner, const sort_spec *spec, const text_list *paths, bool are_results,
                        sort_spec **specs, size_t *count);
/* Not collective. Sets job->matches to jobs for those, or to NULL. */
status job_find_matches(file_job *job, const sort_spec *spec, const text_list *paths, bool are_results);
/* The same for one output of --concat, whose matches are those that its input has. */
status job_find_part_matches(file_job *job);
/* Calls a function for each of the job's matches, or if it has none for the job. */
status job_each_sort(file_job *job, status (*run)(file_job *));
/* Not collective. Once the matches are described, the host takes its input and begins its plan from them. */
status job_join_matches(file_job *job, const sort_spec *spec);

/* These stand for job_complete_plan and job_run_steps. */
status matches_complete_plans(file_job *job);
status matches_run_steps(file_job *job);
/* For job_verify_joined, or without `against` for job_verify. */
status job_verify_matches(file_job *job, const verify_request *request, const text_list *against);

#endif
