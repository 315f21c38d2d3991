/* Finds the ends of rows that --counts or --group-by define, by reading forward from the start of a row. */
#ifndef PLAN_ROW_SCAN_H
#define PLAN_ROW_SCAN_H

#include "plan/plan.h"

typedef struct row_scan {
    uint64_t first_row, first_element;
    uint64_t end_row, end_element; /* it stops before these; end_element is the end of a row */
    status (*take)(void *context, uint64_t end);
    void *context;
    chunk_space *chunks;
    bool stops_if_unordered; /* it then takes all the rest for one row */

    uint64_t unordered; /* an answer: the first element that breaks the order of --group-by's columns, or 0 */
} row_scan;

status scan_counts(const sort_plan *plan, row_scan *scan);
status scan_groups(const sort_plan *plan, row_scan *scan);

#endif
