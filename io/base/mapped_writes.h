/* ext4 lets only one thread at a time write a file, but any number may fill its pages through a mapping.
 * Where the kernel gives the file huge pages, as Linux does from 6.16, that is as fast for each thread as a
 * write. With small pages it is slower, so only threads that would otherwise wait use it. */
#ifndef BASE_MAPPED_WRITES_H
#define BASE_MAPPED_WRITES_H

#include "base/pool.h"

typedef struct mapped_writes mapped_writes;

/* Gives NULL where a mapping would not help, or ROWSORT_MAPPED_WRITES is 0. `processes` is the number of
 * processes that write this file from this machine, and `memory` is what the page cache could fill. */
status mapped_writes_create(pool *owner, int descriptor, int processes, uint64_t memory,
                            mapped_writes **created);
/* When these return false, write the plain way, which also names the cause of any failure. The first gives
 * disk space to any holes in the huge pages that it touches. */
bool mapped_writes_try_huge(mapped_writes *file, uint64_t offset, const void *data, size_t size);
bool mapped_writes_try_small(mapped_writes *file, uint64_t offset, const void *data, size_t size);
/* How many bytes this process has written through mappings. */
uint64_t mapped_writes_total(void);

#endif
