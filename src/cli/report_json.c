/* The file that --report writes. */
#include "cli/report.h"
#include "hdf5/h5.h"

enum { REPORT_SCHEMA = 2 };

static void set_count(json_t *object, const char *name, uint64_t value) {
    json_object_set_new(object, name, json_integer((json_int_t)value));
}

static void set_text(json_t *object, const char *name, const char *text) {
    json_object_set_new(object, name, json_name(text));
}

static void set_flag(json_t *object, const char *name, bool value) {
    json_object_set_new(object, name, json_boolean(value));
}

static json_t *describe_passes(const pass_totals *passes) {
    json_t *list = json_array();
    for (size_t p = 0; p < passes->time_count; p++)
        json_array_append_new(
            list, json_pack("{ss sf}", "name", passes->times[p].name, "seconds", passes->times[p].seconds));
    return list;
}

static json_t *describe_file(const file_result *file) {
    json_t *object = json_object();
    set_text(object, "input", file->input);
    set_text(object, "output", file->output);
    set_count(object, "status", file->outcome);
    set_text(object, "message", file->message);
    set_flag(object, "skipped", file->skipped);
    set_count(object, "rows", file->rows);
    set_count(object, "elements", file->elements);
    set_count(object, "bytes", file->bytes);
    set_text(object, "route", file->route);
    set_flag(object, "used_scratch", file->used_scratch);
    set_text(object, "waited_in", waiting_place_name(file->passes.waited_in));
    set_count(object, "units", file->units);
    set_count(object, "resumed_units", file->resumed_units);
    set_count(object, "exchanged_bytes", file->passes.exchanged_bytes);
    set_count(object, "spilled_bytes", file->passes.spilled_bytes);
    json_object_set_new(object, "passes", describe_passes(&file->passes));
    json_object_set_new(object, "warnings", json_names(&file->warnings));
    json_object_set_new(object, "seconds", json_real(file->seconds));
    return object;
}

static json_t *describe_gpu(const gpu_facts *gpu) {
    return json_pack("{si so ss}", "index", gpu->index, "name", json_name(gpu->name), "uuid", gpu->uuid);
}

static json_t *describe_rank(const rank_result *rank) {
    const uint64_t *counters = rank->counters;
    json_t *object = json_object(), *stages = json_object();
    set_count(object, "rank", (uint64_t)rank->rank);
    set_text(object, "host", rank->host);
    set_count(object, "local_rank", (uint64_t)rank->local_rank);
    set_text(object, "device", rank_has_gpu(rank) ? "gpu" : "cpu");
    json_object_set_new(object, "gpu", rank_has_gpu(rank) ? describe_gpu(&rank->gpu) : json_null());
    set_text(object, "gpu_problem", rank_gpu_problem(rank));
    set_text(object, "cuda_visible_device", *rank->visible_device ? rank->visible_device : NULL);
    set_text(object, "method", *rank->method ? rank->method : NULL);
    set_count(object, "threads", (uint64_t)rank->threads);
    set_count(object, "workers", counters[COUNTER_BUSY_THREADS]);
    set_count(object, "helpers", counters[COUNTER_HELPERS]);
    set_count(object, "memory_budget_bytes", rank->memory_budget);
    set_count(object, "peak_memory_bytes", rank->peak_memory);
    set_count(object, "mapped_bytes", rank->mapped_bytes);
    set_count(object, "bytes_read", rank->traffic[TRAFFIC_READ]);
    set_count(object, "bytes_written", rank->traffic[TRAFFIC_WRITTEN]);
    set_count(object, "small_files", counters[COUNTER_SMALL_FILES]);
    set_count(object, "batches", counters[COUNTER_CPU_BATCHES] + counters[COUNTER_GPU_BATCHES]);
    set_count(object, "gpu_batches", counters[COUNTER_GPU_BATCHES]);
    for (stage s = 0; s < STAGE_COUNT; s++)
        json_object_set_new(stages, stage_name(s), json_real(rank->stage_seconds[s]));
    json_object_set_new(object, "stage_seconds", stages);
    return object;
}

static json_t *describe_generation(const generate_spec *generate) {
    json_t *object = json_object();
    set_count(object, "rows", generate->rows);
    set_count(object, "cols", generate->cols);
    set_text(object, "type", generate->type);
    set_count(object, "fields", generate->fields);
    json_object_set_new(object, "seed", json_hex(generate->seed));
    set_text(object, "distribution", generate->distribution);
    return object;
}

static json_t *describe_options(const command_options *options) {
    const job_settings *settings = &options->settings;
    json_t *object = options->verb == COMMAND_GENERATE ? describe_generation(&options->generate)
                                                       : spec_to_json(&options->spec);
    set_text(object, "device", settings->device);
    set_flag(object, "in_place", settings->in_place);
    set_flag(object, "force", settings->force);
    set_flag(object, "sync", !settings->no_sync);
    set_flag(object, "verify", settings->verify);
    set_flag(object, "resume", settings->resume);
    return object;
}

static json_t *describe_versions(void) {
    json_t *object = json_object();
    set_text(object, "rowsort", rowsort_version());
    set_text(object, "cuda", ROWSORT_HAS_CUDA ? gpu_toolkit_version() : NULL);
    set_text(object, "mpi", mpi_version());
    set_text(object, "hdf5", h5_version());
    return object;
}

static json_t *describe_run(const command_report *report) {
    json_t *object = json_object(), *files = json_array(), *ranks = json_array();
    set_count(object, "schema", REPORT_SCHEMA);
    set_text(object, "command", command_name(report->options->verb));
    set_count(object, "status", report->outcome);
    json_object_set_new(object, "versions", describe_versions());
    json_object_set_new(object, "options", describe_options(report->options));
    json_object_set_new(object, "seconds", json_real(report->seconds));
    set_count(object, "rows", report->rows);
    set_count(object, "elements", report->elements);
    set_count(object, "bytes", report->bytes);
    set_text(object, "limiting_stage", stage_name(report->limiting_stage));
    set_count(object, "nodes", (uint64_t)report->world->nodes);
    set_flag(object, "mpi_io", report->ranks[0].counters[COUNTER_MPI_IO_FILES] > 0);
    json_object_set_new(object, "serial_seconds",
                        json_real(1e-6 * (double)report->ranks[0].counters[COUNTER_ALONE_MICROSECONDS]));
    for (size_t i = 0; i < report->files.count; i++)
        json_array_append_new(files, describe_file(&report->files.items[i]));
    for (int r = 0; r < report->world->size; r++)
        json_array_append_new(ranks, describe_rank(&report->ranks[r]));
    json_object_set_new(object, "files", files);
    json_object_set_new(object, "ranks", ranks);
    return object;
}

status write_report(const command_report *report, const char *path) {
    SCOPED_POOL(scope);
    json_auto_t *object = describe_run(report);
    const char *text;
    TRY(json_to_text(&scope, object, JSON_INDENT(2) | JSON_REAL_PRECISION(6), &text));
    FILE *file = fopen(path, "we");
    if (!file)
        return fail_errno(STATUS_FAILED, "write the report", path);
    const bool written = fprintf(file, "%s\n", text) > 0;
    if (fclose(file) != 0 || !written)
        return fail_errno(STATUS_FAILED, "write the report", path);
    return STATUS_OK;
}
