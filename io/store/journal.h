/* The record of finished work. Each rank of each attempt appends to a list of entries, and to a file
 * of pieces: data that is waiting to be merged into the output. docs/formats.md has the layouts. */
#ifndef STORE_JOURNAL_H
#define STORE_JOURNAL_H

#include <pthread.h>

#include "base/raw_file.h"

typedef struct journal_entry {
    uint64_t unit;
    uint64_t size; /* of its piece or shard */
} journal_entry;

typedef struct journal_id {
    const char *folder;
    uint64_t run; /* ties entries to one plan */
    unsigned attempt, rank;
} journal_id;

typedef struct journal {
    journal_id id;
    raw_file entries, pieces;
    pthread_mutex_t lock;
    uint64_t slots, units, sealed_units;
    _Atomic uint64_t pieces_end;
} journal;

/* `boot` names the page cache that holds unsealed work, or is 0 if no later run may trust one. */
status journal_create(pool *owner, const journal_id *id, uint64_t boot, bool with_pieces, journal *log);
/* Thread-safe. */
status journal_add(journal *log, uint64_t unit, uint64_t size);
status journal_add_piece(journal *log, uint64_t unit, const char *piece, size_t size);
/* Has sync_data put the finished work on the disk, then records that it is there. */
status journal_seal(journal *log, status (*sync_data)(void *), void *context);

typedef struct journal_cursor {
    journal_id id;
    uint64_t slot;
} journal_cursor;

typedef struct journal_visitor {
    status (*visit)(void *context, const journal_entry *entry, const char *piece);
    void *context;
    uint64_t boot;          /* trust unsealed entries written under this boot */
    bool trust_all;         /* no crash can have come between writer and reader */
    bool growing;           /* wait at an entry that is not whole, rather than pass it by */
    uint64_t longest_piece; /* 0 when entries have no pieces */
} journal_visitor;

/* Visits the trusted and intact entries from the cursor on, and moves it past them. */
status journal_read(journal_cursor *cursor, const journal_visitor *visitor, buffer *piece);
/* A cursor for every list in the folder. */
status journal_find(pool *owner, const char *folder, uint64_t run, journal_cursor **cursors, size_t *count);
bool journal_owns_name(const char *name);

/* Identifies this machine's present boot; 0 when unknown. */
uint64_t boot_identity(void);

#endif
