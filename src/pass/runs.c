#include "pass/runs.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>

#include "runtime/nodes.h"
#include "store/spill.h"

static status open_since(pool *scope, const partial *work, int flags, raw_file *file) {
    const char *path = pool_format(scope, "%s/since", work->spill);
    TRY_ALLOC(path);
    return raw_open(scope, path, flags, file);
}

status runs_first_attempt(const partial *work, unsigned *attempt) {
    SCOPED_POOL(scope);
    raw_file file;
    uint32_t stored = UINT32_MAX;
    status outcome = open_since(&scope, work, O_RDONLY, &file);
    if (outcome == STATUS_OK)
        outcome = raw_read(&file, 0, &stored, sizeof stored);
    else if (errno == ENOENT)
        outcome = STATUS_OK;
    *attempt = outcome == STATUS_OK ? le32toh(stored) : UINT_MAX;
    return outcome == STATUS_DAMAGED ? STATUS_OK : outcome;
}

static status write_since(const partial *work, unsigned attempt) {
    SCOPED_POOL(scope);
    raw_file file;
    const uint32_t stored = htole32(attempt);
    TRY(open_since(&scope, work, O_WRONLY | O_CREAT, &file));
    TRY(raw_write(&file, 0, &stored, sizeof stored));
    return raw_flush(&file);
}

/* The units that store runs stand together, just before the sort pass's. */
static void find_units(const sort_schedule *schedule, uint64_t *first, uint64_t *end) {
    const schedule_pass *pass = schedule->passes;
    while (!pass->spills)
        pass++;
    *first = pass->first_unit;
    *end = schedule_sort_pass(schedule)->first_unit;
}

static uint64_t count_done(const execution *work, uint64_t first, uint64_t end) {
    uint64_t done = 0;
    for (uint64_t unit = first; unit < end; unit++)
        done += bit_is_set(work->done, unit);
    return done;
}

static status prepare_disk(const execution *work, bool takes_over) {
    const output_build *build = work->build;
    TRY(spill_create(build->partial->spill, NULL, build->identity));
    if (takes_over)
        return STATUS_OK;
    TRY(spill_check_space(build->partial->spill,
                          store_peak_bytes(build->task, &build->schedule->long_rows, 1)));
    return write_since(build->partial, build->attempt);
}

/* This attempt's journal will list runs that end with its processes. */
static status disown_disk(const execution *work) {
    unsigned since;
    TRY(runs_first_attempt(work->build->partial, &since));
    return since == UINT_MAX ? STATUS_OK : write_since(work->build->partial, UINT_MAX);
}

status runs_open(execution *work, run_store *store) {
    const output_build *build = work->build;
    const sort_schedule *schedule = build->schedule;
    if (!has_long_rows(schedule))
        return STATUS_OK;
    uint64_t first, end;
    find_units(schedule, &first, &end);
    const uint64_t sort_units = box_volume(&schedule_sort_pass(schedule)->units);
    if (count_done(work, end, end + sort_units) == sort_units) {
        for (uint64_t unit = first; unit < end; unit++)
            set_bit(work->done, unit);
        return STATUS_OK;
    }
    const bool takes_over = count_done(work, first, end) > 0;
    const waiting_place place = takes_over ? WAITS_IN_SHARED_SCRATCH : work->fit.place;
    *store = (run_store){.task = &work->sorted,
                         .set = &schedule->long_rows,
                         .ranks = build->ranks,
                         .partial = build->partial,
                         .seed = build->identity,
                         .place = (waiting_place)~ranks_min(build->ranks, ~(uint64_t)place),
                         .local_scratch = work->resources.local_scratch,
                         .taken_over = takes_over};
    store_prepare(store);
    work->runs = store;
    ON_ROOT(build->ranks, store_is_held(store) ? disown_disk(work) : prepare_disk(work, takes_over));
    return store_is_held(store) ? STATUS_OK : nodes_check_spill(build->ranks, build->partial->spill);
}

status runs_recover(execution *work, status outcome) {
    run_store *store = work->runs;
    const output_build *build = work->build;
    if (!store || ranks_min(build->ranks, !store->damaged) || store_is_held(store))
        return outcome;
    const saved_message cause = status_save_message();
    ON_ROOT(build->ranks, write_since(build->partial, store->taken_over ? build->attempt : UINT_MAX));
    if (!store->taken_over)
        return fail(outcome, "%s, and --resume makes them again", cause.text);
    if (is_root(build->ranks))
        say("warning: %s, so they are made again", cause.text);
    uint64_t first, end;
    find_units(build->schedule, &first, &end);
    for (uint64_t unit = first; unit < end; unit++)
        work->done[unit / 8] &= (uint8_t) ~(1U << unit % 8);
    store->damaged = store->taken_over = false;
    return STATUS_OK;
}

void runs_close(execution *work) {
    if (!work->runs)
        return;
    uint64_t traffic[] = {work->runs->spilled_bytes, work->runs->exchanged_bytes};
    ranks_sum(work->build->ranks, traffic, 2);
    work->totals->spilled_bytes += traffic[0];
    work->totals->exchanged_bytes += traffic[1];
    note_waiting(work->totals, work->runs->place);
    store_free(work->runs);
    work->runs = NULL;
}

status runs_end_pass(execution *work, const schedule_pass *pass, status outcome) {
    (void)pass;
    return work->runs ? store_end_pass(work->runs, outcome) : outcome;
}
