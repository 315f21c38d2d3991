/* Quantiles and ranks within the groups of rows that lie one after the other. */
#ifndef ROWSORT_CPU_GROUPS_H
#define ROWSORT_CPU_GROUPS_H

#include "method.h"

/* These take any task whose `inner` is 1, with groups or without. */
size_t rowsort_cpu_rows_workspace(const sort_task *task);
void rowsort_cpu_run_rows(const cpu_method *method, const sort_task *task);

#endif
