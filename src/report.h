/* What a run did: the closing summary, and --report. docs/formats.md lists the fields. */
#ifndef SRC_REPORT_H
#define SRC_REPORT_H

#include "job.h"

/* Before any work: the report must be writable, and no data file. */
status report_check_path(const options *given);
/* Collective. */
status report_finish(runner *process, status outcome);

/* For report.c. */
void print_summary(const options *given, const json_t *report);
void print_ranks(const json_t *report);

#endif
