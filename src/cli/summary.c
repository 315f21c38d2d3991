/* The report in a line or two. */
#include "cli/report.h"
#include "runtime/progress.h"

/* GPUs are told apart by UUID, since every rank may see its own as device 0. */
static size_t count_gpus(const command_report *report) {
    size_t gpus = 0;
    for (int r = 0; r < report->world->size; r++) {
        bool is_new = rank_has_gpu(&report->ranks[r]);
        for (int earlier = r - 1; is_new && earlier >= 0; earlier--)
            is_new = strcmp(report->ranks[earlier].gpu.uuid, report->ranks[r].gpu.uuid) != 0;
        gpus += is_new;
    }
    return gpus;
}

/* The ranks that have a GPU, or those that have none. */
typedef struct rank_share {
    size_t count;
    const rank_result *example;
    uint64_t cpu_batches, gpu_batches;
} rank_share;

static rank_share find_ranks(const command_report *report, bool with_gpu) {
    rank_share share = {0};
    for (const rank_result *rank = report->ranks; rank < report->ranks + report->world->size; rank++) {
        if (rank_has_gpu(rank) != with_gpu)
            continue;
        share.count++;
        share.cpu_batches += rank->counters[COUNTER_CPU_BATCHES];
        share.gpu_batches += rank->counters[COUNTER_GPU_BATCHES];
        if (!share.example || !*share.example->method)
            share.example = rank;
    }
    return share;
}

/* Such as "4 ranks sharing 1 GPU (NVIDIA H100, warp kernel)". */
static const char *describe_gpus(pool *scope, const command_report *report, const rank_share *share) {
    const size_t gpus = count_gpus(report);
    const char *method = share->gpu_batches ? share->example->method : "";
    const char *text =
        pool_format(scope, "%zu rank%s %s %zu GPU%s (%s%s%s%s)", share->count, plural(share->count),
                    share->count > gpus ? "sharing" : "on", gpus, plural(gpus), share->example->gpu.name,
                    *method ? ", " : "", method, *method ? " kernel" : "");
    if (!text || share->cpu_batches == 0)
        return text;
    return pool_format(scope, "%s, after %s of %s batches on the CPU", text,
                       format_count(share->cpu_batches).text,
                       format_count(share->cpu_batches + share->gpu_batches).text);
}

static const char *describe_cpus(pool *scope, const rank_share *share) {
    const rank_result *rank = share->example;
    return pool_format(scope, "%zu rank%s on the CPU (%d thread%s%s%s%s)", share->count, plural(share->count),
                       rank->threads, plural((uint64_t)rank->threads), share->count > 1 ? " each" : "",
                       *rank->method ? ", " : "", rank->method);
}

static const char *describe_devices(pool *scope, const command_report *report) {
    const rank_share gpu = find_ranks(report, true), cpu = find_ranks(report, false);
    const char *gpu_part = gpu.example ? describe_gpus(scope, report, &gpu) : "";
    const char *cpu_part = cpu.example ? describe_cpus(scope, &cpu) : "";
    return gpu_part && cpu_part
               ? pool_format(scope, "%s%s%s", gpu_part, gpu.count && cpu.count ? " and " : "", cpu_part)
               : NULL;
}

static void warn_of_unusable_gpu(const command_report *report) {
    for (int r = 0; r < report->world->size; r++) {
        if (rank_gpu_problem(&report->ranks[r])) {
            say("warning: rank %d has a GPU, but used the CPU: %s", r, rank_gpu_problem(&report->ranks[r]));
            return;
        }
    }
}

/* Files may differ in what moves, and the first then stands for all. */
static const char *describe_moves(pool *scope, const command_report *report) {
    const file_result *first = NULL;
    bool alike = true;
    for (const file_result *file = report->files.items; file < report->files.items + report->files.count;
         file++) {
        first = first || !file->outline ? first : file;
        alike &= !file->outline || strcmp(file->outline, first->outline) == 0;
    }
    if (!first || report->options->verb != COMMAND_SORT)
        return "";
    return alike ? pool_format(scope, "; %s", first->outline)
                 : pool_format(scope, "; in %s, %s", first->input, first->outline);
}

