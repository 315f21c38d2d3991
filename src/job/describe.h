/* Datasets in words, for inspect and --dry-run. */
#ifndef JOB_DESCRIBE_H
#define JOB_DESCRIBE_H

#include "hdf5/array.h"

/* Such as "chunks of 100 x 20, shuffle + gzip". NULL when memory runs out. */
const char *describe_storage(pool *owner, const array *data);

#endif
