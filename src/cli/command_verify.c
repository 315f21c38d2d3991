/* `rowsort verify`: all ranks check one file after another. */
#include "cli/commands.h"
#include "cli/recorded.h"
#include "job/same_files.h"

/* The input of the nth file, or NULL. One folder stands for the files of the same names in it. */
static status find_input(const command_options *options, pool *owner, size_t n, const char **against) {
    const text_list *given = &options->against, *files = &options->settings.inputs;
    struct stat facts = {0};
    *against = NULL;
    if (given->count == 1)
        TRY(path_stat(given->items[0], &facts));
    if (S_ISDIR(facts.st_mode))
        TRY_ALLOC(*against = pool_format(owner, "%s/%s", given->items[0], path_name(files->items[n])));
    else if (given->count == files->count)
        *against = given->items[n];
    else if (given->count > 0)
        return fail(STATUS_BAD_INPUT, "give --against once for each file, or once with the inputs' folder");
    return STATUS_OK;
}

static status check_usable(const recorded_specs *specs) {
    return specs->unusable
               ? fail(STATUS_BAD_INPUT, "--recorded cannot use its rowsort attribute: %s", specs->unusable)
               : STATUS_OK;
}

static status read_specs(const command_options *options, pool *owner, const char *path, const char *against,
                         recorded_specs *specs) {
    const status outcome = recorded_read(owner, path, against, specs);
    if (!options->recorded) /* the check itself says better what is wrong with the file */
        return outcome == STATUS_FAILED ? outcome : STATUS_OK;
    TRY(outcome);
    TRY(check_usable(specs));
    if (specs->count == 0)
        return fail(STATUS_BAD_INPUT,
                    "no dataset has a rowsort attribute, so --recorded has no options; give "
                    "those of the sort instead");
    return STATUS_OK;
}

static file_job job_for_file(const command_options *options, process_state *process, size_t n) {
    file_job job = job_for_world(process, options->settings.inputs.items[n], NULL);
    job.result.number = n;
    return job;
}

static status advise_recorded(status outcome, const sort_spec *given, const recorded_specs *specs) {
    if (outcome != STATUS_BAD_INPUT || given->keys.count > 0 || specs->count == 0 ||
        specs->items->keys.count == 0)
        return outcome;
    return fail(outcome, "%s; --recorded would take the sort's own options from the file", status_message());
}

/* Whether its outputs are checked together. Without the inputs, each file of a split stands alone. */
static bool is_joined(const command_options *options, const sort_spec *spec) {
    return spec->split ? options->against.count > 0 : spec->concat;
}

/* A file has several attributes if several of its tables were sorted. Each gets a check of its own, but
 * with `leaves_joined` those of --concat get theirs elsewhere. */
static status check_file(const command_options *options, file_job *job, size_t n, bool leaves_joined) {
    SCOPED_POOL(scope);
    recorded_specs specs = {0};
    verify_request request = {.spec = &options->spec};
    TOGETHER(job->resources.ranks, find_input(options, &scope, n, &request.against));
    if (request.against) /* it may have been named by its folder */
        TRY(check_same_files(&job->resources, &(text_list){&request.against, 1}));
    TOGETHER(job->resources.ranks,
             read_specs(options, &job->owner, job->input_path, request.against, &specs));
    request.recorded = specs.items;
    request.recorded_count =
        specs.count == 1 && (options->recorded || specs_are_equal(specs.items, request.spec)) ? 0
                                                                                              : specs.count;
    if (!options->recorded)
        return advise_recorded(job_verify(job, &request), &options->spec, &specs);
    request.checks_recorded = true;
    for (request.spec = specs.items; request.spec < specs.items + specs.count; request.spec++)
        if (!leaves_joined || !is_joined(options, request.spec))
            TRY(job_verify(job, &request));
    return STATUS_OK;
}

/* A single output of --concat is seldom named after an input. */
static status check_namesake(const char *input_path) {
    bool exists;
    TRY(path_exists(input_path, &exists));
    return exists ? STATUS_OK
                  : fail(STATUS_BAD_INPUT,
                         "there is no %s; one output of --concat needs --against once for each input, not "
                         "their folder",
                         input_path);
}

static status check_joined(const command_options *options, file_job *job, const verify_request *request) {
    text_list against = options->against;
    struct stat facts = {0};
    TOGETHER(job->resources.ranks, against.count == 1 ? path_stat(against.items[0], &facts) : STATUS_OK);
    if (S_ISDIR(facts.st_mode))
        against = (text_list){0};
    for (size_t n = 0; S_ISDIR(facts.st_mode) && n < options->settings.inputs.count; n++) {
        const char *path;
        const status found = find_input(options, &job->owner, n, &path);
        TOGETHER(job->resources.ranks,
                 found == STATUS_OK ? text_list_add(&job->owner, &against, path) : found);
    }
    if (S_ISDIR(facts.st_mode) && against.count == 1)
        TOGETHER(job->resources.ranks, check_namesake(against.items[0]));
    TRY(check_same_files(&job->resources, &against));
    return job_verify_joined(job, request, &against);
}

