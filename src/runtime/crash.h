/* HDF5 crashes on some damaged files, and it and Jansson when memory runs out. This makes those errors. */
#ifndef RUNTIME_CRASH_H
#define RUNTIME_CRASH_H

#include <stdbool.h>

#include "base/status.h"

/* From here on, such a crash ends the process with status 2 or 3. A helper leaves the words to its rank. */
void crash_watch(bool silent);
/* Names the input of this thread, and of those that have named none. The name must last. */
void crash_blame(const char *input_path);
/* What such a status means. */
const char *crash_message(status code);

#endif
