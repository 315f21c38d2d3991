/* The steps of a --concat job with an output for each input, and its work folder. */
#include "job/parts.h"

#include "base/printable.h"
#include "job/checksums.h"
#include "job/older_runs.h"
#include "job/same_files.h"
#include "runtime/nodes.h"
#include "store/shards.h"
#include "store/spill.h"
#include "verify/verify.h"

/* The passes of all parts count as one. */
static status add_passes(pool *owner, pass_totals *total, const pass_totals *added) {
    total->units += added->units;
    total->waited_in = added->waited_in > total->waited_in ? added->waited_in : total->waited_in;
    total->spilled_bytes += added->spilled_bytes;
    total->exchanged_bytes += added->exchanged_bytes;
    for (const pass_time *time = added->times; time && time < added->times + added->time_count; time++) {
        if (total->time_count > 0 && strcmp(total->times[total->time_count - 1].name, time->name) == 0) {
            total->times[total->time_count - 1].seconds += time->seconds;
            continue;
        }
        TRY(POOL_EXTEND(owner, total->times, total->time_count));
        total->times[total->time_count++] = *time;
    }
    return STATUS_OK;
}

status parts_end_job(parts_run *run, file_job *job, status outcome) {
    file_result *total = &run->whole->result;
    if (job->part.inputs)
        concat_blame(job->input_path, outcome);
    total->units += job->schedule.unit_count + job->step_units;
    total->resumed_units += job->result.resumed_units;
    total->route = job->schedule.route ? job->schedule.route->name : total->route;
    if (outcome == STATUS_OK)
        outcome =
            ranks_agree(run->ranks, add_passes(&run->whole->owner, &total->passes, &job->result.passes));
    pool_free(&job->owner);
    folder_hold_release(job->place);
    resources_free_buffers(&job->resources);
    return outcome;
}

file_job parts_job(const parts_run *run, size_t number) {
    const concat_inputs *inputs = &run->whole->joined;
    file_job job =
        job_for_world(run->whole->process, inputs->paths.items[number], run->outputs->items[number]);
    job.part = (output_part){.inputs = inputs,
                             .number = number,
                             .private = inputs->parts[number].has_key && job_is_private(run->whole)};
    return job;
}

static status take_folder(manifest *record) {
    return partial_is_held(&record->folder) ? STATUS_OK : partial_take(&record->folder, true);
}

static status check_no_renames(const parts_run *run) {
    for (size_t i = 0; i < run->outputs->count; i++)
        TRY(path_check_no_renames(run->outputs->items[i]));
    return STATUS_OK;
}

/* This comes before the inputs are read, since some of them may already have been replaced. */
static status find_pending_renames(parts_run *run) {
    const run_settings *settings = run->whole->settings;
    manifest *record = &run->record;
    const char *folder = record->folder.folder;
    bool exists;
    TRY(path_exists(folder, &exists));
    if (!exists)
        return check_no_renames(run);
    if (!settings->dry_run)
        TRY(take_folder(record));
    const status loaded = manifest_load(record, &run->resumed);
    if (loaded == STATUS_FAILED)
        return loaded;
    if (record->renaming && loaded != STATUS_OK)
        return fail(loaded,
                    "%s has renames to finish, but %s; run the command that was stopped with --resume",
                    folder, status_message());
    if (record->renaming && !settings->resume)
        return fail(STATUS_BAD_INPUT,
                    "an earlier run was stopped while it gave its outputs their names, as %s records; add "
                    "--resume to finish that",
                    folder);
    if (!record->renaming) /* the outputs' folders know of renames even if the manifest is damaged */
        TRY(check_no_renames(run));
    if (loaded != STATUS_OK && settings->resume && !settings->force)
        return fail(loaded, "cannot resume from %s: %s; add --force to start afresh", folder,
                    status_message());
    run->resumed &= loaded == STATUS_OK && settings->resume;
    return STATUS_OK;
}

static status create_spill(const parts_run *run) {
    uint64_t name;
    TRY(path_draw_name(&name));
    return spill_create(run->record.folder.spill, run->whole->settings->scratch, name);
}

