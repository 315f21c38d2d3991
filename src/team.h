/* The ranks that work on one job. Every function that takes a team is collective. */
#ifndef SRC_TEAM_H
#define SRC_TEAM_H

#include "raw_file.h"

typedef struct team {
    int rank, size;
    int local_rank, local_size; /* on this node */
    int nodes;
    bool spans_nodes; /* so a shared file needs MPI-IO, and syncing to be seen by the others */
    bool one_thread;  /* one of this rank's threads, working alone on a small file */
} team;

static inline bool team_leads(const team *ranks) {
    return ranks->rank == 0;
}

/* What the launcher's environment says, for work that should not wait for MPI; -1 if it does not. */
int launcher_local_rank(void);
const char *mpi_version(void);

/* Call it before any other thread exists. */
void team_tune_environment(void);
/* Starts MPI if a launcher started several ranks. */
status team_start(team *world);
void team_end(const team *world);

/* Gives every rank the worst status, with its message. Every local failure must come here before the
 * next collective call, or the other ranks would wait for ever. */
status team_agree(const team *ranks, status mine);
#define TOGETHER(ranks, call) TRY(team_agree(ranks, call))
/* The same, for a step that the leader takes alone. */
#define LEADER(ranks, call) TOGETHER(ranks, team_leads(ranks) ? (call) : STATUS_OK)

void team_sum(const team *ranks, uint64_t *values, int count);
uint64_t team_min(const team *ranks, uint64_t value);
/* Over the ranks of this node only. */
void team_sum_on_node(const team *ranks, uint64_t *values, int count);
void team_broadcast(const team *ranks, void *data, size_t size);
/* Broadcasts the leader's `size` bytes at *data into new memory. */
status team_share(const team *ranks, pool *owner, void **data, uint64_t *size);
/* The leader gets every rank's text, in rank order. */
status team_gather(const team *ranks, pool *owner, const char *mine, text_list *all);

/* For shared_file.c. MPI takes one thread at a time. */
void mpi_lock(void);
void mpi_unlock(void);

/* Opens a file that all ranks write, through MPI-IO if they span nodes. Not collective. */
status shared_file_open(const team *ranks, pool *owner, const char *path, raw_file *file);
status shared_file_close(raw_file *file);

#endif
