#include "cli/outputs.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "hdf5/outside.h"
#include "runtime/crash.h"

static bool ends_in_slash(const char *path) {
    return !*path_name(path);
}

static const char *name_output(const command_options *options, const char *input_path, bool into_folder) {
    char real[PATH_MAX];
    if (options->run.in_place) {
        struct stat facts;
        const bool is_link = lstat(input_path, &facts) == 0 && S_ISLNK(facts.st_mode);
        return is_link && realpath(input_path, real) ? pool_format(options->owner, "%s", real) : input_path;
    }
    if (!into_folder)
        return options->run.output;
    return pool_format(options->owner, "%s%s%s", options->run.output,
                       ends_in_slash(options->run.output) ? "" : "/", path_name(input_path));
}

status outputs_name(const command_options *options, text_list *outputs) {
    struct stat facts;
    const bool into_folder =
        options->run.output && (ends_in_slash(options->run.output) ||
                                (stat(options->run.output, &facts) == 0 && S_ISDIR(facts.st_mode)));
    *outputs = (text_list){0};
    if (options->verb == COMMAND_GENERATE)
        return into_folder ? fail(STATUS_BAD_INPUT, "-o %s is a folder; generate needs a file's name",
                                  options->run.output)
                           : text_list_add(options->owner, outputs, options->run.output);
    if (options->run.output && !into_folder && options->run.inputs.count > 1)
        return fail(STATUS_BAD_INPUT, "several inputs need a folder for their outputs, as in -o %s/",
                    options->run.output);
    for (size_t i = 0; i < options->run.inputs.count; i++)
        TRY(text_list_add(options->owner, outputs,
                          name_output(options, options->run.inputs.items[i], into_folder)));
    return STATUS_OK;
}

/* A name that is the same for the same thing, and the path that it stands for. */
typedef struct identity {
    const char *key, *path;
} identity;

static int compare_identities(const void *a, const void *b) {
    return strcmp(((const identity *)a)->key, ((const identity *)b)->key);
}

/* A file that exists, under any of its names; else "". */
static const char *file_key(pool *scope, const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return "";
    return pool_format(scope, "%ju:%ju", (uintmax_t)facts.st_dev, (uintmax_t)facts.st_ino);
}

/* A name in a folder, whether or not either exists yet. */
static const char *entry_key(pool *scope, const char *path) {
    const char *folder = path_folder(scope, path), *key = folder ? file_key(scope, folder) : NULL;
    return key ? pool_format(scope, "%s/%s", *key ? key : folder, path_name(path)) : NULL;
}

static status sort_identities(pool *scope, const text_list *paths,
                              const char *(*key_of)(pool *, const char *), const text_list *shown,
                              identity **sorted) {
    TRY_ALLOC(*sorted = pool_alloc(scope, paths->count, sizeof **sorted));
    for (size_t i = 0; i < paths->count; i++) {
        (*sorted)[i].path = shown->items[i];
        TRY_ALLOC((*sorted)[i].key = key_of(scope, paths->items[i]));
    }
    qsort(*sorted, paths->count, sizeof **sorted, compare_identities);
    return STATUS_OK;
}

static const identity *find(const identity *sorted, size_t count, const char *key) {
    return *key ? bsearch(&(identity){key, NULL}, sorted, count, sizeof *sorted, compare_identities) : NULL;
}

/* Starting afresh empties OUTPUT.partial, so no input may lie there. */
static status check_outside_partials(pool *scope, const char *input_path, const identity *outputs,
                                     size_t count) {
    char real[PATH_MAX];
    if (!realpath(input_path, real))
        return STATUS_OK;
    for (char *suffix = real; (suffix = strstr(suffix, ".partial/")); *suffix++ = '.') {
        *suffix = '\0';
        const char *key = entry_key(scope, real);
        TRY_ALLOC(key);
        if (find(outputs, count, key))
            return fail(STATUS_BAD_INPUT, "the input %s lies in the work folder of the output %s; move it",
                        input_path, real);
    }
    return STATUS_OK;
}

