/* Moves keys and fields by a permutation. */
#ifndef ROWSORT_CPU_MOVE_H
#define ROWSORT_CPU_MOVE_H

#include "batch.h"

/* Writes `count` elements of each output, from first_output on. The batch's words, of 4 or 8 bytes, say for
 * each of those places which of the batch's elements belongs there. */
void rowsort_cpu_move_columns(const row_batch *batch, size_t word_size, size_t first_output, size_t count);

/* The bytes of scratch, per element, that moving the task's columns needs. */
size_t rowsort_cpu_move_scratch(const sort_task *task);

/* Moves the fields of these rows by the job's indices. Returns the first row with an index outside it,
 * or else end_row. */
size_t rowsort_cpu_gather_rows(const sort_task *task, size_t first_row, size_t end_row);

#endif
