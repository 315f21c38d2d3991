/* One file's journey from input to output, and the process-wide state that all such jobs share. */
#ifndef SRC_JOB_H
#define SRC_JOB_H

#include "crew.h"
#include "journal.h"
#include "partial.h"
#include "resources.h"
#include "worker.h"

/* Chunks are decoded whole, so one thread may pass the budget by this much for them. */
#define CHUNK_ALLOWANCE ((uint64_t)192 << 20)

typedef struct runner {
    const options *given;
    team world;
    resources share;
    worker *workers; /* one for each thread */
    workplace place; /* for the jobs that all ranks share */
    double began;
    text_list outputs; /* one for each input */
    bool is_helper;    /* see helper.h */

    _Atomic uint64_t batches; /* that this rank sorted */
    _Atomic uint64_t small_files, helper_memory_bytes;
    atomic_int most_workers, helpers;
    pthread_mutex_t lock;
    json_t *files; /* the results of the jobs that this rank led */
} runner;

/* STATUS_BAD_INPUT if --device gpu cannot be had. Waits for the GPU's start. */
status runner_device(const runner *process, bool *on_gpu);

/* Takes over a file's entry in the report. */
void runner_add_result(runner *process, json_t *result);

/* Says the message of a failure once, and returns its exit status. */
status say_once(const team *world, status outcome);

typedef struct job {
    runner *process;
    const team *ranks;
    const char *input_path, *output_path; /* either may be NULL */
    size_t number;                        /* among the inputs */
    worker *workers;
    workplace *place;
    int threads;
    uint64_t memory;

    pool owner;
    input input;
    uint64_t behind_digest;
    plan plan;
    schedule schedule, check_schedule;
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
} job;

static inline bool bit_is_set(const uint8_t *bits, uint64_t n) {
    return bits[n / 8] >> n % 8 & 1;
}

static inline void set_bit(uint8_t *bits, uint64_t n) {
    bits[n / 8] |= (uint8_t)(1U << n % 8);
}

/* Whether finished work is synced before it is relied on. Other nodes may not see it otherwise. */
static inline bool job_is_durable(const job *work) {
    return !work->process->given->no_sync || work->ranks->spans_nodes;
}

/* Whether only its owner may read the input, and so the output. */
static inline bool job_is_private(const job *work) {
    return work->input_path && !(work->input.facts.st_mode & (S_IRGRP | S_IROTH));
}

/* A job for one thread of one rank, on the input with this number. */
job job_for_thread(runner *process, size_t number, const char *output_path, worker *hand, workplace *place,
                   uint64_t memory);

/* All of these are collective. */

/* A job for all ranks and all their threads. */
job job_for_world(runner *process, const char *input_path, const char *output_path);
/* Runs `body`, and then job_finish. */
status job_run(job *work, status (*body)(job *));
/* Reports the result and frees the job. Returns an exit status. */
status job_finish(job *work, status outcome, double seconds);
/* Surveys the offsets, if any, and completes the plan that plan_describe began. */
status job_complete_plan(job *work);
/* Sorts or generates, from the plan to the output's name. */
status job_produce(job *work);
status job_sort(job *work);
status job_print_plan(job *work);

/* Takes the partial folder, and either resumes what is there or lays out a new output. */
status job_begin(job *work);
/* Does every unit that is not done, and leaves the unfinished output whole. */
status job_execute(job *work);

/* Not collective: sets worker_count and arena_size, or says which limit the schedule passes. */
status job_fit_memory(job *work);
/* Not collective: lays out the unfinished output, with its offsets. */
status job_create_output(const job *work, output *file);
/* Not collective: fills a part of a generated dataset. */
void generate_part(const plan *steps, size_t target, const box *part, char *data);

#endif
