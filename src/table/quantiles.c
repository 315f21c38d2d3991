/* The quantiles of long rows. Only some slabs of a row are merged: those that a binary search for its first
 * gap visits, and those that hold a quantile. */
#include <math.h>
#include <stdlib.h>

/* First, since its parameters have the name of one of the task's types. */
#include "statistics.h"

#include "batch/keys.h"
#include "table/table.h"

/* Reads a sorted row's values, and keeps the slab that it last needed. */
typedef struct row_reader {
    run_store *store;
    thread_buffers *buffers;
    spill_place cuts;
    rowsort_key key;
    uint64_t slab; /* UINT64_MAX before the first */
    sorted_row row;
    strided_items keys;
} row_reader;

static status read_bits(row_reader *reader, uint64_t place, uint64_t *bits) {
    const uint64_t slab_length = reader->store->set->geometry.slab;
    if (reader->slab != place / slab_length) {
        reader->slab = place / slab_length;
        TRY(table_sort_keys(reader->store, &reader->cuts, reader->slab, reader->buffers, &reader->row,
                            &reader->keys));
    }
    *bits = 0;
    order_gather(&reader->row, place % slab_length, 1, &reader->keys, (char *)bits, reader->keys.size);
    return STATUS_OK;
}

static bool is_gap(const rowsort_key *wanted, uint64_t bits) {
    const size_t size = rowsort_type_size(wanted->type);
    const double value = key_value(wanted->type, bits);
    for (size_t g = 0; g < wanted->gap_count; g++) {
        uint64_t gap = 0;
        memcpy(&gap, (const char *)wanted->gaps + g * size, size);
        /* A float gap of zero has two signs. */
        if (gap == bits || (value == 0 && key_value(wanted->type, gap) == 0))
            return true;
    }
    return isnan(value);
}

/* Gaps sort last, and most rows have few, so the search tries the last slab first. It then halves whole
 * slabs. */
static status count_values(row_reader *reader, uint64_t *count) {
    const uint64_t slab_length = reader->store->set->geometry.slab, length = reader->cuts.bundle.rows->length;
    uint64_t low = 0, high = length; /* the first gap is at neither less nor more */
    for (uint64_t place = length - 1; low < high;) {
        uint64_t bits;
        TRY(read_bits(reader, place, &bits));
        if (is_gap(&reader->key, bits))
            high = place;
        else
            low = place + 1;
        const uint64_t first = place - place % slab_length, last = min_u64(length, first + slab_length) - 1;
        place = low <= first && first < high ? first
                : low <= last && last < high ? last
                                             : low + (high - low) / 2;
    }
    *count = low;
    return STATUS_OK;
}

typedef struct numbered_quantile {
    double value;
    size_t number;
} numbered_quantile;

static int compare_quantiles(const void *left, const void *right) {
    const double a = ((const numbered_quantile *)left)->value, b = ((const numbered_quantile *)right)->value;
    return (a > b) - (a < b);
}

static status find_quantile(row_reader *reader, const quantile_rule *rule, double quantile, uint64_t count,
                            void *results, size_t element) {
    if (count == 0) {
        store_no_quantile(rule, results, element);
        return STATUS_OK;
    }
    const quantile_place place = place_of_quantile(rule, quantile, count);
    uint64_t low, high;
    TRY(read_bits(reader, place.low, &low));
    TRY(read_bits(reader, place.high, &high));
    store_quantile(rule, results, element, low, high, place.fraction);
    return STATUS_OK;
}

status table_find_quantiles(run_store *store, const row_bundle *bundle, const sorted_batch *batch) {
    SCOPED_POOL(scope);
    const sort_task *task = store->task;
    const size_t count = task->quantile_count;
    /* In rising order, the quantiles that share a slab follow one another. */
    numbered_quantile *rising = pool_alloc(&scope, count, sizeof *rising);
    TRY_ALLOC(rising);
    for (size_t q = 0; q < count; q++)
        rising[q] = (numbered_quantile){task->quantiles[q], q};
    qsort(rising, count, sizeof *rising, compare_quantiles);

    uint64_t gaps[ROWSORT_MAX_GAPS];
    row_reader reader = {
        .store = store, .buffers = batch->buffers, .key = key_describe(&task->keys[0], gaps)};
    const quantile_rule rule = quantile_rule_of(&(rowsort_job){.keys = &reader.key,
                                                               .quantile_method = task->quantile_method,
                                                               .result_type = batch_result_type(task)});
    for (uint64_t row = 0; row < bundle->outer * bundle->inner; row++) {
        reader.cuts = (spill_place){*bundle, 0, row};
        reader.slab = UINT64_MAX;
        uint64_t values;
        TRY(count_values(&reader, &values));
        for (const numbered_quantile *wanted = rising; wanted < rising + count; wanted++)
            TRY(find_quantile(&reader, &rule, wanted->value, values, batch_results(batch),
                              (row / bundle->inner * count + wanted->number) * bundle->inner +
                                  row % bundle->inner));
    }
    return STATUS_OK;
}
