/* Linked into rowsort-faulty, where it stands between the command and a few library calls.
 *
 * ROWSORT_FAULT=CALL:N:ACTION acts on the Nth call of CALL, on the rank in ROWSORT_FAULT_RANK or on all.
 * Each process counts its own calls, and a helper has its rank's number.
 * The actions: fail, kill, usr1, term, segv (a crash inside HDF5), bug (a crash outside it), corrupt (flips a
 * written bit), suspend (stops the process), and hold (creates the file "held", and waits until it is
 * removed). A fault that strikes creates the file "fault-happened". The writes that HDF5 causes count apart,
 * as "hdf5-pwrite". ROWSORT_SLOW=MICROSECONDS delays every write. With ROWSORT_STEP_FILES, no step's results
 * fit the memory. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "job/held_steps.h"

/* Our own calls must not count. NOLINTNEXTLINE(bugprone-reserved-identifier) */
int __real_open(const char *path, int flags, ...);

static bool is_chosen_rank(void) {
    const char *chosen = getenv("ROWSORT_FAULT_RANK"), *rank = getenv("OMPI_COMM_WORLD_RANK");
    rank = rank ? rank : getenv("PMI_RANK");
    return !chosen || strcmp(chosen, rank ? rank : "0") == 0;
}

static void hold(void) {
    close(__real_open("held", O_CREAT | O_WRONLY, 0600));
    while (access("held", F_OK) == 0)
        usleep(1000);
}

/* The action that the caller must take itself, or "". */
static const char *action_for(const char *call) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static long calls;
    const char *fault = getenv("ROWSORT_FAULT");
    const size_t length = strlen(call);
    if (!fault || strncmp(fault, call, length) != 0 || fault[length] != ':' || !is_chosen_rank())
        return "";
    char *action = NULL;
    /* No other thread passes before the signal, or it might finish the job first. */
    pthread_mutex_lock(&lock);
    const bool strikes = ++calls == strtol(fault + length + 1, &action, 10);
    if (strikes && (strcmp(action, ":usr1") == 0 || strcmp(action, ":term") == 0))
        raise(action[1] == 'u' ? SIGUSR1 : SIGTERM);
    pthread_mutex_unlock(&lock);
    if (!strikes)
        return "";
    close(__real_open("fault-happened", O_CREAT | O_WRONLY, 0600));
    if (strcmp(++action, "hold") == 0)
        hold();
    else if (strcmp(action, "kill") == 0)
        raise(SIGKILL);
    else if (strcmp(action, "suspend") == 0)
        raise(SIGSTOP);
    else if (strcmp(action, "segv") == 0)
        H5get_libversion((unsigned *)(uintptr_t)sizeof(unsigned), NULL, NULL); /* NOLINT: a bad pointer */
    else if (strcmp(action, "bug") == 0)
        raise(SIGSEGV);
    return action;
}

static bool fails(const char *call, int cause) {
    const bool failing = strcmp(action_for(call), "fail") == 0;
    errno = failing ? cause : errno;
    return failing;
}

/* The linker's --wrap gives these their names. NOLINTBEGIN(bugprone-reserved-identifier) */
#define WRAP(type, name, parameters, arguments, cause, failure)                                              \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters {                                                                          \
        return fails(#name, cause) ? (failure) : __real_##name arguments;                                    \
    }

WRAP(ssize_t, pread, (int file, void *data, size_t size, off_t offset), (file, data, size, offset), EIO, -1)
WRAP(int, fsync, (int file), (file), EIO, -1)
WRAP(int, rename, (const char *from, const char *to), (from, to), EIO, -1)
WRAP(int, renameat2, (int a, const char *from, int b, const char *to, unsigned flags),
     (a, from, b, to, flags), EIO, -1)
WRAP(int, unlink, (const char *path), (path), EIO, -1)
WRAP(int, stat, (const char *path, struct stat *facts), (path, facts), EIO, -1)
WRAP(int, lstat, (const char *path, struct stat *facts), (path, facts), EIO, -1)
WRAP(int, fstat, (int file, struct stat *facts), (file, facts), EIO, -1)
WRAP(DIR *, opendir, (const char *path), (path), EIO, NULL)
WRAP(struct dirent *, readdir, (DIR * folder), (folder), EIO, NULL)
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), EIO, -1)
WRAP(int, ftruncate, (int file, off_t size), (file, size), EIO, -1)
WRAP(int, fchmod, (int file, mode_t mode), (file, mode), EIO, -1)
WRAP(int, fchown, (int file, uid_t user, gid_t group), (file, user, group), EIO, -1)
WRAP(ssize_t, flistxattr, (int file, char *names, size_t size), (file, names, size), EIO, -1)
WRAP(int, fsetxattr, (int file, const char *name, const void *value, size_t size, int flags),
     (file, name, value, size, flags), EIO, -1)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), ENOMEM, NULL)
WRAP(void *, realloc, (void *data, size_t size), (data, size), ENOMEM, NULL)
WRAP(int, posix_spawn,
     (pid_t * child, const char *path, const void *files, const void *settings, char **words,
      char **variables),
     (child, path, files, settings, words, variables), EAGAIN, EAGAIN)
WRAP(int64_t, H5Oopen, (int64_t file, const char *name, int64_t access), (file, name, access), 0, -1)
WRAP(int, H5Fclose, (int64_t file), (file), 0, -1)
#if ROWSORT_HAS_CUDA
enum { CUDA_ERROR_UNKNOWN = 999 };
WRAP(int, cudaMemcpyAsync, (void *to, const void *from, size_t size, int kind, void *stream),
     (to, from, size, kind, stream), 0, CUDA_ERROR_UNKNOWN)
#endif

/* The call "json" is any allocation of Jansson's. */
static void *(*allocate_json)(size_t);
static _Thread_local bool is_for_json;

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size) {
    return is_for_json && fails("json", ENOMEM) ? NULL : __real_malloc(size);
}

static void *allocate_json_or_fail(size_t size) {
    is_for_json = true;
    void *memory = allocate_json(size);
    is_for_json = false;
    return memory;
}

void __real_json_set_alloc_funcs(void *(*allocate)(size_t), void (*release)(void *));
void __wrap_json_set_alloc_funcs(void *(*allocate)(size_t), void (*release)(void *)) {
    allocate_json = allocate;
    __real_json_set_alloc_funcs(allocate_json_or_fail, release);
}

int __wrap_open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    const mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return fails("open", EIO) ? -1 : __real_open(path, flags, mode);
}

ssize_t __real_pwrite(int file, const void *data, size_t size, off_t offset);
ssize_t __wrap_pwrite(int file, const void *data, size_t size, off_t offset) {
    const char *action = action_for(h5_is_locked_here() ? "hdf5-pwrite" : "pwrite"),
               *slow = getenv("ROWSORT_SLOW");
    if (slow)
        usleep((useconds_t)strtol(slow, NULL, 10));
    if (strcmp(action, "fail") == 0) {
        errno = ENOSPC;
        return -1;
    }
    if (strcmp(action, "corrupt") == 0)
        return __real_pwrite(file, &(char){(char)(*(const char *)data ^ 1)}, 1, offset);
    return __real_pwrite(file, data, size, offset);
}

status __real_step_run_held(file_job *parent, plan_step *step, file_job *job, waiting_place *place);
status __wrap_step_run_held(file_job *parent, plan_step *step, file_job *job, waiting_place *place) {
    return getenv("ROWSORT_STEP_FILES") ? STATUS_OK : __real_step_run_held(parent, step, job, place);
}
/* NOLINTEND(bugprone-reserved-identifier) */
