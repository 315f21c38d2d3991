/* The subcommands. Each prints its own errors, and all but the last two are collective. */
#ifndef SRC_COMMANDS_H
#define SRC_COMMANDS_H

#include "job.h"

status command_sort(runner *process);
status command_verify(runner *process);
status command_generate(runner *process);
status command_inspect(runner *process);
/* Returns only on failure. */
status command_bench(char **arguments);
void command_helper(const options *given, const char *settings);

#endif