static status check_collisions(const command_options *options, const text_list *outputs) {
    SCOPED_POOL(scope);
    const text_list *inputs = &options->run.inputs;
    identity *by_file, *by_output;
    TRY(sort_identities(&scope, inputs, file_key, inputs, &by_file));
    TRY(sort_identities(&scope, outputs, entry_key, inputs->count ? inputs : outputs, &by_output));
    for (size_t i = 0; i < inputs->count; i++) {
        if (i > 0 && strcmp(by_output[i - 1].key, by_output[i].key) == 0)
            return fail(STATUS_BAD_INPUT, "the inputs %s and %s would have the same output",
                        by_output[i - 1].path, by_output[i].path);
        const char *key = file_key(&scope, outputs->items[i]);
        TRY_ALLOC(key);
        const identity *same = options->run.in_place ? NULL : find(by_file, inputs->count, key);
        if (same)
            return fail(STATUS_BAD_INPUT,
                        "the output %s is the input %s; --in-place replaces an input safely",
                        outputs->items[i], same->path);
        TRY(check_outside_partials(&scope, inputs->items[i], by_output, outputs->count));
    }
    const char *report = options->run.report ? entry_key(&scope, options->run.report) : "";
    TRY_ALLOC(report);
    if (find(by_output, outputs->count, report))
        return fail(STATUS_BAD_INPUT, "--report %s is also an output", options->run.report);
    return STATUS_OK;
}

typedef struct replaced_files {
    pool *scope;
    const char *input_path;
    identity *files;
    size_t count;
} replaced_files;

static status check_not_replaced(void *context, const outside_use *use) {
    const replaced_files *replaced = context;
    char path[PATH_MAX];
    if (strcmp(use->file, ".") == 0 || !outside_find(replaced->input_path, use->file, path))
        return STATUS_OK;
    const char *key = file_key(replaced->scope, path);
    TRY_ALLOC(key);
    const identity *same = find(replaced->files, replaced->count, key);
    return same ? fail(STATUS_BAD_INPUT, "%s holds data of %s in %s, so it cannot be replaced", same->path,
                       use->path, replaced->input_path)
                : STATUS_OK;
}

/* A job guards its own input's files against its own output. This guards them against the rest. */
static status check_files_behind(const command_options *options, const text_list *outputs) {
    SCOPED_POOL(scope);
    text_list existing = {0};
    struct stat facts;
    for (size_t i = 0;
         options->run.force && !options->run.in_place && outputs->count > 1 && i < outputs->count; i++)
        if (stat(outputs->items[i], &facts) == 0)
            TRY(text_list_add(&scope, &existing, outputs->items[i]));
    if (options->run.report && stat(options->run.report, &facts) == 0 && S_ISREG(facts.st_mode))
        TRY(text_list_add(&scope, &existing, options->run.report));
    replaced_files replaced = {.scope = &scope, .count = existing.count};
    TRY(sort_identities(&scope, &existing, file_key, &existing, &replaced.files));
    for (size_t i = 0; existing.count > 0 && i < options->run.inputs.count; i++) {
        SCOPED_POOL(opened);
        input file;
        replaced.input_path = options->run.inputs.items[i];
        crash_blame(replaced.input_path);
        /* A bad input is reported in its turn. */
        status outcome = input_open(&opened, replaced.input_path, &file);
        if (outcome == STATUS_BAD_INPUT)
            continue;
        outcome = outcome == STATUS_OK ? outside_visit(&file, check_not_replaced, &replaced) : outcome;
        if (outcome != STATUS_DAMAGED)
            TRY(outcome);
    }
    return STATUS_OK;
}

static status make_folders(const char *path) {
    SCOPED_POOL(scope);
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = pool_format(&scope, "%.*s", (int)(slash - path), path);
        TRY_ALLOC(folder);
        struct stat facts;
        if (stat(folder, &facts) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return fail_errno(status_of_errno(), "create", folder);
    }
    return STATUS_OK;
}

status outputs_check(const command_options *options, const text_list *outputs) {
    TRY(check_collisions(options, outputs));
    TRY(check_files_behind(options, outputs));
    if (!options->run.output)
        return STATUS_OK;
    if (ends_in_slash(options->run.output))
        return options->run.dry_run ? STATUS_OK : make_folders(options->run.output);
    SCOPED_POOL(scope);
    struct stat facts;
    const char *folder = path_folder(&scope, options->run.output);
    TRY_ALLOC(folder);
    if (stat(folder, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "cannot write %s: there is no folder %s", options->run.output, folder);
    return STATUS_OK;
}
