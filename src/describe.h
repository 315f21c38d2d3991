/* Datasets in words, for inspect and --dry-run. */
#ifndef SRC_DESCRIBE_H
#define SRC_DESCRIBE_H

#include "array.h"

/* Such as "chunks of 100 x 20, shuffle + gzip". NULL when memory runs out. */
const char *describe_storage(pool *owner, const array *data);

#endif
