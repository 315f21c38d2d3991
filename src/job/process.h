/* The state that all jobs of one process share. */
#ifndef JOB_PROCESS_H
#define JOB_PROCESS_H

#include "job/result.h"
#include "job/settings.h"
#include "plan/spec.h"
#include "runtime/resources.h"

typedef struct process_state {
    const sort_spec *spec;
    const job_settings *settings;
    rank_group world;
    resources share;
    thread_buffers *buffers;   /* one for each thread */
    folder_hold place;         /* for the jobs that all ranks share */
    const char *local_scratch; /* --scratch, if each node has its own; the settings then have none */
    double began;
    text_list outputs; /* one for each input */

    pthread_mutex_t lock;
    packed_results results; /* of the jobs in which this rank was the root */
    bool lost_results;      /* there was no memory for one */
} process_state;

/* Thread-safe. */
void process_add_result(process_state *process, const file_result *result);
/* What this rank has done so far. */
rank_result process_describe(const process_state *process);

/* Says the message of a failure once, and returns its exit status. */
status say_once(const rank_group *world, status outcome);

/* Collective. Or each node's own folder would get a part of the outputs. */
status check_folders_are_shared(const process_state *process);

#endif