static status begin_record(parts_run *run) {
    const file_job *whole = run->whole;
    const run_settings *settings = whole->settings;
    manifest *record = &run->record;
    const uint64_t digest = whole->joined.digest;
    TRY(take_folder(record));
    if (run->resumed && record->inputs_digest != digest && (!settings->force || whole->spec->older))
        return fail(STATUS_BAD_INPUT, "cannot resume from %s: an input has changed since; %s to start afresh",
                    record->folder.folder, whole->spec->older ? "drop --resume" : "add --force");
    run->resumed &= record->inputs_digest == digest;
    record->inputs_digest = digest;
    record->replaces = settings->force || settings->in_place;
    for (size_t i = 0; i < run->outputs->count; i++) {
        SCOPED_POOL(scope);
        manifest_entry *entry = &record->entries[i];
        partial work;
        TRY(partial_name(&scope, run->outputs->items[i], NULL, &work));
        bool finished = run->resumed && entry->state == PART_WHOLE;
        if (finished)
            TRY(file_has_mark(work.unfinished, entry->output, &finished));
        entry->state = run->settled[i] ? PART_SETTLED : finished ? PART_WHOLE : PART_UNFINISHED;
    }
    if (!run->resumed)
        TRY(partial_clear(&record->folder));
    TRY(create_spill(run));
    return manifest_store(record);
}

/* An output that has its name, or is missing, is not read. */
static status check_waiting_output(parts_run *run, size_t number, bool *damaged) {
    SCOPED_POOL(scope);
    const manifest_entry *entry = &run->record.entries[number];
    const uint64_t sharded_run = entry->how.shard_count ? entry->run : 0;
    partial work;
    uint64_t found;
    TOGETHER(run->ranks, partial_name(&scope, run->outputs->items[number], NULL, &work));
    TRY(checksum_unfinished(&run->whole->resources, &work, sharded_run, &found));
    *damaged = found != 0 && found != entry->checksum;
    if (*damaged && run->record.renaming && run->whole->settings->in_place)
        return fail(STATUS_BAD_INPUT,
                    "the finished output in %s has changed, and cannot be made again, since the inputs are "
                    "being replaced; put it back",
                    work.folder);
    if (*damaged && sharded_run) /* those that a commit had already moved */
        ON_ROOT(run->ranks, shards_remove(work.final_shards, sharded_run));
    return STATUS_OK;
}

/* Of the outputs that an earlier attempt left whole, those that have changed since become unfinished. */
static status check_waiting_outputs(parts_run *run) {
    manifest *record = &run->record;
    bool any_damaged = false;
    ranks_broadcast(run->ranks, &run->resumed, sizeof run->resumed);
    if (!run->resumed)
        return STATUS_OK;
    ranks_broadcast(run->ranks, record->entries, run->outputs->count * sizeof *record->entries);
    for (size_t i = 0; i < run->outputs->count; i++) {
        bool damaged = false;
        if (record->entries[i].state == PART_WHOLE)
            TRY(check_waiting_output(run, i, &damaged));
        if (damaged)
            record->entries[i].state = PART_UNFINISHED;
        any_damaged |= damaged;
    }
    if (any_damaged && record->renaming) {
        ON_ROOT(run->ranks, manifest_cancel_renames(record));
        record->renaming = false;
    }
    return STATUS_OK;
}

static status list_results(const parts_run *run, pool *scope, text_list *paths) {
    for (size_t i = 0; i < run->outputs->count; i++) {
        partial work;
        TRY(partial_name(scope, run->outputs->items[i], NULL, &work));
        TRY(text_list_add(scope, paths, run->settled[i] ? work.output : work.unfinished));
    }
    return STATUS_OK;
}

static status verify_parts(parts_run *run, const verification *check) {
    SCOPED_POOL(scope);
    text_list paths = {0};
    TOGETHER(run->ranks, list_results(run, &scope, &paths));
    TRY(check_same_files(&run->whole->resources, &paths)); /* which waits until all nodes know their times */
    ON_ROOT(run->ranks, create_spill(run)); /* what a kill leaves there goes with the next attempt */
    status outcome = job_begin_checked_steps(run->whole, run->record.folder.spill);
    if (outcome == STATUS_OK)
        outcome = job_check_parts(run->whole, check, &paths);
    outcome = job_end_checked_steps(run->whole, outcome);
    if (outcome != STATUS_WRONG_RESULT)
        return outcome;
    return fail(outcome, "the outputs failed their check and were discarded: %s", status_message());
}

