/* Chooses the instructions to sort with. */
#ifndef ROWSORT_CPU_METHOD_H
#define ROWSORT_CPU_METHOD_H

#include "routines.h"

typedef struct cpu_method {
    const char *name;
    bool (*is_supported)(void);
    const word_routines *narrow, *wide; /* for words of 32 and of 64 bits */
} cpu_method;

/* The routines whose words hold a whole code of the first key. */
static inline const word_routines *routines_for_codes(const cpu_method *method, const row_batch *batch) {
    return batch->task->keys[0].width == sizeof(int64_t) ? method->wide : method->narrow;
}

/* Finds the stable order of a batch that is not empty. */
row_order rowsort_cpu_order(const cpu_method *method, const row_batch *batch);

/* The fastest method that this processor has and the environment variable ROWSORT_CPU allows. */
rowsort_status rowsort_cpu_choose_method(const cpu_method **method);

#endif
