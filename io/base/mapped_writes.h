/* ext4 lets one thread at a time write a file, but any number fill its pages through a mapping. That way
 * is slower for each, so it serves only the threads that would otherwise wait. */
#ifndef BASE_MAPPED_WRITES_H
#define BASE_MAPPED_WRITES_H

#include "base/pool.h"

typedef struct mapped_writes mapped_writes;

/* Gives NULL where it would not help. `processes` write this file from this machine. */
status mapped_writes_create(pool *owner, int descriptor, int processes, mapped_writes **created);
/* When it returns false, write the plain way, which also names the cause of any failure. */
bool mapped_writes_try(mapped_writes *file, uint64_t offset, const void *data, size_t size);

#endif
