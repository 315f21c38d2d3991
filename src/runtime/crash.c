#include "runtime/crash.h"

#include <signal.h>
#include <sys/uio.h>
#include <unistd.h>

#include "hdf5/h5.h"

static const int crash_signals[] = {SIGSEGV, SIGFPE, SIGABRT};
static struct sigaction earlier_actions[NSIG];
static bool is_silent;
static const char *_Atomic latest_input;
static _Thread_local const char *thread_input;

const char *crash_message(status code) {
    return code == STATUS_FAILED ? "out of memory, which crashed a library"
                                 : "HDF5 crashed on it, so it is probably damaged";
}

static struct iovec words(const char *text) {
    return (struct iovec){(void *)text, strlen(text)};
}

/* To what is on the disk, this is a kill. */
static void on_crash(int number) {
    const status code = errno == ENOMEM ? STATUS_FAILED : STATUS_BAD_INPUT;
    const char *path = thread_input ? thread_input : latest_input;
    if ((code != STATUS_FAILED && !h5_is_locked_here()) || !path) {
        sigaction(number, &earlier_actions[number], NULL);
        raise(number);
        return;
    }
    const struct iovec line[] = {words("rowsort: "), words(path), words(": "), words(crash_message(code)),
                                 words("\n")};
    const ssize_t ignored = is_silent ? 0 : writev(STDERR_FILENO, line, sizeof line / sizeof *line);
    (void)ignored;
    _exit((int)code);
}

void crash_watch(bool silent) {
    is_silent = silent;
    for (size_t i = 0; i < sizeof crash_signals / sizeof *crash_signals; i++)
        sigaction(crash_signals[i], &(struct sigaction){.sa_handler = on_crash},
                  &earlier_actions[crash_signals[i]]);
}

void crash_blame(const char *input_path) {
    latest_input = thread_input = input_path;
}
