/* The long work of a --concat job with an output for each input: the sort, and then the outputs. */
#include <fcntl.h>

#include "job/checksums.h"
#include "job/parts.h"
#include "runtime/nodes.h"
#include "target/concat_outputs.h"

#define SECONDS_BETWEEN_RECORDS 2.0

status parts_sort_joined(parts_run *run) {
    const process_state *outer = run->whole->process;
    sort_spec spec = *outer->spec;
    spec.for_whole_files = !spec.only;
    spec.only = spec.intermediate = true;
    spec.shards = false;
    spec.compress = (compression){.changed = true};
    run_settings settings = *outer->settings;
    settings.in_place = settings.verify = false;
    settings.force = true;
    settings.scratch = NULL; /* its own partial folder is already there */
    process_state process = {.spec = &spec,
                             .settings = &settings,
                             .world = outer->world,
                             .share = outer->share,
                             .local_scratch = outer->local_scratch,
                             .buffers = outer->buffers};
    bool intact; /* if so, the job finds its own attribute there and is skipped */
    if (settings.resume && !settings.dry_run)
        TRY(checksum_keep_if_intact(&run->whole->resources, run->record.sorted, &intact));
    file_job job = job_for_world(&process, run->whole->input_path, run->record.sorted);
    job.is_intermediate = true;
    status outcome = job_plan_sort(&job);
    job.plan.warnings = (text_list){0}; /* the parts have said theirs */
    if (outcome == STATUS_OK && !job.result.skipped)
        outcome = job_produce(&job);
    run->whole->result.used_scratch = true;
    return parts_end_job(run, &job, outcome);
}

static status copy_from_sorted(parts_run *run, file_job *job) {
    /* The arrays that are opened through the view point into it. */
    input *sorted = pool_alloc(&job->owner, 1, sizeof *sorted);
    TRY_ALLOC(sorted);
    *sorted = input_view(&run->sorted, &job->owner);
    job->plan.warnings = (text_list){0};
    return concat_copy_targets(&job->plan, sorted, &job->part.inputs->parts[job->part.number]);
}

static status copy_header(const file_job *job, const sort_plan *whole) {
    SCOPED_OUTPUT(file);
    TRY(output_create(&(output_design){0}, job->partial.unfinished, &file));
    TRY(concat_copy_header(whole, &job->input, &file));
    return output_close(&file, false);
}

static status copy_input(const file_job *job) {
    SCOPED_POOL(scope);
    raw_file copy;
    const uint64_t size = (uint64_t)job->input.facts.st_size;
    TRY(raw_open(&scope, job->partial.unfinished, O_WRONLY | O_CREAT, &copy));
    TRY(raw_resize(&copy, size));
    TRY(raw_copy(&job->input.bytes, 0, &copy, 0, size));
    return raw_flush(&copy);
}

typedef struct keyless_part {
    const sort_plan *whole;
    file_job *job;
} keyless_part;

static status write_keyless_output(void *context, int thread) {
    (void)thread;
    const keyless_part *part = context;
    file_job *job = part->job;
    TRY(partial_name(&job->owner, job->output_path, job->place, &job->partial));
    TRY(input_open(&job->owner, job->input_path, &job->input));
    TRY(partial_take(&job->partial, job_is_private(job)));
    TRY(partial_clear(&job->partial));
    TRY(job->process->spec->only ? copy_header(job, part->whole) : copy_input(job));
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, job->input.facts.st_mtim};
    if (utimensat(AT_FDCWD, job->partial.unfinished, times, 0) != 0)
        return fail_errno(STATUS_FAILED, "set the time of", job->partial.unfinished);
    job->part.pending = (commit){.sync = !job->settings->no_sync, .private = job_is_private(job)};
    return partial_prepare_commit(&job->partial, &job->part.pending);
}

static status note_whole(parts_run *run, const file_job *job) {
    SCOPED_POOL(scope);
    const commit *how = &job->part.pending;
    manifest_entry entry = {PART_WHOLE, file_mark_of(&job->input.facts), .run = job->build.run, .how = *how,
                            .checksum = job->part.checksum};
    partial work;
    struct stat facts;
    TRY(partial_name(&scope, job->output_path, NULL, &work));
    TRY(path_stat(work.unfinished, &facts));
    entry.output = file_mark_of(&facts);
    entry.how.in_place = NULL;
    TRY_ALLOC(entry.how.replaced_runs =
                  pool_alloc(&run->whole->owner, how->replaced_run_count, sizeof(uint64_t)));
    for (size_t i = 0; i < how->replaced_run_count; i++)
        entry.how.replaced_runs[i] = how->replaced_runs[i];
    run->record.entries[job->part.number] = entry;
    return STATUS_OK;
}

static status build_part(parts_run *run, file_job *job) {
    TOGETHER(run->ranks, stop_check());
    if (job->part.inputs->parts[job->part.number].has_key) {
        TRY(job_plan_sort(job));
        TOGETHER(run->ranks, copy_from_sorted(run, job));
        TRY(job_produce(job));
    } else {
        TRY(threads_run_on_root(run->ranks, write_keyless_output, &(keyless_part){&run->whole->plan, job}));
        TRY(checksum_unfinished(&job->resources, &job->partial, 0, &job->part.checksum));
    }
    ON_ROOT(run->ranks, note_whole(run, job));
    return STATUS_OK;
}

status parts_build(parts_run *run) {
    const size_t count = run->outputs->count;
    manifest_entry *entries = run->record.entries;
    ranks_broadcast(run->ranks, entries, count * sizeof *entries);
    size_t unfinished = 0;
    for (size_t i = 0; i < count; i++)
        unfinished += entries[i].state == PART_UNFINISHED;
    if (unfinished == 0)
        return STATUS_OK;
    TRY(nodes_check_spill(run->ranks, run->record.folder.spill));
    TRY(parts_sort_joined(run));
    SCOPED_POOL(scope);
    TOGETHER(run->ranks, input_open(&scope, run->record.sorted, &run->sorted));
    double recorded_at = clock_seconds();
    for (size_t i = 0; i < count; i++) {
        if (entries[i].state != PART_UNFINISHED)
            continue;
        file_job job = parts_job(run, i);
        TRY(parts_end_job(run, &job, build_part(run, &job)));
        const bool due = --unfinished == 0 || clock_seconds() - recorded_at > SECONDS_BETWEEN_RECORDS;
        ON_ROOT(run->ranks, due ? manifest_store(&run->record) : STATUS_OK);
        recorded_at = due ? clock_seconds() : recorded_at;
    }
    return STATUS_OK;
}
