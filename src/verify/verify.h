/* Checking a sorted file. It shares the plan and the file reader with the sort, and nothing else: it has its
 * own batches and its own key codes, and looks records up or adds their hashes instead of sorting them.
 * docs/verify.md says what is proved. */
#ifndef VERIFY_VERIFY_H
#define VERIFY_VERIFY_H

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
    bool is_step; /* the plan is a step's, and its targets' layouts read its results */
} verification;

/* Refuses a plan that cannot be checked in the memory. Call it before the sort, to meet a limit early. */
status verify_prepare(const verification *check);

/* The others are collective. */

/* Checks the datasets that the plan writes. With `against`, the plan describes the file's input. Otherwise it
 * describes the file itself. The file may stand for many. */
status verify_targets(const verification *check, const input *sorted, bool against);
/* Checks that the file has all else that its input has. */
status verify_rest(const verification *check, const input *original, const input *sorted);
/* Both of these, for one file and the plan's input. */
status verify_file(const verification *check, const char *path);

/* What cannot be read of a sorted file is a fault in it, not in the command line. */
static inline status as_fault(status outcome) {
    return outcome == STATUS_DAMAGED || outcome == STATUS_BAD_INPUT ? STATUS_WRONG_RESULT : outcome;
}

/* Not collective: says the thread's message as a warning about the file, and keeps it for the report. */
status verify_warn(const verification *check);

#endif
