/* Which output each input gets. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "cli/options.h"

status outputs_name(const command_options *options, text_list *outputs);
/* Refuses outputs that collide with an input or each other, and makes the folder that -o names. */
status outputs_check(const command_options *options, const text_list *outputs);
/* Refuses inputs and outputs that a stopped run has left half renamed. */
status outputs_check_no_renames(const command_options *options, const text_list *outputs);

#endif
