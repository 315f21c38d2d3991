/* The `rowsort` attribute, which says how an output was made. */
#ifndef SRC_STAMP_H
#define SRC_STAMP_H

#include "job.h"

/* The options that shape the data, in one spelling. */
json_t *stamp_options(const options *given);
/* What makes two runs the same job: those options, and the input's size and time. */
json_t *stamp_identity(const job *work);
status stamp_text(const job *work, pool *owner, const char **text);

typedef struct stamp_findings {
    bool same_options, same_job;
    uint64_t sharded_run; /* whose shards the file uses, or 0 */
} stamp_findings;

/* Looks through a file's stamps. One that cannot be read has none. */
status stamp_examine(const job *work, const char *path, stamp_findings *found);

#endif
