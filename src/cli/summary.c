/* The report in a line or two. */
#include "cli/report.h"

static uint64_t count_of(const json_t *object, const char *name) {
    return (uint64_t)json_integer_value(json_object_get(object, name));
}

/* Such as "4 ranks sharing 1 GPU (NVIDIA H100, warp kernel)". GPUs are told apart by UUID, since
 * every rank may see its own as device 0. */
static const char *describe_devices(pool *scope, const json_t *ranks) {
    json_auto_t *gpus = json_object();
    const json_t *rank, *gpu_rank = NULL, *cpu_rank = NULL;
    size_t r, on_gpus = 0;
    json_array_foreach(ranks, r, rank) {
        const char *uuid = json_text(json_object_get(rank, "gpu"), "uuid");
        const json_t **example = *uuid ? &gpu_rank : &cpu_rank;
        if (!*example || !*json_text(*example, "method"))
            *example = rank;
        if (*uuid)
            json_object_set_new(gpus, uuid, json_null());
        on_gpus += *uuid != '\0';
    }
    const size_t gpu_count = json_object_size(gpus), on_cpus = json_array_size(ranks) - on_gpus;
    const char *gpu_method = json_text(gpu_rank, "method"), *cpu_method = json_text(cpu_rank, "method");
    const char *gpu_part =
        !gpu_rank ? ""
                  : pool_format(scope, "%zu rank%s %s %zu GPU%s (%s%s%s%s)", on_gpus, plural(on_gpus),
                                on_gpus > gpu_count ? "sharing" : "on", gpu_count, plural(gpu_count),
                                json_text(json_object_get(gpu_rank, "gpu"), "name"), *gpu_method ? ", " : "",
                                gpu_method, *gpu_method ? " kernel" : "");
    const uint64_t threads = count_of(cpu_rank, "threads");
    const char *cpu_part = !cpu_rank
                               ? ""
                               : pool_format(scope, "%zu rank%s on the CPU (%d thread%s%s%s%s)", on_cpus,
                                             plural(on_cpus), (int)threads, plural(threads),
                                             on_cpus > 1 ? " each" : "", *cpu_method ? ", " : "", cpu_method);
    return gpu_part && cpu_part
               ? pool_format(scope, "%s%s%s", gpu_part, gpu_rank && cpu_rank ? " and " : "", cpu_part)
               : NULL;
}

static void warn_of_unusable_gpu(const command_options *options, const json_t *ranks) {
    size_t r;
    const json_t *rank;
    json_array_foreach(ranks, r, rank) {
        if (strcmp(options->device, "auto") == 0 && *json_text(rank, "gpu_problem")) {
            say("warning: rank %zu has a GPU, but used the CPU: %s", r, json_text(rank, "gpu_problem"));
            return;
        }
    }
}

void print_summary(const command_options *options, const json_t *report) {
    SCOPED_POOL(scope);
    const json_t *file, *ranks = json_object_get(report, "ranks");
    size_t i, finished = 0, skipped = 0, failed = 0;
    json_array_foreach(json_object_get(report, "files"), i, file) {
        const uint64_t outcome = count_of(file, "status"), resumed = count_of(file, "resumed_units");
        skipped += json_is_true(json_object_get(file, "skipped"));
        finished += outcome == STATUS_OK && json_is_false(json_object_get(file, "skipped"));
        failed += outcome != STATUS_OK && outcome != STATUS_STOPPED;
        if (resumed && outcome == STATUS_OK)
            remark("resumed %s with %.0f%% already done", json_text(file, "output"),
                   100.0 * (double)resumed / (double)count_of(file, "units"));
    }
    if (skipped)
        remark("skipped %zu file%s already sorted", skipped, plural(skipped));
    if (failed && options->inputs.count > 1)
        say("%zu of %zu files failed", failed, options->inputs.count);
    const char *so_far =
        pool_format(&scope, " with %zu of %zu files done", finished + skipped, options->inputs.count);
    if (count_of(report, "status") == STATUS_STOPPED)
        say("stopped by a signal%s%s", options->inputs.count > 1 && so_far ? so_far : "",
            options->verb == COMMAND_SORT ? "; run again with --resume to continue" : "");
    const char *devices = describe_devices(&scope, ranks);
    if (!finished || !devices)
        return;
    warn_of_unusable_gpu(options, ranks);
    const char *verb = options->verb == COMMAND_GENERATE ? "generated"
                       : options->verb == COMMAND_VERIFY ? "verified"
                       : options->verify                 ? "sorted and verified"
                                                       : "sorted";
    const char *files =
        options->inputs.count > 1 ? pool_format(&scope, " of %zu file%s", finished, plural(finished)) : "";
    const uint64_t rows = count_of(report, "rows");
    const double bytes = (double)count_of(report, "bytes"),
                 seconds = json_number_value(json_object_get(report, "seconds"));
    remark("%s %s row%s%s, %s, in %.2f s (%s/s) with %s; slowest stage: %s", verb, format_count(rows).text,
           plural(rows), files ? files : "", format_bytes(bytes).text, seconds,
           format_bytes(bytes / seconds).text, devices, json_text(report, "limiting_stage"));
}

void print_ranks(const json_t *report) {
    size_t r;
    const json_t *rank;
    json_array_foreach(json_object_get(report, "ranks"), r, rank) {
        const json_t *gpu = json_object_get(rank, "gpu");
        const uint64_t threads = count_of(rank, "threads");
        printf("rank %zu on %s: %d thread%s, %s of memory, ", r, json_text(rank, "host"), (int)threads,
               plural(threads), format_option_size(count_of(rank, "memory_budget_bytes")).text);
        if (json_is_null(gpu))
            printf("CPU");
        else
            printf("GPU %d (%s, %s)", (int)count_of(gpu, "index"), json_text(gpu, "name"),
                   json_text(gpu, "uuid"));
        if (*json_text(rank, "cuda_visible_device"))
            printf(", entry %s of CUDA_VISIBLE_DEVICES", json_text(rank, "cuda_visible_device"));
        putchar('\n');
    }
}
