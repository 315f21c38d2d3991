/* Checks one row. Once the sorted row is known to be in order, each of the input's elements has one right
 * place in it: the next that is free in the run of its keys. */
#include <inttypes.h>
#include <stdlib.h>

#include "verify/row.h"

/* An entry of the table is the next free place of a run, plus 1. A full run keeps its last, and is marked. */
enum { NO_RUN = 0, ENTRIES_PER_PLACE = 2 };
#define FULL_RUN ((uint64_t)1 << 63)
#define NO_SOURCE UINT64_MAX

size_t check_row_bytes(const sort_plan *plan) {
    return plan->key_count * sizeof(ordinal) + (ENTRIES_PER_PLACE + 1) * sizeof(uint64_t);
}

row_checker row_checker_for(const sort_plan *plan, const number_format *index_format) {
    row_checker checker = {.plan = plan, .index_format = index_format};
    for (size_t k = 0; k < plan->key_count; k++)
        checker.gaps[k] = gap_test_for(&plan->keys[k].meaning, &plan->keys[k].value.format);
    return checker;
}

void row_checker_free(row_checker *checker) {
    buffer_free(&checker->keys);
    buffer_free(&checker->runs);
    buffer_free(&checker->sources);
}

static uint64_t item_at(const row_view *row, uint64_t place) {
    return row->first + place * row->step;
}

/* Makes each gap a NaN and negates a descending key, so that every key sorts alike. */
static inline ordinal load_key(const row_checker *checker, size_t k, const char *stored, const char *mask) {
    const key *wanted = &checker->plan->keys[k];
    const ordinal value = number_ordinal(&wanted->value.format, stored);
    if (gap_test_matches(&checker->gaps[k], value) || (wanted->meaning.mask && *mask))
        return ORDINAL_OF_NAN;
    return wanted->descending ? -value : value;
}

static ordinal *keys_at(const row_checker *checker, uint64_t place) {
    return (ordinal *)checker->keys.data + place * checker->plan->key_count;
}

static inline int compare_keys(const row_checker *checker, const ordinal *a, const ordinal *b) {
    for (size_t k = 0; k < checker->plan->key_count; k++)
        if (a[k] != b[k])
            return a[k] < b[k] ? -1 : 1;
    return 0;
}

static status check_order(row_checker *checker, const row_view *out) {
    const sort_plan *plan = checker->plan;
    TRY(buffer_reserve(&checker->keys, out->length * plan->key_count * sizeof(ordinal)));
    for (size_t k = 0; k < plan->key_count; k++) {
        size_t offset;
        const size_t t = plan_key_target(plan, &plan->keys[k], &offset);
        const size_t size = plan_target_item_size(plan, t);
        const char *mask =
            checker->targets[plan->keys[k].meaning.mask ? plan_mask_target(plan, &plan->keys[k]) : t];
        for (uint64_t place = 0; place < out->length; place++)
            keys_at(checker, place)[k] =
                load_key(checker, k, checker->targets[t] + offset + item_at(out, place) * size,
                         mask + item_at(out, place));
    }
    for (uint64_t place = 1; place < out->length; place++)
        if (compare_keys(checker, keys_at(checker, place - 1), keys_at(checker, place)) > 0)
            return fail(STATUS_WRONG_RESULT, "is out of order at position %" PRIu64, place);
    return STATUS_OK;
}

/* The entry of the run with these keys, or the empty one where it would be. */
static inline uint64_t *find_run(const row_checker *checker, uint64_t entries, const ordinal *keys) {
    const uint64_t odd_multiplier = 0x9e3779b97f4a7c15;
    uint64_t *table = (uint64_t *)checker->runs.data, hash = 0;
    for (size_t k = 0; k < checker->plan->key_count; k++) {
        hash = (hash + (uint64_t)keys[k]) * odd_multiplier;
        hash = (hash ^ hash >> 32) * odd_multiplier;
    }
    uint64_t slot = (uint64_t)((unsigned __int128)hash * entries >> 64);
    while (table[slot] != NO_RUN &&
           compare_keys(checker, keys_at(checker, (table[slot] & ~FULL_RUN) - 1), keys) != 0)
        slot = slot + 1 < entries ? slot + 1 : 0;
    return &table[slot];
}

static bool starts_run(const row_checker *checker, uint64_t place) {
    return place == 0 || compare_keys(checker, keys_at(checker, place - 1), keys_at(checker, place)) != 0;
}

static status list_runs(row_checker *checker, uint64_t length, uint64_t entries) {
    TRY(buffer_reserve(&checker->runs, entries * sizeof(uint64_t)));
    TRY(buffer_reserve(&checker->sources, length * sizeof(uint64_t)));
    memset(checker->runs.data, NO_RUN, entries * sizeof(uint64_t));
    for (uint64_t place = 0; place < length; place++) {
        ((uint64_t *)checker->sources.data)[place] = NO_SOURCE;
        if (starts_run(checker, place))
            *find_run(checker, entries, keys_at(checker, place)) = place + 1;
    }
    return STATUS_OK;
}

