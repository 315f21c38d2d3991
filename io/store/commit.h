/* Gives the output in a partial folder its name. */
#ifndef STORE_COMMIT_H
#define STORE_COMMIT_H

#include "store/partial.h"

typedef struct commit {
    bool replace, sync, private;
    const raw_file *in_place; /* whose permissions the output takes, or NULL */
    uint64_t shard_count;     /* how many the partial folder must hold */
    uint64_t *replaced_sets;  /* whose shards go with the output that is replaced */
    size_t replaced_set_count;
} commit;

/* The slow part: sets permissions, and syncs. */
status partial_prepare_commit(const partial *work, const commit *how);
/* Renames the pinned output, provided that this run still owns the folder and that file is still there. */
status partial_commit(const partial *work, const commit *how);

#endif
