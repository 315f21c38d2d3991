/* Sort commands for the layouts that we recognise. Each has been planned, so it will be accepted. */
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include "plan/plan.h"
#include "runtime/json.h"

/* `datasets` is inspect's list. Appends {"why", "arguments", "command"} objects. */
status suggest_commands(const input *file, const json_t *datasets, json_t *suggestions);

#endif
