#include "cli/commands.h"

status command_verify(const command_options *options, process_state *process) {
    file_job job = job_for_world(process, options->run.inputs.items[0], NULL);
    if (options->spec.concat)
        return job_finish(&job, job_verify_joined(&job, &options->against));
    return job_finish(&job, job_verify(&job, options->against.count ? options->against.items[0] : NULL));
}
