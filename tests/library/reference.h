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

/* Where a row's elements lie in their buffer. */
typedef struct row_span {
    size_t start, step, length;
} row_span;

static inline size_t element_of(row_span row, size_t position) {
    return row.start + position * row.step;
}

/* In all these functions the keys' inputs are host memory. */
bool reference_is_gap(const rowsort_key *key, size_t element);
bool reference_ties(const rowsort_key *keys, size_t key_count, size_t element, size_t other);

/* Gives the positions of one row's elements in sorted order. With `by_bits`, the zeros and the NaNs take the
 * fixed order of a lone key. */
void reference_order(const rowsort_key *keys, size_t key_count, bool by_bits, row_span row, uint32_t *order);

/* Writes a number as one of the job's float results. */
void reference_store(const rowsort_job *job, void *results, size_t element, double value);

/* These take that order. A rank goes to its element's position in the row. */
void reference_quantiles(const rowsort_job *job, row_span row, const uint32_t *order, void *results,
                         row_span output);
void reference_ranks(const rowsort_job *job, row_span row, const uint32_t *order, double *ranks);

#endif
