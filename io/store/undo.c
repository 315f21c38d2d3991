/* The file holds an offset, a size and the bytes of each range, and then the XXH3-64 of all that. */
#include "store/undo.h"

#include <endian.h>
#include <fcntl.h>

#include "base/xxh3.h"

enum { HEADER_WORDS = 2, HEADER_SIZE = HEADER_WORDS * sizeof(uint64_t) };

static status keep_old_bytes(const char *undo, const raw_file *file, const held_writes *writes, bool sync) {
    SCOPED_POOL(scope);
    size_t size = 0;
    for (size_t i = 0; i < writes->count; i++)
        size += HEADER_SIZE + writes->items[i].size;
    char *bytes = pool_alloc(&scope, size + sizeof(uint64_t), 1), *next = bytes;
    TRY_ALLOC(bytes);
    for (const held_write *write = writes->items; write < writes->items + writes->count; write++) {
        next = mempcpy(next, (uint64_t[]){htole64(write->offset), htole64(write->size)}, HEADER_SIZE);
        TRY(raw_read(file, write->offset, next, write->size));
        next += write->size;
    }
    memcpy(next, &(uint64_t){htole64(XXH3_64bits(bytes, size))}, sizeof(uint64_t));
    raw_file kept;
    TRY(raw_open(&scope, undo, O_WRONLY | O_CREAT | O_TRUNC, &kept));
    TRY(raw_write(&kept, 0, bytes, size + sizeof(uint64_t)));
    return sync ? raw_sync(&kept) : raw_flush(&kept);
}

status undo_apply(const char *undo, raw_file *file, const held_writes *writes, bool sync) {
    if (undo)
        TRY(keep_old_bytes(undo, file, writes, sync));
    for (const held_write *write = writes->items; write && write < writes->items + writes->count; write++)
        TRY(raw_write(file, write->offset, write->data, write->size));
    return raw_flush(file);
}

static status restore(const char *path, const char *bytes, size_t size) {
    SCOPED_POOL(scope);
    raw_file file;
    if (raw_open(&scope, path, O_WRONLY, &file) != STATUS_OK)
        return errno == ENOENT ? STATUS_OK : STATUS_FAILED;
    for (size_t done = 0; size - done >= HEADER_SIZE;) {
        uint64_t header[HEADER_WORDS];
        memcpy(header, bytes + done, HEADER_SIZE);
        done += HEADER_SIZE;
        const size_t length = min_u64(le64toh(header[1]), size - done);
        TRY(raw_write(&file, le64toh(header[0]), bytes + done, length));
        done += length;
    }
    return raw_sync(&file);
}

status undo_revert(const char *undo, const char *path) {
    SCOPED_POOL(scope);
    raw_file kept;
    uint64_t size, checksum;
    if (raw_open(&scope, undo, O_RDONLY, &kept) != STATUS_OK)
        return errno == ENOENT ? STATUS_OK : STATUS_FAILED;
    TRY(raw_size(&kept, &size));
    if (size < sizeof checksum)
        return STATUS_OK;
    char *bytes = pool_alloc(&scope, size, 1);
    TRY_ALLOC(bytes);
    TRY(raw_read(&kept, 0, bytes, size));
    size -= sizeof checksum;
    memcpy(&checksum, bytes + size, sizeof checksum);
    /* If it is not whole, the change had not begun. */
    return le64toh(checksum) == XXH3_64bits(bytes, size) ? restore(path, bytes, size) : STATUS_OK;
}
