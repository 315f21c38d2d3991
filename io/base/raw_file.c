#include "base/raw_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/box.h"
#include "base/stage.h"

enum { LARGEST_CALL = 1 << 30, COPY_STEP = 16 << 20, SMALLEST_LARGE_WRITE = 256 << 10 };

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

status raw_read(const raw_file *file, uint64_t offset, void *data, size_t size) {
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
        if (count < 0 && errno != EINTR)
            return fail_errno(STATUS_FAILED, "write", file->path);
        done += count > 0 ? (size_t)count : 0;
    }
    return STATUS_OK;
}

static status write_part(raw_file *file, uint64_t offset, const char *data, size_t size) {
    static atomic_int plain_writers;
    if (file->writer)
        return file->writer->write(file, offset, data, size);
    if (file->mapped && size >= SMALLEST_LARGE_WRITE && plain_writers > 0 &&
        mapped_writes_try(file->mapped, offset, data, size))
        return STATUS_OK;
    plain_writers++;
    const status outcome = write_plain(file, offset, data, size);
    plain_writers--;
    return outcome;
}

status raw_write(raw_file *file, uint64_t offset, const void *data, size_t size) {
    for (size_t done = 0; done < size; done += LARGEST_CALL)
        TRY(write_part(file, offset + done, (const char *)data + done, min_u64(size - done, LARGEST_CALL)));
    if (size >= SMALLEST_LARGE_WRITE && file->early_write_back && !file->writer)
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

static status copy_step(const raw_file *from, raw_file *to, uint64_t offset, size_t size, buffer *space) {
    off_t in = (off_t)offset, out = in;
    const ssize_t copied = copy_file_range(from->descriptor, &in, to->descriptor, &out, size, 0);
    /* Whatever stopped the kernel's copy, the plain way either works or names the cause. */
    const size_t done = copied > 0 ? (size_t)copied : 0;
    TRY(buffer_reserve(space, size - done));
    TRY(raw_read(from, offset + done, space->data, size - done));
    return raw_write(to, offset + done, space->data, size - done);
}

status raw_copy(const raw_file *from, raw_file *to, uint64_t offset, uint64_t size) {
    SCOPED_BUFFER(space);
    const uint64_t end = offset + size;
    while (offset < end) {
        TRY(stop_check());
        const off_t data = end - offset > COPY_STEP ? lseek(from->descriptor, (off_t)offset, SEEK_DATA) : 0;
        offset = min_u64(end, max_u64(offset, data < 0 ? 0 : (uint64_t)data));
        const size_t step = min_u64(COPY_STEP, end - offset);
        TRY(copy_step(from, to, offset, step, &space));
        offset += step;
    }
    return STATUS_OK;
}

status folder_list(pool *owner, const char *path, text_list *names) {
    *names = (text_list){0};
    DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? STATUS_OK : fail_errno(STATUS_FAILED, "list", path);
    status outcome = STATUS_OK;
    for (const struct dirent *entry; outcome == STATUS_OK && (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            outcome = text_list_add(owner, names, pool_format(owner, "%s", entry->d_name));
    closedir(folder);
    return outcome;
}

status sync_path(const char *path) {
    SCOPED_POOL(scope);
    raw_file file;
    TRY(raw_open(&scope, path, O_RDONLY, &file));
    return raw_sync(&file);
}

bool paths_are_one_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_folder(pool *owner, const char *path) {
    const int length = (int)(path_name(path) - path);
    if (length == 0)
        return pool_format(owner, ".");
    return pool_format(owner, "%.*s", length == 1 ? 1 : length - 1, path);
}
