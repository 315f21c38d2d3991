/* Deals rows that lie one after the other out to threads, and cuts each thread's share into batches. */
#ifndef ROWSORT_CPU_SHARES_H
#define ROWSORT_CPU_SHARES_H

#include "method.h"

size_t rowsort_cpu_shares_workspace(const sort_task *task);

/* Does the task's operation. Its `inner` must be 1. */
void rowsort_cpu_run_shares(const cpu_method *method, const sort_task *task);

/* Moves the fields by the job's indices. Returns the first row with an index outside it, or else row_count.
 */
size_t rowsort_cpu_gather_shares(const sort_task *task);

#endif
