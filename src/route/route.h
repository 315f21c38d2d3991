/* The ways in which finished data reaches the output. A new route is a file in this folder and a case in
 * route_for. */
#ifndef ROUTE_ROUTE_H
#define ROUTE_ROUTE_H

#include "batch/buffers.h"
#include "hdf5/output.h"
#include "route/lease.h"
#include "schedule/memory.h"
#include "store/journal.h"
#include "store/partial.h"

/* An output that is being built in its partial folder. */
typedef struct output_build {
    const sort_plan *plan;
    const sort_schedule *schedule;
    const rank_group *ranks;
    const partial *partial;
    const char *stamp;    /* the `rowsort` attribute, on the root rank; NULL for none */
    uint64_t run;         /* a random number that names this schedule's journal and shards */
    unsigned attempt;     /* counts the earlier processes that have worked on it */
    unsigned runs_since;  /* on the root rank: the first attempt whose sorted runs are on the disk */
    uint64_t *addresses;  /* of each contiguous target in the output, else 0 */
    uint64_t layout_size; /* on the root rank; chunks lie past it */
    lease_table *leases;
    uint64_t fresh_units; /* that write the output in this attempt */
    bool durable;         /* finished work is synced before it is relied on */
} output_build;

/* What a rank has open while a pass runs. */
typedef struct route_files {
    raw_file output;
    array *targets;
    bool leases_space; /* units write their chunks themselves */
} route_files;

/* What one unit is writing. */
typedef struct unit_writer {
    const output_build *build;
    const route_files *files;
    const schedule_pass *pass;
    uint64_t unit;
    thread_buffers *buffers; /* its `packed` collects the unit's piece for the journal */
    bool journaled;

    pool scope;
    output shard;
    const char *shard_path;
    const array **shard_arrays; /* for each target; NULL where this shard has none of it */
} unit_writer;

void unit_writer_free(unit_writer *writer);
/* Does an array_write. If the array is contiguous, the journal gets the part's checksum, by which a later
 * attempt believes it. Every write to the output, the scratch file or a shard goes through here. */
status unit_writer_write(unit_writer *writer, written_file file, const array *to, const box *part,
                         const box *frame, const char *data);

typedef struct route_kind {
    const char *name, *description;
    bool groups_tiles; /* each unit is a file, so it should be many tiles */

    /* Optional: adds the memory for units whose tiles have up to this many bytes. */
    void (*need_memory)(const sort_plan *plan, uint64_t tile_bytes, memory_needs *needs);
    /* Optional: every rank calls it before each pass that `threads` of its threads will write in. */
    status (*open)(const output_build *build, int threads, pool *scope, route_files *files);

    status (*begin_unit)(unit_writer *writer); /* optional */
    /* `data` holds `frame`, of which `part` is written. In a chunked target, that is whole chunks. */
    status (*write)(unit_writer *writer, size_t target, const box *part, const box *frame, const char *data);
    status (*end_unit)(unit_writer *writer); /* optional */

    /* Optional: completes the output from the journal's pieces, on the root rank, once all units are done. */
    status (*finish)(const output_build *build);
} route_kind;

extern const route_kind direct_route, chunked_route, sharded_route;

const route_kind *route_for(const sort_plan *plan);

/* Collective. Creates the unfinished output, with all but the data that passes write, and notes its size and
 * addresses on the root rank. HDF5 has closed it by then. */
status output_build_lay_out(output_build *build, int threads, text_list *warnings);
/* Where the contiguous targets lie. The list has room for one more. */
status output_build_list_arrays(const output_build *build, pool *owner, byte_range **arrays, size_t *count);
/* The path by which the output holds a target. */
const char *target_link(const sort_plan *plan, size_t target);
/* Opens a file that all ranks write with this many threads each. */
status output_build_open_shared(const output_build *build, int threads, pool *scope, const char *path,
                                raw_file *file);
/* NULL when memory runs out. */
const char *output_build_shard_path(pool *owner, const output_build *build, uint64_t unit);
/* The units of the passes that write the output. */
uint64_t count_written_units(const sort_schedule *schedule);
bool pass_writes_target(const sort_schedule *schedule, const schedule_pass *pass, size_t target);

#endif
