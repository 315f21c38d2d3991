/* One file's journey from input to output, and the process-wide state that all such jobs share. */
#ifndef JOB_JOB_H
#define JOB_JOB_H

#include "runtime/threads.h"
#include "store/journal.h"
#include "store/partial.h"
#include "runtime/resources.h"
#include "batch/buffers.h"

/* Chunks are decoded whole, so one thread may pass the budget by this much for them. */
#define CHUNK_ALLOWANCE ((uint64_t)192 << 20)

typedef struct process_state {
    const command_options *options;
    rank_group world;
    resources share;
    thread_buffers *workers; /* one for each thread */
    folder_hold place; /* for the jobs that all ranks share */
    double began;
    text_list outputs; /* one for each input */
    bool is_helper;    /* see helper.h */

    _Atomic uint64_t batches; /* that this rank sorted */
    _Atomic uint64_t small_files, helper_memory_bytes;
    atomic_int most_workers, helpers;
    pthread_mutex_t lock;
    json_t *files; /* the results of the jobs that this rank led */
} process_state;

/* STATUS_BAD_INPUT if --device gpu cannot be had. Waits for the GPU's start. */
status process_device(const process_state *process, bool *on_gpu);

/* Takes over a file's entry in the report. */
void process_add_result(process_state *process, json_t *result);

/* Says the message of a failure once, and returns its exit status. */
status say_once(const rank_group *world, status outcome);

typedef struct file_job {
    process_state *process;
    const rank_group *ranks;
    const char *input_path, *output_path; /* either may be NULL */
    size_t number;                        /* among the inputs */
    thread_buffers *workers;
    folder_hold *place;
    int threads;
    uint64_t memory;

    pool owner;
    input input;
    uint64_t behind_digest;
    sort_plan plan;
    sort_schedule schedule, check_schedule;
    int worker_count;
    size_t arena_size;
    uint64_t longest_piece;

    partial partial;
    uint64_t run;        /* names this plan's journal and shards */
    unsigned attempt;    /* counts the runs that have worked on it */
    uint64_t *addresses; /* of each target in the output, on the direct route */
    uint8_t *done;       /* a bit for each unit that an earlier attempt finished */
    uint64_t units_before, units_now;
    bool resumed, resumable;
    bool skipped, deferred;
} file_job;

static inline bool bit_is_set(const uint8_t *bits, uint64_t n) {
    return bits[n / 8] >> n % 8 & 1;
}

static inline void set_bit(uint8_t *bits, uint64_t n) {
    bits[n / 8] |= (uint8_t)(1U << n % 8);
}

/* Whether finished work is synced before it is relied on. Other nodes may not see it otherwise. */
static inline bool job_is_durable(const file_job *job) {
    return !job->process->options->no_sync || job->ranks->spans_nodes;
}

/* Whether only its owner may read the input, and so the output. */
static inline bool job_is_private(const file_job *job) {
    return job->input_path && !(job->input.facts.st_mode & (S_IRGRP | S_IROTH));
}

/* A job for one thread of one rank, on the input with this number. */
file_job job_for_thread(process_state *process, size_t number, const char *output_path, thread_buffers *buffers, folder_hold *place,
                   uint64_t memory);

/* All of these are collective. */

/* A job for all ranks and all their threads. */
file_job job_for_world(process_state *process, const char *input_path, const char *output_path);
/* Runs `body`, and then job_finish. */
status job_run(file_job *job, status (*body)(file_job *));
/* Reports the result and frees the job. Returns an exit status. */
status job_finish(file_job *job, status outcome, double seconds);
/* Surveys the offsets, if any, and completes the plan that plan_describe began. */
status job_complete_plan(file_job *job);
/* Sorts or generates, from the plan to the output's name. */
status job_produce(file_job *job);
status job_sort(file_job *job);
status job_print_plan(file_job *job);

/* Takes the partial folder, and either resumes what is there or lays out a new output. */
status job_begin(file_job *job);
/* Does every unit that is not done, and leaves the unfinished output whole. */
status job_execute(file_job *job);

/* Not collective: sets worker_count and arena_size, or says which limit the schedule passes. */
status job_fit_memory(file_job *job);
/* Not collective: lays out the unfinished output, with its offsets. */
status job_create_output(const file_job *job, output *file);
/* Not collective: fills a part of a generated dataset. */
void generate_part(const sort_plan *plan, size_t target, const box *part, char *data);

#endif
