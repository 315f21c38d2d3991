/* Plans the whole and every output before the long work, so that a refusal comes at once. */
#include <limits.h>

#include "job/collisions.h"
#include "job/parts.h"
#include "job/stamp.h"
#include "plan/split.h"
#include "target/concat_outputs.h"
#include "target/target.h"

static bool input_has_key(const file_job *whole, size_t number) {
    bool any = whole->joined.parts[number].has_key;
    for (size_t m = 0; whole->matches && m < whole->matches->plans.count; m++)
        any |= input_has_key(&whole->matches->jobs[m], number);
    return any;
}

file_job parts_job(parts_run *run, size_t number) {
    const file_job *whole = run->whole;
    const bool is_cut = whole->spec->split;
    file_job job = {
        .process = whole->process,
        .spec = whole->spec,
        .settings = whole->settings,
        .resources = whole->resources,
        .place = &run->place,
        .input_path = is_cut ? whole->input_path : whole->joined.paths.items[number],
        .output_path = run->record.outputs.items[number],
        .part = {whole, number, .private = part_has_records(run, number) && job_is_private(whole)}};
    if (is_cut) {
        job.input = whole->input;
        job.digests = whole->digests;
        job.plan = whole->plan;
        job.plan_digest = whole->plan_digest;
    }
    return job;
}

status parts_end_job(file_job *part, status outcome) {
    if (!part->spec->split)
        joined_blame(part->input_path, outcome);
    KEEPING_MESSAGE;
    pool_free(&part->owner);
    folder_hold_release(part->place);
    return outcome;
}

bool part_has_records(const parts_run *run, size_t number) {
    return run->whole->spec->split || input_has_key(run->whole, number);
}

status parts_take_folder(const parts_run *run, file_job *part) {
    TRY(partial_name(&part->owner, part->output_path, part->place, &part->partial));
    part->partial.finishes_renames = run->record.renaming;
    return partial_take(&part->partial, part->settings->in_place || part->part.private);
}

status parts_plan(parts_run *run, file_job *part, size_t **own) {
    IN_STAGE(STAGE_PLAN);
    output_division *division = &run->sink.division;
    sort_plan *plan = &part->plan;
    TRY(stop_check());
    if (part->spec->split) {
        TRY(division_cut_plan(division, part->part.number, &part->owner, plan));
    } else {
        TRY(job_describe_input(part));
        plan->records->memory = part->resources.memory;
        TRY(targets_add(plan));
    }
    TRY_ALLOC(*own = pool_alloc(&part->owner, division->whole->data_target_count, sizeof **own));
    return division_fit_plan(division, part->part.number, plan, *own);
}

/* An input without the key has no `rowsort` attribute to go by, so its copy gets its time. */
static status check_keyless_output(file_job *job) {
    const job_settings *settings = job->settings;
    struct stat original, copy;
    job->result.skipped = settings->in_place;
    TRY(path_stat(job->input_path, &original));
    TRY(path_lstat(job->output_path, &copy));
    if (settings->in_place || !copy.st_mode)
        return STATUS_OK;
    job->result.skipped = settings->resume &&
                          file_mark_of(&original).modified == file_mark_of(&copy).modified &&
                          (job->process->spec->only || original.st_size == copy.st_size);
    if (job->result.skipped || (settings->force && !S_ISDIR(copy.st_mode)))
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT, "%s exists; add --force to replace it", job->output_path);
}

/* Parts that are alike give the same warnings, and each is said once. The whole of a split says its own. */
static status collect_warnings(parts_run *run, const file_job *job) {
    text_list *said = &run->whole->plan.warnings;
    for (size_t i = 0; i < job->plan.warnings.count; i++) {
        if (!job->spec->split && !text_list_has(said, job->plan.warnings.items[i]))
            say("warning: %s: %s", job->input_path, job->plan.warnings.items[i]);
        TRY(text_list_add_once(&run->whole->owner, said, job->plan.warnings.items[i]));
    }
    return STATUS_OK;
}

static status describe_cut(parts_run *run, file_job *job) {
    TRY(partial_name(&job->owner, job->output_path, job->place, &job->partial));
    TRY(division_cut_plan(&run->sink.division, job->part.number, &job->owner, &job->plan));
    return plan_check_output_name(&job->plan, job->output_path);
}