/* The slowest place that any file needed. */
static const char *describe_waiting(pool *scope, const command_report *report) {
    waiting_place place = WAITS_NOWHERE;
    for (size_t i = 0; i < report->files.count; i++)
        if (report->files.items[i].passes.waited_in > place)
            place = report->files.items[i].passes.waited_in;
    return place == WAITS_NOWHERE ? "" : pool_format(scope, "; data waited in %s", waiting_place_name(place));
}

void print_summary(const command_report *report) {
    SCOPED_POOL(scope);
    const command_options *options = report->options;
    const size_t inputs = report->joined ? 1 : options->settings.inputs.count;
    size_t finished = 0, skipped = 0, failed = 0;
    for (size_t i = 0; i < report->files.count; i++) {
        const file_result *file = &report->files.items[i];
        skipped += file->skipped;
        finished += file->outcome == STATUS_OK && !file->skipped;
        failed += file->outcome != STATUS_OK && file->outcome != STATUS_STOPPED;
        if (file->resumed_units && file->outcome == STATUS_OK)
            remark("resumed %s with %.0f%% already done", file->output,
                   100.0 * (double)file->resumed_units / (double)file->units);
    }
    if (skipped)
        remark("skipped %zu file%s already sorted", skipped, plural(skipped));
    if (failed && inputs > 1)
        say("%zu of %zu files failed", failed, inputs);
    const char *so_far = pool_format(&scope, " with %zu of %zu files done", finished + skipped, inputs);
    if (report->outcome == STATUS_STOPPED)
        say("stopped by a signal%s%s", inputs > 1 && so_far ? so_far : "",
            options->verb == COMMAND_SORT ? "; run again with --resume to continue" : "");
    const char *devices = describe_devices(&scope, report);
    if (!finished || !devices)
        return;
    warn_of_unusable_gpu(report);
    const char *verb = options->verb == COMMAND_GENERATE ? "generated"
                       : options->verb == COMMAND_VERIFY ? "verified"
                       : options->settings.verify        ? "sorted and verified"
                                                         : "sorted";
    const char *files = inputs > 1 ? pool_format(&scope, " of %zu file%s", finished, plural(finished)) : "";
    /* A table is one row, so its length says more. */
    const char *length = report->rows == 1 && inputs == 1
                             ? pool_format(&scope, " of %s record%s", format_count(report->elements).text,
                                           plural(report->elements))
                             : "";
    const char *moves = describe_moves(&scope, report), *waiting = describe_waiting(&scope, report);
    const double bytes = (double)report->bytes;
    remark("%s %s row%s%s%s, %s, in %.2f s (%s/s) with %s%s%s; slowest stage: %s", verb,
           format_count(report->rows).text, plural(report->rows), length ? length : "", files ? files : "",
           format_bytes(bytes).text, report->seconds, format_bytes(bytes / report->seconds).text, devices,
           moves ? moves : "", waiting ? waiting : "", stage_name(report->limiting_stage));
}

void print_ranks(const command_report *report) {
    for (const rank_result *rank = report->ranks; rank < report->ranks + report->world->size; rank++) {
        printf("rank %d on %s: %d thread%s, %s of memory, ", rank->rank, rank->host, rank->threads,
               plural((uint64_t)rank->threads), format_option_size(rank->memory_budget).text);
        if (rank_has_gpu(rank))
            printf("GPU %d (%s, %s)", rank->gpu.index, rank->gpu.name, rank->gpu.uuid);
        else
            printf("CPU");
        if (*rank->visible_device)
            printf(", entry %s of CUDA_VISIBLE_DEVICES", rank->visible_device);
        putchar('\n');
    }
}
