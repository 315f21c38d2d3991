#include "store/claim.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/stage.h"
#include "store/journal.h"

/* A lock that is held suggests a run whose beats are only late, so that gets longer. */
enum {
    BEAT_SECONDS = 1,
    WATCH_SECONDS = 10,
    LOCKED_WATCH_SECONDS = 20,
    MOST_TRIES = 100,
    MARKER_DIGITS = 16
};
static const char marker_prefix[] = "owner-";

typedef struct heartbeat {
    uint64_t boot;
    int64_t time;
} heartbeat;

typedef enum lock_result { LOCK_TAKEN, LOCK_BUSY, LOCK_UNSUPPORTED } lock_result;

bool claim_owns_name(const char *name) {
    const size_t length = strlen(marker_prefix);
    return strncmp(name, marker_prefix, length) == 0 && strlen(name) == length + MARKER_DIGITS &&
           strspn(name + length, "0123456789abcdef") == MARKER_DIGITS;
}

/* A network file system calls a file stale once another node has removed it. */
static bool is_gone(void) {
    return errno == ENOENT || errno == ESTALE;
}

static status list_markers(pool *owner, const char *folder, text_list *markers) {
    text_list names;
    TRY(folder_list(owner, folder, &names));
    *markers = (text_list){0};
    for (size_t i = 0; i < names.count; i++)
        if (claim_owns_name(names.items[i]))
            TRY(text_list_add(owner, markers, names.items[i]));
    return STATUS_OK;
}

/* Every run locks the first byte. Each of its ranks also locks a byte that stands for its machine's boot. */
static struct flock byte_lock(short type, uint64_t byte) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)byte, .l_len = 1};
}

static uint64_t boot_byte(void) {
    return 1 + boot_identity() % (INT32_MAX - 1);
}

static lock_result try_lock(int descriptor, short type, uint64_t byte) {
    struct flock wanted = byte_lock(type, byte);
    if (fcntl(descriptor, F_OFD_SETLK, &wanted) == 0)
        return LOCK_TAKEN;
    return errno == EAGAIN || errno == EACCES ? LOCK_BUSY : LOCK_UNSUPPORTED;
}

static void share_locks(int descriptor) {
    try_lock(descriptor, F_RDLCK, boot_byte());
    try_lock(descriptor, F_RDLCK, 0);
}

/* Such a holder is alive. A longer lock is an earlier release's, from any machine. */
static bool is_locked_from_this_boot(int descriptor) {
    struct flock found = byte_lock(F_WRLCK, boot_byte());
    return fcntl(descriptor, F_OFD_GETLK, &found) == 0 && found.l_type != F_UNLCK && found.l_len == 1;
}

/* Gives a time of 0 when there is no heartbeat. NFS shows another node's writes only after an open. */
static status read_beat(const char *lock_path, heartbeat *beat) {
    SCOPED_POOL(scope);
    raw_file file;
    *beat = (heartbeat){0};
    if (raw_open(&scope, lock_path, O_RDONLY, &file) != STATUS_OK)
        return is_gone() ? STATUS_OK : STATUS_FAILED;
    raw_forget_pages(&file);
    const status outcome = raw_read(&file, 0, beat, sizeof *beat);
    return outcome == STATUS_DAMAGED || (outcome != STATUS_OK && is_gone()) ? STATUS_OK : outcome;
}

/* Setting the times makes a network file system send the beat, without waiting for a disk. */
static bool write_beat(int descriptor) {
    const heartbeat beat = {boot_identity(), time(NULL)};
    if (pwrite(descriptor, &beat, sizeof beat, 0) != sizeof beat)
        return false;
    futimens(descriptor, NULL);
    return true;
}

static void *keep_beating(void *context) {
    claim *held = context;
    pthread_mutex_lock(&held->lock);
    while (!held->releasing) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_sec += BEAT_SECONDS;
        if (pthread_cond_timedwait(&held->wake, &held->lock, &until) != 0 &&
            claim_check(held, "") == STATUS_OK)
            write_beat(held->lock_descriptor); /* a missed beat at worst loses the claim, which is noticed */
    }
    pthread_mutex_unlock(&held->lock);
    return NULL;
}

