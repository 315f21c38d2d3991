/* The record of finished work. docs/internals/stored-formats.md has the layouts.
 *
 * Each rank of each attempt appends to two files. When it finishes a unit, it appends a piece (see piece.h)
 * to "pieces-ATTEMPT-RANK", and then an entry that points to the piece to "done-ATTEMPT-RANK". Now and then
 * it syncs its data and appends a seal, which counts the entries that are safe on the disk.
 *
 * Say a journal reads: boot 7, unit 0, unit 2, seal 2, unit 4. A later attempt under boot 7 considers units
 * 0, 2 and 4, since the page cache still holds what was not synced. After a reboot, or on another node, it
 * considers only units 0 and 2. Either way it keeps a unit only if its piece, and all that the piece
 * describes, read back with the right checksums. */
#ifndef STORE_JOURNAL_H
#define STORE_JOURNAL_H

#include <pthread.h>

#include "base/raw_file.h"

/* Release 1.0 wrote a piece only for a chunked output. Its other entries have a checksum of 0, and a `size`
 * that is their shard's, or 0. */
typedef struct journal_entry {
    uint64_t unit;
    uint64_t offset, size, checksum; /* of its piece */
} journal_entry;

typedef struct journal_id {
    const char *folder;
    uint64_t run; /* ties entries to one plan */
    unsigned attempt, rank;
} journal_id;

/* Bytes that wait to be added to a file. */
typedef struct journal_backlog {
    char *data; /* NULL if none wait */
    uint64_t offset, size;
} journal_backlog;

typedef struct journal {
    journal_id id;
    raw_file entries, pieces;
    pthread_mutex_t lock;
    uint64_t slots, units, sealed_units;
    _Atomic uint64_t pieces_end;
    journal_backlog waiting_entries, waiting_pieces;
} journal;

/* `boot` names the page cache that holds unsealed work, or is 0 if no later run may trust one. */
status journal_create(pool *owner, const journal_id *id, uint64_t boot, journal *log);
/* Where no one reads unsealed work, it can wait for the next seal, which saves two small writes a unit. */
status journal_hold_until_seals(pool *owner, journal *log);
/* Thread-safe. The piece may be empty. */
status journal_add(journal *log, uint64_t unit, const char *piece, size_t size);
/* Has sync_data put the finished work on the disk, then records that it is there. */
status journal_seal(journal *log, status (*sync_data)(void *), void *context);

typedef struct journal_cursor {
    journal_id id;
    uint64_t slot;
} journal_cursor;

typedef struct journal_visitor {
    status (*visit)(void *context, const journal_entry *entry, const char *piece);
    void *context;
    uint64_t boot;     /* trust unsealed entries written under this boot */
    bool trust_all;    /* no crash can have come between writer and reader */
    bool growing;      /* wait at an entry that is not whole, rather than pass it by */
    bool from_afar;    /* another node wrote it, so pages that were cached while it grew are dropped */
    bool reads_pieces; /* then an entry counts only if its piece is whole, and `visit` gets the piece */
} journal_visitor;

/* Visits the trusted and intact entries from the cursor on, and moves it past them. */
status journal_read(journal_cursor *cursor, const journal_visitor *visitor, buffer *piece);
/* STATUS_DAMAGED when the piece is not whole. */
status journal_read_piece(const journal_id *id, const journal_entry *entry, buffer *piece);
/* A cursor for every journal in the folder, the latest attempt's first. */
status journal_find(pool *owner, const char *folder, uint64_t run, journal_cursor **cursors, size_t *count);
/* The number after that of the last attempt that has a journal in the folder. */
status journal_next_attempt(const char *folder, unsigned *attempt);
bool journal_owns_name(const char *name);

/* Identifies this machine's present boot; 0 when unknown. */
uint64_t boot_identity(void);

#endif
