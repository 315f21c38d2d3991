/* Sort commands for the layouts that we recognise. Each has been planned, so it will be accepted, and it
 * moves whole records. */
#ifndef CLI_SUGGEST_H
#define CLI_SUGGEST_H

#include "hdf5/input.h"
#include "runtime/json.h"

/* Appends the objects that docs/internals/stored-formats.md describes. */
status suggest_commands(const input *file, json_t *suggestions);

#endif
