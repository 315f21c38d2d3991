/* Names each input's output, and makes its folder. */
#include "cli/outputs.h"

#include <limits.h>
#include <unistd.h>

#include "formats/node.h"
#include "job/collisions.h"
#include "store/partial.h"

static bool ends_in_slash(const char *path) {
    return !*path_name(path);
}

/* --in-place replaces the file that a symbolic link leads to, and leaves the link. */
static status add_link_target(pool *owner, const char *input_path, text_list *outputs) {
    char real[PATH_MAX] = "";
    struct stat facts;
    TRY(path_lstat(input_path, &facts));
    if (S_ISLNK(facts.st_mode))
        TRY(path_resolve(input_path, real));
    return text_list_add(owner, outputs, *real ? pool_format(owner, "%s", real) : input_path);
}

static status add_output(const command_options *options, const char *input_path, bool into_folder,
                         text_list *outputs) {
    const char *output = options->settings.output;
    if (options->settings.in_place)
        return add_link_target(options->owner, input_path, outputs);
    if (into_folder)
        output = pool_format(options->owner, "%s%s%s", output, ends_in_slash(output) ? "" : "/",
                             path_name(input_path));
    return text_list_add(options->owner, outputs, output);
}

static status check_concat(const sort_spec *spec, bool one_file) {
    const char *reshapes = spec->top                                    ? "--top"
                           : spec->quantiles.count                      ? "--quantiles"
                           : spec->group_by.count && !spec->write_ranks ? "--group-by"
                                                                        : NULL;
    if (!one_file && spec->stack)
        return fail(STATUS_BAD_INPUT, "--stack gives one output for all the inputs; use -o FILE");
    if (!one_file && reshapes)
        return fail(STATUS_BAD_INPUT, "--concat with %s cannot give an output for each input; use -o FILE",
                    reshapes);
    return STATUS_OK;
}

/* The output is always one HDF5 file. */
static status check_container(const char *path) {
    const char *ending = strrchr(path_name(path), '.');
    if (ending &&
        name_is_one_of(ending + 1, "zarr n5 parquet pq arrow feather orc avro csv tsv txt json jsonl xlsx "
                                   "npy npz pkl pickle pt safetensors root fits grib grib2 tif tiff mtx "
                                   "rds sqlite zip tar gz bz2 xz zst"))
        return fail(STATUS_BAD_INPUT,
                    "-o %s: rowsort writes only HDF5, and that name says %s; choose another, such as one "
                    "that ends in .h5",
                    path, ending);
    return STATUS_OK;
}

/* Only the plan knows the outputs. This name stands for them, and gives their work folders theirs. */
static status name_split(const command_options *options, bool into_folder, text_list *outputs) {
    const job_settings *settings = &options->settings;
    if (settings->in_place)
        return fail(STATUS_BAD_INPUT, "--split does not go with --in-place: it writes new files, in -o DIR/");
    if (!into_folder)
        return fail(STATUS_BAD_INPUT, "--split needs a folder for -o, as in -o %s/", settings->output);
    if (settings->inputs.count > 1 && !options->spec.concat)
        return fail(STATUS_BAD_INPUT, "--split takes one input, or several with --concat");
    return add_output(options, "split", true, outputs);
}

status outputs_name(const command_options *options, text_list *outputs) {
    const job_settings *settings = &options->settings;
    struct stat facts = {0};
    if (settings->output)
        TRY(path_stat(settings->output, &facts));
    const bool into_folder = settings->output && (ends_in_slash(settings->output) || S_ISDIR(facts.st_mode));
    *outputs = (text_list){0};
    if (settings->output && !into_folder)
        TRY(check_container(settings->output));
    if (options->verb == COMMAND_GENERATE)
        return into_folder ? fail(STATUS_BAD_INPUT, "-o %s is a folder; generate needs a file's name",
                                  settings->output)
                           : text_list_add(options->owner, outputs, settings->output);
    if (options->spec.split)
        return name_split(options, into_folder, outputs);
    if (options->spec.concat)
        TRY(check_concat(&options->spec, settings->output && !into_folder));
    if (options->spec.concat && settings->output && !into_folder)
        return text_list_add(options->owner, outputs, settings->output);
    if (settings->output && !into_folder && settings->inputs.count > 1)
        return fail(STATUS_BAD_INPUT,
                    "several inputs need a folder for their outputs, as in -o sorted/; or add --concat to "
                    "join them in %s",
                    settings->output);
    for (size_t i = 0; i < settings->inputs.count; i++)
        TRY(add_output(options, settings->inputs.items[i], into_folder, outputs));
    return STATUS_OK;
}

status outputs_check_no_renames(const command_options *options, const text_list *outputs) {
    const job_settings *settings = &options->settings;
    /* Such a job may be the one that finishes them, and checks its own outputs. */
    const bool renames_together = options->verb == COMMAND_SORT &&
                                  (options->spec.concat || options->spec.split) &&
                                  outputs->items[0] != settings->output;
    for (size_t i = 0; !renames_together && i < outputs->count; i++)
        TRY(path_check_no_renames(outputs->items[i]));
    for (size_t i = 0; !settings->in_place && i < settings->inputs.count; i++) {
        SCOPED_POOL(scope);
        text_list real = {0};
        TRY(add_link_target(&scope, settings->inputs.items[i], &real));
        TRY(path_check_no_renames(real.items[0]));
    }
    return STATUS_OK;
}

static status make_folders(pool *owner, const char *path, text_list *made) {
    for (const char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        const char *folder = pool_format(owner, "%.*s", (int)(slash - path), path);
        bool exists;
        TRY_ALLOC(folder);
        TRY(path_exists(folder, &exists));
        if (!exists && mkdir(folder, 0777) == 0)
            TRY(text_list_add(owner, made, folder));
        else if (!exists && errno != EEXIST)
            return fail_errno(status_of_errno(), "create", folder);
    }
    return STATUS_OK;
}

/* Other runs may be about to put their own outputs into a folder of separate ones. */
void outputs_remove_folders(const command_options *options, const text_list *made) {
    for (size_t i = made->count; (options->spec.split || options->spec.concat) && i-- > 0;)
        rmdir(made->items[i]);
}

status outputs_check(const command_options *options, const text_list *outputs, text_list *made) {
    SCOPED_POOL(scope);
    const job_settings *settings = &options->settings;
    const text_list *known = options->spec.split ? &(text_list){0} : outputs;
    TRY(outputs_check_collisions(settings, known));
    TRY(outputs_check_reached_files(settings, known));
    if (!settings->output)
        return STATUS_OK;
    if (ends_in_slash(settings->output)) {
        TRY(settings->dry_run ? STATUS_OK : make_folders(options->owner, settings->output, made));
        /* Two spellings of a folder are known to be one only once it exists. */
        return settings->report ? outputs_check_collisions(settings, known) : STATUS_OK;
    }
    struct stat facts;
    const char *folder = path_folder(&scope, settings->output);
    TRY_ALLOC(folder);
    TRY(path_stat(folder, &facts));
    if (!S_ISDIR(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "cannot write %s: there is no folder %s", settings->output, folder);
    return STATUS_OK;
}
