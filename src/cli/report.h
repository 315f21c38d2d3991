/* What a run did: the closing summary, and --report. docs/formats.md lists the fields. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include "job/job.h"

/* Before any work: the report must be writable, and no data file. */
status report_check_path(const command_options *options);
/* Collective. */
status report_finish(process_state *process, status outcome);

/* For report.c. */
void print_summary(const command_options *options, const json_t *report);
void print_ranks(const json_t *report);

#endif
