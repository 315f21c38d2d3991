/* A rank's threads at one task, while its main thread keeps in touch with the other ranks. */
#ifndef RUNTIME_THREADS_H
#define RUNTIME_THREADS_H

#include <pthread.h>

#include "base/box.h"
#include "runtime/progress.h"
#include "runtime/ranks.h"

typedef struct thread_task {
    status (*run)(void *context, int thread);
    status (*tick)(void *context); /* optional: the main thread calls it now and then */
    void *context;
    int thread_count; /* may be 0; fewer may start, so a thread's number must not fix its share of the work */
    progress *meter;  /* optional */
} thread_task;

typedef struct thread_group {
    thread_task task;
    pthread_t *threads;
    int started, busy, next_thread;
    atomic_bool cancelled;
    status outcome; /* the first failure */
    saved_message message;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} thread_group;

/* Collective. Ends on every rank soon after a failure or a stop signal on any, with the same status. */
status threads_run(const rank_group *ranks, const thread_task *task);
/* Collective. The root rank does the work, with the same response to signals. */
status threads_run_on_root(const rank_group *ranks, status (*run)(void *context, int thread), void *context);

/* The parts of threads_run, for threads that work alongside others. A failure to start shows later. */
void threads_start(const thread_task *task, thread_group *group);
status threads_outcome(thread_group *group);
/* Collective. */
status threads_finish(const rank_group *ranks, thread_group *group);
/* Cancels and joins the threads, if there are any. */
void threads_join(thread_group *group);

/* For a thread that needs help with its work: runs it on up to this many new threads, and waits for them. */
status threads_share(int threads, status (*run)(void *context, int thread), void *context);
/* Calls `run` for parts that together make up the box, on up to this many new threads, and waits for them.
 * A box of few bytes is one part, which the calling thread takes. */
status threads_share_box(int threads, const box *area, size_t element_size,
                         status (*run)(void *context, const box *part), void *context);

#endif
