/* The `rowsort` attribute, which says how an output was made. */
#ifndef JOB_STAMP_H
#define JOB_STAMP_H

#include "job/job.h"

/* What makes two runs the same job: the spec, its plan, and the input's size, time and sampled content. */
json_t *stamp_identity(const file_job *job);
status stamp_text(const file_job *job, pool *owner, const char **text);

typedef struct stamp_findings {
    bool same_options, same_job;
    uint64_t shard_set;                         /* whose shards the file uses, or 0 */
    uint64_t joined_digest, joined_files, part; /* of the --concat job that wrote it with the same options */
    uint64_t split_part;                        /* counted from 1, of a job with the same --split; else 0 */
} stamp_findings;

/* Whether a parsed attribute has a format that this release knows. */
bool stamp_is_readable(const json_t *stamp);
/* Whether release 1.0 or 1.1 wrote it. */
bool stamp_is_older(const json_t *stamp);
/* The text of each `rowsort` attribute in a file. */
status stamp_list(pool *owner, const char *path, text_list *texts);

/* A number that the files of one split share, and no others; 0 for a file that is none or cannot be read. */
status stamp_find_split(const char *path, uint64_t *split);

/* Looks through a file's stamps. One that cannot be read has none. */
status stamp_examine(const file_job *job, const char *path, stamp_findings *found);

#endif
