#include "job/manifest.h"

#include <fcntl.h>

enum { MANIFEST_FORMAT = 2 };

file_mark file_mark_of(const struct stat *facts) {
    return (file_mark){(uint64_t)facts->st_size,
                       (uint64_t)facts->st_mtim.tv_sec * 1000000000 + (uint64_t)facts->st_mtim.tv_nsec};
}

status file_has_mark(const char *path, file_mark mark, bool *has) {
    struct stat facts;
    TRY(path_stat(path, &facts));
    const file_mark found = file_mark_of(&facts);
    *has = facts.st_mode && found.size == mark.size && found.modified == mark.modified;
    return STATUS_OK;
}

status manifest_set_outputs(manifest *record, text_list outputs) {
    record->outputs = outputs;
    TRY_ALLOC(record->entries = pool_alloc(record->owner, outputs.count, sizeof *record->entries));
    return STATUS_OK;
}

status manifest_create(pool *owner, const process_state *process, manifest *record) {
    const bool is_split = process->spec->split;
    *record = (manifest){.owner = owner, .process = process};
    const char *name = pool_format(owner, "%s.%s", process->outputs.items[0], is_split ? "names" : "concat");
    TRY_ALLOC(name);
    TRY(partial_name(owner, name, &record->hold, &record->folder));
    return manifest_set_outputs(record, is_split ? (text_list){0} : process->outputs);
}

status manifest_check_no_renames(const manifest *record) {
    for (size_t i = 0; i < record->outputs.count; i++)
        TRY(path_check_no_renames(record->outputs.items[i]));
    return STATUS_OK;
}

static int format_of(const manifest *record) {
    return record->process->spec->older ? 1 : MANIFEST_FORMAT;
}

/* The outputs go by their last names, so that the command may be run again from another folder. */
static json_t *describe_command(const manifest *record) {
    const process_state *process = record->process;
    json_t *outputs = json_array();
    for (size_t i = 0; i < record->outputs.count; i++)
        json_array_append_new(outputs, json_name(path_name(record->outputs.items[i])));
    return json_pack("{so sb so}", "options", spec_to_json(process->spec), "in_place",
                     process->settings->in_place, "outputs", outputs);
}

#define ENTRY_FORMAT "{si s[II] s[II] sb sI so so so}"

static json_t *entry_to_json(const manifest_entry *entry) {
    json_t *replaced = json_array();
    for (size_t i = 0; i < entry->how.replaced_set_count; i++)
        json_array_append_new(replaced, json_hex(entry->how.replaced_sets[i]));
    return json_pack(ENTRY_FORMAT, "state", (int)entry->state, "input", (json_int_t)entry->input.size,
                     (json_int_t)entry->input.modified, "output", (json_int_t)entry->output.size,
                     (json_int_t)entry->output.modified, "private", entry->how.private, "shards",
                     (json_int_t)entry->how.shard_count, "run", json_hex(entry->run), "replaced_runs",
                     replaced, "checksum", json_hex(entry->checksum));
}

static status entry_from_json(pool *owner, json_t *stored, manifest_entry *entry) {
    int state, private;
    json_int_t marks[4], shards;
    json_t *run, *replaced, *checksum;
    if (json_unpack(stored, ENTRY_FORMAT, "state", &state, "input", &marks[0], &marks[1], "output", &marks[2],
                    &marks[3], "private", &private, "shards", &shards, "run", &run, "replaced_runs",
                    &replaced, "checksum", &checksum) != 0)
        return fail(STATUS_BAD_INPUT, "its plan.json is damaged");
    *entry = (manifest_entry){(part_state)state,
                              {(uint64_t)marks[0], (uint64_t)marks[1]},
                              {(uint64_t)marks[2], (uint64_t)marks[3]},
                              json_read_hex(run),
                              {.private = private,
                               .shard_count = (uint64_t)shards,
                               .replaced_set_count = json_array_size(replaced)},
                              json_read_hex(checksum)};
    TRY_ALLOC(entry->how.replaced_sets = pool_alloc(owner, json_array_size(replaced), sizeof(uint64_t)));
    for (size_t i = 0; i < json_array_size(replaced); i++)
        entry->how.replaced_sets[i] = json_read_hex(json_array_get(replaced, i));
    return STATUS_OK;
}

status manifest_store(const manifest *record) {
    SCOPED_POOL(scope);
    const process_state *process = record->process;
    json_t *entries = json_array();
    for (size_t i = 0; i < record->outputs.count; i++)
        json_array_append_new(entries, entry_to_json(&record->entries[i]));
    json_auto_t *stored =
        json_pack("{si so so sb sb so}", "manifest_format", format_of(record), "command",
                  describe_command(record), "inputs", json_hex(record->inputs_digest), "renaming",
                  record->renaming, "replaces", record->replaces, "parts", entries);
    const char *text;
    TRY(json_add_checksum(stored));
    TRY(json_to_text(&scope, stored, JSON_COMPACT, &text));
    return partial_write_plan(&record->folder, text, !process->settings->no_sync);
}

/* Its groups, and so its outputs, are known only once the inputs are read. */
static status recall_outputs(manifest *record, const json_t *stored) {
    const json_t *names = json_object_get(json_object_get(stored, "command"), "outputs");
    const char *beside = record->folder.output;
    text_list outputs = {0};
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        TRY(text_list_add(record->owner, &outputs,
                          pool_format(record->owner, "%.*s%s", (int)(path_name(beside) - beside), beside,
                                      name ? path_name(name) : "")));
    }
    return manifest_set_outputs(record, outputs);
}

