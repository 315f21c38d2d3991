#include "cli/commands.h"

status command_generate(const command_options *options, process_state *process) {
    file_job job = job_for_world(process, NULL, options->run.output);
    return job_finish(&job, job_generate(&job, &options->generate));
}
