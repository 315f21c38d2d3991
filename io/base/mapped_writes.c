#include "base/mapped_writes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/box.h"

enum {
    MOST_WINDOWS = 4, /* more threads than this only contend for the page cache's lock */
    SMALLEST_WRITE = 8 << 10,
    LARGE_WRITE = 256 << 10,
    LARGEST_WRITE = 32 << 20, /* mapped pages count as the process's memory */
    POPULATE_WRITE = 23       /* MADV_POPULATE_WRITE, which older headers lack */
};
/* Each mmap stalls the other threads' page faults, so a window is large. Mapping the whole file at once
 * would let its page tables grow without limit. */
#define WINDOW_SIZE ((uint64_t)8 << 30)

typedef struct window {
    atomic_bool busy;
    char *pages;
    uint64_t start;
} window;

struct mapped_writes {
    int descriptor, window_count;
    window windows[MOST_WINDOWS];
};

static _Atomic uint64_t total_bytes;
static _Thread_local sigjmp_buf *volatile bus_error_exit;

static void on_bus_error(int number) {
    if (bus_error_exit)
        siglongjmp(*bus_error_exit, 1);
    signal(number, SIG_DFL);
    raise(number);
}

static void catch_bus_errors(void) {
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_bus_error, .sa_flags = SA_NODEFER}, NULL);
}

/* A page that the disk cannot back raises SIGBUS. */
static bool copy_into_mapping(char *to, const void *data, size_t size) {
    sigjmp_buf failed;
    if (sigsetjmp(failed, 0)) {
        bus_error_exit = NULL;
        return false;
    }
    bus_error_exit = &failed;
    atomic_signal_fence(memory_order_seq_cst);
    memcpy(to, data, size);
    atomic_signal_fence(memory_order_seq_cst);
    bus_error_exit = NULL;
    return true;
}

static void close_window(window *view) {
    if (view->pages)
        munmap(view->pages, WINDOW_SIZE);
    view->pages = NULL;
}

static void release(int64_t handle) {
    mapped_writes *file = (mapped_writes *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
    for (int w = 0; w < file->window_count; w++)
        close_window(&file->windows[w]);
}

status mapped_writes_create(pool *owner, int descriptor, int processes, mapped_writes **created) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct statfs system;
    const char *setting = getenv("ROWSORT_MAPPED_WRITES");
    *created = NULL;
    if (setting && strcmp(setting, "0") == 0)
        return STATUS_OK;
    if (fstatfs(descriptor, &system) != 0 || system.f_type != EXT4_SUPER_MAGIC ||
        processes > 2 * MOST_WINDOWS)
        return STATUS_OK;
    pthread_once(&once, catch_bus_errors);
    TRY_ALLOC(*created = pool_alloc(owner, 1, sizeof **created));
    (*created)->descriptor = descriptor;
    (*created)->window_count = (int)divide_up(MOST_WINDOWS, (uint64_t)processes);
    return pool_adopt(owner, release, (intptr_t)*created);
}

static bool write_through(int descriptor, window *view, uint64_t offset, const void *data, size_t size) {
    const uint64_t start = offset / WINDOW_SIZE * WINDOW_SIZE;
    if (!view->pages || view->start != start) {
        close_window(view);
        char *pages = mmap(NULL, WINDOW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)start);
        if (pages == MAP_FAILED)
            return false;
        madvise(pages, WINDOW_SIZE, MADV_RANDOM); /* or read-ahead would take other threads' pages */
        view->pages = pages;
        view->start = start;
    }
    const size_t lead = offset % (size_t)sysconf(_SC_PAGESIZE);
    char *pages = view->pages + (offset - lead - start);
    posix_fadvise(descriptor, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
    const bool written =
        madvise(pages, lead + size, POPULATE_WRITE) == 0 && copy_into_mapping(pages + lead, data, size);
    madvise(pages, lead + size, MADV_DONTNEED);
    return written;
}

bool mapped_writes_try(mapped_writes *file, uint64_t offset, const void *data, size_t size) {
    if (size < SMALLEST_WRITE || size > LARGEST_WRITE || offset % WINDOW_SIZE + size > WINDOW_SIZE)
        return false;
    for (window *view = file->windows; view < file->windows + file->window_count; view++) {
        if (atomic_exchange(&view->busy, true))
            continue;
        const bool written = write_through(file->descriptor, view, offset, data, size);
        view->busy = !written; /* a window that fails stays out of use */
        total_bytes += written ? size : 0;
        return written;
    }
    /* The caller's write will find its pages made, and so hold the file's lock for less time. A large write
     * is faster with the large pages that it makes itself. */
    if (size < LARGE_WRITE)
        posix_fadvise(file->descriptor, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
    return false;
}

uint64_t mapped_writes_total(void) {
    return total_bytes;
}
