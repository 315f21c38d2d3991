/* Turns keys as files store them into keys as librowsort reads them. */
#ifndef BATCH_KEYS_H
#define BATCH_KEYS_H

#include "task/task.h"

/* Whether the library can read the key straight from its column. */
bool key_is_plain(const sort_task *task, const key *wanted);
/* The size of one value as the library reads it. */
size_t key_library_size(const key *wanted);
/* Items of a column in memory, `stride` bytes apart. */
typedef struct column_items {
    const char *first;
    size_t stride;
} column_items;

/* Writes the key's values for `count` places, from the items of its `column` and of its `mask_column`. Gaps
 * that the library cannot tell for itself, by a range or a mask, all become one value that it can. */
status key_extract(const key *wanted, char *values, column_items items, column_items mask, uint64_t count);
/* Whether a stored value of an integer key can say that it is missing. key_describe lists that one first. */
bool key_has_gap_value(const key *wanted);
/* The key without its buffers. `gaps` gets the values that the result points to. */
rowsort_key key_describe(const key *wanted, uint64_t gaps[ROWSORT_MAX_GAPS]);

#endif
