/* How finished data reaches a task's sinks. The engine calls a route, and only that knows the output's
 * format. */
#ifndef PASS_ROUTE_H
#define PASS_ROUTE_H

#include "batch/buffers.h"
#include "pass/lease.h"
#include "schedule/memory.h"
#include "store/journal.h"
#include "store/partial.h"

/* An output that is being built in its partial folder. */
typedef struct output_build {
    const sort_task *task;
    const struct sort_plan *plan;  /* for the route alone */
    const struct sort_plan *whole; /* that of all outputs, if `is_part` */
    const sort_schedule *schedule;
    const rank_group *ranks;
    const partial *partial;
    const char *stamp;    /* the `rowsort` attribute, on the root rank; NULL for none */
    uint64_t identity;    /* a random number that names this schedule's journal and shards */
    unsigned attempt;     /* counts the earlier processes that have worked on it */
    unsigned runs_since;  /* on the root rank: the first attempt whose sorted runs are on the disk */
    uint64_t *addresses;  /* of each contiguous sink in the output, else 0 */
    uint64_t layout_size; /* on the root rank; chunks lie past it */
    /* The parts of it that were summed for its checksum while they were copied, and that sum. */
    byte_range *summed;
    size_t summed_count;
    uint64_t copied_sum;
    lease_table *leases;
    uint64_t fresh_units; /* that write the output in this attempt */
    bool is_part;         /* it only lays out one of a job's several outputs */
    bool durable;         /* finished work is synced before it is relied on */
} output_build;

/* What a rank has open while a pass runs. */
typedef struct route_files {
    raw_file output;
    bool leases_space;        /* units write their chunks themselves */
    array *layouts;           /* of the sinks, if any needs an encoder */
    struct open_parts *parts; /* instead of `output`, where there are several */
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
    struct open_shard *shard;
} unit_writer;

/* Does an array_write. If the array is contiguous, the journal gets the part's checksum, by which a later
 * attempt believes it. Every write to the output, the scratch file or a shard goes through here. */
status unit_writer_write(unit_writer *writer, written_file file, const array *to, const box *part,
                         const box *frame, const char *data);

typedef struct route_kind {
    const char *name, *description;
    bool groups_tiles;  /* each unit is a file, so it should be many tiles */
    bool shares_writes; /* several threads can write one tile */

    /* Optional: adds the memory for units whose tiles have up to this many bytes. */
    void (*need_memory)(const sort_task *task, uint64_t tile_bytes, memory_needs *needs);
    /* Optional: every rank calls it before each pass that `threads` of its threads will write in. */
    status (*open)(const output_build *build, int threads, pool *scope, route_files *files);
    /* For a route with other files than `output`. The second follows whether or not `open` succeeded. */
    status (*sync)(route_files *files);
    status (*close)(route_files *files);

    status (*begin_unit)(unit_writer *writer); /* optional */
    /* `data` holds `frame`, of which `part` is written. In a chunked sink, that is whole chunks. */
    status (*write)(unit_writer *writer, size_t sink, const box *part, const box *frame, const char *data);
    status (*end_unit)(unit_writer *writer); /* optional */
    void (*free_unit)(unit_writer *writer);  /* optional: follows whether or not the unit failed */

    /* Optional: completes the output from the journal's pieces, on the root rank, once all units are done. */
    status (*finish)(const output_build *build);
} route_kind;

/* Opens a file that all ranks write with this many threads each. */
status output_build_open_shared(const output_build *build, int threads, pool *scope, const char *path,
                                raw_file *file);
bool pass_writes_sink(const sort_schedule *schedule, const schedule_pass *pass, size_t sink);

#endif
