/* The quantiles of long rows. Only some slabs of a row are merged: those that a binary search for its first
 * gap visits, and those that hold a quantile. */
#include <math.h>
#include <stdlib.h>

/* First, since its parameters have the name of one of the plan's types. */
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

/* A gap gives NaN. */
static status read_value(row_reader *reader, uint64_t place, double *value) {
    const uint64_t slab_length = reader->store->set->geometry.slab;
    if (reader->slab != place / slab_length) {
        reader->slab = place / slab_length;
        TRY(table_sort_keys(reader->store, &reader->cuts, reader->slab, reader->buffers, &reader->row,
                            &reader->keys));
    }
    const size_t size = reader->keys.size;
    uint64_t bits = 0;
    order_gather(&reader->row, place % slab_length, 1, &reader->keys, (char *)&bits, size);
    *value = key_value(reader->key.type, bits);
    for (size_t g = 0; g < reader->key.gap_count; g++) {
        uint64_t gap = 0;
        memcpy(&gap, (const char *)reader->key.gaps + g * size, size);
        /* A float gap of zero has two signs. */
        if (gap == bits || (*value == 0 && key_value(reader->key.type, gap) == 0))
            *value = NAN;
    }
    return STATUS_OK;
}

/* Gaps sort last, and most rows have few, so the search tries the last slab first. It then halves whole
 * slabs. */
static status count_values(row_reader *reader, uint64_t *count) {
    const uint64_t slab_length = reader->store->set->geometry.slab, length = reader->cuts.bundle.rows->length;
    uint64_t low = 0, high = length; /* the first gap is at neither less nor more */
    for (uint64_t place = length - 1; low < high;) {
        double value;
        TRY(read_value(reader, place, &value));
        if (isnan(value))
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

static status find_quantile(row_reader *reader, double quantile, uint64_t count, double *result) {
    *result = NAN;
    if (count == 0)
        return STATUS_OK;
    const quantile_place place =
        place_of_quantile(spec_quantile_method(&reader->store->plan->spec), quantile, count);
    double low, high;
    TRY(read_value(reader, place.low, &low));
    TRY(read_value(reader, place.high, &high));
    *result = interpolate(low, high, place.fraction);
    return STATUS_OK;
}

status table_find_quantiles(run_store *store, const row_bundle *bundle, const sorted_batch *batch) {
    SCOPED_POOL(scope);
    const sort_plan *plan = store->plan;
    const size_t count = plan->spec.quantiles.count;
    /* In rising order, the quantiles that share a slab follow one another. */
    numbered_quantile *rising = pool_alloc(&scope, count, sizeof *rising);
    TRY_ALLOC(rising);
    for (size_t q = 0; q < count; q++)
        rising[q] = (numbered_quantile){plan->spec.quantiles.values[q], q};
    qsort(rising, count, sizeof *rising, compare_quantiles);

    uint64_t gaps[ROWSORT_MAX_GAPS];
    row_reader reader = {
        .store = store, .buffers = batch->buffers, .key = key_describe(&plan->keys[0], gaps)};
    const rowsort_type type = plan->result_format.size == sizeof(float) ? ROWSORT_FLOAT32 : ROWSORT_FLOAT64;
    for (uint64_t row = 0; row < bundle->outer * bundle->inner; row++) {
        reader.cuts = (spill_place){*bundle, 0, row};
        reader.slab = UINT64_MAX;
        uint64_t values;
        TRY(count_values(&reader, &values));
        for (const numbered_quantile *wanted = rising; wanted < rising + count; wanted++) {
            double result;
            TRY(find_quantile(&reader, wanted->value, values, &result));
            store_result(batch_results(batch), type,
                         (row / bundle->inner * count + wanted->number) * bundle->inner + row % bundle->inner,
                         result);
        }
    }
    return STATUS_OK;
}
