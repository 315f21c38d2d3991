/* Proves that a path means the same content to every rank, though each node may have a copy of its own. */
#ifndef JOB_SAME_FILES_H
#define JOB_SAME_FILES_H

#include "batch/buffers.h"

/* Collective. STATUS_BAD_INPUT if a file differs between ranks, or only some have it. */
status check_same_files(const job_resources *workers, const text_list *paths);

#endif
