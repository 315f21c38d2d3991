/* Plain writes from several nodes are unsafe on NFS, so those go through MPI-IO. Each rank opens the
 * file alone and writes contiguous ranges: collective writes hang when one rank fails, and Open MPI
 * before 4.1.7 can corrupt the data of scattered ones.
 *
 * On other file systems MPI-IO would make the same plain writes, but one at a time, and the rank could not
 * exchange data meanwhile. */
#include <fcntl.h>
#include <linux/magic.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "base/traffic.h"
#include "runtime/counters.h"
#include "runtime/ranks.h"

/* MPI's own message seldom has the cause, so errno is cleared before each call. */
static status check(int code, const char *action, const raw_file *file) {
    if (code == MPI_SUCCESS)
        return STATUS_OK;
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    if (errno_is_machines(errno) || errno == EFBIG)
        snprintf(text, sizeof text, "%s", strerror(errno));
    else
        MPI_Error_string(code, text, &length);
    return fail(STATUS_FAILED, "cannot %s %s through MPI-IO: %.*s", action, file->path,
                (int)strcspn(text, "\n"), text);
}

static status write_some(raw_file *file, uint64_t offset, const char *data, size_t size, int *count) {
    MPI_Status written = {0};
    errno = 0;
    TRY(check(MPI_File_write_at(*(MPI_File *)file->writer_state, (MPI_Offset)offset, data, (int)size,
                                MPI_BYTE, &written),
              "write", file));
    const int cause = errno;
    MPI_Get_count(&written, MPI_BYTE, count);
    /* Open MPI reports a failed write as a short one, and only a write of nothing leaves its cause. */
    return *count > 0 ? STATUS_OK
                      : fail(STATUS_FAILED, "cannot write %s through MPI-IO: %s", file->path,
                             strerror(cause ? cause : EIO));
}

static status write_range(raw_file *file, uint64_t offset, const char *data, size_t size) {
    status outcome = STATUS_OK;
    int count = 0;
    traffic_add(TRAFFIC_WRITTEN, size);
    mpi_lock();
    for (size_t done = 0; outcome == STATUS_OK && done < size; done += (size_t)count)
        outcome = write_some(file, offset + done, data + done, size - done, &count);
    mpi_unlock();
    return outcome;
}

static status sync_ranges(raw_file *file) {
    mpi_lock();
    errno = 0;
    const status outcome = check(MPI_File_sync(*(MPI_File *)file->writer_state), "sync", file);
    mpi_unlock();
    return outcome;
}

status shared_file_open(const rank_group *ranks, pool *owner, const char *path, raw_file *file) {
    static const raw_writer through_mpi = {write_range, sync_ranges};
    TRY(raw_open(owner, path, O_RDWR, file));
    file->spans_nodes = ranks->spans_nodes;
    if (!ranks->spans_nodes)
        return STATUS_OK;
    struct statfs system;
    if (fstatfs(file->descriptor, &system) != 0)
        return fail_errno(STATUS_FAILED, "examine", path);
    if (system.f_type != NFS_SUPER_MAGIC && !ranks->forces_mpi_io)
        return STATUS_OK;
    /* MPI-IO takes a colon in a name for a driver's prefix, and fails on long names. */
    raw_file folder;
    const char *folder_path = path_folder(owner, path);
    TRY_ALLOC(folder_path);
    TRY(raw_open(owner, folder_path, O_RDONLY | O_DIRECTORY, &folder));
    const char *plain_name = pool_format(owner, "/proc/self/fd/%d/%s", folder.descriptor, path_name(path));
    TRY_ALLOC(plain_name);
    TRY_ALLOC(file->writer_state = pool_alloc(owner, 1, sizeof(MPI_File)));
    mpi_lock();
    errno = 0;
    const status outcome =
        check(MPI_File_open(MPI_COMM_SELF, plain_name, MPI_MODE_RDWR, MPI_INFO_NULL, file->writer_state),
              "open", file);
    mpi_unlock();
    counter_add(COUNTER_MPI_IO_FILES, 1);
    file->writer = outcome == STATUS_OK ? &through_mpi : NULL;
    return outcome;
}

static status close_in_mpi(raw_file *file) {
    file->writer = NULL;
    mpi_lock();
    errno = 0;
    const status outcome = check(MPI_File_close(file->writer_state), "close", file);
    mpi_unlock();
    return outcome;
}

status shared_file_close(raw_file *file) {
    if (!file->spans_nodes)
        return file->path && file->descriptor >= 0 ? raw_flush(file) : STATUS_OK;
    const status synced = raw_sync(file); /* GlusterFS lets a close return before the data has arrived */
    const saved_message cause = status_save_message();
    const status outcome = file->writer ? close_in_mpi(file) : raw_flush(file);
    raw_forget_pages(file); /* their edges hold what other nodes have since written over */
    if (synced != STATUS_OK)
        return fail(synced, "%s", cause.text);
    return outcome;
}
