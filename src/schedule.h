/* How a plan's work is cut up.
 *
 * A pass tiles a shape with cells. A cell of the sort pass is a batch of whole rows. It writes the
 * chunks that start in it, and so also sorts the rows of its neighbours that those reach into.
 * When that would not fit the memory, the job is staged: passes before and after the sort move chunked
 * datasets to and from a plain scratch file.
 *
 * A unit is what one thread does and journals at a time: one cell, or all the cells of one shard. */
#ifndef SRC_SCHEDULE_H
#define SRC_SCHEDULE_H

#include "json.h"
#include "plan.h"
#include "team.h"

/* In the order in which they run. A generated file has only packing passes. */
typedef enum pass_kind { PASS_UNPACK, PASS_SORT, PASS_PACK, PASS_KINDS } pass_kind;

typedef enum route {
    ROUTE_DIRECT, /* every rank writes its own ranges of the output */
    ROUTE_MERGED, /* ranks write pieces, which the leader merges through HDF5 */
    ROUTE_SHARDED
} route;

typedef struct pass {
    pass_kind kind;
    size_t subject; /* the column that it unpacks, or the target that it packs */
    box shape;
    uint64_t tile[MAX_RANK];  /* for uneven rows: the bytes in a batch */
    uint64_t group[MAX_RANK]; /* the cells of a unit */
    box cells, units;
    uint64_t first_unit;
    bool writes_output;
} pass;

/* A place between two uneven rows. */
typedef struct row_mark {
    uint64_t row, element, kept_element;
} row_mark;

/* A batch of uneven rows. It owns those up to the next span's beginning. */
typedef struct row_span {
    row_mark begin, sorted_end;
} row_span;

typedef struct schedule {
    bool for_reading; /* verify's: it has no scratch file, and owns no chunks */
    bool staged;
    route route;
    pass *passes;
    size_t pass_count;
    size_t *pass_of_target; /* the one that writes it to the output */
    row_span *spans;        /* one more than the batches */
    uint64_t span_count;

    uint64_t unit_count;
    uint64_t most_elements, most_rows; /* of a batch */
    uint64_t most_copy_bytes, most_chunk_bytes;
    uint64_t *column_scratch, *target_scratch; /* addresses, or NO_ADDRESS */
    uint64_t scratch_size;
} schedule;

typedef struct batch {
    box in, out; /* the rows to sort, in the key before and after --top */
    box owned;   /* a part of `out` */
    uint64_t first_row, rows;
} batch;

/* Nothing but the number of shards depends on the ranks, and nothing on threads or devices. */
status schedule_choose(const plan *steps, uint64_t memory, int ranks, bool for_reading, schedule *chosen);
/* The choices that schedule_choose made, from which schedule_restore makes the same schedule. */
json_t *schedule_choices(const schedule *chosen);
status schedule_restore(const plan *steps, const json_t *choices, schedule *restored);
/* Collective: gives the leader's schedule to all. */
status schedule_share(const team *ranks, const plan *steps, schedule *shared);

const char *route_name(route way);
const pass *schedule_pass_of_unit(const schedule *cuts, uint64_t unit);
box pass_unit_cells(const pass *step, uint64_t unit);
/* The part of the pass's shape that some cells own. */
box schedule_owned(const schedule *cuts, const pass *step, const box *cells);
batch schedule_batch(const plan *steps, const schedule *cuts, const pass *step, const box *cell);
/* What the owner of a box writes of an array: in full along further axes, and in whole chunks. */
box owned_part(const array *to, const box *owned);
/* Whether the sort pass writes this target in chunks. */
bool sorted_into_chunks(const plan *steps, const schedule *cuts, size_t target);

/* For the files that build schedules. */
status schedule_list_passes(const plan *steps, schedule *cuts);
status schedule_find_spans(const plan *steps, schedule *cuts);
void schedule_count_cells(const schedule *cuts, pass *step);
status schedule_finish(const plan *steps, schedule *cuts);
pass *schedule_sort_pass(const schedule *cuts);
/* What a place in the key, and an uneven row itself, weigh when batches are balanced. */
uint64_t place_weight(const plan *steps);
#define ROW_WEIGHT 24

#endif
