/* What the checks of whole and of streamed sorted rows share. */
#ifndef VERIFY_SORTED_H
#define VERIFY_SORTED_H

#include "target/target.h"
#include "verify/rows/stream.h"

static inline const target_source *source_of_array(const verifier *check, size_t a) {
    return &check->plan->sources[check->arrays[a].target];
}

/* The parts of a column's item that make an item of a target. There are several only for a compound's member
 * in a dataset with further axes. */
typedef struct item_parts {
    size_t count, size;
    size_t offset, step, stride; /* in the column: of the first part, between parts, and between items */
} item_parts;

item_parts belongings_of_array(const verifier *check, size_t a);
/* Whether the output is one key and nothing else. Then its zeros and its NaNs may come in any order. */
bool sorts_lone_key(const verifier *check);

/* Whether records with equal keys may differ. */
bool ties_may_differ(const verifier *check);
/* The number of the array that holds the indices, or 0 if there are none. */
size_t array_of_indices(const verifier *check);
/* Joins to each hash an item of a column target, as the output has it or as the input does. */
void hash_array(const verifier *check, size_t a, bool in_output, char *const *items, uint64_t first,
                uint64_t count, uint64_t *hashes);

/* These take `count` places from `first` on in `items`. `position` is that of the first in its row. */
status check_padding(const verifier *check, char *const *items, uint64_t first, uint64_t count,
                     uint64_t position);
status check_mask(const verifier *check, char *const *items, uint64_t first, uint64_t count,
                  uint64_t position, bool real);

/* Lists places in the order of their slots, which are below `count`, and else as they stand. It needs
 * count + 1 counters. */
void order_by_slots(const uint32_t *slots, uint64_t count, uint32_t *counters, uint32_t *order);

typedef struct whole_row {
    const verifier *check;
    check_buffers *buffers;
    uint64_t in, out; /* its first places in the buffers */
    uint64_t length, kept;
    const uint64_t *codes; /* of the sorted row, if that holds the keys; else of the input's */
    uint32_t *sources;     /* for each place, the one in the input's row that belongs there */
} whole_row;

/* The three ways to check sorted rows. The first two need the codes of the group in buffers->codes. */
status prove_by_sums(const verifier *check, const row_group *group, bool *proved);
status check_by_sources(whole_row *row, bool lone);
status check_streamed_sort(long_row *row);

#endif
