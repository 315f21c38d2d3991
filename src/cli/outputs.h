/* Which output each input gets. */
#ifndef CLI_OUTPUTS_H
#define CLI_OUTPUTS_H

#include "cli/options.h"

status outputs_name(const command_options *options, text_list *outputs);
/* Refuses outputs that collide with an input or each other, and makes the folder that -o names. Lists the
 * folders that it has made, parents first. */
status outputs_check(const command_options *options, const text_list *outputs, text_list *made);
/* After a refusal: removes those, if they are still empty and were for one job's outputs. */
void outputs_remove_folders(const command_options *options, const text_list *made);
/* Refuses inputs and outputs that a stopped run has left half renamed. */
status outputs_check_no_renames(const command_options *options, const text_list *outputs);

#endif
