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

static uint64_t count_done(const execution *run, uint64_t first, uint64_t end) {
    uint64_t done = 0;
    for (uint64_t unit = first; unit < end; unit++)
        done += bit_is_set(run->done, unit);
    return done;
}

static status prepare_disk(const execution *run, bool takes_over) {
    const output_build *build = run->build;
    TRY(spill_create(build->partial->spill, NULL, build->run));
    if (takes_over)
        return STATUS_OK;
    TRY(spill_check_space(build->partial->spill,
                          store_peak_bytes(build->plan, &build->schedule->long_rows, 1)));
    return write_since(build->partial, build->attempt);
}

/* This attempt's journal will list runs that end with its processes. */
static status disown_disk(const execution *run) {
    unsigned since;
    TRY(runs_first_attempt(run->build->partial, &since));
    return since == UINT_MAX ? STATUS_OK : write_since(run->build->partial, UINT_MAX);
}

status runs_open(execution *run, run_store *store) {
    const output_build *build = run->build;
    const sort_schedule *schedule = build->schedule;
    if (!has_long_rows(schedule))
        return STATUS_OK;
    uint64_t first, end;
    find_units(schedule, &first, &end);
    const uint64_t sort_units = box_volume(&schedule_sort_pass(schedule)->units);
    if (count_done(run, end, end + sort_units) == sort_units) {
        for (uint64_t unit = first; unit < end; unit++)
            set_bit(run->done, unit);
        return STATUS_OK;
    }
    const bool takes_over = count_done(run, first, end) > 0;
    const waiting_place place = takes_over ? WAITS_IN_SHARED_SCRATCH : run->fit.place;
    *store = (run_store){.plan = build->plan,
                         .set = &schedule->long_rows,
                         .ranks = build->ranks,
                         .partial = build->partial,
                         .seed = build->run,
                         .place = (waiting_place)~ranks_min(build->ranks, ~(uint64_t)place),
                         .local_scratch = run->resources.local_scratch,
                         .taken_over = takes_over};
    store_prepare(store);
    run->runs = store;
    ON_ROOT(build->ranks, store_is_held(store) ? disown_disk(run) : prepare_disk(run, takes_over));
    return store_is_held(store) ? STATUS_OK : nodes_check_spill(build->ranks, build->partial->spill);
}

status runs_recover(execution *run, status outcome) {
    run_store *store = run->runs;
    const output_build *build = run->build;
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
        run->done[unit / 8] &= (uint8_t) ~(1U << unit % 8);
    store->damaged = store->taken_over = false;
    return STATUS_OK;
}

void runs_close(execution *run) {
    if (!run->runs)
        return;
    uint64_t traffic[] = {run->runs->spilled_bytes, run->runs->exchanged_bytes};
    ranks_sum(run->build->ranks, traffic, 2);
    run->totals->spilled_bytes += traffic[0];
    run->totals->exchanged_bytes += traffic[1];
    run->totals->waited_in = run->runs->place;
    store_free(run->runs);
    run->runs = NULL;
}

status runs_end_pass(execution *run, const schedule_pass *pass, status outcome) {
    (void)pass;
    return run->runs ? store_end_pass(run->runs, outcome) : outcome;
}
