/* Starting a job's output afresh, or from what an earlier run left. docs/formats.md describes plan.json. */
#include <fcntl.h>
#include <sys/random.h>
#include <xxhash.h>

#include "offsets.h"
#include "stage.h"
#include "stamp.h"

enum { PLAN_FORMAT = 1 };

static bool describe_shard(const void *context, size_t target, uint64_t n, shard_source *source) {
    const job *work = context;
    const pass *step = &work->schedule.passes[work->schedule.pass_of_target[target]];
    if (n >= box_volume(&step->units))
        return false;
    const box cells = pass_unit_cells(step, step->first_unit + n),
              owned = schedule_owned(&work->schedule, step, &cells);
    source->part = owned_part(&work->plan.targets[target].layout, &owned);
    partial_shard_name(&work->partial, work->run, step->first_unit + n, source->name);
    return true;
}

status job_create_output(const job *work, output *file) {
    IN_STAGE(STAGE_LAYOUT);
    SCOPED_POOL(scope);
    const plan *steps = &work->plan;
    output_design design = {.original = steps->given->only ? NULL : steps->input,
                            .targets = steps->targets,
                            .target_count = steps->target_count,
                            .stamped_target = steps->stamped_target,
                            .shard = describe_shard,
                            .context = work};
    if (steps->input)
        TRY(stamp_text(work, &scope, &design.stamp));
    TRY(output_create(&design, work->partial.unfinished, file));
    return offsets_write(steps, file);
}

static uint64_t size_of(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 ? (uint64_t)facts.st_size : UINT64_MAX;
}

/* A shard's name holds the output's, so that is part of a sharded job. */
static json_t *identity_of(const job *work) {
    json_t *identity = stamp_identity(work);
    if (work->process->given->shards)
        json_object_set_new(identity, "shards_folder", json_name(work->partial.shards_name));
    return identity;
}

static status checksum_of(const json_t *stored, uint64_t *checksum) {
    SCOPED_POOL(scope);
    const char *text;
    TRY(json_to_text(&scope, stored, JSON_COMPACT | JSON_SORT_KEYS, &text));
    *checksum = XXH3_64bits(text, strlen(text));
    return STATUS_OK;
}

static status store_plan(job *work) {
    const bool laid_out = work->schedule.route != ROUTE_MERGED;
    json_auto_t *stored =
        json_pack("{si so so so so sI}", "format", PLAN_FORMAT, "run", json_hex(work->run), "job",
                  identity_of(work), "schedule", schedule_choices(&work->schedule), "addresses",
                  json_counts(work->addresses, work->plan.data_target_count), "output_size",
                  (json_int_t)(laid_out ? size_of(work->partial.unfinished) : 0));
    uint64_t checksum;
    const char *text;
    TRY(checksum_of(stored, &checksum));
    if (json_object_set_new(stored, "checksum", json_hex(checksum)) != 0)
        return fail(STATUS_FAILED, "out of memory");
    TRY(json_to_text(&work->owner, stored, JSON_INDENT(1), &text));
    TRY(partial_write_plan(&work->partial, text, job_is_durable(work)));
    work->resumable = true;
    return STATUS_OK;
}

/* STATUS_BAD_INPUT, with the reason, when it is not this job's. */
static status restore_plan(job *work, const char *text) {
    json_auto_t *stored = json_loads(text, 0, NULL);
    json_auto_t *identity = identity_of(work);
    TRY_ALLOC(identity);
    if (json_integer_value(json_object_get(stored, "format")) > PLAN_FORMAT)
        return fail(STATUS_BAD_INPUT, "a newer rowsort wrote it");
    uint64_t checksum = 0;
    const uint64_t stored_checksum = json_read_hex(json_object_get(stored, "checksum"));
    const bool has_checksum = json_object_del(stored, "checksum") == 0;
    if (has_checksum)
        TRY(checksum_of(stored, &checksum));
    if (!has_checksum || checksum != stored_checksum)
        return fail(STATUS_BAD_INPUT, "its plan.json is damaged");
    const json_t *earlier = json_object_get(stored, "job");
    if (!json_equal(json_object_get(earlier, "input"), json_object_get(identity, "input")))
        return fail(STATUS_BAD_INPUT, "it is from another input, or the input has changed since");
    if (!json_equal(earlier, identity))
        return fail(STATUS_BAD_INPUT, "it is from a run with other options");
    work->run = json_read_hex(json_object_get(stored, "run"));
    TRY(schedule_restore(&work->plan, json_object_get(stored, "schedule"), &work->schedule));
    const uint64_t output_size = (uint64_t)json_integer_value(json_object_get(stored, "output_size"));
    if (!json_read_counts(json_object_get(stored, "addresses"), work->addresses, work->plan.data_target_count,
                          0) ||
        (work->schedule.route != ROUTE_MERGED && size_of(work->partial.unfinished) != output_size) ||
        (work->schedule.staged && size_of(work->partial.scratch) != work->schedule.scratch_size))
        return fail(STATUS_BAD_INPUT, "a file in it is missing or damaged");
    return STATUS_OK;
}