/* The sorts with --concat that the files have been through. */
typedef struct joined_sorts {
    sort_spec *specs;
    size_t count;
    bool *has_other; /* for each file: it also records a sort without --concat */
} joined_sorts;

static status add_joined_sort(pool *owner, joined_sorts *sorts, const sort_spec *spec) {
    for (size_t i = 0; i < sorts->count; i++)
        if (specs_are_equal(&sorts->specs[i], spec))
            return STATUS_OK;
    TRY(POOL_EXTEND(owner, sorts->specs, sorts->count));
    sorts->specs[sorts->count++] = *spec;
    return STATUS_OK;
}

/* What else is wrong with the files or their number, the checks themselves say. */
static status read_new_specs(const command_options *options, size_t n, recorded_specs *specs) {
    const char *against;
    if (find_input(options, options->owner, n, &against) == STATUS_FAILED ||
        recorded_read_new(options->owner, options->settings.inputs.items[n], against, specs) == STATUS_FAILED)
        return STATUS_FAILED;
    return STATUS_OK;
}

static status read_joined_sorts(const command_options *options, size_t n, joined_sorts *sorts) {
    const char *path = options->settings.inputs.items[n];
    recorded_specs specs;
    TRY(read_new_specs(options, n, &specs));
    for (const sort_spec *spec = specs.items; spec && spec < specs.items + specs.count; spec++) {
        sorts->has_other[n] |= !is_joined(options, spec);
        if (is_joined(options, spec))
            TRY(add_joined_sort(options->owner, sorts, spec));
    }
    if (sorts->count == 0)
        return STATUS_OK;
    if (sorts->has_other[n] && options->against.count > 0)
        return fail(STATUS_BAD_INPUT,
                    "%s was sorted both with and without --concat; verify each sort against its own input",
                    path);
    return joined_blame(path, check_usable(&specs));
}

/* The given options come first. The recorded ones tell what else may differ from the inputs. */
static status add_given_sort(const command_options *options, joined_sorts *sorts) {
    TRY(add_joined_sort(options->owner, sorts, &options->spec));
    for (size_t n = 0; n < options->settings.inputs.count; n++) {
        recorded_specs specs;
        TRY(read_new_specs(options, n, &specs));
        for (size_t i = 0; i < specs.count; i++)
            if (is_joined(options, &specs.items[i]))
                TRY(add_joined_sort(options->owner, sorts, &specs.items[i]));
    }
    return STATUS_OK;
}

/* An output whose input lacked a key does not record that sort, so all files are read. But if the first that
 * records anything has no --concat, they are separate files. */
static status find_joined_sorts(const command_options *options, joined_sorts *sorts) {
    const size_t files = options->settings.inputs.count;
    TRY_ALLOC(sorts->has_other = pool_alloc(options->owner, files, sizeof *sorts->has_other));
    if (is_joined(options, &options->spec))
        return add_given_sort(options, sorts);
    for (size_t n = 0; options->recorded && n < files; n++) {
        TRY(read_joined_sorts(options, n, sorts));
        if (sorts->count == 0 && sorts->has_other[n])
            break;
    }
    return STATUS_OK;
}

static status check_joined_sorts(const command_options *options, file_job *job, const joined_sorts *sorts) {
    const size_t given = is_joined(options, &options->spec) ? 1 : 0, checked = given ? given : sorts->count;
    verify_request request = {.recorded = sorts->specs + given,
                              .recorded_count = sorts->count > 1 ? sorts->count - given : 0,
                              .checks_recorded = !given};
    for (request.spec = sorts->specs; request.spec < sorts->specs + checked; request.spec++) {
        job->spec = job->process->spec = request.spec;
        TRY(check_joined(options, job, &request));
    }
    return STATUS_OK;
}

status command_verify(const command_options *options, process_state *process) {
    const rank_group *world = &process->world;
    joined_sorts sorts = {0};
    const char *unused;
    TRY(say_once(world, ranks_agree(world, find_joined_sorts(options, &sorts))));
    const bool joined = sorts.count > 0;
    if (!joined)
        TRY(say_once(world, ranks_agree(world, find_input(options, options->owner, 0, &unused))));
    status worst = STATUS_OK;
    for (size_t n = 0; n < options->settings.inputs.count && worst != STATUS_STOPPED; n++) {
        if (joined && !sorts.has_other[n])
            continue;
        file_job job = job_for_file(options, process, n);
        worst = status_worse(worst, job_finish(&job, check_file(options, &job, n, joined)));
    }
    if (!joined || worst == STATUS_STOPPED)
        return worst;
    file_job job = job_for_file(options, process, 0);
    return status_worse(worst, job_finish(&job, check_joined_sorts(options, &job, &sorts)));
}
