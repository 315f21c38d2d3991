/* What it takes for ranks on several nodes to see a file alike.
 *
 * A client of a distributed file system may keep pages across an open, and names, sizes and times for a
 * second or more. So no rank reads what another node wrote until nodes_publish, and a rank that knows by MPI
 * that something is there waits for it to show. On one node, all of this does nothing. */
#ifndef RUNTIME_NODES_H
#define RUNTIME_NODES_H

#include "runtime/ranks.h"

/* For a loop that looks for what another node has done. Zero it to start. */
typedef struct patience {
    double until;
} patience;

/* Waits a moment and returns true, unless any client's caches must have expired since the first call. */
bool nodes_look_again(const rank_group *ranks, patience *left);

/* The rest are collective. */

/* Makes every node see all that was written to a file, whose size the root rank has set. The other ranks must
 * have synced their writes. */
status nodes_publish(const rank_group *ranks, const char *path);
/* Waits until a name that the root rank has just given leads every node to that file. */
status nodes_await_name(const rank_group *ranks, const char *path);
/* STATUS_BAD_INPUT unless every rank sees the folder that the root rank sees. The second is for a job's own
 * new folder of scratch data, whose name no other has. */
status nodes_check_shared(const rank_group *ranks, const char *folder);
status nodes_check_spill(const rank_group *ranks, const char *spill);

#endif
