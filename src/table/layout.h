/* The bytes of what the table's passes store. docs/internals/stored-formats.md describes them too.
 *
 * All of it is lists of fixed-size entries, cut into blocks that are each followed by a checksum, so that any
 * range of blocks can be read and checked alone. */
#ifndef TABLE_LAYOUT_H
#define TABLE_LAYOUT_H

#include "schedule/schedule.h"

#define CHECKSUM_SIZE sizeof(uint64_t)
#define SAMPLES_PER_BLOCK 64

typedef struct block_list {
    uint64_t item;   /* of its pass, which holds it */
    uint64_t offset; /* in that item */
    uint64_t entries, entries_per_block;
    size_t entry_size;
} block_list;

/* The bytes before a block, or of the whole list if the block is past its end. */
uint64_t block_offset(const block_list *list, uint64_t block);
static inline uint64_t block_count(const block_list *list) {
    return divide_up(list->entries, list->entries_per_block);
}

/* A record is each column's item in turn, and then its position in the row if the job writes indices. */
static inline size_t record_size(const sort_task *task) {
    return task->item_bytes + task->index_format.size;
}

/* A segment has these two lists for each row of its bundle. A sample is the last record of a full block, as
 * one 64-bit code for each key, and codes rise in the order of the sort. */
typedef struct segment_lists {
    block_list records, samples;
} segment_lists;

segment_lists segment_layout(const sort_task *task, const long_row_set *set, int level,
                             const spill_place *segment, uint64_t row);
/* An entry of cuts is a number of blocks for each merged run. Each slab of the share has two: the blocks that
 * lie wholly before it, and those that hold all of it. */
block_list cuts_layout(const sort_task *task, const long_row_set *set, int level, const spill_place *cuts);
/* The bytes of samples that a thread of the split pass holds. It is no more than a run's own sorting takes,
 * so that a small budget is not spent on this. */
static inline uint64_t split_window_bytes(uint64_t run_bytes) {
    return min_u64(4 << 20, run_bytes);
}
/* How many runs of `level` make this run of the next. */
uint64_t merged_run_count(const long_row_set *set, const row_class *rows, int level, uint64_t next_run);
/* The most records of a row that a slab of the next level's run has. */
uint64_t slab_reach(const long_row_set *set, int level);

/* The room that each item of a pass gets, which is what the largest needs. */
uint64_t spill_stride(const sort_task *task, const long_row_set *set, spill_kind kind, int level);

#endif
