/* Finds the ends of rows that --counts or --group-by define, by reading forward. */
#ifndef PLAN_ROW_SCAN_H
#define PLAN_ROW_SCAN_H

#include "plan/plan.h"

/* The orders that a column of --group-by may have. Each keeps equal values together. A gap is the lowest
 * value, the highest, or the number that is stored for it. */
enum {
    RISES_TO_GAPS = 1,
    RISES_FROM_GAPS = 2,
    RISES_AS_STORED = 4,
    FALLS_TO_GAPS = 8,
    FALLS_FROM_GAPS = 16,
    FALLS_AS_STORED = 32,
    ANY_ORDER = 63
};

typedef struct row_scan {
    uint64_t first_row, first_element;
    uint64_t end_row, end_element; /* it stops before these; it takes end_element for the end of a row */
    status (*take)(void *context, uint64_t end);
    void *context;
    chunk_space *chunks;
    bool stops_if_unordered; /* it then takes all the rest for one row */
    uint64_t *broken; /* optional: for each column, the orders that it has broken; the scan adds to them */

    uint64_t unordered; /* an answer: the first element that breaks the order of --group-by's columns, or 0 */
} row_scan;

status scan_rows(const sort_plan *plan, row_scan *scan);
/* The counts or elements that a scan reads at once, and about how much memory that takes. */
uint64_t scan_block(const sort_plan *plan, uint64_t *bytes);
/* A `take` for a scan that only looks for faults. */
status skip_row(void *context, uint64_t end);

#endif
