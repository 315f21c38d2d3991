/* Turns the order of a batch into ranks. */
#ifndef ROWSORT_CPU_RANKS_H
#define ROWSORT_CPU_RANKS_H

#include "batch.h"

/* Overwrites the batch's scratch. */
void rowsort_cpu_write_ranks(const row_batch *batch, row_order order);

#endif
