/* Gives a folder to one run at a time.
 *
 * The owner is the run whose marker, an empty folder named "owner-" and a random number, is there. A
 * newcomer removes that marker only once it judges its run dead. It knows that from a file lock if
 * the run was on its own node, and otherwise from a heartbeat, which the owner writes into the lock file
 * every second.
 *
 * A run that was only suspended can be judged dead too. So a run checks its marker before it changes the
 * folder, and gives the calls that destroy or publish something a path that leads through the marker. */
#ifndef STORE_CLAIM_H
#define STORE_CLAIM_H

#include <pthread.h>

#include "base/pool.h"

typedef struct claim {
    bool held;
    int folder_descriptor, lock_descriptor; /* both stay valid when the folder is renamed */
    char marker[32];

    bool beating, releasing;
    pthread_t heartbeat_thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} claim;

/* Creates the folder if need be. STATUS_BAD_INPUT when another run holds it. */
status claim_take(const char *folder, const char *lock_path, unsigned folder_mode, claim *taken);
/* For the other ranks of the run that holds it, which may outlive rank 0. `marker` is rank 0's. */
status claim_join(const char *folder, const char *lock_path, const char *marker, claim *joined);
/* Fails if another run has taken the folder over. */
status claim_check(const claim *held, const char *folder);
/* A path to a name in the folder, which leads nowhere once the claim is lost. NULL when memory runs out. */
char *claim_fenced_path(pool *owner, const claim *held, const char *folder, const char *name);
/* With `lock_name`, also removes that lock file, unless the claim was lost. */
void claim_release(claim *held, const char *lock_name);
bool claim_owns_name(const char *name);

#endif
