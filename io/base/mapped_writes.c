#include "base/mapped_writes.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/box.h"

enum {
    SMALL_WINDOWS = 4, /* more threads than this only contend for the page cache's lock */
    HUGE_WINDOWS = 16, /* each adds one huge page to the process's memory */
    SMALLEST_WRITE = 8 << 10,
    SMALLEST_HUGE_WRITE = 64 << 10, /* a fault costs the same however little of the page is written */
    CACHE_PER_DIRTY_BYTE = 10,      /* Linux starts to write back when a tenth of the memory is dirty */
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
    int descriptor, small_count, huge_count;
    uint64_t size, smallest_huge_write;
    window small[SMALL_WINDOWS], huge[HUGE_WINDOWS];
    sem_t idle_huge;
    atomic_bool has_huge_pages;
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

/* Returns the address of the file's byte at `offset`, or NULL. */
static char *move_window(int descriptor, window *view, uint64_t offset, bool huge) {
    const uint64_t start = offset / WINDOW_SIZE * WINDOW_SIZE;
    if (!view->pages || view->start != start) {
        close_window(view);
        char *pages = mmap(NULL, WINDOW_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)start);
        if (pages == MAP_FAILED)
            return NULL;
        /* Read-ahead is what makes huge pages, but of small ones it would take other threads'. */
        madvise(pages, WINDOW_SIZE, huge ? MADV_SEQUENTIAL : MADV_RANDOM);
        if (huge)
            madvise(pages, WINDOW_SIZE, MADV_HUGEPAGE);
        view->pages = pages;
        view->start = start;
    }
    return view->pages + (offset - start);
}

static void release(int64_t handle) {
    mapped_writes *file = (mapped_writes *)(intptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
    for (int w = 0; w < file->small_count; w++)
        close_window(&file->small[w]);
    for (int w = 0; w < file->huge_count; w++)
        close_window(&file->huge[w]);
    sem_destroy(&file->idle_huge);
}

status mapped_writes_create(pool *owner, int descriptor, int processes, uint64_t memory,
                            mapped_writes **created) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct statfs system;
    struct stat facts;
    struct utsname kernel;
    const char *setting = getenv("ROWSORT_MAPPED_WRITES");
    *created = NULL;
    if (setting && strcmp(setting, "0") == 0)
        return STATUS_OK;
    if (fstatfs(descriptor, &system) != 0 || system.f_type != EXT4_SUPER_MAGIC ||
        fstat(descriptor, &facts) != 0 || processes > 2 * SMALL_WINDOWS)
        return STATUS_OK;
    pthread_once(&once, catch_bus_errors);
    mapped_writes *file = *created = pool_alloc(owner, 1, sizeof *file);
    TRY_ALLOC(file);
    file->descriptor = descriptor;
    file->small_count = (int)divide_up(SMALL_WINDOWS, (uint64_t)processes);
    file->huge_count = (int)divide_up(HUGE_WINDOWS, (uint64_t)processes);
    file->size = (uint64_t)facts.st_size;
    /* A short write dirties a whole huge page, which write-back could send to the disk again and again. */
    file->smallest_huge_write = file->size <= memory / CACHE_PER_DIRTY_BYTE ? SMALLEST_HUGE_WRITE : HUGE_PAGE;
    file->has_huge_pages = uname(&kernel) == 0 && strverscmp(kernel.release, "6.16") >= 0;
    sem_init(&file->idle_huge, 0, (unsigned)file->huge_count);
    return pool_adopt(owner, release, (intptr_t)file);
}

static size_t bytes_into_page(const char *address) {
    return (uintptr_t)address % (size_t)sysconf(_SC_PAGESIZE);
}

static bool fill_pages(char *to, const void *data, size_t size) {
    const size_t lead = bytes_into_page(to);
    return madvise(to - lead, lead + size, POPULATE_WRITE) == 0 && copy_into_mapping(to, data, size);
}

static bool write_in_huge_page(int descriptor, window *view, uint64_t offset, const void *data, size_t size) {
    char *to = move_window(descriptor, view, offset, true);
    if (!to)
        return false;
    const bool written = fill_pages(to, data, size);
    madvise(to - offset % HUGE_PAGE, HUGE_PAGE, MADV_DONTNEED);
    return written;
}

/* A thread waits for a window, since a plain write would break up the huge page for its neighbours. */
bool mapped_writes_try_huge(mapped_writes *file, uint64_t offset, const void *data, size_t size) {
    if (size < file->smallest_huge_write || round_up(offset + size, HUGE_PAGE) > file->size ||
        !file->has_huge_pages || sem_wait(&file->idle_huge) != 0)
        return false;
    int w = 0;
    while (atomic_exchange(&file->huge[w].busy, true))
        w = (w + 1) % file->huge_count;
    bool written = true;
    for (size_t done = 0, step; written && done < size; done += step) {
        step = min_u64(size - done, HUGE_PAGE - (offset + done) % HUGE_PAGE);
        written = write_in_huge_page(file->descriptor, &file->huge[w], offset + done,
                                     (const char *)data + done, step);
    }
    file->huge[w].busy = false;
    sem_post(&file->idle_huge);
    if (written)
        total_bytes += size;
    else
        file->has_huge_pages = false;
    return written;
}

static bool write_in_small_pages(int descriptor, window *view, uint64_t offset, const void *data,
                                 size_t size) {
    char *to = move_window(descriptor, view, offset, false);
    if (!to)
        return false;
    posix_fadvise(descriptor, (off_t)offset, (off_t)size, POSIX_FADV_WILLNEED);
    const bool written = fill_pages(to, data, size);
    madvise(to - bytes_into_page(to), bytes_into_page(to) + size, MADV_DONTNEED);
    return written;
}

bool mapped_writes_try_small(mapped_writes *file, uint64_t offset, const void *data, size_t size) {
    if (size < SMALLEST_WRITE || size > LARGEST_WRITE || offset + size > file->size ||
        offset % WINDOW_SIZE + size > WINDOW_SIZE)
        return false;
    for (window *view = file->small; view < file->small + file->small_count; view++) {
        if (atomic_exchange(&view->busy, true))
            continue;
        const bool written = write_in_small_pages(file->descriptor, view, offset, data, size);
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
