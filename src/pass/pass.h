/* The kinds of pass, and choosing and running a schedule of them. A new kind of pass is a file in this folder
 * and a row in kinds.c. */
#ifndef PASS_PASS_H
#define PASS_PASS_H

#include "batch/resident.h"
#include "pass/scratch.h"
#include "runtime/json.h"

/* How a schedule's needs fit the memory. */
typedef struct memory_fit {
    memory_needs needs;
    int threads;         /* that may work at once */
    waiting_place place; /* of the runs, or of the resident batch */
} memory_fit;

/* The wall time of one step of the schedule: its consecutive passes of one kind. */
typedef struct pass_time {
    char name[16];
    double seconds;
} pass_time;

/* What running a schedule has done. */
typedef struct pass_totals {
    uint64_t units, spilled_bytes, exchanged_bytes; /* of all ranks */
    waiting_place waited_in;                        /* the slowest, if there were several */
    pass_time *times;
    size_t time_count;
} pass_totals;

/* One rank's state while it runs a schedule. */
typedef struct execution {
    output_build *build;
    job_resources resources;
    memory_fit fit;
    uint8_t *done; /* a bit for each unit that an earlier attempt finished */
    journal *log;  /* NULL when the job keeps none */
    pass_totals *totals;
    resident_batch *resident;
    struct run_store *runs; /* NULL unless long rows are being sorted; see runs.h */

    /* These are open while a pass runs. */
    route_files files;
    raw_file scratch;
    array *columns; /* as the sort reads them: the input's, or their copies in the scratch file */
    scratch_array *staged_columns, *staged_targets; /* set for those that are staged */
} execution;

/* One thread's state while it does a unit. */
typedef struct unit_state {
    execution *run;
    const sort_plan *plan;
    const sort_schedule *schedule;
    const schedule_pass *pass;
    thread_buffers *buffers;
    unit_writer writer;
} unit_state;

typedef struct pass_kind {
    const char *name;     /* for the report */
    const char *activity; /* for the progress display */
    /* Appends the passes of this kind that the plan needs. A kind whose passes another adds has none. */
    status (*add)(const sort_plan *plan, sort_schedule *schedule);
    /* For a pass that may write the output: the most data in one tile. */
    uint64_t (*tile_bytes)(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass);
    /* Adds what a thread needs for a tile, if the library gets this many threads. */
    status (*need_memory)(const sort_plan *plan, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs);
    status (*run_tile)(unit_state *state, const box *tile);
    /* Optional and collective: follows a step that had work to do, and passes a failure on. */
    status (*end)(execution *run, const schedule_pass *pass, status outcome);
    bool one_at_a_time; /* each unit uses all the rank's threads */
} pass_kind;

extern const pass_kind unpack_pass, runs_pass, split_pass, merge_pass, sort_pass, pack_pass;
extern const pass_kind gpu_runs_pass, load_pass, unload_pass;

/* Collective. They do nothing unless the schedule is resident. The first sets run->resident to the batch. */
status resident_open(execution *run, resident_batch *batch);
void resident_close(execution *run);

/* For the kinds: writes a target's part of the `owned` box from `data`, which holds `frame`. It goes to the
 * output if this pass writes the target, and otherwise to the scratch file. */
status unit_write_target(unit_state *state, size_t target, const box *owned, const box *frame,
                         const char *data);

/* Makes the list of passes, with the smallest tiles, from the plan and the schedule's flags. */
status passes_list(const sort_plan *plan, sort_schedule *schedule);
/* Derives the rest of a schedule once its tiles and groups are set. It may read the file. */
status passes_derive(const sort_plan *plan, sort_schedule *schedule);

/* Whether rows are too long for batches that hold enough neighbours for worthwhile reads, or `width` of them.
 */
bool rows_are_long(const sort_plan *plan, const schedule_request *request);
bool rows_are_long_at_width(const sort_plan *plan, const schedule_request *request, uint64_t width);
/* For schedule_choose: sets the geometry of the runs, and what is staged. */
status runs_choose(const sort_plan *plan, const schedule_request *request, sort_schedule *schedule);

/* For schedule_choose: makes the runs as long as the GPU holds, if that is much longer. */
status runs_lengthen_on_gpu(const sort_plan *plan, const schedule_request *request, sort_schedule *schedule);
/* Whether the plan's rows may be a resident batch, and its runs. */
bool rows_may_be_resident(const sort_plan *plan);
bool runs_may_be_resident(const sort_plan *plan);

status schedule_choose(const sort_plan *plan, const schedule_request *request, sort_schedule *chosen);
/* The choices that schedule_choose made, from which schedule_restore makes the same schedule. */
json_t *schedule_choices(const sort_schedule *chosen);
status schedule_restore(const sort_plan *plan, const json_t *choices, sort_schedule *restored);
/* Collective: gives the root rank's schedule to all. */
status schedule_share(const rank_group *ranks, const sort_plan *plan, sort_schedule *shared);

status passes_need_memory(const sort_plan *plan, const sort_schedule *schedule, int batch_threads,
                          memory_needs *needs);
/* Where the schedule's resident batch has room, whether of all rows or of a run: WAITS_NOWHERE if it has
 * none, or if there is no such batch. */
status passes_place_resident(const sort_plan *plan, const sort_schedule *schedule,
                             const schedule_request *request, waiting_place *place, uint64_t *bytes);
/* Finds how many threads fit, or says which limit the schedule passes. `what` names a batch in that message.
 */
status passes_fit_memory(const sort_plan *plan, const sort_schedule *schedule, const job_resources *resources,
                         const char *what, memory_fit *fit);

/* Collective. Does every unit that is not done, and leaves the unfinished output whole. The caller sets the
 * members up to `totals`, but for `log`. Without `journaled`, a later attempt cannot resume. */
status passes_execute(execution *run, bool journaled, pool *owner);

#endif
