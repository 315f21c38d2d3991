#include "store/claim.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/stage.h"
#include "store/journal.h"

enum { BEAT_SECONDS = 1, WATCH_SECONDS = 10, MOST_TRIES = 100 };

typedef struct heartbeat {
    uint64_t boot;
    int64_t time;
} heartbeat;

typedef enum lock_result { LOCK_TAKEN, LOCK_BUSY, LOCK_UNSUPPORTED } lock_result;

static lock_result try_lock(int descriptor, short type) {
    if (fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = type, .l_whence = SEEK_SET}) == 0)
        return LOCK_TAKEN;
    return errno == EAGAIN || errno == EACCES ? LOCK_BUSY : LOCK_UNSUPPORTED;
}

static bool read_beat(int descriptor, heartbeat *beat) {
    return pread(descriptor, beat, sizeof *beat, 0) == sizeof *beat;
}

static bool write_beat(int descriptor) {
    const heartbeat beat = {boot_identity(), time(NULL)};
    return pwrite(descriptor, &beat, sizeof beat, 0) == sizeof beat;
}

static void *keep_beating(void *context) {
    claim *held = context;
    pthread_mutex_lock(&held->lock);
    while (!held->releasing) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += BEAT_SECONDS;
        /* Setting the times has a network file system send the beat, without waiting for a disk. */
        if (pthread_cond_timedwait(&held->wake, &held->lock, &until) != 0 && write_beat(held->descriptor))
            futimens(held->descriptor, NULL);
    }
    pthread_mutex_unlock(&held->lock);
    return NULL;
}

static bool holder_is_alive(const char *lock_path, const heartbeat *first) {
    for (int look = 0; look < 4 * WATCH_SECONDS && !stop_requested(); look++) {
        sleep_seconds(0.25);
        heartbeat now;
        const int fresh = open(lock_path, O_RDONLY | O_CLOEXEC); /* only an open revalidates NFS's cache */
        const bool present = fresh >= 0 && read_beat(fresh, &now);
        if (fresh >= 0)
            close(fresh);
        if (!present || now.time != first->time)
            return present;
    }
    return stop_requested();
}

/* A finishing run removes the lock file, perhaps between our opening and locking it. */
static bool is_current(int descriptor, const char *path) {
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && stat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

static status try_take(const char *folder, const char *lock_path, unsigned folder_mode, claim *taken) {
    if (mkdir(folder, folder_mode) != 0 && errno != EEXIST)
        return fail_errno(status_of_errno(), "create", folder);
    const int descriptor = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor < 0)
        return errno == ENOENT ? STATUS_OK : fail_errno(STATUS_FAILED, "create", lock_path);
    const lock_result locked = try_lock(descriptor, F_WRLCK);
    heartbeat beat;
    const bool busy = locked == LOCK_BUSY || (read_beat(descriptor, &beat) &&
                                              (locked == LOCK_UNSUPPORTED || beat.boot != boot_identity()) &&
                                              holder_is_alive(lock_path, &beat));
    if (busy || !is_current(descriptor, lock_path)) {
        close(descriptor);
        return busy ? fail(STATUS_BAD_INPUT, "another rowsort is running in %s; wait for it, or stop it",
                           folder)
                    : STATUS_OK;
    }
    taken->descriptor = descriptor;
    taken->held = true;
    return STATUS_OK;
}

status claim_take(const char *folder, const char *lock_path, unsigned folder_mode, claim *taken) {
    *taken = (claim){.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    for (int tries = 0; tries < MOST_TRIES && !taken->held; tries++)
        TRY(try_take(folder, lock_path, folder_mode, taken));
    if (!taken->held)
        return fail(STATUS_BAD_INPUT, "cannot lock %s: it keeps disappearing", lock_path);
    if (!write_beat(taken->descriptor))
        return fail_errno(STATUS_FAILED, "write", lock_path);
    try_lock(taken->descriptor, F_RDLCK);
    if ((errno = pthread_create(&taken->heart, NULL, keep_beating, taken)) != 0)
        return fail(STATUS_FAILED, "cannot start a thread: %s; try fewer --threads", strerror(errno));
    taken->beating = true;
    return STATUS_OK;
}

status claim_join(const char *lock_path, claim *joined) {
    *joined = (claim){.descriptor = open(lock_path, O_RDONLY | O_CLOEXEC)};
    if (joined->descriptor < 0)
        return fail(STATUS_BAD_INPUT, "cannot open %s: %s; every rank must see the output's folder",
                    lock_path, strerror(errno));
    joined->held = true;
    try_lock(joined->descriptor, F_RDLCK);
    return STATUS_OK;
}

void claim_release(claim *held) {
    if (held->beating) {
        pthread_mutex_lock(&held->lock);
        held->releasing = true;
        pthread_cond_signal(&held->wake);
        pthread_mutex_unlock(&held->lock);
        pthread_join(held->heart, NULL);
        /* An empty file spares the next run its watch; if this fails, it only waits. */
        const int ignored = ftruncate(held->descriptor, 0);
        (void)ignored;
    }
    if (held->held)
        close(held->descriptor);
    *held = (claim){0};
}
