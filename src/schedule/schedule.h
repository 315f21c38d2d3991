/* How a task's work is cut up.
 *
 * A schedule is a list of passes. A pass covers a shape with equal tiles. A tile of the sort pass is a batch:
 * the rows that one thread sorts at once. A unit is the work that the journal records as done: one tile, or
 * the group of tiles that make one shard. Units are numbered through all the passes in order.
 *
 * Example: 1,000 rows of 100 elements, in tiles of 300 x 100, give units 0 to 3, which own rows 0-299,
 * 300-599, 600-899 and 900-999. If the output has chunks of 200 rows, a unit writes the chunks that start in
 * its rows. Unit 0 writes rows 0-399, so it sorts those 400; unit 1 writes rows 400-599. If instead a chunk
 * were 1,000 x 1, every batch would reach into all rows. The job is then staged: an unpack pass first copies
 * chunked inputs into a scratch file, and a pack pass copies the sorted data from there into chunks.
 *
 * plan.json stores only the tiles and groups. A stored journal relies on all that this folder derives from
 * them, so none of that may change within a format version. */
#ifndef SCHEDULE_SCHEDULE_H
#define SCHEDULE_SCHEDULE_H

#include "schedule/long_rows.h"

typedef struct schedule_pass {
    const struct pass_kind *kind;     /* see pass/pass.h */
    const struct tiling_kind *tiling; /* how its shape is cut */
    size_t subject; /* the column that it unpacks, the sink that it packs, or the level of runs */
    box shape;
    uint64_t tile[MAX_DIMS];  /* for uneven rows: the bytes in a batch */
    uint64_t group[MAX_DIMS]; /* the tiles of a unit, along each axis */
    box tiles, units;         /* how many there are along each axis */
    uint64_t first_unit;
    bool writes_output;
    bool spills; /* it stores sorted runs, or their cuts */
} schedule_pass;

/* A place between two uneven rows: the rows before it, their elements, and how far they reach along the
 * output's first axis. */
typedef struct row_boundary {
    uint64_t row, element, kept_element;
} row_boundary;

/* It owns the rows up to the next batch's beginning, and sorts those up to sorted_end. A slab of a long row
 * begins at that row, except that its kept_element is the slab's. */
typedef struct uneven_batch {
    row_boundary begin, sorted_end;
    uint64_t long_row; /* 0 for whole rows; for a slab, its row's number among the long ones, from 1 */
} uneven_batch;

typedef struct sort_schedule {
    bool resident; /* all rows are one resident batch, and there is no sort pass; see batch/resident.h */
    bool staged_columns, staged_sinks;
    bool cuts_at_any_row;           /* as up to format 2; otherwise see uneven_rows.c */
    bool row_major_scratch;         /* as in format 1; otherwise see pass/scratch.h */
    const struct route_kind *route; /* see pass/route.h */
    schedule_pass *passes;
    size_t pass_count, sort_pass;
    size_t *pass_of_sink;         /* the one that writes it to the output */
    uneven_batch *uneven_batches; /* with an empty one after the last */
    uint64_t uneven_batch_count;
    long_row_set long_rows;

    uint64_t unit_count;
    uint64_t most_elements, most_rows,
        most_inner; /* of a batch of whole rows; `inner` is the step along its rows */
    uint64_t *column_scratch, *sink_scratch; /* addresses in the scratch file, or NO_ADDRESS */
    uint64_t scratch_size;
} sort_schedule;

typedef struct batch_extent {
    box in, out; /* the rows to sort, in the key before and after --top */
    box owned;   /* a part of `out` */
    uint64_t first_row, rows;
    /* Not NULL when the batch is a slab of long rows. Then `in` is the same as `out`. */
    const row_class *long_rows;
    uint64_t bundle, slab;
} batch_extent;

/* What a schedule is chosen for. */
typedef struct schedule_request {
    uint64_t memory;     /* of each rank */
    uint64_t gpu_memory; /* likewise, or 0 */
    uint64_t batch_size; /* --batch-size, or 0 */
    int ranks, threads;  /* the threads are each rank's */
    bool spans_nodes;
} schedule_request;

/* Across nodes, a rank's first read and last write overlap with nothing, so they should be a small part. */
static inline uint64_t most_bytes_at_once(const sort_task *task, const schedule_request *request) {
    enum { PARTS_PER_RANK = 32, SMALLEST_PART = 512 << 10 };
    return request->spans_nodes
               ? max_u64(SMALLEST_PART, task->bytes / (uint64_t)request->ranks / PARTS_PER_RANK)
               : UINT64_MAX;
}

/* A thread's memory, in batches, at worst. */
#define BUFFERS_PER_BATCH 6
/* Past this many bytes in a batch, threads would have too few to share. */
#define LARGE_BATCH ((uint64_t)64 << 20)

