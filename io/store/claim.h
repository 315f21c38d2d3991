/* Keeps a second run away from a folder for as long as the first lives, and no longer.
 *
 * A file lock does that where the file system has locks that all nodes see. For the others, the holder
 * also rewrites the lock file every second, and a newcomer that cannot rely on the lock watches it. */
#ifndef STORE_CLAIM_H
#define STORE_CLAIM_H

#include <pthread.h>

#include "base/pool.h"

typedef struct claim {
    bool held, beating, releasing;
    int descriptor;
    pthread_t heart;
    pthread_mutex_t lock;
    pthread_cond_t wake;
} claim;

/* Creates the folder if need be. STATUS_BAD_INPUT when another run holds it. */
status claim_take(const char *folder, const char *lock_path, unsigned folder_mode, claim *taken);
/* For the other ranks of the run that holds it, which may outlive the first. */
status claim_join(const char *lock_path, claim *joined);
void claim_release(claim *held);

#endif
