/* First, since its parameters have the name of one of the task's types. */
#include "key_code.h"

#include "table/segment.h"

#include "base/stage.h"
#include "batch/keys.h"

enum {
    WRITE_BYTES = 256 << 10,       /* stays in the cache from the gathering to the write */
    SHARED_WRITE_BYTES = 512 << 10 /* whole blocks of it are still a large request */
};

static size_t sample_block_bytes(const sort_task *task) {
    return SAMPLES_PER_BLOCK * task->key_count * sizeof(uint64_t) + CHECKSUM_SIZE;
}

size_t segment_write_bytes(const sort_task *task, const long_row_set *set) {
    const uint64_t usual = min_u64(raw_reads_are_shared() ? SHARED_WRITE_BYTES : WRITE_BYTES,
                                   long_rows_held_records(set) * record_size(task));
    return max_u64(
        usual, max_u64(set->geometry.block * record_size(task) + CHECKSUM_SIZE, sample_block_bytes(task)));
}

/* The library's own codes, so that samples compare exactly as it sorts. */
static uint64_t code_of(const key_rule *rule, size_t size, bool lone, uint64_t bits) {
    switch (size) {
    case 1:
        return lone ? key_exact_code8(rule, (uint8_t)bits) : key_stable_code8(rule, (uint8_t)bits);
    case 2:
        return lone ? key_exact_code16(rule, (uint16_t)bits) : key_stable_code16(rule, (uint16_t)bits);
    case 4:
        return lone ? key_exact_code32(rule, (uint32_t)bits) : key_stable_code32(rule, (uint32_t)bits);
    default:
        return lone ? key_exact_code64(rule, bits) : key_stable_code64(rule, bits);
    }
}

void segment_code_samples(const sort_task *task, size_t k, const char *values, uint64_t count,
                          uint64_t *samples) {
    uint64_t gaps[ROWSORT_MAX_GAPS];
    const rowsort_key described = key_describe(&task->keys[k], gaps);
    const key_rule rule = rowsort_key_rule(&described);
    const size_t size = rowsort_type_size(described.type);
    const bool lone = key_is_lone(task);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, values + i * size, size);
        samples[i * task->key_count + k] = code_of(&rule, size, lone, bits);
    }
}

typedef struct sampler {
    const run_store *store;
    const segment_source *source;
    const char *arena;
} sampler;

static void make_samples(const void *context, uint64_t first, uint64_t count, char *to) {
    const sampler *state = context;
    const sort_task *task = state->store->task;
    uint64_t values[SAMPLES_PER_BLOCK], samples[SAMPLES_PER_BLOCK * ROWSORT_MAX_KEYS];
    for (size_t k = 0; k < task->key_count; k++) {
        const size_t size = key_library_size(&task->keys[k]);
        const strided_items keys = {(char *)state->arena + state->source->order->keys[k], size, size};
        for (uint64_t i = 0; i < count; i++)
            order_gather(&state->source->row, (first + i + 1) * state->store->set->geometry.block - 1, 1,
                         &keys, (char *)values + i * size, 0);
        segment_code_samples(task, k, (const char *)values, count, samples);
    }
    memcpy(to, samples, count * task->key_count * sizeof *samples);
}

static void make_records(const void *context, uint64_t first, uint64_t count, char *to) {
    const segment_source *source = context;
    source->gather(source, first, count, to);
}

status segment_write_blocks(run_store *store, int level, const block_range *blocks, entry_maker make,
                            const void *context, char *space) {
    IN_STAGE(STAGE_ARRANGE);
    const block_list *list = &blocks->list;
    const size_t block_size = list->entries_per_block * list->entry_size + CHECKSUM_SIZE;
    const uint64_t at_once = segment_write_bytes(store->task, store->set) / block_size;
    for (block_range range = *blocks; range.first < blocks->end; range.first = range.end) {
        range.end = min_u64(blocks->end, range.first + at_once);
        for (uint64_t block = range.first; block < range.end; block++) {
            const uint64_t first = block * list->entries_per_block;
            make(context, first, min_u64(list->entries_per_block, list->entries - first),
                 space + (block - range.first) * block_size);
        }
        TRY(store_write(store, spill_area_of(SPILL_SEGMENTS, level), &range, space));
    }
    return STATUS_OK;
}

status segment_write(run_store *store, int level, const segment_lists *lists, const segment_source *source,
                     const char *arena, char *space) {
    TRY(segment_write_blocks(store, level, &(block_range){lists->records, 0, block_count(&lists->records)},
                             make_records, source, space));
    return segment_write_blocks(store, level, &(block_range){lists->samples, 0, block_count(&lists->samples)},
                                make_samples, &(sampler){store, source, arena}, space);
}
