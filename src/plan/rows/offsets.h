/* Surveys a plan's uneven rows, and walks along them. */
#ifndef PLAN_OFFSETS_H
#define PLAN_OFFSETS_H

#include "plan/plan.h"
#include "plan/rows/marks.h"
#include "runtime/ranks.h"
#include "task/offsets.h"

/* Walks along the rows of a surveyed plan. Without offsets, the sorted axis is one row. */
typedef struct row_cursor {
    const sort_plan *plan;
    int64_t end, kept_end; /* of the rows passed so far, in the input and in the output */
    int64_t start;         /* of the row that was advanced over last */
    uint64_t next;         /* the number of entries passed */
    uint64_t block_start, block_end;
    offsets_reader reader;
} row_cursor;

void row_cursor_free(row_cursor *rows);
#define SCOPED_ROW_CURSOR(name, of) __attribute__((cleanup(row_cursor_free))) row_cursor name = {.plan = (of)}
/* Passes one entry of the offsets, which must have one left. */
status row_cursor_advance(row_cursor *rows);
/* Passes entries until that many are passed in all. */
status row_cursor_pass(row_cursor *rows, uint64_t entries);
/* Passes rows until they reach the position, or there are no more. */
status row_cursor_seek(row_cursor *rows, int64_t position);

/* NWB's offsets, which never have a leading 0. */
status is_vector_index(pool *owner, const array *offsets, bool *answer);
/* Collective. Checks the offsets, and sets plan->survey and plan->marks. Computed offsets can be read only
 * after this. */
status offsets_survey(sort_plan *plan, const survey_crew *crew);

/* For the files that find the rows. */
void survey_add_row(sort_plan *plan, uint64_t length);
status row_index_begin(sort_plan *plan);
status row_index_survey(sort_plan *plan, const survey_crew *crew);

#endif