/* Reads or writes of fewer bytes than this cost more than the sorting of those bytes. */
#define SMALLEST_READ 1024

/* A way to cut a pass into tiles. Each kind of row has one. */
typedef struct tiling_kind {
    /* Optional: sets pass->tile for batches of about `bytes`. This alone is free to change, since its result
     * is stored.
     */
    void (*choose)(const sort_task *task, const sort_schedule *schedule, const schedule_request *request,
                   uint64_t bytes, schedule_pass *pass);
    /* Whether a stored tile and group could have been chosen. */
    bool (*is_sound)(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass);
    /* Optional: works out what needs the file's data. Only the root rank calls it. */
    status (*scan)(const sort_task *task, sort_schedule *schedule, const schedule_pass *pass);
    /* Sets pass->tiles, and for a sort pass the schedule's `most` members. */
    void (*count)(const sort_task *task, sort_schedule *schedule, schedule_pass *pass);
    /* The part of the pass's shape that some tiles own. */
    box (*owned)(const sort_schedule *schedule, const schedule_pass *pass, const box *tiles);
    /* For a sort pass: completes a batch whose `owned` is set. */
    void (*batch)(const sort_task *task, const sort_schedule *schedule, const box *tile, batch_extent *rows);
} tiling_kind;

extern const tiling_kind even_rows, uneven_rows, even_slabs;

/* The last three for tiles that are boxes of one size. */
bool grid_is_sound(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass);
void grid_count(const sort_task *task, sort_schedule *schedule, schedule_pass *pass);
box grid_owned(const sort_schedule *schedule, const schedule_pass *pass, const box *tiles);

/* Appends a pass with the smallest tiles and groups. */
status schedule_add_pass(const sort_task *task, sort_schedule *schedule, const schedule_pass *pass);
/* Derives the rest from the passes' tiles and groups. */
status schedule_finish(const sort_task *task, sort_schedule *schedule);

schedule_pass *schedule_sort_pass(const sort_schedule *schedule);
const schedule_pass *schedule_pass_of_unit(const sort_schedule *schedule, uint64_t unit);
box pass_unit_tiles(const schedule_pass *pass, uint64_t unit);
box schedule_owned(const sort_schedule *schedule, const schedule_pass *pass, const box *tiles);
batch_extent schedule_batch(const sort_task *task, const sort_schedule *schedule, const box *tile);
/* What the owner of a box writes of an array: in full along further axes, and in whole chunks. */
box owned_part(const array *to, const box *owned);
/* The most places of such a part, in a pass whose tiles are whole chunks but for the array's seams. */
uint64_t tile_places(const schedule_pass *pass, const array *to);
/* A box that a batch owns, grown to the ends of the chunks that start in it. */
box owned_reach(const sort_task *task, const sort_schedule *schedule, const box *owned);
/* The longest side that such a box can have along axis d. */
uint64_t tile_reach(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass, int d);

static inline bool has_long_rows(const sort_schedule *schedule) {
    return schedule->long_rows.levels > 0;
}
/* The most elements in a batch of any kind. */
uint64_t largest_batch(const sort_schedule *schedule);
/* The longest row that slabs can cut, which --pad may have made longer than any in the input. */
uint64_t longest_span(const sort_task *task);
/* Under --pad or --quantiles, the most whole rows of the output in a batch of any kind. */
uint64_t most_output_rows(const sort_task *task, const sort_schedule *schedule);
/* How many neighbouring rows it takes for each step along them to be a read of this many bytes. */
uint64_t rows_per_read(const sort_task *task, uint64_t bytes);

bool has_chunked_columns(const sort_task *task);
bool has_chunked_sinks(const sort_task *task);
/* Whether it has a scratch file. */
bool schedule_is_staged(const sort_schedule *schedule);
bool column_is_staged(const sort_task *task, const sort_schedule *schedule, size_t c);
bool sink_is_staged(const sort_task *task, const sort_schedule *schedule, size_t t);
/* Whether batches read and write only the scratch file. */
bool everything_is_staged(const sort_task *task, const sort_schedule *schedule);
/* Whether the sort pass writes this sink in chunks. */
bool sorted_into_chunks(const sort_task *task, const sort_schedule *schedule, size_t sink);
/* Widens a tile to the chunks of every dataset that is not staged. */
void cover_chunks(const sort_task *task, const sort_schedule *schedule, uint64_t *tile);
/* The bytes that one place in the key counts for when batches are balanced. */
uint64_t element_weight(const sort_task *task);
/* The same for the whole key, for an output row of task->row_width places, and for the schedule's largest
 * batch. */
uint64_t task_weight(const sort_task *task);
uint64_t row_weight(const sort_task *task);
uint64_t largest_batch_weight(const sort_task *task, const sort_schedule *schedule);

#endif
