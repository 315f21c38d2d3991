/* Checks one sorted row, in memory, against its input. */
#ifndef VERIFY_ROW_H
#define VERIFY_ROW_H

#include "plan/plan.h"

/* Where one row lies in the buffers of a batch, counted in items. */
typedef struct row_view {
    uint64_t first, length, step;
} row_view;

typedef struct row_checker {
    const sort_plan *plan;
    const number_format *index_format; /* as the sorted file has it */
    char **columns;                    /* the input's; NULL when there is none to check against */
    char **targets;
    gap_test gaps[ROWSORT_MAX_KEYS];
    buffer keys;    /* those of the sorted row, place by place */
    buffer runs;    /* a hash table of the runs of equal keys in it */
    buffer sources; /* for each of its places, the one in the input's row that belongs there */
} row_checker;

row_checker row_checker_for(const sort_plan *plan, const number_format *index_format);
void row_checker_free(row_checker *checker);

/* STATUS_WRONG_RESULT, with a message that can follow "row N ". */
status check_row(row_checker *checker, const row_view *in, const row_view *out);
/* What check_row needs for each element of a row. */
size_t check_row_bytes(const sort_plan *plan);

#endif
