/* The life of a job with several outputs, around its passes: the renames that a stopped run left, the check
 * and the commit. */
#include "job/parts.h"

#include "base/printable.h"
#include "job/checksums.h"
#include "job/older_runs.h"
#include "job/same_files.h"
#include "runtime/nodes.h"
#include "store/shards.h"
#include "verify/verify.h"

static status take_folder(manifest *record) {
    return partial_is_held(&record->folder) ? STATUS_OK : partial_take(&record->folder, true);
}

/* This comes before the inputs are read, since some of them may already have been replaced. */
static status find_pending_renames(parts_run *run) {
    const job_settings *settings = run->whole->settings;
    manifest *record = &run->record;
    const char *folder = record->folder.folder;
    bool exists;
    TRY(path_exists(folder, &exists));
    if (!exists)
        return manifest_check_no_renames(record);
    if (!settings->dry_run)
        TRY(take_folder(record));
    const status loaded = manifest_load(record);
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
    if (record->renaming)
        return STATUS_OK;
    TRY(manifest_check_no_renames(record)); /* the outputs' folders know of renames even if this is damaged */
    if (loaded != STATUS_OK && settings->resume && !settings->force)
        return fail(loaded, "cannot resume from %s: %s; add --force to start afresh", folder,
                    status_message());
    return settings->dry_run ? STATUS_OK : older_drop_sorted(run->whole, &record->folder);
}

static status check_waiting_output(parts_run *run, size_t number, bool *proven) {
    SCOPED_POOL(scope);
    const manifest_entry *entry = &run->record.entries[number];
    const uint64_t shard_set = entry->how.shard_count ? entry->run : 0;
    partial work;
    uint64_t found;
    TOGETHER(run->ranks, partial_name(&scope, run->record.outputs.items[number], NULL, &work));
    TRY(checksum_unfinished(&run->whole->resources, &work, shard_set, &found));
    if (found == 0 || found == entry->checksum) /* 0 if it has its name, or is missing */
        return STATUS_OK;
    *proven = false;
    if (run->whole->settings->in_place)
        return fail(STATUS_BAD_INPUT,
                    "the finished output in %s has changed, and cannot be made again, since the inputs are "
                    "being replaced; put it back",
                    work.folder);
    if (shard_set) /* those that a commit had already moved */
        ON_ROOT(run->ranks, shards_remove(work.final_shards, shard_set));
    return STATUS_OK;
}

static status find_unchecked(const manifest *record, bool *proven) {
    for (size_t i = 0; *proven && i < record->outputs.count; i++) {
        SCOPED_POOL(scope);
        partial work;
        bool waits = false;
        TRY(partial_name(&scope, record->outputs.items[i], NULL, &work));
        if (record->entries[i].state == PART_WHOLE && record->entries[i].checksum == 0)
            TRY(path_exists(work.unfinished, &waits));
        *proven = !waits;
    }
    return STATUS_OK;
}

/* Whether the outputs that wait for their names are known to be as they were. If they are not, their inputs
 * are still there, and the job is resumed as any other: by its journal. */
static status check_waiting_outputs(parts_run *run, bool *proven) {
    manifest *record = &run->record;
    *proven = true;
    ON_ROOT(run->ranks, find_unchecked(record, proven));
    ranks_broadcast(run->ranks, proven, sizeof *proven);
    if (!*proven || run->whole->spec->split || run->whole->settings->dry_run)
        return STATUS_OK;
    ranks_broadcast(run->ranks, record->entries, record->outputs.count * sizeof *record->entries);
    for (size_t i = 0; i < record->outputs.count; i++)
        if (record->entries[i].state == PART_WHOLE)
            TRY(check_waiting_output(run, i, proven));
    return STATUS_OK;
}

