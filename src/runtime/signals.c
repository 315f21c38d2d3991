#include "runtime/signals.h"

#include <signal.h>
#include <unistd.h>

#include "hdf5/h5.h"
#include "runtime/crash.h"

enum { SECONDS_FOR_HDF5 = 5 };
static _Atomic uint64_t watched_turn;

/* HDF5 spins for ever on some damaged files, and nothing can interrupt it. */
static void watch_hdf5(int number) {
    (void)number;
    const uint64_t turn = h5_turn();
    if (turn && turn == watched_turn)
        crash_exit(STATUS_STOPPED, "stopped by force, since HDF5 did not return; the file may be damaged");
    watched_turn = turn;
    alarm(SECONDS_FOR_HDF5);
}

void signals_stop(void) {
    if (stop_requested())
        return;
    stop_request();
    watch_hdf5(SIGALRM);
}

static void on_stop_signal(int number) {
    (void)number;
    signals_stop();
}

void signals_watch(void) {
    const struct sigaction stop = {.sa_handler = on_stop_signal, .sa_flags = SA_RESTART};
    const struct sigaction stop_once = {.sa_handler = on_stop_signal,
                                        .sa_flags = (int)(SA_RESTART | SA_RESETHAND)};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = watch_hdf5, .sa_flags = SA_RESTART}, NULL);
    sigaction(SIGUSR1, &stop, NULL);
    sigaction(SIGTERM, &stop, NULL);
    sigaction(SIGINT, &stop_once, NULL);
}
