/* Arrays that wait in the memory of all ranks, or of their GPUs, from one task to the next. Their bytes are
 * dealt out to the ranks in stripes. Any thread of any rank may read or write any box, at any time. */
#ifndef BATCH_HELD_ARRAYS_H
#define BATCH_HELD_ARRAYS_H

#include "array/array.h"
#include "batch/holding.h"

enum { MOST_HELD_ARRAYS = 1024 };

/* Zero it to start. */
typedef struct held_arrays {
    const rank_group *ranks;
    holding *holdings; /* this rank's stripes of each array */
    size_t count;
    exchange_server server;
    _Atomic uint64_t exchanged_bytes;
} held_arrays;

extern const array_kind held_kind;

/* What each rank holds of such an array. */
uint64_t held_share(const array *like, int ranks);

/* The rest are collective, and no other thread may be using the arrays. */

/* Makes an array of the same shape and elements. It may be used after held_arrays_settle. */
status held_array_create(held_arrays *all, const rank_group *ranks, pool *owner, waiting_place place,
                         array *made);
/* Completes all writes so far, and answers other ranks from here on. */
status held_arrays_settle(held_arrays *all);
/* Adds the bytes that went between ranks to `exchanged`. Passes the outcome on, unless a rank has failed to
 * answer another. */
status held_arrays_free(held_arrays *all, status outcome, uint64_t *exchanged);

#endif