static status check_part(parts_run *run, file_job *job) {
    const size_t number = job->part.number;
    TOGETHER(run->ranks, stop_check());
    if (job->spec->split) {
        TOGETHER(run->ranks, describe_cut(run, job));
        TRY(job_check_output(job));
    } else if (part_has_records(run, number)) {
        TRY(job_plan_sort(job));
    } else {
        ON_ROOT(run->ranks, check_keyless_output(job));
        ranks_broadcast(run->ranks, &job->result.skipped, sizeof job->result.skipped);
    }
    run->settled[number] = job->result.skipped;
    return ranks_agree(run->ranks, is_root(run->ranks) ? collect_warnings(run, job) : STATUS_OK);
}

static status check_parts(parts_run *run) {
    file_job *whole = run->whole;
    const size_t count = run->record.outputs.count;
    run->settled = pool_alloc(&whole->owner, count, sizeof *run->settled);
    TOGETHER(run->ranks, run->settled ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    bool all_settled = true;
    for (size_t i = 0; run->settled && i < count; i++) {
        file_job job = parts_job(run, i);
        TRY(parts_end_job(&job, check_part(run, &job)));
        all_settled &= run->settled[i];
    }
    whole->result.skipped = all_settled;
    return STATUS_OK;
}

/* An output for each input. */

/* Whether the inputs are the outputs of one earlier run with these options, in the same order. Once
 * they are described, those without the key need no stamp. */
static status find_sorted_in_place(file_job *job, bool are_described) {
    const text_list *paths = &job->settings->inputs;
    uint64_t digest = 0;
    job->result.skipped = job->settings->in_place && job->settings->resume;
    for (size_t i = 0; job->result.skipped && i < paths->count; i++) {
        stamp_findings found;
        if (are_described && !input_has_key(job, i))
            continue;
        TRY(stamp_examine(job, paths->items[i], &found));
        digest = digest ? digest : found.joined_digest;
        job->result.skipped = found.same_options && found.joined_digest == digest &&
                              found.joined_files == paths->count && found.part == i;
    }
    return STATUS_OK;
}

static status describe_whole(parts_run *run) {
    IN_STAGE(STAGE_PLAN);
    file_job *job = run->whole;
    TRY(partial_name(&job->owner, run->work_name, job->place, &job->partial));
    TRY(job_describe_joined(job, job->spec, false, &job->settings->inputs));
    if (!job->matches)
        job->plan_digest = job->spec->older ? 0 : plan_digest(&job->plan);
    return is_root(run->ranks) ? input_digest(&job->input, &job->digests) : STATUS_OK;
}

static status check_inputs_parts(parts_run *run) {
    file_job *whole = run->whole;
    /* The options may not fit their own result, whose axis has become `rank`. */
    ON_ROOT(run->ranks, find_sorted_in_place(whole, false));
    ranks_broadcast(run->ranks, &whole->result.skipped, sizeof whole->result.skipped);
    if (whole->result.skipped)
        return STATUS_OK;
    TOGETHER(run->ranks, describe_whole(run));
    /* Each output depends on the content of every input. */
    whole->joined.digest += whole->digests.sources + whole->digests.sample;
    ranks_broadcast(run->ranks, &whole->joined.digest, sizeof whole->joined.digest);
    ON_ROOT(run->ranks, find_sorted_in_place(whole, true));
    ranks_broadcast(run->ranks, &whole->result.skipped, sizeof whole->result.skipped);
    whole->plan.warnings = (text_list){0};
    if (!whole->result.skipped)
        TRY(check_parts(run));
    if (whole->result.skipped)
        return STATUS_OK;
    const text_list said = whole->plan.warnings;
    whole->plan.warnings = (text_list){0};
    TOGETHER(run->ranks, concat_cut_at_inputs(&whole->plan));
    const status outcome = job_complete_plan(whole);
    whole->plan.warnings = said;
    whole->said_warnings = said.count;
    run->sink.division = division_begin(&whole->plan);
    return outcome;
}

/* A split. */

static const char *name_output(file_job *whole, const char *name) {
    const char *first = path_name(whole->settings->inputs.items[0]), *ending = strrchr(first, '.');
    const char *stem = whole->process->outputs.items[0];
    return name ? pool_format(&whole->owner, "%.*s%s%s", (int)(path_name(stem) - stem), stem, name,
                              ending && ending > first ? ending : "")
                : NULL;
}

static status name_outputs(parts_run *run) {
    const text_list *names = &run->whole->plan.cuts.names;
    text_list outputs = {0};
    for (size_t i = 0; i < names->count; i++) {
        TRY(text_list_add(&run->whole->owner, &outputs, name_output(run->whole, names->items[i])));
        const char *path = outputs.items[i], *name = path_name(path);
        if (strlen(name) + strlen(".partial") > NAME_MAX)
            return fail(STATUS_BAD_INPUT, "--split: %.40s... is too long for a file's name", name);
        if (!name[strspn(name, ".")] || strcmp(path, run->work_name) == 0 ||
            strcmp(path, run->record.folder.output) == 0)
            return fail(STATUS_BAD_INPUT,
                        "--split cannot name a file \"%s\"; give the input an extension, such as .h5", name);
    }
    return manifest_set_outputs(&run->record, outputs);
}

/* Whoever reads part-* would get the records of a larger, earlier split too. */
static status check_no_more_parts(file_job *whole) {
    const table_cuts *cuts = &whole->plan.cuts;
    const char *next = name_output(whole, split_numbered_name(&whole->owner, cuts->count));
    bool exists = false;
    TRY_ALLOC(next);
    if (split_is_even(whole->spec->split))
        TRY(path_exists(next, &exists));
    return exists ? fail(STATUS_BAD_INPUT,
                         "%s is from a split into more files, and would be left among the new ones; remove "
                         "those first",
                         next)
                  : STATUS_OK;
}

/* A val.h5 that outlives its split would overlap the train.h5 of the next. */
static status check_replaces_all(parts_run *run) {
    SCOPED_POOL(scope);
    const text_list *outputs = &run->record.outputs;
    const char *folder = path_folder(&scope, outputs->items[0]),
               *ending = strrchr(path_name(outputs->items[0]), '.');
    json_auto_t *own = json_object(); /* a set of names */
    uint64_t replaced = 0, found;
    text_list names = {0};
    TRY_ALLOC(folder);
    for (size_t i = 0; i < outputs->count; i++) {
        if (json_object_set_new_nocheck(own, path_name(outputs->items[i]), json_true()) != 0)
            return fail(STATUS_FAILED, "out of memory");
        TRY(replaced ? STATUS_OK : stamp_find_split(outputs->items[i], &replaced));
    }
    TRY(replaced ? folder_list(&scope, folder, &names) : STATUS_OK);
    text_list_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        const char *its_ending = strrchr(names.items[i], '.');
        if (json_object_get(own, names.items[i]) ||
            (ending && (!its_ending || strcmp(ending, its_ending) != 0)))
            continue;
        const char *path = pool_format(&scope, "%s/%s", folder, names.items[i]);
        TRY_ALLOC(path);
        TRY(stop_check());
        TRY(stamp_find_split(path, &found));
        if (found == replaced)
            return fail(STATUS_BAD_INPUT,
                        "%s is from the split that this one replaces, and would be left among the new files; "
                        "remove that split's files first",
                        path);
    }
    return STATUS_OK;
}

static status check_names(parts_run *run) {
    const job_settings *settings = run->whole->settings;
    TRY(outputs_check_collisions(settings, &run->record.outputs));
    TRY(outputs_check_reached_files(settings, &run->record.outputs));
    TRY(check_no_more_parts(run->whole));
    TRY(settings->force ? check_replaces_all(run) : STATUS_OK);
    return run->record.renaming ? STATUS_OK : manifest_check_no_renames(&run->record);
}

static status check_split(parts_run *run) {
    file_job *whole = run->whole;
    const char *shown = whole->output_path;
    whole->output_path = run->work_name;
    const status planned = job_plan_sort(whole);
    whole->output_path = shown;
    TRY(planned);
    run->sink.division = division_begin(&whole->plan);
    TOGETHER(run->ranks, name_outputs(run));
    ON_ROOT(run->ranks, check_names(run));
    return check_parts(run);
}

status parts_check(parts_run *run) {
    return run->whole->spec->split ? check_split(run) : check_inputs_parts(run);
}
