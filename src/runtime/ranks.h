/* The ranks that work on one job. A function that takes a rank_group is collective, but for is_root and
 * shared_file_open. */
#ifndef RUNTIME_RANKS_H
#define RUNTIME_RANKS_H

#include "base/raw_file.h"

typedef struct rank_group {
    int rank, size;
    int local_rank, local_size; /* on this node */
    int nodes;
    bool spans_nodes; /* then other nodes see only what is synced */
    bool forces_mpi_io;
    bool one_thread; /* the group is just one thread, which works alone */
} rank_group;

/* The group of a thread that works alone. */
extern const rank_group lone_thread;

static inline bool is_root(const rank_group *ranks) {
    return ranks->rank == 0;
}

/* This task's number on its node, from the launcher's environment, or -1. It needs no MPI. */
int launcher_local_rank(void);
const char *mpi_version(void);

/* Call it before any other thread exists. */
void ranks_tune_environment(void);
/* Starts MPI if a launcher started several ranks. */
status ranks_start(rank_group *world);
void ranks_end(const rank_group *world);

/* Gives every rank the worst status, with its message. Every local failure must come here before the
 * next collective call, or the other ranks would wait for ever. */
status ranks_agree(const rank_group *ranks, status mine);
#define TOGETHER(ranks, call) TRY(ranks_agree(ranks, call))
/* The same, for a step that rank 0 takes alone. */
#define ON_ROOT(ranks, call) TOGETHER(ranks, is_root(ranks) ? (call) : STATUS_OK)

void ranks_sum(const rank_group *ranks, uint64_t *values, int count);
/* Each value becomes the sum of those of the lower ranks. */
void ranks_sum_before(const rank_group *ranks, uint64_t *values, int count);
uint64_t ranks_min(const rank_group *ranks, uint64_t value);
/* Over the ranks of this node only. */
void ranks_sum_on_node(const rank_group *ranks, uint64_t *values, int count);
void ranks_broadcast(const rank_group *ranks, void *data, size_t size);
/* Broadcasts rank 0's `size` bytes at *data into new memory. */
status ranks_share(const rank_group *ranks, pool *owner, void **data, uint64_t *size);
/* Each rank gives `size` bytes at *data. The root rank gets those of all ranks there, in rank order. */
status ranks_gather(const rank_group *ranks, pool *owner, const void **data, uint64_t *size);

/* Only one thread at a time may call MPI. */
void mpi_lock(void);
void mpi_unlock(void);

/* Opens a file that all ranks write, through MPI-IO if they span nodes on NFS. Not collective. */
status shared_file_open(const rank_group *ranks, pool *owner, const char *path, raw_file *file);
status shared_file_close(raw_file *file);

#endif
