/* Reads from other ranks' memory, and asks the root rank for numbers.
 *
 * MPI's one-sided calls would do this, but several networks support them badly or not from threads. So each
 * rank runs a thread that answers requests with plain messages. */
#ifndef RUNTIME_EXCHANGE_H
#define RUNTIME_EXCHANGE_H

#include "runtime/threads.h"

/* A part of one of a rank's regions, and where its copy goes. */
typedef struct remote_range {
    int rank;
    uint64_t offset;
    size_t size; /* at most INT_MAX */
    char *to;
} remote_range;

typedef struct exchange_service {
    status (*answer)(void *context, uint64_t question, uint64_t *answer);
    void *context;
} exchange_service;

typedef struct exchange_server {
    char *const *regions;     /* that other ranks may read, or NULL */
    exchange_service service; /* optional, on the root rank */
    thread_group thread;
} exchange_server;

/* Collective. The caller sets what the server offers. Stop it only once no rank is asking, as after
 * threads_run.
 */
status exchange_start(const rank_group *ranks, exchange_server *server);
void exchange_stop(exchange_server *server);

/* Copies the ranges, each from the region with this number on its rank. It reorders them. Thread-safe. */
status exchange_fetch(size_t region, remote_range *ranges, size_t count);
/* Gives the answer of the root rank's service, or its failure. Thread-safe. */
status exchange_ask_root(uint64_t question, uint64_t *answer);

#endif
