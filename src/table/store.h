/* Where the table's passes keep their segments and cuts: in the ranks' holdings, or in files in the spill
 * folder.
 *
 * Item i of a pass is in place i % N, at offset (i / N) * stride. With holdings, the N places are the ranks,
 * which take a pass's units in turn, so each holds what it made. In the spill folder they are files, and N is
 * a multiple of the first attempt's ranks, so that each file is one rank's. */
#ifndef TABLE_STORE_H
#define TABLE_STORE_H

#include "batch/holding.h"
#include "store/partial.h"
#include "table/layout.h"

#define MAX_SPILL_AREAS ((size_t)SPILL_KINDS * MAX_LEVELS)

/* What one pass stores. */
typedef struct spill_area {
    uint64_t items, stride;
    uint64_t held_size; /* of each rank's holding */
    raw_file *files;    /* opened on demand, for the length of a pass */
} spill_area;

typedef struct run_store {
    const sort_task *task;
    const long_row_set *set;
    const rank_group *ranks;
    const partial *partial;
    uint64_t seed; /* of the checksums, so that no other job's data can pass */
    waiting_place place;
    const char *local_scratch;
    bool taken_over; /* an earlier attempt made some of the runs */

    spill_area areas[MAX_SPILL_AREAS];
    holding holdings[MAX_SPILL_AREAS];
    pool open_files;
    pthread_mutex_t lock;

    _Atomic uint64_t spilled_bytes, exchanged_bytes;
    atomic_bool damaged;
} run_store;

static inline bool store_is_held(const run_store *store) {
    return store->place != WAITS_IN_SHARED_SCRATCH;
}

static inline size_t spill_area_of(spill_kind kind, int level) {
    return (size_t)level * SPILL_KINDS + kind;
}

/* The most that the passes keep at one time in each of this many places. */
uint64_t store_peak_bytes(const sort_task *task, const long_row_set *set, uint64_t places);

/* The caller sets the members up to `taken_over`. */
void store_prepare(run_store *store);
void store_free(run_store *store);

/* Collective, after each pass that uses the store. It keeps a failure's message. */
status store_end_pass(run_store *store, status outcome);
/* Collective. Frees a level's segments and cuts, on this many threads, since that takes a while. */
status store_discard_level(run_store *store, int level, int threads);

/* Consecutive blocks of a list, as they are stored. */
typedef struct block_range {
    block_list list;
    uint64_t first, end;
} block_range;

/* Fills in the blocks' checksums, for which `data` has room, and stores them. */
status store_write(run_store *store, size_t area, const block_range *range, char *data);
/* Reads the ranges' entries into `to`, one after the other and without checksums, and counts them. `to` needs
 * room for the blocks as they are stored. */
status store_read(run_store *store, size_t area, const block_range *ranges, size_t count, char *to,
                  uint64_t *entries);
uint64_t block_range_size(const block_range *range);

#endif
