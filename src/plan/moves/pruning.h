/* When --top cuts records, the entries of a sparse matrix or a graph that point at them go too. Their
 * positions are remapped to K, the number of records that are kept, and a filter then drops them. */
#ifndef PLAN_PRUNING_H
#define PLAN_PRUNING_H

#include "plan/moves/records.h"

enum { MOST_ENTRY_DATASETS = 3 };

typedef struct pruned_list {
    /* Each has an element for each entry. Those that are remapped decide which entries stay. */
    record_dataset *datasets[MOST_ENTRY_DATASETS];
    size_t count;
    const sort_plan *plan;
    selection offsets;   /* of a matrix's rows, with a leading 0; a graph has none, and no `path` here */
    uneven_level *level; /* if those rows move with the records too */
    uint64_t length;     /* in the input */
    uint64_t block;      /* the entries that are filtered at a time */

    /* Set with the steps: how many entries are kept before each block, and then before each row. */
    array counts;
    uint64_t *part_bounds; /* instead, under --split and without a level: the entries before each part */
} pruned_list;

static inline uint64_t pruned_blocks(const pruned_list *list) {
    return divide_up(list->length, list->block);
}
/* The rows in the output. */
static inline uint64_t pruned_rows(const pruned_list *list) {
    return list->level          ? records_kept(list->plan)
           : list->offsets.path ? list->offsets.data.extent.count[0] - 1
                                : 0;
}

/* Checks one of the offsets of `length` entries, given the one before it. */
status pruned_check_end(const pruned_list *list, uint64_t number, uint64_t before, uint64_t end,
                        uint64_t length);

/* Reads a block of entries, and finds which of them stay. One thread uses it. Zero it to start. */
typedef struct entry_block {
    buffer stays; /* a bool for each */
    buffer values;
} entry_block;

void entry_block_free(entry_block *block);
#define SCOPED_ENTRY_BLOCK(name) __attribute__((cleanup(entry_block_free))) entry_block name = {0}
/* `moved` says whether the entries are counted after their rows have moved. */
status entry_block_read(const pruned_list *list, const box *entries, bool moved, entry_block *block,
                        chunk_space *space);

#endif
