#include "base/raw_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/box.h"
#include "base/stage.h"
#include "base/traffic.h"
#include "base/xxh3.h"

enum {
    LARGEST_CALL = 1 << 30,
    COPY_STEP = 16 << 20,
    COPY_BUFFER = 1 << 20,
    CHECKSUM_STEP = 256 << 10, /* stays in the processor's cache */
    SMALLEST_LARGE_WRITE = 256 << 10,
    SMALLEST_HOLE = 64 << 10,
    SMALLEST_REQUESTED_READ = 32 << 10,
    USUAL_READ_AHEAD = 128 << 10,
    LARGE_READ_AHEAD = 8 * USUAL_READ_AHEAD
};

static void close_descriptor(int64_t descriptor) {
    close((int)descriptor);
}

status raw_open(pool *owner, const char *path, int flags, raw_file *file) {
    *file = (raw_file){.path = path, .descriptor = open(path, flags | O_CLOEXEC, 0666)};
    if (file->descriptor < 0)
        return fail_errno(STATUS_FAILED, "open", path);
    return pool_adopt(owner, close_descriptor, file->descriptor);
}

status raw_size(const raw_file *file, uint64_t *size) {
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0)
        return fail_errno(STATUS_FAILED, "examine", file->path);
    *size = (uint64_t)facts.st_size;
    return STATUS_OK;
}

status raw_resize(raw_file *file, uint64_t size) {
    if (ftruncate(file->descriptor, (off_t)size) != 0)
        return fail_errno(STATUS_FAILED, "write", file->path);
    return STATUS_OK;
}

static bool nodes_share_reads;

void raw_share_reads_among_nodes(void) {
    nodes_share_reads = true;
}

bool raw_reads_are_shared(void) {
    return nodes_share_reads;
}

/* Linux cuts each request down to the file system's limit, which may be as little as USUAL_READ_AHEAD. */
void raw_request(const raw_file *file, uint64_t offset, uint64_t size) {
    const uint64_t lead = offset % (uint64_t)sysconf(_SC_PAGESIZE);
    offset -= lead;
    size += lead;
    for (uint64_t step = LARGE_READ_AHEAD; step >= USUAL_READ_AHEAD; step /= 8)
        for (uint64_t done = 0; done < size; done += step)
            posix_fadvise(file->descriptor, (off_t)(offset + done), (off_t)min_u64(step, size - done),
                          POSIX_FADV_WILLNEED);
}

status raw_read(const raw_file *file, uint64_t offset, void *data, size_t size) {
    traffic_add(TRAFFIC_READ, size);
    if (nodes_share_reads && size >= SMALLEST_REQUESTED_READ)
        raw_request(file, offset, size);
    for (size_t done = 0; done < size;) {
        const ssize_t count = pread(file->descriptor, (char *)data + done, min_u64(size - done, LARGEST_CALL),
                                    (off_t)(offset + done));
        if (count == 0)
            return fail(STATUS_DAMAGED, "%s is truncated", file->path);
        if (count < 0 && errno != EINTR)
            return fail_errno(STATUS_FAILED, "read", file->path);
        done += count > 0 ? (size_t)count : 0;
    }
    return STATUS_OK;
}

static status write_plain(raw_file *file, uint64_t offset, const char *data, size_t size) {
    for (size_t done = 0; done < size;) {
        const ssize_t count = pwrite(file->descriptor, data + done, size - done, (off_t)(offset + done));
        errno = count == 0 ? EIO : errno;
        if (count <= 0 && errno != EINTR)
            return fail_errno(STATUS_FAILED, "write", file->path);
        done += count > 0 ? (size_t)count : 0;
    }
    return STATUS_OK;
}

static status write_part(raw_file *file, uint64_t offset, const char *data, size_t size) {
    static atomic_int plain_writers;
    if (file->writer)
        return file->writer->write(file, offset, data, size);
    traffic_add(TRAFFIC_WRITTEN, size);
    if (file->mapped && !file->keeps_holes && mapped_writes_try_huge(file->mapped, offset, data, size))
        return STATUS_OK;
    if (file->mapped && plain_writers > 0 && mapped_writes_try_small(file->mapped, offset, data, size))
        return STATUS_OK;
    plain_writers++;
    const status outcome = write_plain(file, offset, data, size);
    plain_writers--;
    return outcome;
}

