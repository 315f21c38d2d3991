/* Checks whole sorted rows. Once a row is known to be in order, each of the input's elements has one right
 * place in it: the next that is free in the run of its keys. */
#include "verify/rows/sorted.h"

#include <stdlib.h>

enum { BLOCK = 256, SPARSE_TABLE = 2048, FEW_SOURCES = 16, PREFETCH_DISTANCE = 32 };

/* An entry of the table is the next free place of a run, plus 1. A full run keeps its last, and is marked. */
enum { NO_RUN = 0 };
#define FULL_RUN ((uint32_t)1 << 31)
#define NO_SOURCE UINT32_MAX

/* The entry of the run with these keys, or the empty one where it would be. */
static inline uint32_t *find_run(const whole_row *row, uint64_t entries, const uint64_t *code, size_t width) {
    uint32_t *table = (uint32_t *)row->buffers->table.data;
    uint64_t hash = 0;
    for (size_t w = 0; w < width; w++)
        hash = mix(hash + code[w]);
    uint64_t slot = (hash >> 32) * entries >> 32;
    while (table[slot] != NO_RUN &&
           codes_compare(row->codes + ((table[slot] & ~FULL_RUN) - 1) * width, code, width) != 0)
        slot = slot + 1 < entries ? slot + 1 : 0;
    return &table[slot];
}

static inline bool starts_run(const whole_row *row, uint64_t place, size_t width) {
    return place == 0 || place == row->kept ||
           codes_compare(row->codes + (place - 1) * width, row->codes + place * width, width) != 0;
}

static inline __attribute__((always_inline)) status look_up_sources(const whole_row *row, size_t width) {
    /* A short row can afford a table in which keys seldom collide. */
    const uint64_t entries = max_u64(row->kept * 2, min_u64(row->kept * 16, SPARSE_TABLE));
    const uint64_t *last = row->codes + (row->kept - 1) * width;
    TRY(buffer_reserve(&row->buffers->table, entries * sizeof(uint32_t)));
    memset(row->buffers->table.data, NO_RUN, entries * sizeof(uint32_t));
    for (uint64_t place = 0; place < row->kept; place++) {
        row->sources[place] = NO_SOURCE;
        if (starts_run(row, place, width))
            *find_run(row, entries, row->codes + place * width, width) = (uint32_t)place + 1;
    }
    uint64_t codes[BLOCK * WIDEST_CODE], found = 0;
    for (uint64_t source = 0; source < row->length; source++) {
        if (source % BLOCK == 0) {
            const uint64_t count = min_u64(BLOCK, row->length - source);
            codes_load(&row->check->in_keys, row->buffers->items, row->in + source, count, codes);
            if (row->kept < row->length / BLOCK && codes_all_above(codes, count, width, *last)) {
                source += count - 1;
                continue;
            }
        }
        const uint64_t *code = codes + source % BLOCK * width;
        /* Later keys may have been cut by --top. If not, they leave a place without a source. */
        const int order = codes_compare(code, last, width);
        if (order > 0)
            continue;
        uint32_t *run = find_run(row, entries, code, width);
        if (*run != NO_RUN && !(*run & FULL_RUN)) {
            row->sources[*run - 1] = (uint32_t)source;
            *run = starts_run(row, *run, width) ? *run | FULL_RUN : *run + 1;
            found++;
        } else if (order < 0) {
            return fail(STATUS_WRONG_RESULT, "lacks the key that the input has at position %" PRIu64, source);
        }
    }
    for (uint64_t place = 0; found < row->kept && place < row->kept; place++)
        if (row->sources[place] == NO_SOURCE)
            return fail(STATUS_WRONG_RESULT, "is wrong at position %" PRIu64 ": its key is not the input's",
                        place);
    return STATUS_OK;
}

void order_by_slots(const uint32_t *slots, uint64_t count, uint32_t *counters, uint32_t *order) {
    memset(counters, 0, (count + 1) * sizeof *counters);
    for (uint64_t i = 0; i < count; i++)
        counters[slots[i] + 1]++;
    for (uint64_t slot = 1; slot < count; slot++)
        counters[slot] += counters[slot - 1];
    for (uint64_t i = 0; i < count; i++)
        order[counters[slots[i]]++] = (uint32_t)i;
}

