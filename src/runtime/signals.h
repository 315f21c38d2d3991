/* SIGUSR1, SIGTERM and Ctrl-C ask a run to stop once the work in hand is done. */
#ifndef RUNTIME_SIGNALS_H
#define RUNTIME_SIGNALS_H

void signals_watch(void);
/* Does what those signals do, for one that went to another process of the run. */
void signals_stop(void);

#endif
