#include "cli/report.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/stage.h"
#include "job/stamp.h"

enum { REPORT_SCHEMA = 1 };

status report_check_path(const command_options *options) {
    SCOPED_POOL(scope);
    const char *path = options->report;
    struct stat facts;
    if (!path)
        return STATUS_OK;
    const bool exists = stat(path, &facts) == 0;
    const char *folder = path_folder(&scope, path);
    TRY_ALLOC(folder);
    if (exists && S_ISDIR(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "--report %s is a folder; name a file", path);
    if (access(exists ? path : folder, W_OK) != 0)
        return fail_errno(STATUS_BAD_INPUT, "write the report", path);
    if (!exists || !S_ISREG(facts.st_mode))
        return STATUS_OK;
    H5_LOCKED;
    bool is_data = H5Fis_hdf5(path) > 0;
    for (size_t i = 0; i < options->inputs.count; i++)
        is_data |= paths_are_one_file(options->inputs.items[i], path);
    return is_data ? fail(STATUS_BAD_INPUT, "--report %s would overwrite a data file; name another", path)
                   : STATUS_OK;
}

/* The entry of CUDA_VISIBLE_DEVICES that this rank takes, or would take with a driver. */
static json_t *cuda_visible_device(int local_rank) {
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    if (!list || !*list)
        return json_null();
    int count = 1;
    for (const char *letter = list; *letter; letter++)
        count += *letter == ',';
    for (int skipped = 0; skipped < local_rank % count; skipped++)
        list += strcspn(list, ",") + 1;
    json_t *entry = json_stringn(list, strcspn(list, ","));
    return entry ? entry : json_null();
}

static json_t *describe_rank(const process_state *process) {
    const rank_group *world = &process->world;
    const bool asked = process->options->verb == COMMAND_SORT && strcmp(process->options->device, "cpu") != 0;
    const gpu_facts *gpu = asked ? gpu_await() : NULL;
    const bool on_gpu = gpu && gpu->usable;
    const char *method = NULL;
    for (int w = 0; !method && w < process->share.threads; w++)
        method = *process->workers[w].method ? process->workers[w].method : NULL;
    json_t *stages = json_object();
    for (stage s = 0; s < STAGE_COUNT; s++)
        json_object_set_new(stages, stage_name(s), json_real(stage_seconds(s)));
    const uint64_t peak = peak_memory_bytes() + process->helper_memory_bytes;
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return json_pack(
        "{si so si ss so so so so si si si sI sI sI sI so sO}", "rank", world->rank, "host", json_name(host),
        "local_rank", world->local_rank, "device", on_gpu ? "gpu" : "cpu", "gpu",
        on_gpu ? json_pack("{si so ss}", "index", gpu->index, "name", json_name(gpu->name), "uuid", gpu->uuid)
               : json_null(),
        "gpu_problem", json_name(gpu && gpu->present && !on_gpu ? gpu->why_not : NULL), "cuda_visible_device",
        cuda_visible_device(world->local_rank), "method", json_name(method), "threads",
        process->share.threads, "workers", (int)process->most_workers, "helpers", (int)process->helpers,
        "memory_budget_bytes", (json_int_t)process->share.memory, "peak_memory_bytes", (json_int_t)peak,
        "small_files", (json_int_t)process->small_files, "batches", (json_int_t)process->batches,
        "stage_seconds", stages, "files", process->files);
}

/* Workers run side by side, so their stages count per worker. With small files, those are nearly all. */
static const char *limiting_stage(const json_t *ranks) {
    stage limit = STAGE_PLAN;
    double longest = 0;
    size_t r;
    const json_t *rank;
    json_array_foreach(ranks, r, rank) {
        const double workers =
            (double)max_u64(1, (uint64_t)json_integer_value(json_object_get(rank, "workers")));
        const stage first_of_workers =
            json_integer_value(json_object_get(rank, "small_files")) > 0 ? STAGE_PLAN : FIRST_WORKER_STAGE;
        for (stage s = 0; s < STAGE_COUNT; s++) {
            const double total =
                json_number_value(json_object_get(json_object_get(rank, "stage_seconds"), stage_name(s)));
            const double seconds = s >= first_of_workers ? total / workers : total;
            limit = seconds > longest ? s : limit;
            longest = seconds > longest ? seconds : longest;
        }
    }
    return stage_name(limit);
}

/* Moves each rank's results into one list, in the order of the inputs. */
static json_t *collect_files(const command_options *options, json_t *ranks) {
    json_auto_t *slots = json_array();
    for (size_t i = 0; i < max_u64(1, options->inputs.count); i++)
        json_array_append_new(slots, json_null());
    size_t r, i;
    json_t *rank, *file, *files = json_array();
    json_array_foreach(ranks, r, rank) {
        json_array_foreach(json_object_get(rank, "files"), i, file) {
            json_array_set(slots, (size_t)json_integer_value(json_object_get(file, "number")), file);
            json_object_del(file, "number");
        }
        json_object_del(rank, "files");
    }
    json_array_foreach(slots, i, file) {
        if (!json_is_null(file))
            json_array_append(files, file);
    }
    return files;
}

static json_int_t total_of(const json_t *files, const char *name) {
    json_int_t total = 0;
    size_t i;
    const json_t *file;
    json_array_foreach(files, i, file) {
        if (json_integer_value(json_object_get(file, "status")) == STATUS_OK)
            total += json_integer_value(json_object_get(file, name));
    }
    return total;
}

static json_t *describe_options(const command_options *options) {
    json_t *all =
        options->verb == COMMAND_GENERATE
            ? json_pack("{sI sI ss sI so ss}", "rows", (json_int_t)options->rows, "cols",
                        (json_int_t)options->cols, "type", options->type, "fields", (json_int_t)options->fields,
                        "seed", json_hex(options->seed), "distribution", options->distribution)
            : stamp_options(options);
    json_auto_t *running =
        json_pack("{ss sb sb sb sb sb}", "device", options->device, "in_place", options->in_place, "force",
                  options->force, "sync", !options->no_sync, "verify", options->verify, "resume", options->resume);
    json_object_update(all, running);
    return all;
}

static json_t *build_report(const process_state *process, const text_list *texts, status outcome) {
    const command_options *options = process->options;
    json_t *ranks = json_array();
    for (size_t r = 0; r < texts->count; r++)
        json_array_append_new(ranks, json_loads(texts->items[r], 0, NULL));
    json_t *files = collect_files(options, ranks);
    return json_pack(
        "{si ss si s{ss so ss ss} so sf sI sI sI ss si sb so so}", "schema", REPORT_SCHEMA, "command",
        command_name(options->verb), "status", (int)outcome, "versions", "rowsort", rowsort_version(), "cuda",
        ROWSORT_HAS_CUDA ? json_name(gpu_toolkit_version()) : json_null(), "mpi", mpi_version(), "hdf5",
        h5_version(), "options", describe_options(options), "seconds", clock_seconds() - process->began, "rows",
        total_of(files, "rows"), "elements", total_of(files, "elements"), "bytes", total_of(files, "bytes"),
        "limiting_stage", limiting_stage(ranks), "nodes", process->world.nodes, "mpi_io",
        process->world.spans_nodes, "files", files, "ranks", ranks);
}

static status write_report(const char *path, const json_t *report) {
    SCOPED_POOL(scope);
    const char *text;
    TRY(json_to_text(&scope, report, JSON_INDENT(2) | JSON_REAL_PRECISION(6), &text));
    FILE *file = fopen(path, "we");
    if (!file)
        return fail_errno(STATUS_FAILED, "write the report", path);
    const bool written = fprintf(file, "%s\n", text) > 0;
    if (fclose(file) != 0 || !written)
        return fail_errno(STATUS_FAILED, "write the report", path);
    return STATUS_OK;
}

static status present(const process_state *process, const text_list *texts, status outcome) {
    const command_options *options = process->options;
    json_auto_t *report = build_report(process, texts, outcome);
    TRY_ALLOC(report);
    TRY(json_check_memory());
    if (options->dry_run) {
        if (outcome == STATUS_OK)
            print_ranks(report);
        return STATUS_OK;
    }
    print_summary(options, report);
    return options->report ? write_report(options->report, report) : STATUS_OK;
}

status report_finish(process_state *process, status outcome) {
    SCOPED_POOL(scope);
    const rank_group *world = &process->world;
    json_auto_t *mine = describe_rank(process);
    const char *text = "";
    text_list texts;
    if (ranks_agree(world, json_to_text(&scope, mine, JSON_COMPACT, &text)) != STATUS_OK)
        return fail(STATUS_FAILED, "out of memory for the summary and the report");
    TRY(ranks_gather(world, &scope, text, &texts));
    ON_ROOT(world, present(process, &texts, outcome));
    return STATUS_OK;
}
