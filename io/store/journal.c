#include "store/journal.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/box.h"
#include "base/xxh3.h"

enum { BACKLOG_BYTES = 256 << 10 };

enum slot_kind { SLOT_BOOT = 1, SLOT_UNIT = 2, SLOT_SEAL = 3 };

/* Little-endian on the disk. A seal says that the first `value` unit slots are synced. */
typedef struct slot {
    uint64_t kind, value, offset, size, checksum, own_checksum;
} slot;

static const char entries_prefix[] = "done", pieces_prefix[] = "pieces";

static char *file_path(pool *owner, const journal_id *id, const char *prefix) {
    return pool_format(owner, "%s/%s-%u-%u", id->folder, prefix, id->attempt, id->rank);
}

static bool parse_name(const char *name, const char *prefix, journal_id *id) {
    const size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0 || name[length] != '-')
        return false;
    char *end = NULL, again[64];
    id->attempt = (unsigned)strtoul(name + length + 1, &end, 10);
    id->rank = *end ? (unsigned)strtoul(end + 1, NULL, 10) : 0;
    snprintf(again, sizeof again, "%s-%u-%u", prefix, id->attempt, id->rank);
    return strcmp(again, name) == 0;
}

bool journal_owns_name(const char *name) {
    journal_id id;
    return parse_name(name, entries_prefix, &id) || parse_name(name, pieces_prefix, &id);
}

uint64_t boot_identity(void) {
    char text[64];
    const int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    const ssize_t length = file < 0 ? 0 : read(file, text, sizeof text);
    if (file >= 0)
        close(file);
    return length > 0 ? XXH3_64bits(text, (size_t)length) : 0;
}

static slot swap_slot(slot item) {
    return (slot){htole64(item.kind), htole64(item.value),    htole64(item.offset),
                  htole64(item.size), htole64(item.checksum), htole64(item.own_checksum)};
}

static uint64_t slot_checksum(const slot *stored, uint64_t run) {
    return htole64(XXH3_64bits_withSeed(stored, offsetof(slot, own_checksum), run));
}

static status write_backlog(raw_file *file, journal_backlog *waiting) {
    TRY(raw_write(file, waiting->offset, waiting->data, waiting->size));
    waiting->size = 0;
    return STATUS_OK;
}

/* Call it with the journal locked. */
static status write_or_hold(raw_file *file, journal_backlog *waiting, uint64_t offset, const void *data,
                            size_t size) {
    if (!waiting->data)
        return raw_write(file, offset, data, size);
    if (offset != waiting->offset + waiting->size || waiting->size + size > BACKLOG_BYTES)
        TRY(write_backlog(file, waiting));
    waiting->offset = offset - waiting->size;
    memcpy(waiting->data + waiting->size, data, size);
    waiting->size += size;
    return STATUS_OK;
}

static status write_backlogs(journal *log) {
    pthread_mutex_lock(&log->lock);
    status outcome = write_backlog(&log->pieces, &log->waiting_pieces);
    if (outcome == STATUS_OK)
        outcome = write_backlog(&log->entries, &log->waiting_entries);
    pthread_mutex_unlock(&log->lock);
    return outcome;
}

status journal_hold_until_seals(pool *owner, journal *log) {
    TRY_ALLOC(log->waiting_entries.data = pool_alloc(owner, BACKLOG_BYTES, 1));
    TRY_ALLOC(log->waiting_pieces.data = pool_alloc(owner, BACKLOG_BYTES, 1));
    return STATUS_OK;
}

static status append(journal *log, slot item) {
    slot stored = swap_slot(item);
    stored.own_checksum = slot_checksum(&stored, log->id.run);
    pthread_mutex_lock(&log->lock);
    const status outcome = write_or_hold(&log->entries, &log->waiting_entries, log->slots * sizeof stored,
                                         &stored, sizeof stored);
    if (outcome == STATUS_OK) {
        log->slots++;
        log->units += item.kind == SLOT_UNIT;
    }
    pthread_mutex_unlock(&log->lock);
    return outcome;
}

