/* One check of a sorted file, as all its parts see it. */
#ifndef VERIFY_VERIFICATION_H
#define VERIFY_VERIFICATION_H

#include "batch/buffers.h"
#include "plan/plan.h"

typedef struct verification {
    const sort_plan *plan;
    text_list *warnings; /* gains one for whatever could not be proved */
    job_resources resources;
    const char *name;    /* of the file, for warnings */
    uint64_t batch_size; /* --batch-size, or 0 */
    const char *scratch; /* the folder for a scratch file */
    /* The plans of the jobs that wrote the file, where they may have changed more than `plan` does. */
    const sort_plan *recorded;
    size_t recorded_count;
    const sort_plan *cut; /* of the one part of a split that verify_rest is given, or NULL */
    bool is_step;         /* the plan is a step's, and its targets' layouts read its results */
} verification;

/* What cannot be read of a sorted file is a fault in it, not in the command line. */
static inline status as_fault(status outcome) {
    return outcome == STATUS_DAMAGED || outcome == STATUS_BAD_INPUT ? STATUS_WRONG_RESULT : outcome;
}

/* Not collective: says the thread's message as a warning about the file, and keeps it for the report. */
status verify_warn(const verification *check);

#endif
