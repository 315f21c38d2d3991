/* A stable sort sorts words that hold the leading bits of a code above an index into the row. */
#ifndef ROWSORT_CPU_PACKING_H
#define ROWSORT_CPU_PACKING_H

#include "word_sort.h"

#define settle_ties VARIANT(settle_ties)

/* Leading bits are counted from the range that the codes really span, so that small numbers keep them all. */
typedef struct packing {
    uint64_t lowest;
    uint64_t ceiling; /* just above every code but the last; gaps come down to it, or they would stretch the
                         range */
    unsigned dropped_bits;
    unsigned index_bits;
} packing;

/* Takes the lowest code, and the highest of code + 1, in which the last code wraps to 0. */
static inline packing plan_packing(uint64_t lowest, uint64_t ceiling, unsigned index_bits) {
    if (ceiling == 0)
        return (packing){.index_bits = index_bits};
    const unsigned needed = 64 - (unsigned)__builtin_clzll(ceiling - lowest), room = WORD_BITS - index_bits;
    return (packing){lowest, ceiling, needed > room ? needed - room : 0, index_bits};
}

/* For one width of code, defines pack_word. Working in that width lets loops over it be vectorised. */
#define DEFINE_PACK_WORD(bits)                                                                               \
    ALWAYS_INLINE word pack_word##bits(packing plan, uint##bits##_t code, unsigned_word index) {             \
        const uint##bits##_t ceiling = (uint##bits##_t)plan.ceiling;                                         \
        const uint##bits##_t distance = (code < ceiling ? code : ceiling) - (uint##bits##_t)plan.lowest;     \
        return word_of_code((unsigned_word)(distance >> plan.dropped_bits) << plan.index_bits | index);      \
    }

DEFINE_PACK_WORD(32)
DEFINE_PACK_WORD(64)

static inline word index_mask(unsigned index_bits) {
    return (word)(((unsigned_word)1 << index_bits) - 1);
}

/* The first key by which words with equal leading bits may still differ, after packing this one. */
static inline size_t unsettled_key(packing plan, size_t key) {
    return plan.dropped_bits == 0 ? key + 1 : key;
}

/* Finishes the order of a batch whose words were packed from the first key and sorted. */
void settle_ties(const row_batch *batch, packing plan);

#endif
