/* Reading the offsets of uneven rows, a bounded block at a time. Entry r is the end of row r. */
#ifndef PLAN_OFFSETS_H
#define PLAN_OFFSETS_H

#include "plan/plan.h"
#include "runtime/ranks.h"

typedef struct offsets_reader {
    buffer stored, ends;
    chunk_space chunks;
} offsets_reader;

void offsets_reader_free(offsets_reader *reader);
#define SCOPED_OFFSETS_READER(name) __attribute__((cleanup(offsets_reader_free))) offsets_reader name = {0}

/* Reads `count` entries from `first` on. An entry too large for an int64_t becomes INT64_MAX. */
status offsets_read(const selection *offsets, uint64_t first, uint64_t count, int64_t *ends, buffer *stored,
                    chunk_space *chunks);

/* Calls `visit` on each block of entries in turn. Their stored form is in reader->stored meanwhile. */
typedef status (*offsets_visitor)(void *context, uint64_t first, uint64_t count, const int64_t *ends);
status offsets_scan(const selection *offsets, offsets_reader *reader, offsets_visitor visit, void *context);
/* The same, in blocks that are whole chunks of another array. */
status offsets_scan_for(const array *stored_as, const selection *offsets, offsets_reader *reader,
                        offsets_visitor visit, void *context);

/* Walks along the rows of a surveyed plan. Without offsets, the sorted axis is one row. */
typedef struct row_cursor {
    const sort_plan *plan;
    int64_t end, kept_end; /* of the rows passed so far, in the input and in the output */
    uint64_t next;         /* the number of entries passed */
    uint64_t block_start, block_end;
    offsets_reader reader;
} row_cursor;

void row_cursor_free(row_cursor *rows);
#define SCOPED_ROW_CURSOR(name, of) __attribute__((cleanup(row_cursor_free))) row_cursor name = {.plan = (of)}
/* Passes one entry of the offsets, which must have one left. */
status row_cursor_step(row_cursor *rows);
/* Passes rows until they reach the position, or there are no more. */
status row_cursor_seek(row_cursor *rows, int64_t position);

/* NWB's offsets, which never have a leading 0. */
status is_vector_index(pool *owner, const array *offsets, bool *answer);
/* Checks the offsets, and sets plan->survey. */
status offsets_survey(sort_plan *plan);
/* Collective: gives the root rank's survey to all. Computed offsets can be read only after this. */
status survey_share(const rank_group *ranks, sort_plan *plan);

/* For the files that find the rows. */
void survey_add_row(sort_plan *plan, uint64_t length);
status row_index_begin(sort_plan *plan);
status row_index_survey(sort_plan *plan);

#endif
