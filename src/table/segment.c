/* First, since its parameters have the name of one of the plan's types. */
#include "key_code.h"

#include "table/segment.h"

#include "base/stage.h"
#include "batch/keys.h"

enum { WRITE_BYTES = 256 << 10 }; /* stays in the cache from the gathering to the write */

static size_t sample_block_bytes(const sort_plan *plan) {
    return SAMPLES_PER_BLOCK * plan->key_count * sizeof(uint64_t) + CHECKSUM_SIZE;
}

size_t segment_write_bytes(const sort_plan *plan, const long_row_set *set) {
    const uint64_t usual = min_u64(WRITE_BYTES, set->geometry.run * record_size(plan));
    return max_u64(
        usual, max_u64(set->geometry.block * record_size(plan) + CHECKSUM_SIZE, sample_block_bytes(plan)));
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

typedef struct sampler {
    const segment_source *source;
    size_t key_count;
    uint64_t block;
    key_rule rules[ROWSORT_MAX_KEYS];
    strided_items keys[ROWSORT_MAX_KEYS];
} sampler;

static void make_samples(const void *context, uint64_t first, uint64_t count, char *to) {
    const sampler *state = context;
    const sorted_row *row = &state->source->row;
    for (uint64_t sample = first; sample < first + count; sample++) {
        for (size_t k = 0; k < state->key_count; k++) {
            uint64_t bits = 0;
            order_gather(row, (sample + 1) * state->block - 1, 1, &state->keys[k], (char *)&bits, 0);
            const uint64_t code = code_of(&state->rules[k], state->keys[k].size, row->value_size > 0, bits);
            to = mempcpy(to, &code, sizeof code);
        }
    }
}

static void make_records(const void *context, uint64_t first, uint64_t count, char *to) {
    const segment_source *source = context;
    source->gather(source, first, count, to);
}

typedef struct list_writer {
    run_store *store;
    size_t area;
    char *space;
} list_writer;

static status write_list(const list_writer *writer, const block_list *list,
                         void (*make)(const void *, uint64_t, uint64_t, char *), const void *context) {
    IN_STAGE(STAGE_ARRANGE);
    const size_t block_size = list->entries_per_block * list->entry_size + CHECKSUM_SIZE;
    const uint64_t blocks = block_count(list);
    const uint64_t at_once = segment_write_bytes(writer->store->plan, writer->store->set) / block_size;
    for (block_range range = {*list, 0, 0}; range.first < blocks; range.first = range.end) {
        range.end = min_u64(blocks, range.first + at_once);
        for (uint64_t block = range.first; block < range.end; block++) {
            const uint64_t first = block * list->entries_per_block;
            make(context, first, min_u64(list->entries_per_block, list->entries - first),
                 writer->space + (block - range.first) * block_size);
        }
        TRY(store_write(writer->store, writer->area, &range, writer->space));
    }
    return STATUS_OK;
}

status segment_write(run_store *store, int level, const segment_lists *lists, const segment_source *source,
                     const char *arena, char *space) {
    const sort_plan *plan = store->plan;
    const list_writer writer = {store, spill_area_of(SPILL_SEGMENTS, level), space};
    sampler samples = {.source = source, .key_count = plan->key_count, .block = store->set->geometry.block};
    for (size_t k = 0; k < plan->key_count; k++) {
        uint64_t gaps[ROWSORT_MAX_GAPS];
        const rowsort_key described = key_describe(&plan->keys[k], gaps);
        const size_t size = rowsort_type_size(described.type);
        samples.rules[k] = rowsort_key_rule(&described);
        samples.keys[k] = (strided_items){(char *)arena + source->order->keys[k], size, size};
    }
    TRY(write_list(&writer, &lists->records, make_records, source));
    return write_list(&writer, &lists->samples, make_samples, &samples);
}
