/* Writes the first k elements of each sorted row. */
#ifndef ROWSORT_CPU_TOP_K_H
#define ROWSORT_CPU_TOP_K_H

#include "method.h"

/* Writes the job's output_offsets, if any, and adapts the task's key for the batches. */
void rowsort_cpu_prepare_top_k(sort_task *task);

/* The elements of workspace that one of the task's even rows needs. */
size_t rowsort_cpu_top_k_capacity(const sort_task *task);

void rowsort_cpu_top_k(const cpu_method *method, const row_batch *batch);

#endif
