/* Chooses the instructions to sort with. */
#ifndef ROWSORT_CPU_METHOD_H
#define ROWSORT_CPU_METHOD_H

#include "batch.h"

typedef struct cpu_method {
    const char *name;
    bool (*is_supported)(void);
    batch_sort *lone32, *lone64, *stable32, *stable64; /* by the bits in a word */
} cpu_method;

/* The fastest method that this processor has and the environment variable ROWSORT_CPU allows. */
rowsort_status rowsort_cpu_choose_method(const cpu_method **method);

#endif
