#include "parallel.h"

#include <pthread.h>

typedef struct part_range {
    size_t first, end;
    void (*run)(void *context, size_t part);
    void *context;
} part_range;

/* Halving keeps every thread's handle on some stack, so nothing is allocated. */
static void *run_range(void *argument) {
    const part_range *range = argument;
    if (range->end - range->first == 1) {
        range->run(range->context, range->first);
        return NULL;
    }
    part_range ours = *range, theirs = *range;
    ours.end = theirs.first = (range->first + range->end) / 2;
    pthread_t thread;
    const int error = pthread_create(&thread, NULL, run_range, &theirs);
    run_range(&ours);
    if (error == 0)
        pthread_join(thread, NULL);
    else
        run_range(&theirs);
    return NULL;
}

void rowsort_cpu_run_parts(size_t count, void (*run)(void *context, size_t part), void *context) {
    run_range(&(part_range){0, count, run, context});
}
