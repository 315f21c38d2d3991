/* The record of a job whose several outputs are whole, and are getting their names. Only the root rank uses
 * it. docs/internals/stored-formats.md describes the file. */
#ifndef JOB_MANIFEST_H
#define JOB_MANIFEST_H

#include "job/process.h"
#include "store/commit.h"

/* Tells a file from its other versions, and survives a rename. */
typedef struct file_mark {
    uint64_t size, modified;
} file_mark;

typedef enum part_state {
    PART_UNFINISHED, /* only release 1.1 stored this */
    PART_WHOLE,      /* in its partial folder, or renamed since */
    PART_SETTLED     /* needs no renaming: an earlier run finished it, or --in-place leaves it alone */
} part_state;

typedef struct manifest_entry {
    part_state state;
    file_mark input, output;
    uint64_t run;      /* which names its shards */
    commit how;        /* only `private` and what concerns shards are stored */
    uint64_t checksum; /* of the whole output and its shards, or 0 */
} manifest_entry;

typedef struct manifest {
    pool *owner;
    const process_state *process;
    partial folder; /* its plan is the manifest's file */
    folder_hold hold;
    text_list outputs; /* under --split, none until it is planned or loaded */

    uint64_t inputs_digest;
    bool renaming, replaces;
    manifest_entry *entries; /* one for each output */
} manifest;

file_mark file_mark_of(const struct stat *facts);
status file_has_mark(const char *path, file_mark mark, bool *has);

/* Names the folder, and makes a manifest in which nothing is done. */
status manifest_create(pool *owner, const process_state *process, manifest *record);
status manifest_set_outputs(manifest *record, text_list outputs);
/* Reads what an earlier run stored, if anything. STATUS_BAD_INPUT if that is damaged or another command's;
 * `renaming` is then still set if it could be read. */
status manifest_load(manifest *record);
status manifest_store(const manifest *record);
/* Refuses outputs whose folders say that they have renames to finish. */
status manifest_check_no_renames(const manifest *record);

/* Give every whole output its name, or continue to. The caller holds the folder. */
status manifest_begin_renames(manifest *record);
status manifest_finish_renames(const manifest *record);

#endif