/* Gives a number that changes with any write to a file in the folder. */
static status sum_write_times(const char *folder, uint64_t *sum) {
    SCOPED_POOL(scope);
    text_list names;
    TRY(folder_list(&scope, folder, &names));
    *sum = 0;
    for (size_t i = 0; i < names.count; i++) {
        struct stat facts;
        const char *path = pool_format(&scope, "%s/%s", folder, names.items[i]);
        TRY_ALLOC(path);
        if (lstat(path, &facts) == 0 && S_ISREG(facts.st_mode))
            *sum += (uint64_t)facts.st_mtim.tv_sec + (uint64_t)facts.st_mtim.tv_nsec;
    }
    return STATUS_OK;
}

/* Some file systems keep locks for each node apart, and others keep a lost node's for up to a day. So a lock
 * only speaks for runs on this node, and the heartbeat for the rest. */
static status owner_is_alive(int descriptor, const char *folder, const char *lock_path, bool *alive) {
    enum { LOOKS_PER_SECOND = 4 };
    lock_result locked = try_lock(descriptor, F_WRLCK, 0);
    heartbeat last, now;
    uint64_t written_at_half = 0, written = 0;
    TRY(read_beat(lock_path, &now));
    *alive = false;
    for (int look = 0, beats = 0;
         look < LOOKS_PER_SECOND * (locked == LOCK_BUSY ? LOCKED_WATCH_SECONDS : WATCH_SECONDS); look++) {
        if (locked != LOCK_BUSY && (now.time == 0 || (locked == LOCK_TAKEN && now.boot == boot_identity())))
            break;
        *alive = beats > 1; /* a killed run's last beat may arrive late */
        if (*alive)
            return STATUS_OK;
        if (look == LOOKS_PER_SECOND * LOCKED_WATCH_SECONDS / 2)
            TRY(sum_write_times(folder, &written_at_half));
        TRY(stop_check());
        sleep_seconds(1.0 / LOOKS_PER_SECOND);
        locked = locked == LOCK_BUSY ? try_lock(descriptor, F_WRLCK, 0) : locked;
        last = now;
        TRY(read_beat(lock_path, &now));
        beats += now.time != last.time;
    }
    /* Only now, since a network file system takes seconds to release the locks of a killed run. On a
     * saturated link the beats wait behind the run's own writes, so those count too. */
    if (locked == LOCK_BUSY) {
        TRY(sum_write_times(folder, &written));
        *alive = written != written_at_half || is_locked_from_this_boot(descriptor);
    }
    return STATUS_OK;
}

/* Two runs may both have judged the folder free. Each places its marker and then looks for others, so at
 * most one finds itself alone. The beat comes first, so that whoever sees the marker waits for the next. */
static status place_marker(const char *folder, const char *lock_path, const text_list *dead, claim *taken,
                           bool *alone) {
    SCOPED_POOL(scope);
    text_list markers;
    for (size_t i = 0; i < dead->count; i++)
        if (unlinkat(taken->folder_descriptor, dead->items[i], AT_REMOVEDIR) != 0 && errno != ENOENT)
            return fail_errno(STATUS_FAILED, "take over", folder);
    if (!write_beat(taken->lock_descriptor))
        return fail_errno(STATUS_FAILED, "write", lock_path);
    if (mkdirat(taken->folder_descriptor, taken->marker, 0777) != 0)
        return fail_errno(STATUS_FAILED, "write in", folder);
    const status listed = list_markers(&scope, folder, &markers);
    *alone = listed == STATUS_OK && markers.count == 1 && text_list_has(&markers, taken->marker);
    if (!*alone)
        unlinkat(taken->folder_descriptor, taken->marker, AT_REMOVEDIR);
    return listed;
}

static status open_folder_and_lock(const char *folder, const char *lock_path, int lock_flags, claim *opened) {
    opened->folder_descriptor = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (opened->folder_descriptor < 0)
        return fail_errno(STATUS_FAILED, "open", folder);
    opened->lock_descriptor = open(lock_path, lock_flags | O_CLOEXEC | O_NOFOLLOW, 0666);
    opened->held = opened->lock_descriptor >= 0;
    if (opened->held)
        return STATUS_OK;
    const status outcome = fail_errno(STATUS_FAILED, lock_flags & O_CREAT ? "create" : "open", lock_path);
    close(opened->folder_descriptor);
    return outcome;
}

static void close_folder_and_lock(claim *held) {
    close(held->lock_descriptor);
    close(held->folder_descriptor);
    held->held = false;
}

