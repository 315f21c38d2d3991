/* Adds up the lengths of uneven rows, with all threads of all ranks. */
#ifndef PLAN_MARKS_H
#define PLAN_MARKS_H

#include <pthread.h>

#include "plan/keys/call.h"
#include "task/offsets.h"

/* Stored schedules cut their batches at marks, so these two are part of their format. */
enum { SHORTEST_STRIDE = 256, MOST_MARKS = 1 << 18 };

typedef struct row_lengths {
    /* Thread-safe. Offsets that decrease give a negative length. */
    status (*read)(const void *context, uint64_t first, uint64_t count, int64_t *lengths,
                   offsets_reader *reader);
    const void *context;
    uint64_t count, block; /* of rows, in all and in a good read */
    uint64_t limit;        /* of their sum */
    bool marks_closely;    /* at every row, if there are at most MOST_MARKS */
    uint64_t read_bytes;   /* that such a read holds, if its rows are stored as more than numbers */
    row_marks marks;
    pthread_mutex_t lock; /* for the marks */
} row_lengths;

/* The rows that these offsets end. They must stay where they are. */
row_lengths lengths_between(const selection *offsets, uint64_t limit);

/* Collective. Calls `run` for each part, on the rank of its number modulo the ranks, and on as many threads
 * as have `thread_bytes` of memory each. */
status survey_run(const survey_crew *crew, uint64_t parts, uint64_t thread_bytes,
                  status (*run)(void *context, uint64_t part, offsets_reader *reader), void *context);

/* Collective. Sets lengths->marks, for rows that keep up to `top` elements. They have no `items` if a length
 * is negative or the sum passes the limit; a scan can then tell where. */
status marks_take(const survey_crew *crew, pool *owner, uint64_t top, row_lengths *lengths);
/* The same in parts, for a caller that finds the lengths itself. Any thread may add some, but each only once
 * on all ranks. Only the last is collective. */
status marks_begin(pool *owner, uint64_t top, row_lengths *lengths);
void marks_add(row_lengths *lengths, uint64_t first, uint64_t count, const uint64_t *values);
void marks_finish(const rank_group *ranks, row_lengths *lengths);

/* A `compute` for the int64 bounds, with a leading 0, of the marked rows that compute_context points to. */
status marks_compute_bounds(const array *self, const box *part, char *data, chunk_space *space);

#endif
