#include "cli/report.h"
#include "hdf5/h5.h"

#include <stdlib.h>
#include <unistd.h>

status report_check_path(const command_options *options) {
    SCOPED_POOL(scope);
    const char *path = options->settings.report;
    struct stat facts;
    if (!path)
        return STATUS_OK;
    TRY(path_stat(path, &facts));
    const bool exists = facts.st_mode != 0;
    const char *folder = path_folder(&scope, path);
    TRY_ALLOC(folder);
    if (exists && S_ISDIR(facts.st_mode))
        return fail(STATUS_BAD_INPUT, "--report %s is a folder; name a file", path);
    if (access(exists ? path : folder, W_OK) != 0)
        return fail_errno(STATUS_BAD_INPUT, "write the report", path);
    if (!exists || !S_ISREG(facts.st_mode))
        return STATUS_OK;
    H5_LOCKED;
    const htri_t is_hdf5 = H5Fis_hdf5(path);
    if (is_hdf5 < 0)
        TRY(h5_tolerate_failure(path));
    bool is_data = is_hdf5 > 0;
    for (size_t i = 0; !is_data && i < options->settings.inputs.count; i++)
        TRY(paths_are_one_file(options->settings.inputs.items[i], path, &is_data));
    return is_data ? fail(STATUS_BAD_INPUT, "--report %s would overwrite a data file; name another", path)
                   : STATUS_OK;
}

/* Threads run side by side, so their stages count per thread. With small files, those are nearly all. */
static stage limiting_stage(const rank_result *ranks, int count) {
    stage limit = STAGE_PLAN;
    double longest = 0;
    for (const rank_result *rank = ranks; rank < ranks + count; rank++) {
        const double threads = (double)max_u64(1, rank->counters[COUNTER_BUSY_THREADS]);
        const stage first_shared = rank->counters[COUNTER_SMALL_FILES] > 0 ? STAGE_PLAN : FIRST_WORKER_STAGE;
        for (stage s = 0; s < STAGE_COUNT; s++) {
            const double seconds = rank->stage_seconds[s] / (s >= first_shared ? threads : 1);
            limit = seconds > longest ? s : limit;
            longest = seconds > longest ? seconds : longest;
        }
    }
    return limit;
}

static int by_number(const void *a, const void *b) {
    const uint64_t first = ((const file_result *)a)->number, second = ((const file_result *)b)->number;
    return (first > second) - (first < second);
}

static status present(pool *scope, command_report *report, const char *files, size_t size) {
    const job_settings *settings = &report->options->settings;
    TRY(results_unpack(scope, files, size, &report->files));
    if (report->files.count > 1)
        qsort(report->files.items, report->files.count, sizeof(file_result), by_number);
    for (size_t i = 0; i < report->files.count; i++) {
        const file_result *file = &report->files.items[i];
        if (file->outcome != STATUS_OK)
            continue;
        report->rows += file->rows;
        report->elements += file->elements;
        report->bytes += file->bytes;
    }
    report->limiting_stage = limiting_stage(report->ranks, report->world->size);
    if (settings->dry_run) {
        if (report->outcome == STATUS_OK)
            print_ranks(report);
        return STATUS_OK;
    }
    print_summary(report);
    return settings->report ? write_report(report, settings->report) : STATUS_OK;
}

status report_finish(const command_options *options, process_state *process, status outcome) {
    SCOPED_POOL(scope);
    const rank_group *world = &process->world;
    TOGETHER(world, process->lost_results
                        ? fail(STATUS_FAILED, "out of memory for the summary and the report")
                        : STATUS_OK);
    const rank_result mine = process_describe(process);
    const void *ranks = &mine, *files = process->results.bytes.data;
    uint64_t ranks_size = sizeof mine, files_size = process->results.size;
    TRY(ranks_gather(world, &scope, &ranks, &ranks_size));
    TRY(ranks_gather(world, &scope, &files, &files_size));
    command_report report = {
        options,
        world,
        outcome,
        clock_seconds() - process->began,
        .ranks = ranks,
        .joined = process->spec->concat || (process->spec->split && options->against.count > 0)};
    ON_ROOT(world, present(&scope, &report, files, files_size));
    return STATUS_OK;
}
