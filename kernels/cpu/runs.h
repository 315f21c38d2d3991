/* Words that are partly in order already. */
#ifndef ROWSORT_CPU_RUNS_H
#define ROWSORT_CPU_RUNS_H

#include "word_sort.h"

#define sort_by_runs VARIANT(sort_by_runs)
#define merge_runs VARIANT(merge_runs)

/* Sorts the segment at once, and may finish the queue. Without a long run it only permutes the words, and
 * returns false. */
bool sort_by_runs(segment_queue *queue, word *words, size_t length);

/* Merges, in place, the sorted words before `middle` with the sorted ones after it. */
void merge_runs(word *words, size_t middle, size_t length, size_t threads);

#endif
