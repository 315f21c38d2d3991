#include "runtime/crash.h"

#include <limits.h>
#include <link.h>
#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>
#include <unwind.h>

#include "base/printable.h"
#include "hdf5/h5.h"

static const int crash_signals[] = {SIGSEGV, SIGFPE, SIGABRT};
static struct sigaction earlier_actions[NSIG];
static void (*report_exit)(const char *message);
static const char *_Atomic latest_input;
static _Thread_local const char *thread_input;

typedef struct address_range {
    uintptr_t inside, begin, end;
} address_range;

static address_range hdf5_code, own_code;

static int find_segment(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    address_range *range = context;
    for (const ElfW(Phdr) *segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
         segment++) {
        const uintptr_t begin = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && range->inside - begin < segment->p_memsz)
            *range = (address_range){range->inside, begin, begin + segment->p_memsz};
    }
    return 0;
}

static bool range_has(const address_range *range, uintptr_t address) {
    return address >= range->begin && address < range->end;
}

typedef struct stack_walk {
    bool below_handler, in_own_code;
} stack_walk;

/* Stops at the innermost function of HDF5 or of ours, so that a crash in memcpy counts as its caller's. */
static _Unwind_Reason_Code examine_frame(struct _Unwind_Context *frame, void *context) {
    stack_walk *walk = context;
    int was_interrupted = 0;
    const uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
    walk->below_handler |= was_interrupted != 0;
    if (walk->below_handler && range_has(&hdf5_code, address))
        return _URC_END_OF_STACK;
    walk->in_own_code = walk->below_handler && range_has(&own_code, address);
    return walk->in_own_code ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static bool crashed_in_hdf5(void) {
    stack_walk walk = {0};
    if (!h5_is_locked_here())
        return false;
    _Unwind_Backtrace(examine_frame, &walk);
    return !walk.in_own_code;
}

static struct iovec words(const char *text) {
    return (struct iovec){(void *)text, strlen(text)};
}

static const char *blamed_input(void) {
    return thread_input ? thread_input : latest_input;
}

static void print_line(const char *message) {
    char path[PATH_MAX];
    printable_copy(path, sizeof path, blamed_input() ? blamed_input() : "");
    const struct iovec line[] = {words("rowsort: "), words(path), words(*path ? ": " : ""), words(message),
                                 words("\n")};
    const ssize_t ignored = writev(STDERR_FILENO, line, sizeof line / sizeof *line);
    (void)ignored;
}

void crash_exit(status code, const char *message) {
    if (report_exit)
        report_exit(message);
    else
        print_line(message);
    _exit((int)code);
}

static void on_crash(int number, siginfo_t *origin, void *machine_state) {
    (void)machine_state;
    const int cause = errno;
    const bool was_sent = origin->si_code <= 0 && origin->si_pid != getpid();
    if (blamed_input() && !was_sent) {
        if (cause == ENOMEM)
            crash_exit(STATUS_FAILED, "out of memory, which crashed a library");
        if (crashed_in_hdf5() && (cause == ENOSPC || cause == EDQUOT || cause == EFBIG))
            crash_exit(STATUS_FAILED, cause == ENOSPC   ? "No space left on device, which crashed HDF5"
                                      : cause == EDQUOT ? "Disk quota exceeded, which crashed HDF5"
                                                        : "File too large, which crashed HDF5");
        if (crashed_in_hdf5())
            crash_exit(STATUS_BAD_INPUT, "HDF5 crashed on it, so it is probably damaged");
        if (!report_exit)
            print_line("rowsort itself crashed, which says nothing about this file");
    }
    sigaction(number, &earlier_actions[number], NULL);
    raise(number);
}

void crash_report_to(void (*report)(const char *message)) {
    report_exit = report;
}

void crash_watch(void) {
    hdf5_code.inside = (uintptr_t)H5open;
    own_code.inside = (uintptr_t)crash_watch;
    dl_iterate_phdr(find_segment, &hdf5_code);
    dl_iterate_phdr(find_segment, &own_code);
    const struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < sizeof crash_signals / sizeof *crash_signals; i++)
        sigaction(crash_signals[i], &action, &earlier_actions[crash_signals[i]]);
}

void crash_blame(const char *input_path) {
    latest_input = thread_input = input_path;
}
