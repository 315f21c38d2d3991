/* The folder OUTPUT.partial, where an output is built. See docs/internals/stored-formats.md. */
#ifndef STORE_PARTIAL_H
#define STORE_PARTIAL_H

#include <limits.h>

#include "base/raw_file.h"
#include "store/claim.h"

/* A claim that may serve one partial folder after another. Making and removing a folder costs more than
 * sorting a small file, so a thread renames its emptied folder for the next output. Zero it to start. */
typedef struct folder_hold {
    claim holder;
    bool private;
    char emptied[PATH_MAX]; /* the folder's name, while it waits for the next output */
} folder_hold;

/* Releases the claim, and removes the folder if it was emptied. */
void folder_hold_release(folder_hold *hold);

typedef struct partial {
    const char *output;      /* the final name */
    const char *folder;      /* OUTPUT.partial */
    const char *shards_name; /* OUTPUT.shards without its folder; it has that name here too */
    const char *lock, *plan, *unfinished, *repacked, *leased, *undo, *scratch, *spill, *shards, *final_shards;
    const char *renaming;  /* exists until this output and all the others of its job have their names */
    bool finishes_renames; /* without this, partial_take refuses such a folder */
    folder_hold *hold;
    bool has_steps;   /* the folder is already taken, and its spill folder holds steps that the job needs */
    bool was_emptied; /* it served the last output, and partial_take left it with just the claim */
    raw_file pinned;  /* see partial_pin_output */
    pool *pinned_owner;
} partial;

status partial_name(pool *owner, const char *output_path, folder_hold *hold, partial *work);
/* Claims the folder. Refuses one that holds anything that rowsort did not put there. */
status partial_take(partial *work, bool private);
/* Whether partial_take succeeded, or this rank joined the claim. */
bool partial_is_held(const partial *work);
/* Fails if another run has taken the folder over. */
status partial_check_claim(const partial *work);
/* Opens the unfinished output, so that the commit can prove that it renames this very file. */
status partial_pin_output(pool *owner, partial *work);
/* Makes the repacked file the unfinished output. */
status partial_replace_output(const partial *work);
/* Removes both, for an output that is laid out again. */
status partial_discard_layout(const partial *work);
/* Removes the spill folder, unless another run has taken the partial folder over. */
status partial_remove_spill(const partial *work);
/* Removes everything but the claim and any steps. */
status partial_clear(const partial *work);
/* Refuses a file that is one of several whose renames a stopped run has to finish. Until then some are old
 * and some new, so that together they lack records. */
status path_check_no_renames(const char *path);
/* Releases a folder that is kept for --resume, or else empties it. Keeps the thread's message. */
void partial_finish(const partial *work, bool keep);
/* Removes what a dead process left for this output, unless it can be resumed. Keeps the thread's message. */
void partial_sweep(const char *output_path);
/* The same, even if it can be resumed. */
void partial_discard(const char *output_path);

/* Gives NULL when there is no plan. */
status partial_read_plan(pool *owner, const partial *work, const char **text);
status partial_write_plan(const partial *work, const char *text, bool sync);

/* "OUTPUT.shards/RUN-N.h5", relative to the folder of the output, finished or not. */
void partial_shard_name(const partial *work, uint64_t run, uint64_t n, char name[PATH_MAX]);
/* Creates the folder for shards, and takes back those that an interrupted commit had already moved. */
status partial_recall_shards(const partial *work, uint64_t run);

#endif