static status list_results(const parts_run *run, pool *scope, text_list *paths) {
    for (size_t i = 0; i < run->record.outputs.count; i++) {
        SCOPED_POOL(names);
        partial work;
        TRY(partial_name(&names, run->record.outputs.items[i], NULL, &work));
        TRY(text_list_add(scope, paths,
                          pool_format(scope, "%s", run->settled[i] ? work.output : work.unfinished)));
    }
    return STATUS_OK;
}

status parts_verify(parts_run *run, const file_job *job, const verification *check) {
    SCOPED_POOL(scope);
    text_list paths = {0};
    TOGETHER(run->ranks, list_results(run, &scope, &paths));
    TRY(check_same_files(&run->whole->resources, &paths)); /* which waits until all nodes know their times */
    return job_check_parts(job, check, &paths);
}

static status note_whole(parts_run *run, file_job *part, uint64_t checksum) {
    const part_file *file = &run->sink.files[part->part.number];
    manifest_entry entry = {PART_WHOLE, .run = run->whole->build.identity, .checksum = checksum};
    commit how;
    struct stat facts;
    if (!part->spec->split)
        TRY(input_open(&part->owner, part->input_path, &part->input));
    part->part.is_sharded = file->is_sharded;
    TRY(parts_take_folder(run, part));
    TRY(part_file_check(file));
    TRY(job_describe_commit(part, &how));
    TRY(partial_prepare_commit(&part->partial, &how));
    TRY(path_stat(part->partial.unfinished, &facts));
    entry.input = file_mark_of(&part->input.facts);
    entry.output = file_mark_of(&facts);
    entry.how = how;
    entry.how.in_place = NULL;
    TRY_ALLOC(entry.how.replaced_sets =
                  pool_alloc(&run->whole->owner, how.replaced_set_count, sizeof(uint64_t)));
    for (size_t i = 0; i < how.replaced_set_count; i++)
        entry.how.replaced_sets[i] = how.replaced_sets[i];
    run->record.entries[part->part.number] = entry;
    return STATUS_OK;
}

/* Once inputs are being replaced the journal is of no use, so only then is an output read for a checksum. */
static status finish_part(parts_run *run, file_job *part) {
    uint64_t checksum = 0;
    TOGETHER(run->ranks, partial_name(&part->owner, part->output_path, NULL, &part->partial));
    if (part->settings->in_place)
        TRY(checksum_unfinished(&part->resources, &part->partial, 0, &checksum));
    return ranks_agree(run->ranks, is_root(run->ranks) ? note_whole(run, part, checksum) : stop_check());
}

static status rename_outputs(parts_run *run) {
    file_job *whole = run->whole;
    manifest *record = &run->record;
    const status unchanged = job_check_inputs(whole);
    whole->resume.resumable &= status_severity(unchanged) != STATUS_BAD_INPUT;
    TRY(unchanged);
    TRY(partial_check_claim(&whole->partial));
    TRY(take_folder(record));
    record->inputs_digest = whole->joined.digest;
    record->replaces = whole->settings->force || whole->settings->in_place;
    return manifest_begin_renames(record);
}

status parts_commit(parts_run *run) {
    for (size_t i = 0; i < run->record.outputs.count; i++) {
        file_job part = parts_job(run, i);
        run->record.entries[i] = (manifest_entry){.state = PART_SETTLED};
        TRY(parts_end_job(&part, run->settled[i] ? STATUS_OK : finish_part(run, &part)));
    }
    return ranks_agree(run->ranks, is_root(run->ranks) ? rename_outputs(run) : STATUS_OK);
}

/* The root rank's last step. Outputs that wait are kept with the renames, or with the job's own work. */
static void tidy_up(parts_run *run, status outcome) {
    manifest *record = &run->record;
    const bool has_begun = run->has_begun;
    const bool renames_remain = outcome != STATUS_OK && record->renaming;
    const bool keeps = renames_remain || (outcome != STATUS_OK && (!has_begun || run->whole->resume.is_kept));
    for (size_t i = 0; !keeps && outcome != STATUS_OK && i < record->outputs.count; i++)
        if (!run->settled[i])
            partial_discard(record->outputs.items[i]);
    if (outcome == STATUS_OK && !has_begun) {
        folder_hold_release(run->whole->place);
        partial_discard(run->work_name);
    }
    if (renames_remain && outcome != STATUS_STOPPED)
        status_set_message("%s; not all outputs have their names, and --resume gives the rest theirs",
                           status_message());
    if (partial_is_held(&record->folder))
        partial_finish(&record->folder, renames_remain || (outcome != STATUS_OK && run->whole->spec->older));
}

