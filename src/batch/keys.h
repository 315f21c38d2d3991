/* Turns keys as files store them into keys as librowsort reads them. */
#ifndef BATCH_KEYS_H
#define BATCH_KEYS_H

#include "plan/plan.h"

/* Whether the library can read the key straight from its column. */
bool key_is_plain(const sort_plan *plan, const key *wanted);
/* The size of one value as the library reads it. */
size_t key_library_size(const key *wanted);
/* Writes the key's values for `count` items of its column, which lie `stride` bytes apart. */
void key_extract(const key *wanted, char *values, const char *items, size_t stride, uint64_t count);
/* The key without its buffers. `gaps` gets the values that the result points to. */
rowsort_key key_describe(const key *wanted, uint64_t gaps[ROWSORT_MAX_GAPS]);

#endif
