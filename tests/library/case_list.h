/* The parts that lists of cases are made from. */
#ifndef ROWSORT_TESTS_CASE_LIST_H
#define ROWSORT_TESTS_CASE_LIST_H

#include "cases.h"
#include "random.h"

enum { MOST_CASES = 40000 };

typedef struct case_list {
    test_case *cases;
    size_t count;
    size_t offered;
    test_effort effort;
    uint64_t random;
} case_list;

/* Back ends take different routes for these kinds of job. */
typedef enum job_kind {
    JOB_LONE_32,
    JOB_LONE_64,
    JOB_STABLE_32,
    JOB_STABLE_64,
    JOB_ANY,
    JOB_KIND_COUNT
} job_kind;

void keep_case(case_list *list, test_case sort);

/* Offers a case, which the list keeps or not by its effort. */
void add_case(case_list *list, test_case sort);

test_case random_case(job_kind kind, row_pattern rows, size_t row_count, size_t length, uint64_t *random);
size_t random_gap_count(uint64_t *random);
void add_indices(test_case *sort, uint64_t *random);
void add_field(test_case *sort, size_t element_size, uint64_t *random);
void add_random_fields(test_case *sort, size_t count, uint64_t *random);
void add_keys(test_case *sort, size_t key_count, uint64_t *random);

/* Enough rows for several warps, blocks or batches, and seldom a round number of them. */
size_t rows_for(size_t length, uint64_t *random);

/* Top-k, quantiles, ranks, middle axes and nan_is_largest. */
void add_operation_cases(case_list *list);

#endif