static void print_parts(const parts_run *run) {
    const table_cuts *cuts = &run->whole->plan.cuts;
    for (size_t i = 0; i < cuts->count; i++) {
        if (!run->whole->spec->split)
            print("%s ", run->whole->joined.paths.items[i]);
        print("-> %s, ", run->record.outputs.items[i]);
        if (part_has_records(run, i))
            print("%s places from %s%s\n", format_count(cuts->bounds[i + 1] - cuts->bounds[i]).text,
                  format_count(cuts->bounds[i]).text, run->settled[i] ? ", already done" : "");
        else
            print("as it is, since it lacks the key's group\n");
    }
}

static status dry_run(parts_run *run, bool only_renames) {
    const bool has_work = !only_renames && !run->whole->result.skipped;
    if (has_work)
        TRY(job_produce(run->whole));
    if (is_root(run->ranks) && has_work)
        print_parts(run);
    else if (is_root(run->ranks))
        puts(only_renames ? "All outputs are whole, and would get their names."
                          : "All outputs are already done, and would be skipped.");
    return STATUS_OK;
}

static status name_folders(parts_run *run) {
    file_job *whole = run->whole;
    TRY_ALLOC(run->work_name = pool_format(&whole->owner, "%s.parts", whole->process->outputs.items[0]));
    TRY(partial_name(&whole->owner, run->work_name, whole->place, &whole->partial));
    return manifest_create(&whole->owner, whole->process, &run->record);
}

static status run_parts(parts_run *run) {
    file_job *whole = run->whole;
    manifest *record = &run->record;
    const bool root = is_root(run->ranks);
    bool only_renames = false;
    TOGETHER(run->ranks, name_folders(run));
    TRY(older_adopt_manifest(whole, &record->folder));
    whole->process->spec = whole->spec;
    ON_ROOT(run->ranks, find_pending_renames(run));
    ranks_broadcast(run->ranks, &record->renaming, sizeof record->renaming);
    if (record->renaming)
        TRY(check_waiting_outputs(run, &only_renames));
    const status checked = only_renames ? STATUS_OK : parts_check(run);
    if (checked != STATUS_OK || whole->result.skipped) /* it may have run a step */
        TRY(job_leave_folder(whole, checked));
    if (whole->settings->dry_run)
        return dry_run(run, only_renames);
    const bool works = !only_renames && !whole->result.skipped;
    const status outcome =
        works
            ? job_produce(whole)
            : ranks_agree(run->ranks, root && record->renaming ? manifest_finish_renames(record) : STATUS_OK);
    if (root)
        tidy_up(run, outcome);
    const size_t awaited = ranks_min(run->ranks, outcome == STATUS_OK ? record->outputs.count : 0);
    for (size_t i = 0; i < awaited; i++)
        nodes_await_name(run->ranks, record->outputs.items[i]); /* see job_commit */
    return outcome;
}

status job_sort_parts(file_job *job) {
    parts_run run = {.whole = job, .ranks = job->resources.ranks};
    const sort_spec *given = job->spec;
    job->parts = &run;
    const status outcome = run_parts(&run);
    job->parts = NULL;
    job->process->spec = given; /* an older one lasts only as long as the job */
    /* A folder without a manifest holds nothing. */
    const bool held = run.record.hold.holder.held;
    folder_hold_release(&run.record.hold);
    if (held)
        partial_sweep(run.record.folder.output);
    return outcome;
}
