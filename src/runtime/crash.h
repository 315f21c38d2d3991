/* HDF5 crashes on some damaged files and on a full disk, and both HDF5 and Jansson crash when memory runs
 * out. This turns those crashes into a message and an exit status. Any other crash still ends the process
 * with its signal. */
#ifndef RUNTIME_CRASH_H
#define RUNTIME_CRASH_H

#include "base/status.h"

/* From here on, such a crash ends the process with status 2 or 3. */
void crash_watch(void);
/* A helper process gives the message to its rank, rather than print it. */
void crash_report_to(void (*report)(const char *message));
/* Names the input of this thread, and of any thread that has named none. The text must stay valid. */
void crash_blame(const char *input_path);
/* Ends the process from a signal handler. Nothing is cleaned up, so the files are left as after a kill. */
_Noreturn void crash_exit(status code, const char *message);

#endif