/* The length of the stretch, from `offset` on, whose aligned blocks are all zeros, or else none of them. */
static size_t measure_stretch(uint64_t offset, const char *data, size_t size, bool zeros) {
    size_t length = 0;
    while (length < size) {
        const size_t block = min_u64(size - length, SMALLEST_HOLE - (offset + length) % SMALLEST_HOLE);
        if (items_are_all(data + length, block, "", 1) != zeros)
            break;
        length += block;
    }
    return length;
}

/* Zeros are punched rather than skipped, because the range may hold older bytes. */
static status write_with_holes(raw_file *file, uint64_t offset, const char *data, size_t size) {
    const int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    for (size_t done = 0, length; done < size; done += length) {
        const uint64_t start = offset + done;
        length = measure_stretch(start, data + done, size - done, true);
        if (length > 0 && fallocate(file->descriptor, punch, (off_t)start, (off_t)length) == 0)
            continue;
        length = length > 0 ? length : measure_stretch(start, data + done, size - done, false);
        TRY(write_part(file, start, data + done, length));
    }
    return STATUS_OK;
}

/* Whether the kernel may be left to place the file's bytes. */
static bool is_plain(const raw_file *file) {
    return !file->writer && !file->spans_nodes;
}

status raw_write(raw_file *file, uint64_t offset, const void *data, size_t size) {
    const bool with_holes = file->keeps_holes && is_plain(file) && size >= SMALLEST_HOLE;
    for (size_t done = 0; done < size; done += LARGEST_CALL) {
        const char *part = (const char *)data + done;
        const size_t length = min_u64(size - done, LARGEST_CALL);
        TRY(with_holes ? write_with_holes(file, offset + done, part, length)
                       : write_part(file, offset + done, part, length));
    }
    if (size >= SMALLEST_LARGE_WRITE && file->early_write_back && is_plain(file))
        sync_file_range(file->descriptor, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
    return STATUS_OK;
}

status raw_sync(raw_file *file) {
    IN_STAGE(STAGE_SYNC);
    if (file->writer)
        return file->writer->sync(file);
    /* Some file systems cannot sync a folder. */
    if (fsync(file->descriptor) != 0 && errno != EINVAL)
        return fail_errno(STATUS_FAILED, "sync", file->path);
    return STATUS_OK;
}

status raw_flush(raw_file *file) {
    const int copy = dup(file->descriptor);
    if (copy < 0 || close(copy) != 0)
        return fail_errno(STATUS_FAILED, "write", file->path);
    return STATUS_OK;
}

void raw_forget_pages(const raw_file *file) {
    posix_fadvise(file->descriptor, 0, 0, POSIX_FADV_DONTNEED);
}

status raw_reserve(raw_file *file, uint64_t offset, uint64_t size) {
    const uint64_t step = LARGEST_CALL; /* tmpfs gives up on a signal, and fills memory slowly */
    for (uint64_t done = 0; done < size; done += step) {
        TRY(stop_check());
        if (fallocate(file->descriptor, 0, (off_t)(offset + done), (off_t)min_u64(step, size - done)) != 0 &&
            (errno == ENOSPC || errno == EDQUOT || errno == EFBIG || errno == EIO))
            return fail_errno(STATUS_FAILED, "write", file->path);
    }
    return STATUS_OK;
}

static bool lacks_blocks(const raw_file *file) {
    struct stat facts;
    return fstat(file->descriptor, &facts) != 0 || facts.st_blocks * S_BLKSIZE < facts.st_size;
}

/* The search can visit every page, so a file that has all its blocks is spared it. */
bool raw_has_holes(const raw_file *file, uint64_t offset, uint64_t size) {
    if (size < SMALLEST_HOLE || !lacks_blocks(file))
        return false;
    const off_t hole = lseek(file->descriptor, (off_t)offset, SEEK_HOLE);
    return hole >= 0 && (uint64_t)hole < offset + size;
}

/* SEEK_DATA would spare the reading of holes, but ZFS and GPFS have been known to report false ones. */
static status write_nonzero(raw_file *to, uint64_t offset, const char *data, size_t size) {
    for (size_t done = 0, length; done < size; done += length) {
        length = measure_stretch(offset + done, data + done, size - done, true);
        if (length >= SMALLEST_HOLE)
            continue;
        length += measure_stretch(offset + done + length, data + done + length, size - done - length, false);
        TRY(raw_write(to, offset + done, data + done, length));
    }
    return STATUS_OK;
}

status raw_copy(const raw_file *from, uint64_t offset, raw_file *to, uint64_t address, uint64_t size) {
    SCOPED_BUFFER(space);
    const bool may_have_holes = size >= SMALLEST_HOLE && lacks_blocks(from);
    for (uint64_t done = 0, step; done < size; done += step) {
        TRY(stop_check());
        step = min_u64(size - done, COPY_STEP);
        off_t in = (off_t)(offset + done), out = (off_t)(address + done);
        const ssize_t copied = may_have_holes || !is_plain(to)
                                   ? 0
                                   : copy_file_range(from->descriptor, &in, to->descriptor, &out, step, 0);
        /* Whatever stopped the kernel's copy, the plain way either works or names the cause. */
        step = copied > 0 ? (uint64_t)copied : min_u64(step, COPY_BUFFER);
        if (copied > 0) {
            traffic_add(TRAFFIC_READ, step);
            traffic_add(TRAFFIC_WRITTEN, step);
            continue;
        }
        TRY(buffer_reserve(&space, step));
        TRY(raw_read(from, offset + done, space.data, step));
        TRY(may_have_holes ? write_nonzero(to, address + done, space.data, step)
                           : raw_write(to, address + done, space.data, step));
    }
    return STATUS_OK;
}

status raw_checksum(const raw_file *file, uint64_t offset, uint64_t size, buffer *space,
                    checksum_state *state) {
    TRY(buffer_reserve(space, min_u64(size, CHECKSUM_STEP)));
    for (uint64_t done = 0; done < size; done += CHECKSUM_STEP) {
        const size_t step = min_u64(size - done, CHECKSUM_STEP);
        TRY(stop_check());
        TRY(raw_read(file, offset + done, space->data, step));
        checksum_add(state, space->data, step);
    }
    return STATUS_OK;
}

status raw_checksum_sparse(const raw_file *file, uint64_t offset, uint64_t address, uint64_t size,
                           buffer *space, uint64_t *sum) {
    TRY(buffer_reserve(space, min_u64(size, SPARSE_BLOCK)));
    for (uint64_t done = 0, step; done < size; done += step) {
        TRY(stop_check());
        step = min_u64(size - done, SPARSE_BLOCK - (address + done) % SPARSE_BLOCK);
        TRY(raw_read(file, offset + done, space->data, step));
        if (!items_are_all(space->data, step, "", 1))
            *sum += XXH3_64bits_withSeed(space->data, step, address + done);
    }
    return STATUS_OK;
}

status raw_check_named(const raw_file *file) {
    struct stat opened, named;
    if (fstat(file->descriptor, &opened) != 0)
        return fail_errno(STATUS_FAILED, "examine", file->path);
    TRY(path_stat(file->path, &named));
    if (!named.st_mode || named.st_ino != opened.st_ino)
        return fail(STATUS_FAILED, "%s was removed or replaced during the run", file->path);
    return STATUS_OK;
}

static int compare_ranges(const void *a, const void *b) {
    const uint64_t left = ((const byte_range *)a)->begin, right = ((const byte_range *)b)->begin;
    return (left > right) - (left < right);
}

size_t byte_ranges_invert(byte_range *ranges, size_t count, uint64_t size) {
    ranges[count++] = (byte_range){size, size};
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    size_t gaps = 0;
    for (uint64_t i = 0, done = 0; i < count; i++) {
        const byte_range covered = ranges[i];
        if (covered.begin > done)
            ranges[gaps++] = (byte_range){done, covered.begin};
        done = max_u64(done, covered.end);
    }
    return gaps;
}

status sync_path(const char *path) {
    SCOPED_POOL(scope);
    raw_file file;
    TRY(raw_open(&scope, path, O_RDONLY, &file));
    return raw_sync(&file);
}
