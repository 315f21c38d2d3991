/* The order that rowsort.h promises, written plainly and sharing nothing with the library. */
#ifndef ROWSORT_TESTS_REFERENCE_H
#define ROWSORT_TESTS_REFERENCE_H

#include <stdbool.h>

#include <rowsort.h>

typedef struct type_facts {
    const char *name;
    size_t size;
    bool is_signed;
    uint64_t infinity; /* its bits; 0 for integers */
} type_facts;

enum { TYPE_COUNT = 12 };
extern const type_facts facts_of[TYPE_COUNT];

/* The bits of one value of 1, 2, 4 or 8 bytes. */
uint64_t load_bits(const void *values, size_t size, size_t index);
void store_bits(void *values, size_t size, size_t index, uint64_t bits);

/* Gives the positions, counted from `start`, of one row's elements in sorted order. The keys' inputs are
 * host memory. With `by_bits`, the zeros and the NaNs take the fixed order of a lone key. */
void reference_order(const rowsort_key *keys, size_t key_count, bool by_bits, size_t start, size_t length,
                     uint32_t *order);

#endif
