/* Starting a job's output afresh, or from what an earlier run left. docs/formats.md describes plan.json. */
#include <fcntl.h>
#include <sys/random.h>
#include <xxhash.h>

#include "plan/offsets.h"
#include "base/stage.h"
#include "job/stamp.h"

enum { PLAN_FORMAT = 1 };

static bool describe_shard(const void *context, size_t target, uint64_t n, shard_source *source) {
    const file_job *job = context;
    const schedule_pass *pass = &job->schedule.passes[job->schedule.pass_of_target[target]];
    if (n >= box_volume(&pass->units))
        return false;
    const box tiles = pass_unit_cells(pass, pass->first_unit + n),
              owned = schedule_owned(&job->schedule, pass, &tiles);
    source->part = owned_part(&job->plan.targets[target].layout, &owned);
    partial_shard_name(&job->partial, job->run, pass->first_unit + n, source->name);
    return true;
}

status job_create_output(const file_job *job, output *file) {
    IN_STAGE(STAGE_LAYOUT);
    SCOPED_POOL(scope);
    const sort_plan *plan = &job->plan;
    output_design design = {.original = plan->options->only ? NULL : plan->input,
                            .targets = plan->targets,
                            .target_count = plan->target_count,
                            .stamped_target = plan->stamped_target,
                            .shard = describe_shard,
                            .context = job};
    if (plan->input)
        TRY(stamp_text(job, &scope, &design.stamp));
    TRY(output_create(&design, job->partial.unfinished, file));
    return offsets_write(plan, file);
}

static uint64_t size_of(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 ? (uint64_t)facts.st_size : UINT64_MAX;
}

/* A shard's name holds the output's, so that is part of a sharded job. */
static json_t *identity_of(const file_job *job) {
    json_t *identity = stamp_identity(job);
    if (job->process->options->shards)
        json_object_set_new(identity, "shards_folder", json_name(job->partial.shards_name));
    return identity;
}

static status checksum_of(const json_t *stored, uint64_t *checksum) {
    SCOPED_POOL(scope);
    const char *text;
    TRY(json_to_text(&scope, stored, JSON_COMPACT | JSON_SORT_KEYS, &text));
    *checksum = XXH3_64bits(text, strlen(text));
    return STATUS_OK;
}

static status store_plan(file_job *job) {
    const bool laid_out = job->schedule.route != ROUTE_MERGED;
    json_auto_t *stored =
        json_pack("{si so so so so sI}", "format", PLAN_FORMAT, "run", json_hex(job->run), "job",
                  identity_of(job), "schedule", schedule_choices(&job->schedule), "addresses",
                  json_counts(job->addresses, job->plan.data_target_count), "output_size",
                  (json_int_t)(laid_out ? size_of(job->partial.unfinished) : 0));
    uint64_t checksum;
    const char *text;
    TRY(checksum_of(stored, &checksum));
    if (json_object_set_new(stored, "checksum", json_hex(checksum)) != 0)
        return fail(STATUS_FAILED, "out of memory");
    TRY(json_to_text(&job->owner, stored, JSON_INDENT(1), &text));
    TRY(partial_write_plan(&job->partial, text, job_is_durable(job)));
    job->resumable = true;
    return STATUS_OK;
}

/* STATUS_BAD_INPUT, with the reason, when it is not this job's. */
static status restore_plan(file_job *job, const char *text) {
    json_auto_t *stored = json_loads(text, 0, NULL);
    json_auto_t *identity = identity_of(job);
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
    job->run = json_read_hex(json_object_get(stored, "run"));
    TRY(schedule_restore(&job->plan, json_object_get(stored, "schedule"), &job->schedule));
    const uint64_t output_size = (uint64_t)json_integer_value(json_object_get(stored, "output_size"));
    if (!json_read_counts(json_object_get(stored, "addresses"), job->addresses, job->plan.data_target_count,
                          0) ||
        (job->schedule.route != ROUTE_MERGED && size_of(job->partial.unfinished) != output_size) ||
        (job->schedule.staged && size_of(job->partial.scratch) != job->schedule.scratch_size))
        return fail(STATUS_BAD_INPUT, "a file in it is missing or damaged");
    return STATUS_OK;
}

static status choose_or_restore(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_PLAN);
    file_job *job = context;
    const command_options *options = job->process->options;
    const char *text = NULL;
    TRY(partial_take(&job->partial, options->in_place || job_is_private(job)));
    job->resumable = job->resumed = true; /* until we know better, what is there is worth keeping */
    if (options->resume)
        TRY(partial_read_plan(&job->owner, &job->partial, &text));
    const status restored = text ? restore_plan(job, text) : STATUS_BAD_INPUT;
    TRY(json_check_memory()); /* or a sound plan could pass for a damaged one */
    if (restored != STATUS_BAD_INPUT)
        return restored;
    if (text && !options->force)
        return fail(STATUS_BAD_INPUT, "cannot resume from %s: %s; add --force to start afresh",
                    job->partial.folder, status_message());
    job->resumable = job->resumed = false;
    if (getrandom(&job->run, sizeof job->run, 0) != sizeof job->run)
        return fail_errno(STATUS_FAILED, "get", "a random name");
    job->run |= 1; /* 0 means none */
    TRY(partial_clear(&job->partial));
    return schedule_choose(&job->plan, job->memory, job->ranks->size, false, &job->schedule);
}

