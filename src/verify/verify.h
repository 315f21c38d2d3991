/* Checking a sorted file. It shares the plan and the file reader with the sort, and nothing else:
 * it compares values as numbers, looks them up instead of sorting them, and finds rows by its own strides. */
#ifndef VERIFY_VERIFY_H
#define VERIFY_VERIFY_H

#include "pass/pass.h"

typedef struct verification {
    const sort_plan *plan;
    job_resources resources;
    sort_schedule schedule;
} verification;

/* Both are collective. Preparing comes before the sort, so that a limit is met early. */
status verify_prepare(verification *check, const schedule_request *request);
/* With `against`, the plan describes the file's input. Otherwise it describes the file itself. */
status verify_file(const verification *check, const char *path, bool against);
/* The same for a file that is open, or that stands for many. */
status verify_input(const verification *check, const input *sorted, bool against);

#endif
