/* For the files that are compiled once for each method and word size. routines.h describes what they define.
 */
#ifndef ROWSORT_CPU_VARIANT_H
#define ROWSORT_CPU_VARIANT_H

#include "routines.h"
#include "vector.h"

/* Calls function8, function16, function32 or function64, for a key whose code fills no more than a word. */
#if WORD_BITS == 32
#define FOR_WIDTH(function, width, ...)                                                                      \
    ((width) == 1   ? function##8(__VA_ARGS__)                                                               \
     : (width) == 2 ? function##16(__VA_ARGS__)                                                              \
                    : function##32(__VA_ARGS__))
#else
#define FOR_WIDTH(function, width, ...) function##64(__VA_ARGS__)
#endif

/* Fetches what a scan will read a little later. That may lie outside the array, hence the integer. */
ALWAYS_INLINE void fetch_beyond(const void *place, size_t size) {
    const uintptr_t ahead = (uintptr_t)place + SCAN_LOOKAHEAD_BYTES;
    for (size_t i = 0; i < size; i += CACHE_LINE)
        __builtin_prefetch((const void *)(ahead + i)); /* NOLINT(performance-no-int-to-ptr) */
}

batch_routine VARIANT(lone), VARIANT(lone_top_k), VARIANT(quantiles), VARIANT(find_firsts);
row_order VARIANT(order)(const row_batch *batch);
bool VARIANT(order_monotone)(const row_batch *batch), VARIANT(order_by_counting)(const row_batch *batch);
void VARIANT(apply_order)(const row_batch *batch, row_order order);
void VARIANT(find_candidates)(const row_batch *batch, size_t *counts);
void VARIANT(order_candidates)(const row_batch *batch, const size_t *counts);
void VARIANT(slide_windows)(const group_streak *streak);
bool VARIANT(transpose_tile)(const tile_copy *copy);

/* Writes the stable codes of `count` of the key's elements, from `first` on, as words. */
void VARIANT(encode_stable)(const sort_key *key, size_t first, size_t count, word *words);

#endif
