/* ext4 lets only one thread at a time write a file, but any number may fill its pages through a mapping.
 * A mapping is slower for each thread, so only those that would otherwise wait use it. */
#ifndef BASE_MAPPED_WRITES_H
#define BASE_MAPPED_WRITES_H

#include "base/pool.h"

typedef struct mapped_writes mapped_writes;

/* Gives NULL where a mapping would not help, or ROWSORT_MAPPED_WRITES is 0. `processes` is the number of
 * processes that write this file from this machine. */
status mapped_writes_create(pool *owner, int descriptor, int processes, mapped_writes **created);
/* When it returns false, write the plain way, which also names the cause of any failure. */
bool mapped_writes_try(mapped_writes *file, uint64_t offset, const void *data, size_t size);
/* How many bytes this process has written through mappings. */
uint64_t mapped_writes_total(void);

#endif