static status open_named(pool *owner, const journal_id *id, const char *prefix, int flags, raw_file *file) {
    const char *path = file_path(owner, id, prefix);
    TRY_ALLOC(path);
    return raw_open(owner, path, flags, file);
}

status journal_create(pool *owner, const journal_id *id, uint64_t boot, journal *log) {
    *log = (journal){.id = *id, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(open_named(owner, id, pieces_prefix, O_WRONLY | O_CREAT | O_TRUNC, &log->pieces));
    TRY(open_named(owner, id, entries_prefix, O_WRONLY | O_CREAT | O_TRUNC, &log->entries));
    return append(log, (slot){.kind = SLOT_BOOT, .value = boot});
}

static status add_piece(journal *log, const char *piece, size_t size, uint64_t *offset) {
    if (!log->waiting_pieces.data || size > BACKLOG_BYTES)
        return raw_write(&log->pieces, *offset = atomic_fetch_add(&log->pieces_end, size), piece, size);
    pthread_mutex_lock(&log->lock);
    *offset = atomic_fetch_add(&log->pieces_end, size);
    const status outcome = write_or_hold(&log->pieces, &log->waiting_pieces, *offset, piece, size);
    pthread_mutex_unlock(&log->lock);
    return outcome;
}

status journal_add(journal *log, uint64_t unit, const char *piece, size_t size) {
    if (size == 0)
        return append(log, (slot){.kind = SLOT_UNIT, .value = unit});
    uint64_t offset;
    TRY(add_piece(log, piece, size, &offset));
    return append(log, (slot){SLOT_UNIT, unit, offset, size, XXH3_64bits(piece, size), 0});
}

status journal_seal(journal *log, status (*sync_data)(void *), void *context) {
    pthread_mutex_lock(&log->lock);
    const uint64_t units = log->units;
    pthread_mutex_unlock(&log->lock);
    if (units == log->sealed_units)
        return STATUS_OK;
    TRY(write_backlogs(log));
    const status synced = sync_data(context);
    if (synced != STATUS_OK) {
        /* The kernel may have dropped the pages that it could not write, and reports that only once. */
        const slot no_boot = {0};
        if (pwrite(log->entries.descriptor, &no_boot, sizeof no_boot, 0) < 0)
            unlink(log->entries.path);
        return synced;
    }
    log->sealed_units = units;
    TRY(append(log, (slot){.kind = SLOT_SEAL, .value = units}));
    TRY(write_backlogs(log));
    return raw_sync(&log->entries);
}

static status read_slot(const raw_file *entries, uint64_t run, uint64_t n, slot *item) {
    slot stored;
    TRY(raw_read(entries, n * sizeof stored, &stored, sizeof stored));
    *item = stored.own_checksum == slot_checksum(&stored, run) ? swap_slot(stored) : (slot){0};
    return STATUS_OK;
}

/* How many slots, from the first, hold work that reached the disk or is still in this machine's cache. */
static status count_trusted(const raw_file *entries, uint64_t run, uint64_t slots, uint64_t boot,
                            uint64_t *trusted) {
    uint64_t sealed_units = 0;
    slot item;
    for (uint64_t n = 0; n < slots; n++) {
        TRY(read_slot(entries, run, n, &item));
        if (item.kind == SLOT_BOOT && boot != 0 && item.value == boot) {
            *trusted = slots;
            return STATUS_OK;
        }
        if (item.kind == SLOT_SEAL)
            sealed_units = item.value;
    }
    /* A damaged slot may have been a unit's, so it counts as one. The first is the boot's. */
    for (*trusted = min_u64(1, slots); *trusted < slots && sealed_units > 0; ++*trusted) {
        TRY(read_slot(entries, run, *trusted, &item));
        sealed_units -= item.kind != SLOT_SEAL;
    }
    return STATUS_OK;
}

static status open_pieces(pool *scope, const journal_id *id, raw_file *pieces, uint64_t *size) {
    *size = 0;
    if (open_named(scope, id, pieces_prefix, O_RDONLY, pieces) != STATUS_OK)
        return errno == ENOENT ? STATUS_OK : STATUS_FAILED;
    return raw_size(pieces, size);
}

static status read_piece(const raw_file *pieces, uint64_t size, const journal_entry *entry, buffer *piece) {
    if (entry->size > size || entry->offset > size - entry->size)
        return STATUS_DAMAGED;
    TRY(buffer_reserve(piece, entry->size));
    TRY(raw_read(pieces, entry->offset, piece->data, entry->size));
    return XXH3_64bits(piece->data, entry->size) == entry->checksum ? STATUS_OK : STATUS_DAMAGED;
}

status journal_read_piece(const journal_id *id, const journal_entry *entry, buffer *piece) {
    SCOPED_POOL(scope);
    raw_file pieces;
    uint64_t size;
    TRY(open_pieces(&scope, id, &pieces, &size));
    return read_piece(&pieces, size, entry, piece);
}

status journal_read(journal_cursor *cursor, const journal_visitor *visitor, buffer *piece) {
    SCOPED_POOL(scope);
    raw_file entries, pieces = {.descriptor = -1};
    uint64_t slots, pieces_size = 0;
    if (open_named(&scope, &cursor->id, entries_prefix, O_RDONLY, &entries) != STATUS_OK)
        return errno == ENOENT ? STATUS_OK : STATUS_FAILED;
    if (visitor->reads_pieces)
        TRY(open_pieces(&scope, &cursor->id, &pieces, &pieces_size));
    if (visitor->from_afar) {
        raw_forget_pages(&entries);
        raw_forget_pages(&pieces);
    }
    TRY(raw_size(&entries, &slots));
    slots /= sizeof(slot);
    if (!visitor->trust_all)
        TRY(count_trusted(&entries, cursor->id.run, slots, visitor->boot, &slots));
    for (; cursor->slot < slots; cursor->slot++) {
        slot item;
        TRY(stop_check());
        TRY(read_slot(&entries, cursor->id.run, cursor->slot, &item));
        status whole = item.kind ? STATUS_OK : STATUS_DAMAGED;
        const journal_entry entry = {item.value, item.offset, item.size, item.checksum};
        if (item.kind == SLOT_UNIT && visitor->reads_pieces && item.size)
            whole = read_piece(&pieces, pieces_size, &entry, piece);
        if (whole == STATUS_FAILED)
            return whole;
        if (whole != STATUS_OK && visitor->growing)
            break;
        if (whole == STATUS_OK && item.kind == SLOT_UNIT)
            TRY(visitor->visit(visitor->context, &entry, piece->data));
    }
    return STATUS_OK;
}

static int latest_first(const void *a, const void *b) {
    const unsigned left = ((const journal_cursor *)a)->id.attempt,
                   right = ((const journal_cursor *)b)->id.attempt;
    return (left < right) - (left > right);
}

status journal_find(pool *owner, const char *folder, uint64_t run, journal_cursor **cursors, size_t *count) {
    text_list names;
    TRY(folder_list(owner, folder, &names));
    TRY_ALLOC(*cursors = pool_alloc(owner, names.count, sizeof **cursors));
    *count = 0;
    for (size_t i = 0; i < names.count; i++) {
        journal_id id = {.folder = folder, .run = run};
        if (parse_name(names.items[i], entries_prefix, &id))
            (*cursors)[(*count)++].id = id;
    }
    qsort(*cursors, *count, sizeof **cursors, latest_first);
    return STATUS_OK;
}

status journal_next_attempt(const char *folder, unsigned *attempt) {
    SCOPED_POOL(scope);
    journal_cursor *cursors;
    size_t count;
    TRY(journal_find(&scope, folder, 0, &cursors, &count));
    *attempt = 0;
    for (size_t i = 0; i < count; i++)
        *attempt = (unsigned)max_u64(*attempt, cursors[i].id.attempt + 1);
    return STATUS_OK;
}
