/* HDF5 crashes on some damaged files, and both HDF5 and Jansson crash when memory runs out. This turns those
 * crashes into a message and an exit status. Any other crash still ends the process with its signal. */
#ifndef RUNTIME_CRASH_H
#define RUNTIME_CRASH_H

#include <stdbool.h>

#include "base/status.h"

/* From here on, such a crash ends the process with status 2 or 3. A helper process is silent, because its
 * rank prints the message. */
void crash_watch(bool silent);
/* Names the input of this thread, and of any thread that has named none. The text must stay valid. */
void crash_blame(const char *input_path);
/* The message for a crash that gave this status. */
const char *crash_message(status code);

#endif
