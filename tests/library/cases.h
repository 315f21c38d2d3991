/* The jobs that are compared with the reference. */
#ifndef ROWSORT_TESTS_CASES_H
#define ROWSORT_TESTS_CASES_H

#include "device.h"
#include "patterns.h"

typedef enum output_place { OUTPUT_APART, OUTPUT_IN_PLACE, OUTPUT_NONE } output_place;

typedef struct case_key {
    rowsort_type type;
    bool descending;
    bool nan_is_largest;
    size_t gap_count;
    bool lists_usual_gap; /* as its first one; KEYS_MOSTLY_GAPS always does */
    key_pattern pattern;
    output_place place;
} case_key;

typedef struct case_field {
    size_t element_size;
    output_place place;
} case_field;

enum { MOST_CASE_FIELDS = 20 };

typedef struct test_case {
    size_t number; /* also its seed */
    row_pattern rows;
    size_t row_count;
    size_t row_length; /* of the longest */
    case_key keys[ROWSORT_MAX_KEYS];
    size_t key_count;
    case_field fields[MOST_CASE_FIELDS];
    size_t field_count;
    bool has_indices;
    rowsort_type index_type;
    bool gather_only; /* move the fields by the reference's indices, without sorting */
    int threads;

    rowsort_operation operation;
    size_t inner; /* as in a job */
    size_t k;
    bool is_packed; /* uneven output rows of a top-k job are not padded */
    size_t quantile_count;
    rowsort_quantile_method quantile_method;
    bool quantiles_are_float32, propagate_gaps;
    size_t group_count, window;
    bool groups_recur; /* as the days of the year do; otherwise each place gets any group */
    rowsort_ties ties;
    rowsort_type result_type;
    bool keeps_integers; /* quantiles of 64-bit integers have their type instead */
} test_case;

static inline rowsort_type result_type_of(const test_case *sort) {
    const rowsort_type type = sort->keys[0].type;
    return sort->keeps_integers && (type == ROWSORT_INT64 || type == ROWSORT_UINT64) ? type
                                                                                     : sort->result_type;
}

static inline const char *operation_name(rowsort_operation operation) {
    static const char *const names[] = {"sort", "top-k", "quantiles", "ranks"};
    return names[operation];
}

typedef enum test_effort { EFFORT_QUICK, EFFORT_NORMAL, EFFORT_THOROUGH } test_effort;

/* The caller frees the list. A case has the same number at every effort. */
test_case *list_cases(test_effort effort, size_t *count);

/* Prints the case if it fails. */
bool run_case(const test_device *device, const test_case *sort);

#endif
