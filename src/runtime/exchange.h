/* Reads and writes what other ranks hold, and asks the root rank for numbers.
 *
 * MPI's one-sided calls would do this, but several networks support them badly or not from threads. So each
 * rank runs a thread that answers requests with plain messages. */
#ifndef RUNTIME_EXCHANGE_H
#define RUNTIME_EXCHANGE_H

#include "base/packing.h"
#include "runtime/threads.h"

/* A part of one of a rank's regions, and where it is in the asking thread's memory. */
typedef struct remote_range {
    int rank;
    uint64_t offset;
    size_t size;
    char *here;
    /* Optional, for all ranges of a move or for none. It lets them travel packed, while the rank's exchanges
     * are so slow that packing takes a small part of their time. */
    item_pattern pattern;
} remote_range;

/* What a rank offers. MPI reaches a region straight at its `bytes`, and through `move` if those are NULL. */
typedef struct exchange_regions {
    char *(*bytes)(void *context, size_t region);
    status (*move)(void *context, size_t region, uint64_t offset, char *data, size_t size, bool into_region);
    void *context;
} exchange_regions;

typedef struct exchange_service {
    status (*answer)(void *context, uint64_t question, uint64_t *answer);
    void *context;
} exchange_service;

/* A rank may run a second server, which lasts from pass to pass. Askers add this to its regions' numbers. */
enum { LASTING_REGION = 1 << 16 };

typedef struct exchange_server {
    bool lasts;
    exchange_regions regions; /* optional */
    exchange_service service; /* optional, on the root rank */
    char *staging;
    thread_group thread;
} exchange_server;

/* Collective. The caller sets what the server offers. Stop it only once no rank is asking, as after
 * threads_run.
 */
status exchange_start(const rank_group *ranks, exchange_server *server);
/* Not collective. Fails if a region could not be read, or written, which the asking rank does not learn. */
status exchange_stop(exchange_server *server);

/* Copies the ranges, each from or to the region with this number on its rank. It uses them up. Thread-safe.
 */
status exchange_move(size_t region, remote_range *ranges, size_t count, bool into_region);
/* Gives the answer of the root rank's service, or its failure. Thread-safe. */
status exchange_ask_root(uint64_t question, uint64_t *answer);

#endif
