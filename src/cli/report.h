/* What a run did: the closing summary, and --report. docs/internals/stored-formats.md lists the fields. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "cli/options.h"
#include "job/process.h"

/* The results of all ranks, on the root rank. */
typedef struct command_report {
    const command_options *options;
    const rank_group *world;
    status outcome;
    double seconds;
    uint64_t rows, elements, bytes; /* of the files that were finished */
    stage limiting_stage;
    bool joined; /* by --concat, which verify may have from the files and not from its options */
    const rank_result *ranks;
    result_list files; /* in the order of the inputs */
} command_report;

/* Before any work: the report must be writable, and no data file. */
status report_check_path(const command_options *options);
/* Collective. */
status report_finish(const command_options *options, process_state *process, status outcome);

/* The forms in which a report is printed. */
void print_summary(const command_report *report);
void print_ranks(const command_report *report);
status write_report(const command_report *report, const char *path);

static inline bool rank_has_gpu(const rank_result *rank) {
    return rank->gpu_started && rank->gpu.usable;
}

/* Why a GPU that is there was not used, or NULL. */
static inline const char *rank_gpu_problem(const rank_result *rank) {
    return rank->gpu_started && rank->gpu.present && !rank->gpu.usable ? rank->gpu.why_not : NULL;
}

#endif