/* HDF5 closes the file before any rank writes into it, and never opens it for writing again. */
static status lay_out_output(file_job *job) {
    SCOPED_POOL(scope);
    SCOPED_OUTPUT(file);
    const sort_plan *plan = &job->plan;
    TRY(job_create_output(job, &file));
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const bool has_bytes =
            job->schedule.route == ROUTE_DIRECT && array_bytes(&plan->targets[t].layout) > 0;
        job->addresses[t] = has_bytes ? file.arrays[t].address : 0;
        if (job->addresses[t] == NO_ADDRESS)
            return fail(STATUS_FAILED, "HDF5 gave %s no place in the file",
                        plan->targets[t].layout.place.path);
    }
    TRY(output_close(&file, job_is_durable(job) && job->schedule.unit_count > 1));
    raw_file bytes;
    TRY(raw_open(&scope, job->partial.unfinished, O_WRONLY, &bytes));
    for (size_t t = 0; t < plan->data_target_count; t++)
        if (job->addresses[t] && job->schedule.unit_count > 1)
            TRY(raw_reserve(&bytes, job->addresses[t], array_bytes(&plan->targets[t].layout)));
    return STATUS_OK;
}

static status lay_out_afresh(file_job *job) {
    SCOPED_POOL(scope);
    if (job->schedule.route != ROUTE_MERGED)
        TRY(lay_out_output(job));
    if (job->schedule.staged) {
        raw_file scratch;
        TRY(raw_open(&scope, job->partial.scratch, O_WRONLY | O_CREAT | O_TRUNC, &scratch));
        TRY(raw_resize(&scratch, job->schedule.scratch_size));
        TRY(raw_reserve(&scratch, 0, job->schedule.scratch_size));
    }
    /* One unit is either done or not begun, so it has nothing to resume. */
    return job->plan.input && job->schedule.unit_count > 1 ? store_plan(job) : STATUS_OK;
}

static status note_done(void *context, const journal_entry *entry, const char *packed) {
    (void)packed;
    file_job *job = context;
    if (entry->unit >= job->schedule.unit_count || bit_is_set(job->done, entry->unit))
        return STATUS_OK;
    if (job->schedule.route == ROUTE_SHARDED &&
        schedule_pass_of_unit(&job->schedule, entry->unit)->writes_output) {
        SCOPED_POOL(scope);
        char name[PATH_MAX];
        partial_shard_name(&job->partial, job->run, entry->unit, name);
        const char *path = pool_format(&scope, "%s/%s", job->partial.folder, name);
        TRY_ALLOC(path);
        if (size_of(path) != entry->size)
            return STATUS_OK;
    }
    set_bit(job->done, entry->unit);
    job->units_before++;
    return STATUS_OK;
}

static status read_journals(file_job *job) {
    SCOPED_BUFFER(packed);
    journal_cursor *cursors;
    size_t count;
    const journal_visitor visitor = {note_done, job, .boot = boot_identity(),
                                     .longest_piece = job->longest_piece};
    TRY(journal_find(&job->owner, job->partial.folder, job->run, &cursors, &count));
    for (size_t i = 0; i < count; i++) {
        job->attempt = (unsigned)max_u64(job->attempt, cursors[i].id.attempt + 1);
        TRY(journal_read(&cursors[i], &visitor, &packed));
    }
    return STATUS_OK;
}

static status prepare_folder(void *context, int member) {
    (void)member;
    IN_STAGE(STAGE_LAYOUT);
    file_job *job = context;
    if (job->schedule.route == ROUTE_SHARDED)
        TRY(partial_recall_shards(&job->partial, job->run));
    return job->resumed ? read_journals(job) : lay_out_afresh(job);
}

static status allocate_addresses(file_job *job) {
    TRY_ALLOC(job->addresses =
                  pool_alloc(&job->owner, job->plan.data_target_count, sizeof *job->addresses));
    return STATUS_OK;
}

static status join(file_job *job) {
    TRY(job_fit_memory(job));
    TRY_ALLOC(job->done = pool_alloc(&job->owner, divide_up(job->schedule.unit_count, 8), 1));
    return is_root(job->ranks) ? STATUS_OK : claim_join(job->partial.lock, &job->place->holder);
}

status job_begin(file_job *job) {
    const rank_group *ranks = job->ranks;
    TOGETHER(ranks, allocate_addresses(job));
    TRY(threads_run_on_root(ranks, choose_or_restore, job));
    ranks_broadcast(ranks, &job->resumed, sizeof job->resumed);
    TRY(schedule_share(ranks, &job->plan, &job->schedule));
    TOGETHER(ranks, join(job));
    TRY(threads_run_on_root(ranks, prepare_folder, job));
    ranks_broadcast(ranks, &job->run, sizeof job->run);
    ranks_broadcast(ranks, &job->attempt, sizeof job->attempt);
    ranks_broadcast(ranks, job->addresses, job->plan.data_target_count * sizeof *job->addresses);
    ranks_broadcast(ranks, job->done, divide_up(job->schedule.unit_count, 8));
    return STATUS_OK;
}
