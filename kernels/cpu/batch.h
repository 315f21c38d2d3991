/* Consecutive rows that are sorted together. */
#ifndef ROWSORT_CPU_BATCH_H
#define ROWSORT_CPU_BATCH_H

#include "backend.h"

/* Either at most BATCH_CAPACITY elements, or a single row. */
typedef struct row_batch {
    const sort_task *task;
    size_t first_row, end_row;
    size_t first; /* its first element */
    size_t count;
    size_t longest;
    size_t threads;

    /* Workspace for `count` elements, or for a long row's candidates for the first k. Quantiles have only
     * words. So has the sort of a lone key, and only if the key is narrower than a word. */
    void *words;
    void *scratch;        /* holds the first key, or a slice of a column that is moved in place */
    uint16_t *row_starts; /* with ROW_STARTS_SLACK to spare; NULL for a single row */
} row_batch;

enum { ROW_STARTS_SLACK = 32 };

static inline size_t row_start(const rowsort_job *job, size_t row) {
    return job->offsets != NULL ? (size_t)job->offsets[row] : row * job->row_length;
}

static inline size_t row_length(const rowsort_job *job, size_t row) {
    return job->offsets != NULL ? (size_t)(job->offsets[row + 1] - job->offsets[row]) : job->row_length;
}

static inline size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

/* The elements that a top-k job keeps of this row. */
static inline size_t kept_length(const rowsort_job *job, size_t row) {
    return smaller(row_length(job, row), job->k);
}

/* Where a top-k job's output row begins. */
static inline size_t output_start(const rowsort_job *job, size_t row) {
    return job->output_offsets != NULL ? (size_t)job->output_offsets[row] : row * job->k;
}

static inline size_t round_up(size_t size, size_t multiple) {
    return (size + multiple - 1) / multiple * multiple;
}

/* The bits that count the elements of the batch's longest row. */
static inline unsigned index_bits_of(const row_batch *batch) {
    return 64 - (unsigned)__builtin_clzll((larger(batch->longest, 1) - 1) | 1);
}

/* The order of a batch's rows: each word of 4 or 8 bytes holds, under the mask, an index into its row. */
typedef struct row_order {
    void *words;
    size_t word_size;
    uint64_t mask;
} row_order;

/* The mask of an order that a shortcut found, whose 32-bit words hold nothing else. */
#define BARE_INDICES INT32_MAX

static inline size_t index_in_order(row_order order, size_t place) {
    return order.mask & (order.word_size == sizeof(uint32_t) ? ((const uint32_t *)order.words)[place]
                                                             : ((const uint64_t *)order.words)[place]);
}

/* The stable code of one element. The width is the key's; passing a constant removes the choice. */
static inline __attribute__((always_inline)) uint64_t code_at(const sort_key *key, size_t width,
                                                              size_t element) {
#define STABLE_CODE(bits) key_stable_code##bits(&key->rule, ((const uint##bits##_t *)key->input)[element])
    return width == 1   ? STABLE_CODE(8)
           : width == 2 ? STABLE_CODE(16)
           : width == 4 ? STABLE_CODE(32)
                        : STABLE_CODE(64);
}

/* The stable code that all of this key's gaps have. */
static inline uint64_t last_code_of(const sort_key *key) {
    return UINT64_MAX >> (64 - 8 * key->width);
}

static inline bool can_have_gaps(const sort_key *key) {
    return key->rule.gap_count != 0 || key->rule.nan_code == last_code_of(key);
}

#endif
