/* Adds up the lengths of uneven rows, with all threads of all ranks. */
#ifndef PLAN_MARKS_H
#define PLAN_MARKS_H

#include "plan/keys/call.h"
#include "task/offsets.h"

typedef struct row_lengths {
    /* Thread-safe. Offsets that decrease give a negative length. */
    status (*read)(const void *context, uint64_t first, uint64_t count, int64_t *lengths,
                   offsets_reader *reader);
    const void *context;
    uint64_t count, block; /* of rows, in all and in a good read */
    uint64_t limit;        /* of their sum */
    row_marks marks;
} row_lengths;

/* The rows that these offsets end. They must stay where they are. */
row_lengths lengths_between(const selection *offsets, uint64_t limit);

/* Collective. Sets lengths->marks, for rows that keep up to `top` elements. They have no `items` if a length
 * is negative or the sum passes the limit; a scan can then tell where. */
status marks_take(const survey_crew *crew, pool *owner, uint64_t top, row_lengths *lengths);
/* A `compute` for the int64 bounds, with a leading 0, of the marked rows that compute_context points to. */
status marks_compute_bounds(const array *self, const box *part, char *data, chunk_space *space);

#endif
