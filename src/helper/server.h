/* The helper process's own side; see client.h. */
#ifndef HELPER_SERVER_H
#define HELPER_SERVER_H

#include "job/job.h"

/* Sorts files until the rank has no more. It has no status to give: its rank notices what is missing. */
void helper_serve(const sort_spec *spec, const job_settings *settings, const char *descriptors);

#endif
