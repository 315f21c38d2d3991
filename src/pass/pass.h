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

/* The wall time of one phase of the schedule: its consecutive passes of one kind. */
typedef struct pass_time {
    char name[16];
    double seconds;
} pass_time;

/* What running a schedule has done. */
typedef struct pass_totals {
    uint64_t units, spilled_bytes, exchanged_bytes; /* of all ranks */
    waiting_place waited_in;                        /* the last of them, if there were several */
    pass_time *times;
    size_t time_count;
} pass_totals;

static inline void note_waiting(pass_totals *totals, waiting_place place) {
    totals->waited_in = place > totals->waited_in ? place : totals->waited_in;
}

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

    sort_task sorted; /* the task, with any staged columns read from the scratch file */
    scratch_array *staged_columns, *staged_sinks; /* set for those that are staged */

    /* These are open while a pass runs. */
    route_files files;
    raw_file scratch;
} execution;

/* One thread's state while it does a unit. */
typedef struct unit_state {
    execution *work;
    const sort_task *task;
    const sort_schedule *schedule;
    const schedule_pass *pass;
    thread_buffers *buffers;
    unit_writer writer;
} unit_state;

typedef struct pass_kind {
    const char *name;     /* for the report */
    const char *activity; /* for the progress display */
    /* Appends the passes of this kind that the task needs. A kind whose passes another adds has none. */
    status (*add)(const sort_task *task, sort_schedule *schedule);
    /* For a pass that may write the output: the most data in one tile. */
    uint64_t (*tile_bytes)(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass);
    /* Adds what a thread needs for a tile, if the library gets this many threads. */
    status (*need_memory)(const sort_task *task, const sort_schedule *schedule, const schedule_pass *pass,
                          int batch_threads, memory_needs *needs);
    status (*run_tile)(unit_state *state, const box *tile);
    /* Optional and collective: follows a phase that had work to do, and passes a failure on. */
    status (*end)(execution *work, const schedule_pass *pass, status outcome);
    bool one_at_a_time; /* each unit uses all the rank's threads */
} pass_kind;

extern const pass_kind unpack_pass, runs_pass, split_pass, merge_pass, sort_pass, pack_pass;
extern const pass_kind gpu_runs_pass, load_pass, unload_pass;

/* Sets work->sorted and the staged arrays. */
status staging_describe(execution *work, pool *owner);
/* Collective. They do nothing unless the schedule is resident. The first sets work->resident to the batch. */
status resident_open(execution *work, resident_batch *batch);
void resident_close(execution *work);

/* For the kinds: writes a sink's part of the `owned` box from `data`, which holds `frame`. It goes to the
 * output if this pass writes the sink, and otherwise to the scratch file. */
status unit_write_sink(unit_state *state, size_t sink, const box *owned, const box *frame, const char *data);

/* Makes the list of passes, with the smallest tiles, from the task and the schedule's flags. */
status passes_list(const sort_task *task, sort_schedule *schedule);
/* Derives the rest of a schedule once its tiles and groups are set. It may read the file. */
status passes_derive(const sort_task *task, sort_schedule *schedule);

/* Whether rows are too long for batches that hold enough neighbours for worthwhile reads, or `width` of them.
 */
bool rows_are_long(const sort_task *task, const schedule_request *request);
bool rows_are_long_at_width(const sort_task *task, const schedule_request *request, uint64_t width);
/* For schedule_choose: sets the geometry of the runs, and what is staged. */
status runs_choose(const sort_task *task, const schedule_request *request, sort_schedule *schedule);

/* For schedule_choose: makes the runs as long as the GPU holds, if that is much longer. */
status runs_lengthen_on_gpu(const sort_task *task, const schedule_request *request, sort_schedule *schedule);
/* Whether the task's rows may be a resident batch, and its runs. */
bool rows_may_be_resident(const sort_task *task);
bool runs_may_be_resident(const sort_task *task);

status schedule_choose(const sort_task *task, const schedule_request *request, sort_schedule *chosen);
/* The choices that schedule_choose made, from which schedule_restore makes the same schedule. */
json_t *schedule_choices(const sort_schedule *chosen);
status schedule_restore(const sort_task *task, const json_t *choices, sort_schedule *restored);
/* Collective: gives the root rank's schedule to all. */
status schedule_share(const rank_group *ranks, const sort_task *task, sort_schedule *shared);

void passes_need_codecs(const sort_task *task, memory_needs *needs);
status passes_need_memory(const sort_task *task, const sort_schedule *schedule, int batch_threads,
                          memory_needs *needs);
/* Where the schedule's resident batch has room, whether of all rows or of a run: WAITS_NOWHERE if it has
 * none, or if there is no such batch. */
status passes_place_resident(const sort_task *task, const sort_schedule *schedule,
                             const schedule_request *request, waiting_place *place, uint64_t *bytes);
/* Finds how many threads fit, or says which limit the schedule passes. `what` names a batch in that message.
 */
status passes_fit_memory(const sort_task *task, const sort_schedule *schedule, const job_resources *resources,
                         const char *what, memory_fit *fit);

/* Collective. Does every unit that is not done, and leaves the unfinished output whole. The caller sets the
 * members up to `totals`, but for `log`. Without `journaled`, a later attempt cannot resume. */
status passes_execute(execution *work, bool journaled, pool *owner);

#endif
