#include "base/stage.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

static _Atomic int64_t nanoseconds[STAGE_COUNT];
static void (*stage_observer)(stage, stage);
static _Thread_local stage current = STAGE_IDLE;
static _Thread_local double entered_at;
static _Thread_local bool uncounted;

double clock_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void sleep_seconds(double seconds) {
    const time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)((seconds - (double)whole) * 1e9)}, NULL);
}

stage stage_enter(stage next) {
    const stage left = current;
    if (next == left)
        return left;
    const double now = clock_seconds();
    if (left != STAGE_IDLE && !uncounted)
        stage_add(left, now - entered_at);
    if (stage_observer)
        stage_observer(left, next);
    current = next;
    entered_at = now;
    return left;
}

void stage_restore(const stage *earlier) {
    stage_enter(*earlier);
}

void stage_stop_counting(void) {
    uncounted = true;
}

void stage_add(stage which, double seconds) {
    nanoseconds[which] += (int64_t)(seconds * 1e9);
}

double stage_seconds(stage which) {
    return 1e-9 * (double)nanoseconds[which];
}

const char *stage_name(stage which) {
    static const char *const names[STAGE_COUNT] = {
        "mpi_start", "plan",     "layout", "merge",    "sync",  "gpu_start", "read",  "decompress",
        "arrange",   "transfer", "sort",   "compress", "write", "verify",    "split", "exchange"};
    return names[which];
}

void stage_observe(void (*observer)(stage, stage)) {
    stage_observer = observer;
}
