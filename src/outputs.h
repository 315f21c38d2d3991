/* Which output each input gets. */
#ifndef SRC_OUTPUTS_H
#define SRC_OUTPUTS_H

#include "options.h"

status outputs_name(const options *given, text_list *outputs);
/* Refuses outputs that collide with an input or each other, and makes the folder that -o names. */
status outputs_check(const options *given, const text_list *outputs);

#endif
