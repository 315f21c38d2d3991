/* How the work is run. None of this changes the data that is written; plan/spec.h has all that does. */
#ifndef JOB_SETTINGS_H
#define JOB_SETTINGS_H

#include "base/pool.h"

/* Each member is named after its option; docs/command.md says what they mean. */
typedef struct job_settings {
    const char *const *arguments; /* the whole command line, which helper processes parse again */
    int argument_count;

    text_list inputs;
    const char *output;
    bool in_place, force, no_sync;

    const char *device;
    uint64_t threads, memory, gpu_memory, batch_size; /* 0 for the default */
    bool verify, resume, dry_run, quiet;
    const char *report, *scratch;
} job_settings;

#endif