static int compare_sources(const void *left, const void *right, void *context) {
    const whole_row *row = context;
    const size_t width = row->check->in_keys.width;
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const int order = codes_compare(row->codes + a * width, row->codes + b * width, width);
    return order ? order : (a > b) - (a < b);
}

static void sort_slot(whole_row *row, uint32_t *sources, uint64_t count) {
    if (count > FEW_SOURCES) {
        qsort_r(sources, count, sizeof *sources, compare_sources, row);
        return;
    }
    for (uint64_t i = 1; i < count; i++) {
        const uint32_t source = sources[i];
        uint64_t place = i;
        for (; place > 0 && compare_sources(&sources[place - 1], &source, row) > 0; place--)
            sources[place] = sources[place - 1];
        sources[place] = source;
    }
}

/* Computed keys are not in the output, so the input's must be sorted after all. They are spread evenly, so
 * one pass leaves few in each slot. */
static status sort_sources(whole_row *row) {
    const size_t width = row->check->in_keys.width;
    const uint64_t count = row->length;
    TRY(buffer_reserve(&row->buffers->table, (2 * count + 1) * sizeof(uint32_t)));
    uint32_t *slots = (uint32_t *)row->buffers->table.data, *ends = slots + count;
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (uint64_t i = 0; i < count; i++) {
        lowest = min_u64(lowest, row->codes[i * width]);
        highest = max_u64(highest, row->codes[i * width]);
    }
    const double scale = (double)(count - 1) / (double)max_u64(1, highest - lowest);
    for (uint64_t i = 0; i < count; i++)
        slots[i] = (uint32_t)((double)(row->codes[i * width] - lowest) * scale);
    order_by_slots(slots, count, ends, row->sources);
    for (uint64_t slot = 0, begin = 0, fetched = 0; begin < row->kept; begin = ends[slot++]) {
        for (; fetched < min_u64(count, begin + PREFETCH_DISTANCE); fetched++)
            __builtin_prefetch(row->codes + row->sources[fetched] * width);
        sort_slot(row, row->sources + begin, ends[slot] - begin);
    }
    return STATUS_OK;
}

static inline uint64_t match_sized(const whole_row *row, uint64_t place, const char *in, size_t in_stride,
                                   const char *out, size_t out_stride, size_t size) {
    while (place < row->kept &&
           memcmp(in + row->sources[place] * in_stride, out + place * out_stride, size) == 0)
        place++;
    return place;
}

/* The first place from `from` on that does not hold its source's item, or row->kept. */
static uint64_t find_wrong_item(const whole_row *row, size_t a, uint64_t from) {
    const item_parts parts = belongings_of_array(row->check, a);
    const size_t stride = row->check->arrays[a].item_size;
    const char *in =
        row->buffers->items[source_of_array(row->check, a)->column] + row->in * parts.stride + parts.offset;
    const char *out = row->buffers->items[a] + row->out * stride;
    uint64_t first = row->kept;
    /* A constant size turns memcmp into one comparison. */
    for (size_t p = 0; p < parts.count; p++, in += parts.step, out += parts.size)
        first = min_u64(first, parts.size == 4   ? match_sized(row, from, in, parts.stride, out, stride, 4)
                               : parts.size == 8 ? match_sized(row, from, in, parts.stride, out, stride, 8)
                               : parts.size == 2
                                   ? match_sized(row, from, in, parts.stride, out, stride, 2)
                                   : match_sized(row, from, in, parts.stride, out, stride, parts.size));
    return first;
}

static uint64_t find_wrong_index(const whole_row *row, size_t a) {
    const number_format *format = &row->check->index_format;
    uint64_t indices[BLOCK];
    for (uint64_t place = 0; place < row->kept; place++) {
        if (place % BLOCK == 0)
            integers_load(format, row->buffers->items[a] + (row->out + place) * format->size, format->size,
                          min_u64(BLOCK, row->kept - place), indices);
        if (indices[place % BLOCK] != row->sources[place])
            return place;
    }
    return row->kept;
}

