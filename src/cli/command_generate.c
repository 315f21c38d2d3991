#include "cli/commands.h"

status command_generate(const command_options *options, process_state *process) {
    TRY(say_once(&process->world, check_folders_are_shared(process)));
    file_job job = job_for_world(process, NULL, options->settings.output);
    return job_finish(&job, job_generate(&job, &options->generate));
}
