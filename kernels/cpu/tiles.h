/* Rows along a middle axis. Neighbouring rows are copied into a tile where they lie one after the other, the
 * operation runs on that tile while it is in the cache, and its outputs are copied back the same way. */
#ifndef ROWSORT_CPU_TILES_H
#define ROWSORT_CPU_TILES_H

#include "method.h"

size_t rowsort_cpu_tiles_workspace(const sort_task *task);

void rowsort_cpu_run_tiles(const cpu_method *method, const sort_task *task);

#endif
