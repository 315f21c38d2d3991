/* The subcommands. Each prints its own errors, and all but the last two are collective. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "job/job.h"

status command_sort(process_state *process);
status command_verify(process_state *process);
status command_generate(process_state *process);
status command_inspect(process_state *process);
/* Returns only on failure. */
status command_bench(char **arguments);
void command_helper(const command_options *options, const char *settings);

#endif