static status build_and_rename(parts_run *run) {
    file_job *whole = run->whole;
    const verification check = job_verification(whole);
    if (whole->settings->verify)
        TRY(verify_prepare(&check));
    TRY(parts_build(run));
    ON_ROOT(run->ranks, partial_remove_spill(&run->record.folder));
    if (whole->settings->verify)
        TRY(verify_parts(run, &check));
    ON_ROOT(run->ranks, job_check_inputs(whole));
    ON_ROOT(run->ranks, manifest_rename_outputs(&run->record));
    return STATUS_OK;
}

/* The root rank's last step, once this run has stored a manifest or taken over its renames. */
static void end_record(parts_run *run, status outcome) {
    manifest *record = &run->record;
    const bool keep =
        outcome != STATUS_OK && (record->renaming || outcome == STATUS_STOPPED || outcome == STATUS_FAILED);
    if (keep) {
        KEEPING_MESSAGE;
        manifest_store(record);
    } else {
        for (size_t i = 0; outcome != STATUS_OK && i < run->outputs->count; i++)
            partial_discard(run->outputs->items[i]);
    }
    if (keep && outcome != STATUS_STOPPED)
        status_set_message("%s; %s", status_message(),
                           record->renaming
                               ? "not all outputs have their names, and --resume gives the rest theirs"
                               : "the finished work is kept for --resume");
    partial_finish(&record->folder, keep);
}

static status print_parts(parts_run *run) {
    const file_job *whole = run->whole;
    TRY(parts_sort_joined(run));
    if (!is_root(run->ranks))
        return STATUS_OK;
    uint64_t bytes = 0;
    for (size_t t = 0; t < whole->plan.target_count; t++)
        bytes += array_bytes(&whole->plan.targets[t].layout);
    print("That file takes %s until these outputs have been copied from it:\n",
          format_bytes((double)bytes).text);
    for (size_t i = 0; i < run->outputs->count; i++) {
        const concat_part *part = &whole->joined.parts[i];
        print("%s -> %s, ", whole->joined.paths.items[i], run->outputs->items[i]);
        if (part->has_key)
            print("%s places from %s%s\n", format_count(part->length).text, format_count(part->start).text,
                  run->settled[i] ? ", already done" : "");
        else
            print("as it is, since it lacks the key's group\n");
    }
    return STATUS_OK;
}

static status run_parts(parts_run *run) {
    file_job *whole = run->whole;
    manifest *record = &run->record;
    const bool dry_run = whole->settings->dry_run, root = is_root(run->ranks);
    TOGETHER(run->ranks, manifest_create(&whole->owner, whole->process, record));
    TRY(older_adopt_manifest(whole, &record->folder));
    whole->process->spec = whole->spec;
    ON_ROOT(run->ranks, find_pending_renames(run));
    ranks_broadcast(run->ranks, &record->renaming, sizeof record->renaming);
    if (!dry_run)
        TRY(check_waiting_outputs(run));
    if (!record->renaming)
        TRY(parts_check(run));
    if (dry_run && !record->renaming && !whole->result.skipped)
        return print_parts(run);
    if (dry_run) {
        if (root)
            puts(record->renaming ? "All outputs are whole, and would get their names."
                                  : "All outputs are already done, and would be skipped.");
        return STATUS_OK;
    }
    status outcome = STATUS_OK;
    if (record->renaming) {
        outcome = ranks_agree(run->ranks, root ? manifest_rename_outputs(record) : STATUS_OK);
    } else if (!whole->result.skipped) {
        ON_ROOT(run->ranks, begin_record(run));
        outcome = build_and_rename(run);
    }
    if (root && partial_is_held(&record->folder))
        end_record(run, outcome);
    for (size_t i = 0; outcome == STATUS_OK && i < run->outputs->count; i++)
        nodes_await_name(run->ranks, run->outputs->items[i]); /* see job_commit */
    return outcome;
}

status job_sort_parts(file_job *job) {
    parts_run run = {.whole = job, .ranks = job->resources.ranks, .outputs = &job->process->outputs};
    const sort_spec *given = job->spec;
    const status outcome = run_parts(&run);
    job->process->spec = given; /* an older one lasts only as long as the job */
    /* A folder without a manifest holds nothing. */
    const bool held = run.record.hold.holder.held;
    folder_hold_release(&run.record.hold);
    if (held)
        partial_sweep(run.record.folder.output);
    return outcome;
}
