/* How a plan's work is cut up.
 *
 * A pass tiles a shape with cells. A cell of the sort pass is a batch of whole rows. It writes the
 * chunks that start in it, and so also sorts the rows of its neighbours that those reach into.
 * When that would not fit the memory, the job is staged: passes before and after the sort move chunked
 * datasets to and from a plain scratch file.
 *
 * A unit is what one thread does and journals at a time: one cell, or all the cells of one shard. */
#ifndef SCHEDULE_SCHEDULE_H
#define SCHEDULE_SCHEDULE_H

#include "runtime/json.h"
#include "plan/plan.h"
#include "runtime/ranks.h"

/* In the order in which they run. A generated file has only packing passes. */
typedef enum pass_kind { PASS_UNPACK, PASS_SORT, PASS_PACK, PASS_KINDS } pass_kind;

typedef enum route_id {
    ROUTE_DIRECT, /* every rank writes its own ranges of the output */
    ROUTE_MERGED, /* ranks write pieces, which the leader merges through HDF5 */
    ROUTE_SHARDED
} route_id;

typedef struct schedule_pass {
    pass_kind kind;
    size_t subject; /* the column that it unpacks, or the target that it packs */
    box shape;
    uint64_t tile[MAX_DIMS];  /* for uneven rows: the bytes in a batch */
    uint64_t group[MAX_DIMS]; /* the cells of a unit */
    box tiles, units;
    uint64_t first_unit;
    bool writes_output;
} schedule_pass;

/* A place between two uneven rows. */
typedef struct row_boundary {
    uint64_t row, element, kept_element;
} row_boundary;

/* A batch of uneven rows. It owns those up to the next span's beginning. */
typedef struct uneven_batch {
    row_boundary begin, sorted_end;
} uneven_batch;

typedef struct sort_schedule {
    bool for_reading; /* verify's: it has no scratch file, and owns no chunks */
    bool staged;
    route_id route;
    schedule_pass *passes;
    size_t pass_count;
    size_t *pass_of_target; /* the one that writes it to the output */
    uneven_batch *uneven_batches;        /* one more than the batches */
    uint64_t uneven_batch_count;

    uint64_t unit_count;
    uint64_t most_elements, most_rows; /* of a batch */
    uint64_t most_copy_bytes, most_chunk_bytes;
    uint64_t *column_scratch, *target_scratch; /* addresses, or NO_ADDRESS */
    uint64_t scratch_size;
} sort_schedule;

typedef struct batch_extent {
    box in, out; /* the rows to sort, in the key before and after --top */
    box owned;   /* a part of `out` */
    uint64_t first_row, rows;
} batch_extent;

/* Nothing but the number of shards depends on the ranks, and nothing on threads or devices. */
status schedule_choose(const sort_plan *plan, uint64_t memory, int ranks, bool for_reading, sort_schedule *chosen);
/* The choices that schedule_choose made, from which schedule_restore makes the same schedule. */
json_t *schedule_choices(const sort_schedule *chosen);
status schedule_restore(const sort_plan *plan, const json_t *choices, sort_schedule *restored);
/* Collective: gives the leader's schedule to all. */
status schedule_share(const rank_group *ranks, const sort_plan *plan, sort_schedule *shared);

const char *route_name(route_id way);
const schedule_pass *schedule_pass_of_unit(const sort_schedule *schedule, uint64_t unit);
box pass_unit_cells(const schedule_pass *pass, uint64_t unit);
/* The part of the pass's shape that some cells own. */
box schedule_owned(const sort_schedule *schedule, const schedule_pass *pass, const box *tiles);
batch_extent schedule_batch(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass, const box *tile);
/* What the owner of a box writes of an array: in full along further axes, and in whole chunks. */
box owned_part(const array *to, const box *owned);
/* Whether the sort pass writes this target in chunks. */
bool sorted_into_chunks(const sort_plan *plan, const sort_schedule *schedule, size_t target);

/* For the files that build schedules. */
status schedule_list_passes(const sort_plan *plan, sort_schedule *schedule);
status schedule_find_spans(const sort_plan *plan, sort_schedule *schedule);
void schedule_count_cells(const sort_schedule *schedule, schedule_pass *pass);
status schedule_finish(const sort_plan *plan, sort_schedule *schedule);
schedule_pass *schedule_sort_pass(const sort_schedule *schedule);
/* What a place in the key, and an uneven row itself, weigh when batches are balanced. */
uint64_t element_weight(const sort_plan *plan);
#define ROW_WEIGHT 24

#endif
