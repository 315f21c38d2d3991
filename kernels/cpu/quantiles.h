/* What the two ways to find quantiles share. Their words hold stable codes. */
#ifndef ROWSORT_CPU_QUANTILES_H
#define ROWSORT_CPU_QUANTILES_H

#include "statistics.h"
#include "word_sort.h"

ALWAYS_INLINE word gap_word(const sort_key *key) {
    return word_of_code((unsigned_word)last_code_of(key));
}

static inline size_t count_gaps(const sort_key *key, const word *words, size_t length) {
    const word gap = gap_word(key);
    size_t total = 0;
    /* Counting in the width of a word keeps every lane busy, so it goes in steps that cannot overflow. */
    for (size_t first = 0; can_have_gaps(key) && first < length; first += BATCH_CAPACITY) {
        word count = 0;
        for (size_t i = first, end = smaller(first + BATCH_CAPACITY, length); i < end; i++)
            count += words[i] == gap;
        total += (size_t)count;
    }
    return total;
}

ALWAYS_INLINE uint64_t bits_of_word(const sort_key *key, word value) {
    return FOR_WIDTH(key_stable_bits, key->width, &key->rule, code_of_word(value));
}

#endif
