/* A rank's threads at one task, while its main thread keeps in touch with the other ranks. */
#ifndef SRC_CREW_H
#define SRC_CREW_H

#include <pthread.h>

#include "progress.h"
#include "team.h"

typedef struct task {
    status (*work)(void *context, int member);
    status (*tick)(void *context); /* optional: the main thread calls it now and then */
    void *context;
    int members;     /* at most; may be 0 */
    progress *meter; /* optional */
} task;

typedef struct crew {
    task duty;
    pthread_t *threads;
    int started, busy, next_member;
    atomic_bool cancelled;
    status outcome; /* the first failure */
    saved_message message;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} crew;

/* Collective. Ends on every rank soon after a failure or a stop signal on any, with the same status. */
status crew_run(const team *ranks, const task *duty);
/* Collective. The leader does the work, with the same response to signals. */
status crew_run_on_leader(const team *ranks, status (*work)(void *context, int member), void *context);

/* The parts of crew_run, for a crew that works alongside others. A failure to start shows later. */
void crew_start(const task *duty, crew *hands);
status crew_outcome(crew *hands);
/* Collective. */
status crew_finish(const team *ranks, crew *hands);
/* Cancels and joins the threads, if there are any. */
void crew_dismiss(crew *hands);

#endif