static status misplaced(const whole_row *row, size_t a, uint64_t place) {
    return fail(STATUS_WRONG_RESULT, "is wrong at position %" PRIu64 ": %s should hold %s %" PRIu32, place,
                row->check->arrays[a].data.place.path,
                source_of_array(row->check, a)->is_column ? "what the input has at position" : "the index",
                row->sources[place]);
}

static const number_format *lone_format(const whole_row *row) {
    return &row->check->plan->keys[0].value.format;
}

/* The lone key's item at a place of the input's row (side 0) or the sorted one (side 1). */
static const char *lone_item(const whole_row *row, int side, uint64_t place) {
    return row->buffers->items[side] + ((side ? row->out : row->in) + place) * lone_format(row)->size;
}

static bool lone_items_match(const whole_row *row, uint64_t source, uint64_t place) {
    const char *in = lone_item(row, 0, source), *out = lone_item(row, 1, place);
    return memcmp(in, out, lone_format(row)->size) == 0 ||
           canonical_bits(lone_format(row), in) == canonical_bits(lone_format(row), out);
}

static int compare_words(const void *left, const void *right) {
    return codes_compare(left, right, 1);
}

/* Whether the input's row has each of the sorted row's bit patterns at least as often. */
static status has_same_bits(const whole_row *row, bool *same) {
    SCOPED_BUFFER(space);
    TRY(buffer_reserve(&space, (row->length + row->kept) * sizeof(uint64_t)));
    uint64_t *offered = (uint64_t *)space.data, *held = offered + row->length, counts[2] = {0};
    const number_format *format = lone_format(row);
    const uint64_t zero = canonical_bits(format, (const char *)&(uint64_t){0});
    for (int side = 0; side < 2; side++) {
        for (uint64_t place = 0; place < (side ? row->kept : row->length); place++) {
            const uint64_t bits = canonical_bits(format, lone_item(row, side, place));
            if (bits == zero || bits == GAP_CODE)
                words_load(format, lone_item(row, side, place), 0, 1,
                           (side ? held : offered) + counts[side]++);
        }
        qsort(side ? held : offered, counts[side], sizeof *held, compare_words);
    }
    uint64_t matched = 0;
    for (uint64_t next = 0; next < counts[0] && matched < counts[1]; next++)
        matched += offered[next] == held[matched];
    *same = matched == counts[1];
    return STATUS_OK;
}

static status check_lone_key(const whole_row *row) {
    const uint64_t first = find_wrong_item(row, 1, 0);
    for (uint64_t place = first; place < row->kept; place = find_wrong_item(row, 1, place + 1))
        if (!lone_items_match(row, row->sources[place], place))
            return misplaced(row, 1, place);
    bool same = true;
    if (first < row->kept)
        TRY(has_same_bits(row, &same));
    return same ? STATUS_OK : misplaced(row, 1, first);
}

status check_by_sources(whole_row *row, bool lone) {
    const verifier *check = row->check;
    const size_t width = check->in_keys.width;
    const uint64_t descent =
        check->out_keys.count ? codes_find_descent(row->codes, row->kept, width) : row->kept;
    if (descent < row->kept)
        return fail(STATUS_WRONG_RESULT, "is out of order at position %" PRIu64, descent);
    if (row->kept == 0)
        return STATUS_OK;
    TRY(!check->out_keys.count ? sort_sources(row)
        : width == 1           ? look_up_sources(row, 1)
                               : look_up_sources(row, width));
    if (lone)
        return check_lone_key(row);
    for (size_t a = check->plan->column_count; a < check->array_count; a++) {
        const target_source *source = source_of_array(check, a);
        const uint64_t wrong = source->is_column                ? find_wrong_item(row, a, 0)
                               : source->kind == &index_targets ? find_wrong_index(row, a)
                                                                : row->kept;
        if (wrong < row->kept)
            return misplaced(row, a, wrong);
    }
    return STATUS_OK;
}