static status find_sources(row_checker *checker, const row_view *in, const row_view *out) {
    enum { SPARSE_TABLE = 2048 }; /* a short row can afford one in which keys seldom collide */
    const sort_plan *plan = checker->plan;
    const uint64_t entries =
        max_u64(out->length * ENTRIES_PER_PLACE, min_u64(out->length * 16, SPARSE_TABLE));
    TRY(list_runs(checker, out->length, entries));
    for (uint64_t source = 0; source < in->length; source++) {
        ordinal keys[ROWSORT_MAX_KEYS];
        for (size_t k = 0; k < plan->key_count; k++) {
            const key *wanted = &plan->keys[k];
            keys[k] = load_key(checker, k,
                               checker->columns[wanted->column] + wanted->value.offset +
                                   item_at(in, source) * plan->columns[wanted->column].item_size,
                               checker->columns[wanted->mask_column] + item_at(in, source));
        }
        uint64_t *run = find_run(checker, entries, keys);
        if (*run != NO_RUN && !(*run & FULL_RUN)) {
            ((uint64_t *)checker->sources.data)[*run - 1] = source;
            *run = *run == out->length || starts_run(checker, *run) ? *run | FULL_RUN : *run + 1;
        } else if (compare_keys(checker, keys, keys_at(checker, out->length - 1)) < 0) {
            /* Later ones may have been cut by --top. If not, they leave a place without a source. */
            return fail(STATUS_WRONG_RESULT, "lacks the key that the input has at position %" PRIu64, source);
        }
    }
    for (uint64_t place = 0; place < out->length; place++)
        if (((uint64_t *)checker->sources.data)[place] == NO_SOURCE)
            return fail(STATUS_WRONG_RESULT, "is wrong at position %" PRIu64 ": its key is not the input's",
                        place);
    return STATUS_OK;
}

/* A constant size turns memcmp into one comparison. */
static inline bool same_bytes(const char *a, const char *b, size_t size) {
    return (size == 4 ? memcmp(a, b, 4) : size == 8 ? memcmp(a, b, 8) : memcmp(a, b, size)) == 0;
}

static inline bool holds_item(const row_checker *checker, size_t t, size_t size, uint64_t in_item,
                              uint64_t out_item) {
    const sort_plan *plan = checker->plan;
    const column *source = &plan->columns[plan->sources[t].column];
    const char *in =
        checker->columns[plan->sources[t].column] + in_item * source->item_size + plan->sources[t].offset;
    const char *out = checker->targets[t] + out_item * size;
    const size_t part = size == source->item_size ? size : plan->targets[t].layout.element_size;
    for (size_t done = 0; done < size; done += part, in += source->data.element_size)
        if (!same_bytes(in, out + done, part))
            return false;
    return true;
}

static status check_target(const row_checker *checker, size_t t, const row_view *in, const row_view *out) {
    const sort_plan *plan = checker->plan;
    const uint64_t *sources = (const uint64_t *)checker->sources.data;
    const size_t size = plan_target_item_size(plan, t);
    const number_format *format = checker->index_format;
    const bool is_indices = !plan->sources[t].is_column;
    for (uint64_t place = 0; place < out->length; place++) {
        const uint64_t item = item_at(out, place);
        if (is_indices ? number_ordinal(format, checker->targets[t] + item * format->size) != sources[place]
                       : !holds_item(checker, t, size, item_at(in, sources[place]), item))
            return fail(STATUS_WRONG_RESULT, "is wrong at position %" PRIu64 ": %s should hold %s %" PRIu64,
                        place, plan->targets[t].layout.place.path,
                        is_indices ? "the index" : "what the input has at position", sources[place]);
    }
    return STATUS_OK;
}

static int compare_bits(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static status list_bits(const char *items, size_t size, const row_view *row, buffer *list) {
    TRY(buffer_reserve(list, row->length * sizeof(uint64_t)));
    memset(list->data, 0, row->length * sizeof(uint64_t));
    copy_items(list->data, sizeof(uint64_t), items + row->first * size, row->step * size, row->length, size);
    qsort(list->data, row->length, sizeof(uint64_t), compare_bits);
    return STATUS_OK;
}

/* A lone key's equal values may come in any order. Every value has been found to be there as often as it
 * should be, so the row is right if all its bits are the input's. A fault keeps check_target's message. */
static status check_lone_key(row_checker *checker, const row_view *in, const row_view *out) {
    const size_t size = checker->plan->columns[0].item_size;
    TRY(list_bits(checker->columns[0], size, in, &checker->runs));
    TRY(list_bits(checker->targets[0], size, out, &checker->sources));
    const uint64_t *offered = (uint64_t *)checker->runs.data, *held = (uint64_t *)checker->sources.data;
    uint64_t matched = 0;
    for (uint64_t next = 0; next < in->length && matched < out->length; next++)
        matched += offered[next] == held[matched];
    return matched == out->length ? STATUS_OK : STATUS_WRONG_RESULT;
}

status check_row(row_checker *checker, const row_view *in, const row_view *out) {
    const sort_plan *plan = checker->plan;
    TRY(check_order(checker, out));
    if (!checker->columns || out->length == 0)
        return STATUS_OK;
    TRY(find_sources(checker, in, out));
    if (plan->data_target_count == 1 && plan->columns[0].item_size == plan->keys[0].value.format.size)
        return check_target(checker, 0, in, out) == STATUS_OK ? STATUS_OK : check_lone_key(checker, in, out);
    for (size_t t = 0; t < plan->data_target_count; t++)
        TRY(check_target(checker, t, in, out));
    return STATUS_OK;
}