static status choose_or_restore(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_PLAN);
    job *work = context;
    const options *given = work->process->given;
    const char *text = NULL;
    TRY(partial_take(&work->partial, given->in_place || job_is_private(work)));
    work->resumable = work->resumed = true; /* until we know better, what is there is worth keeping */
    if (given->resume)
        TRY(partial_read_plan(&work->owner, &work->partial, &text));
    const status restored = text ? restore_plan(work, text) : STATUS_BAD_INPUT;
    TRY(json_check_memory()); /* or a sound plan could pass for a damaged one */
    if (restored != STATUS_BAD_INPUT)
        return restored;
    if (text && !given->force)
        return fail(STATUS_BAD_INPUT, "cannot resume from %s: %s; add --force to start afresh",
                    work->partial.folder, status_message());
    work->resumable = work->resumed = false;
    if (getrandom(&work->run, sizeof work->run, 0) != sizeof work->run)
        return fail_errno(STATUS_FAILED, "get", "a random name");
    work->run |= 1; /* 0 means none */
    TRY(partial_clear(&work->partial));
    return schedule_choose(&work->plan, work->memory, work->ranks->size, false, &work->schedule);
}

/* HDF5 closes the file before any rank writes into it, and never opens it for writing again. */
static status lay_out_output(job *work) {
    SCOPED_POOL(scope);
    SCOPED_OUTPUT(file);
    const plan *steps = &work->plan;
    TRY(job_create_output(work, &file));
    for (size_t t = 0; t < steps->data_target_count; t++) {
        const bool has_bytes =
            work->schedule.route == ROUTE_DIRECT && array_bytes(&steps->targets[t].layout) > 0;
        work->addresses[t] = has_bytes ? file.arrays[t].address : 0;
        if (work->addresses[t] == NO_ADDRESS)
            return fail(STATUS_FAILED, "HDF5 gave %s no place in the file",
                        steps->targets[t].layout.place.path);
    }
    TRY(output_close(&file, job_is_durable(work) && work->schedule.unit_count > 1));
    raw_file bytes;
    TRY(raw_open(&scope, work->partial.unfinished, O_WRONLY, &bytes));
    for (size_t t = 0; t < steps->data_target_count; t++)
        if (work->addresses[t] && work->schedule.unit_count > 1)
            TRY(raw_reserve(&bytes, work->addresses[t], array_bytes(&steps->targets[t].layout)));
    return STATUS_OK;
}

static status lay_out_afresh(job *work) {
    SCOPED_POOL(scope);
    if (work->schedule.route != ROUTE_MERGED)
        TRY(lay_out_output(work));
    if (work->schedule.staged) {
        raw_file scratch;
        TRY(raw_open(&scope, work->partial.scratch, O_WRONLY | O_CREAT | O_TRUNC, &scratch));
        TRY(raw_resize(&scratch, work->schedule.scratch_size));
        TRY(raw_reserve(&scratch, 0, work->schedule.scratch_size));
    }
    /* One unit is either done or not begun, so it has nothing to resume. */
    return work->plan.input && work->schedule.unit_count > 1 ? store_plan(work) : STATUS_OK;
}

static status note_done(void *context, const journal_entry *entry, const char *packed) {
    (void)packed;
    job *work = context;
    if (entry->unit >= work->schedule.unit_count || bit_is_set(work->done, entry->unit))
        return STATUS_OK;
    if (work->schedule.route == ROUTE_SHARDED &&
        schedule_pass_of_unit(&work->schedule, entry->unit)->writes_output) {
        SCOPED_POOL(scope);
        char name[PATH_MAX];
        partial_shard_name(&work->partial, work->run, entry->unit, name);
        const char *path = pool_format(&scope, "%s/%s", work->partial.folder, name);
        TRY_ALLOC(path);
        if (size_of(path) != entry->size)
            return STATUS_OK;
    }
    set_bit(work->done, entry->unit);
    work->units_before++;
    return STATUS_OK;
}

static status read_journals(job *work) {
    SCOPED_BUFFER(packed);
    journal_cursor *cursors;
    size_t count;
    const journal_visitor visitor = {note_done, work, .boot = boot_identity(),
                                     .longest_piece = work->longest_piece};
    TRY(journal_find(&work->owner, work->partial.folder, work->run, &cursors, &count));
    for (size_t i = 0; i < count; i++) {
        work->attempt = (unsigned)max_u64(work->attempt, cursors[i].id.attempt + 1);
        TRY(journal_read(&cursors[i], &visitor, &packed));
    }
    return STATUS_OK;
}

static status prepare_folder(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_LAYOUT);
    job *work = context;
    if (work->schedule.route == ROUTE_SHARDED)
        TRY(partial_recall_shards(&work->partial, work->run));
    return work->resumed ? read_journals(work) : lay_out_afresh(work);
}

static status allocate_addresses(job *work) {
    TRY_ALLOC(work->addresses =
                  pool_alloc(&work->owner, work->plan.data_target_count, sizeof *work->addresses));
    return STATUS_OK;
}

static status join(job *work) {
    TRY(job_fit_memory(work));
    TRY_ALLOC(work->done = pool_alloc(&work->owner, divide_up(work->schedule.unit_count, 8), 1));
    return team_leads(work->ranks) ? STATUS_OK : claim_join(work->partial.lock, &work->place->holder);
}

status job_begin(job *work) {
    const team *ranks = work->ranks;
    TOGETHER(ranks, allocate_addresses(work));
    TRY(crew_run_on_leader(ranks, choose_or_restore, work));
    team_broadcast(ranks, &work->resumed, sizeof work->resumed);
    TRY(schedule_share(ranks, &work->plan, &work->schedule));
    TOGETHER(ranks, join(work));
    TRY(crew_run_on_leader(ranks, prepare_folder, work));
    team_broadcast(ranks, &work->run, sizeof work->run);
    team_broadcast(ranks, &work->attempt, sizeof work->attempt);
    team_broadcast(ranks, work->addresses, work->plan.data_target_count * sizeof *work->addresses);
    team_broadcast(ranks, work->done, divide_up(work->schedule.unit_count, 8));
    return STATUS_OK;
}
