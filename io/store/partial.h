/* The folder OUTPUT.partial, where an output is built, and giving the output its name. */
#ifndef STORE_PARTIAL_H
#define STORE_PARTIAL_H

#include "hdf5/output.h"
#include "store/claim.h"

/* A hold on a work folder. Making and removing one costs more than sorting a small file, so a thread
 * renames its emptied folder for the next output. Zero it to start. */
typedef struct folder_hold {
    claim holder;
    bool private;
    char emptied[PATH_MAX]; /* its name, while it waits for the next output */
} folder_hold;

/* Lets go of the folder, and removes it if it was emptied. */
void folder_hold_release(folder_hold *place);

typedef struct partial {
    const char *output;      /* the final name */
    const char *folder;      /* OUTPUT.partial */
    const char *shards_name; /* OUTPUT.shards without its folder; it has that name here too */
    const char *lock, *plan, *unfinished, *scratch, *shards, *final_shards;
    folder_hold *place;
} partial;

status partial_name(pool *owner, const char *output_path, folder_hold *place, partial *work);
/* Refuses a folder with anything in it that is not ours. */
status partial_take(partial *work, bool private);
/* Removes all but the lock. */
status partial_clear(const partial *work);
/* Ends the work: lets go of a folder that is kept, or empties it. Keeps the thread's message. */
void partial_finish(const partial *work, bool keep);
/* Removes what a dead process left for this output, unless it could be resumed. Keeps the thread's message.
 */
void partial_sweep(const char *output_path);
/* Whether partial_take succeeded, or this rank joined. */
bool partial_is_held(const partial *work);

/* NULL when there is none. */
status partial_read_plan(pool *owner, const partial *work, const char **text);
status partial_write_plan(const partial *work, const char *text, bool sync);

/* "OUTPUT.shards/RUN-N.h5", relative to the folder of the output, finished or not. */
void partial_shard_name(const partial *work, uint64_t run, uint64_t n, char name[PATH_MAX]);
/* Takes back the shards that an interrupted commit had already moved. */
status partial_recall_shards(const partial *work, uint64_t run);

typedef struct commit {
    bool replace, sync, private;
    const input *in_place; /* whose owner, permissions and extended attributes the output takes */
    uint64_t replaced_run; /* whose shards go with the output that is replaced, or 0 */
} commit;

/* The slow part: permissions, and the sync. */
status partial_prepare_commit(const partial *work, const commit *how);
status partial_commit(const partial *work, const commit *how);

#endif