static status compete(const char *folder, const char *lock_path, claim *taken, bool *won) {
    SCOPED_POOL(scope);
    text_list earlier;
    bool alive;
    TRY(list_markers(&scope, folder, &earlier));
    TRY(owner_is_alive(taken->lock_descriptor, folder, lock_path, &alive));
    if (alive)
        return fail(STATUS_BAD_INPUT, "another rowsort is running in %s; wait for it, or stop it", folder);
    /* A finishing run removes the lock file, perhaps after we opened it. */
    struct stat opened, named;
    if (fstat(taken->lock_descriptor, &opened) != 0)
        return fail_errno(STATUS_FAILED, "examine", lock_path);
    TRY(path_stat(lock_path, &named));
    return opened.st_ino == named.st_ino ? place_marker(folder, lock_path, &earlier, taken, won) : STATUS_OK;
}

/* Succeeds without holding the claim when it is worth another try. */
static status try_take(const char *folder, const char *lock_path, unsigned folder_mode, claim *taken) {
    uint64_t random;
    TRY(path_draw_name(&random));
    snprintf(taken->marker, sizeof taken->marker, "%s%016" PRIx64, marker_prefix, random);
    if (mkdir(folder, folder_mode) != 0 && errno != EEXIST)
        return fail_errno(status_of_errno(), "create", folder);
    bool won = false;
    status outcome = open_folder_and_lock(folder, lock_path, O_RDWR | O_CREAT, taken);
    if (outcome == STATUS_OK)
        outcome = compete(folder, lock_path, taken, &won);
    if (won)
        return STATUS_OK;
    outcome = outcome == STATUS_FAILED && is_gone() ? STATUS_OK : outcome;
    if (taken->held)
        close_folder_and_lock(taken);
    if (outcome == STATUS_OK) /* two runs that withdrew together should not return together */
        sleep_seconds((double)(random % 100) / 1000);
    return outcome;
}

status claim_take(const char *folder, const char *lock_path, unsigned folder_mode, claim *taken) {
    *taken = (claim){.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    for (int tries = 0; tries < MOST_TRIES && !taken->held; tries++)
        TRY(try_take(folder, lock_path, folder_mode, taken));
    if (!taken->held)
        return fail(STATUS_BAD_INPUT, "cannot lock %s: it keeps disappearing", lock_path);
    share_locks(taken->lock_descriptor);
    if ((errno = pthread_create(&taken->heartbeat_thread, NULL, keep_beating, taken)) != 0)
        return fail(STATUS_FAILED, "cannot start a thread: %s; try fewer --threads", strerror(errno));
    taken->beating = true;
    return STATUS_OK;
}

status claim_join(const char *folder, const char *lock_path, const char *marker, claim *joined) {
    *joined = (claim){0};
    snprintf(joined->marker, sizeof joined->marker, "%s", marker);
    if (open_folder_and_lock(folder, lock_path, O_RDONLY, joined) == STATUS_OK &&
        claim_check(joined, folder) == STATUS_OK) {
        share_locks(joined->lock_descriptor);
        return STATUS_OK;
    }
    const status outcome = status_of_errno();
    claim_release(joined, NULL);
    return outcome;
}

status claim_check(const claim *held, const char *folder) {
    /* An open asks NFS's server, where a stat may be answered from the cache. */
    const int marker = openat(held->folder_descriptor, held->marker, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (marker >= 0) {
        close(marker);
        return STATUS_OK;
    }
    if (!is_gone())
        return fail_errno(STATUS_FAILED, "examine", folder);
    return fail(STATUS_FAILED, "%s was removed, or another rowsort took it over while this one was suspended",
                folder);
}

char *claim_fenced_path(pool *owner, const claim *held, const char *folder, const char *name) {
    return pool_format(owner, "%s/%s/../%s", folder, held->marker, name);
}

void claim_release(claim *held, const char *lock_name) {
    if (held->beating) {
        pthread_mutex_lock(&held->lock);
        held->releasing = true;
        pthread_cond_signal(&held->wake);
        pthread_mutex_unlock(&held->lock);
        pthread_join(held->heartbeat_thread, NULL);
    }
    /* An empty lock file spares the next run its watch. If any of this fails, that run only waits. */
    if (held->beating && unlinkat(held->folder_descriptor, held->marker, AT_REMOVEDIR) == 0 &&
        ftruncate(held->lock_descriptor, 0) == 0 && lock_name)
        unlinkat(held->folder_descriptor, lock_name, 0);
    if (held->held)
        close_folder_and_lock(held);
    *held = (claim){0};
}