status manifest_load(manifest *record) {
    SCOPED_POOL(scope);
    const char *text;
    TRY(partial_read_plan(&scope, &record->folder, &text));
    if (!text)
        return STATUS_OK;
    json_auto_t *stored = json_loads(text, 0, NULL);
    record->renaming = json_is_true(json_object_get(stored, "renaming"));
    if (json_integer_value(json_object_get(stored, "manifest_format")) > MANIFEST_FORMAT)
        return fail(STATUS_BAD_INPUT, "a newer rowsort wrote it");
    bool intact;
    TRY(json_take_checksum(stored, &intact));
    record->renaming &= intact;
    if (!intact)
        return fail(STATUS_BAD_INPUT, "its plan.json is damaged");
    if (record->process->spec->split)
        TRY(recall_outputs(record, stored));
    json_auto_t *command = describe_command(record);
    if (!json_equal(command, json_object_get(stored, "command")) ||
        json_integer_value(json_object_get(stored, "manifest_format")) != format_of(record))
        return fail(STATUS_BAD_INPUT, "it is from a run with other files or options");
    for (size_t i = 0; i < record->outputs.count; i++)
        TRY(entry_from_json(record->owner, json_array_get(json_object_get(stored, "parts"), i),
                            &record->entries[i]));
    record->inputs_digest = json_read_hex(json_object_get(stored, "inputs"));
    record->replaces = json_is_true(json_object_get(stored, "replaces"));
    return STATUS_OK;
}

typedef struct part_folder {
    pool scope;
    folder_hold hold;
    partial work;
    const manifest_entry *entry;
    bool waits; /* the output is still in this folder */
} part_folder;

/* The output must still be the one that was finished, and the rename must lose nothing. */
static status check_part(const manifest *record, part_folder *part) {
    const job_settings *settings = record->process->settings;
    const partial *work = &part->work;
    struct stat named;
    bool same;
    TRY(path_lstat(work->output, &named));
    TRY(file_has_mark(part->waits ? work->unfinished : work->output, part->entry->output, &same));
    if (!same && !(settings->force && named.st_mode && record->renaming && !part->waits))
        return fail(STATUS_BAD_INPUT, "the finished output for %s is missing or has changed; put it back%s",
                    work->output,
                    part->waits || !named.st_mode ? "" : ", or add --force if that file is the output");
    if (!part->waits || settings->force)
        return STATUS_OK;
    TRY(file_has_mark(work->output, part->entry->input, &same));
    if (settings->in_place && !same)
        return fail(STATUS_BAD_INPUT, "%s has changed since it was sorted; add --force to replace it even so",
                    work->output);
    if (!record->replaces && named.st_mode)
        return fail(STATUS_BAD_INPUT, "%s appeared during the run; add --force to replace it", work->output);
    return STATUS_OK;
}

/* Once some outputs have their names, the others may be the only copy of some records. */
static status protect_part(const manifest *record, part_folder *part) {
    if (!part->waits)
        return STATUS_OK;
    raw_file marker;
    TRY(partial_take(&part->work, part->entry->how.private));
    TRY(check_part(record, part));
    TRY(raw_open(&part->scope, part->work.renaming, O_WRONLY | O_CREAT, &marker));
    return record->process->settings->no_sync ? STATUS_OK : sync_path(part->work.folder);
}

static status rename_part(const manifest *record, part_folder *part) {
    const job_settings *settings = record->process->settings;
    commit how = part->entry->how;
    how.replace = record->replaces || settings->force;
    how.sync = !settings->no_sync;
    if (!part->waits)
        return STATUS_OK;
    TRY(partial_take(&part->work, how.private));
    if (how.shard_count > 0)
        TRY(partial_recall_shards(&part->work, part->entry->run));
    TRY(partial_pin_output(&part->scope, &part->work));
    return partial_commit(&part->work, &how);
}

/* Only once all have their names, since until then the folder is what keeps other runs from each. */
static status release_part(const manifest *record, part_folder *part) {
    (void)record;
    bool has_folder; /* one that is settled may have got its name in an earlier attempt */
    TRY(path_exists(part->entry->state == PART_WHOLE ? part->work.folder : part->work.renaming, &has_folder));
    if (!has_folder)
        return STATUS_OK;
    TRY(partial_take(&part->work, part->entry->how.private));
    partial_finish(&part->work, false);
    return STATUS_OK;
}

typedef status (*part_action)(const manifest *record, part_folder *part);

static status visit_part(const manifest *record, size_t number, part_action action, part_folder *part) {
    TRY(partial_name(&part->scope, record->outputs.items[number], &part->hold, &part->work));
    part->work.finishes_renames = record->renaming;
    TRY(path_exists(part->work.unfinished, &part->waits));
    return action(record, part);
}

static status for_whole_parts(const manifest *record, part_action action) {
    for (size_t i = 0; i < record->outputs.count; i++) {
        part_folder part = {.entry = &record->entries[i]};
        const status outcome = part.entry->state == PART_WHOLE || action == release_part
                                   ? visit_part(record, i, action, &part)
                                   : STATUS_OK;
        pool_free(&part.scope);
        folder_hold_release(&part.hold);
        TRY(outcome);
    }
    return STATUS_OK;
}

static status rename_all(const manifest *record) {
    TRY(for_whole_parts(record, protect_part));
    TRY(for_whole_parts(record, rename_part));
    return for_whole_parts(record, release_part);
}

status manifest_begin_renames(manifest *record) {
    TRY(for_whole_parts(record, check_part));
    record->renaming = true;
    TRY(manifest_store(record));
    return rename_all(record);
}

status manifest_finish_renames(const manifest *record) {
    TRY(for_whole_parts(record, check_part));
    return rename_all(record);
}
