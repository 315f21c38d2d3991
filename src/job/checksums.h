/* Checksums of whole files that a later attempt may take over: a step's results,
 * and an output that waits for its name. docs/internals/stored-formats.md defines them. All ranks and threads
 * share the reading, so these functions are collective, but only the root rank's paths count. */
#ifndef JOB_CHECKSUMS_H
#define JOB_CHECKSUMS_H

#include "batch/buffers.h"
#include "store/partial.h"

/* Of the output in a partial folder, with the shards of `shard_set` unless that is 0. It is 0 if there is
 * no output. */
status checksum_unfinished(const job_resources *workers, const partial *work, uint64_t shard_set,
                           uint64_t *checksum);
/* Not collective: of the file that this rank sees at the path, or 0 if it sees none. */
status checksum_own_view(int threads, const char *path, uint64_t *checksum);
/* Stores the checksum of a whole output, beside the name that the output is about to get. */
status checksum_store(const job_resources *workers, const partial *work, bool sync);
/* Whether a file is there and has its stored checksum. One that has not is removed. */
status checksum_keep_if_intact(const job_resources *workers, const char *path, bool *intact);

#endif
