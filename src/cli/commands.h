/* The subcommands. Each prints its own errors, and all but the last are collective. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "cli/options.h"
#include "job/job.h"

status command_sort(const command_options *options, process_state *process);
status command_verify(const command_options *options, process_state *process);
status command_generate(const command_options *options, process_state *process);
status command_inspect(const command_options *options, process_state *process);
/* Returns only on failure. */
status command_bench(char **arguments);

#endif
