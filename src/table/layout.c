#include "table/layout.h"

uint64_t block_offset(const block_list *list, uint64_t block) {
    block = min_u64(block, block_count(list));
    return min_u64(block * list->entries_per_block, list->entries) * list->entry_size + block * CHECKSUM_SIZE;
}

static uint64_t list_size(const block_list *list) {
    return block_offset(list, block_count(list));
}

static segment_lists lists_for(const sort_task *task, const long_row_set *set, uint64_t records) {
    const uint64_t block = set->geometry.block;
    return (segment_lists){{0, 0, records, block, record_size(task)},
                           {0, 0, records / block, SAMPLES_PER_BLOCK, task->key_count * sizeof(uint64_t)}};
}

segment_lists segment_layout(const sort_task *task, const long_row_set *set, int level,
                             const spill_place *segment, uint64_t row) {
    const uint64_t longest = segment_length(set, level);
    const uint64_t kept = run_length(task, set, segment->bundle.rows, level, segment->run);
    segment_lists lists = lists_for(task, set, min_u64(longest, kept - segment->number * longest));
    lists.records.item = lists.samples.item = spill_item(task, set, SPILL_SEGMENTS, level, segment);
    lists.records.offset = row * (list_size(&lists.records) + list_size(&lists.samples));
    lists.samples.offset = lists.records.offset + list_size(&lists.records);
    return lists;
}

uint64_t merged_run_count(const long_row_set *set, const row_class *rows, int level, uint64_t next_run) {
    return min_u64(set->geometry.fan_in, run_count(set, rows, level) - next_run * set->geometry.fan_in);
}

uint64_t slab_reach(const long_row_set *set, int level) {
    return level + 1 == set->levels ? set->last_reach : set->geometry.slab;
}

static block_list cuts_for(const sort_task *task, const long_row_set *set, const row_class *rows, int level,
                           uint64_t next_run, uint64_t share) {
    const uint64_t most = slabs_in_share(set);
    const uint64_t slabs = min_u64(most, run_slabs(task, set, rows, level + 1, next_run) - share * most);
    return (block_list){0, 0, 2 * slabs, 1, merged_run_count(set, rows, level, next_run) * sizeof(uint64_t)};
}

block_list cuts_layout(const sort_task *task, const long_row_set *set, int level, const spill_place *cuts) {
    block_list list = cuts_for(task, set, cuts->bundle.rows, level, cuts->run, cuts->number / set->width);
    list.item = spill_item(task, set, SPILL_CUTS, level, cuts);
    return list;
}

uint64_t spill_stride(const sort_task *task, const long_row_set *set, spill_kind kind, int level) {
    enum { PAGE = 4096 }; /* so that two nodes never write one page of a file */
    const row_class longest = {.length = task->longest};
    if (kind == SPILL_CUTS) {
        const block_list cuts = cuts_for(task, set, &longest, level, 0, 0);
        return round_up(list_size(&cuts), PAGE);
    }
    const segment_lists lists =
        lists_for(task, set, min_u64(segment_length(set, level), run_length(task, set, &longest, level, 0)));
    return round_up(set->width * (list_size(&lists.records) + list_size(&lists.samples)), PAGE);
}
