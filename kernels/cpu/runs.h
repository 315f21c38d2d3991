/* Words that are partly in order already. */
#ifndef ROWSORT_CPU_RUNS_H
#define ROWSORT_CPU_RUNS_H

#include "word_sort.h"

#define sort_if_monotone VARIANT(sort_if_monotone)
#define sort_by_runs VARIANT(sort_by_runs)
#define merge_runs VARIANT(merge_runs)

/* Returns false, and does nothing, unless the words are sorted or reversed. */
bool sort_if_monotone(word *words, size_t length);

/* Sorts the segment at once, and may finish the queue. Without a long run it only permutes the words, and
 * returns false. */
bool sort_by_runs(segment_queue *queue, word *words, size_t length);

/* Merges, in place, the sorted words before `middle` with the sorted ones after it. */
void merge_runs(word *words, size_t middle, size_t length, size_t threads);

/* How many words come before the first that is less than the one before it, or with `falling` greater. */
ALWAYS_INLINE size_t monotone_length(const word *words, size_t length, bool falling) {
    size_t i = 0;
    if (length <= LANES) {
        while (i + 1 < length && words[i + falling] <= words[i + !falling])
            i++;
        return smaller(i + 1, length);
    }
    /* The last vector overlaps the one before it. */
    const size_t last = length - LANES - 1;
#pragma GCC unroll 4
    for (; i < last; i += LANES)
        if (greater_lanes(load(words + i + falling), load(words + i + !falling)) != 0)
            break;
    i = smaller(i, last);
    const unsigned turns = greater_lanes(load(words + i + falling), load(words + i + !falling));
    return turns != 0 ? i + (size_t)__builtin_ctz(turns) + 1 : length;
}

ALWAYS_INLINE size_t rising_length(const word *words, size_t length) {
    return monotone_length(words, length, false);
}

static inline void reverse_words(word *words, size_t length) {
    ELEMENTWISE for (size_t i = 0; i < length / 2; i++) {
        const word front = words[i];
        words[i] = words[length - 1 - i];
        words[length - 1 - i] = front;
    }
}

#endif
