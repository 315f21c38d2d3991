/* Checks quantiles without sorting. The values that the output claims cut a row's values into buckets. If a
 * quantile is right, the two values that it lies between are each the least or the greatest of a bucket, so
 * the buckets' counts and extremes are enough to compute it. */
#include <math.h>
#include <stdlib.h>

#include "verify/stream.h"

enum { BLOCK = 256, FEW_BOUNDS = 16 };

typedef struct value_bucket {
    uint64_t count;
    double least, greatest;
} value_bucket;

typedef struct tally {
    const verifier *check;
    size_t count;    /* of quantiles */
    double *claimed; /* in the order given */
    double *bounds;  /* two for each quantile, in order; a bucket holds the values from one up to the next */
    value_bucket *buckets;
} tally;

static size_t buckets_in(const tally *row) {
    return 2 * row->count + 1;
}

/* A packed value may round to a claimed one, and a compiler may fuse the steps that unpack it. */
static double tolerance(const tally *row, double magnitude) {
    const value_meaning *meaning = &row->check->plan->keys[0].meaning;
    const double relative = row->check->plan->result_format.size == sizeof(float) ? 0x1p-23 : 0x1p-49;
    return meaning->packed && isfinite(magnitude) ? relative * (fabs(magnitude) + fabs(meaning->offset)) : 0;
}

static double result_at(const row_array *results, const char *items, uint64_t place) {
    return results->item_size == sizeof(float) ? ((const float *)items)[place]
                                               : ((const double *)items)[place];
}

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void set_bounds(const tally *row) {
    bool in_order = true;
    for (size_t q = 0; q < row->count; q++) {
        const double value = isnan(row->claimed[q]) ? INFINITY : row->claimed[q];
        row->bounds[2 * q] = value - tolerance(row, value);
        row->bounds[2 * q + 1] = nextafter(value + tolerance(row, value), INFINITY);
        in_order &= q == 0 || row->bounds[2 * q - 1] <= row->bounds[2 * q];
    }
    if (!in_order)
        qsort(row->bounds, 2 * row->count, sizeof *row->bounds, compare_doubles);
}

static void empty_buckets(value_bucket *buckets, size_t count) {
    for (size_t b = 0; b < count; b++)
        buckets[b] = (value_bucket){0, INFINITY, -INFINITY};
}

static inline void merge(value_bucket *to, value_bucket from) {
    to->count += from.count;
    to->least = from.least < to->least ? from.least : to->least;
    to->greatest = from.greatest > to->greatest ? from.greatest : to->greatest;
}

/* How many bounds are not above each value. Counting in doubles lets the compiler use vectors. */
static void count_bounds(const tally *row, const double *restrict values, uint64_t count,
                         double *restrict passed) {
    const size_t bounds = 2 * row->count;
    memset(passed, 0, count * sizeof *passed);
    for (size_t b = 0; bounds <= FEW_BOUNDS && b < bounds; b++) {
        const double bound = row->bounds[b];
        for (uint64_t i = 0; i < count; i++)
            passed[i] += bound <= values[i] ? 1.0 : 0.0;
    }
    for (uint64_t i = 0; bounds > FEW_BOUNDS && i < count; i++) {
        size_t low = 0;
        for (size_t left = bounds; left > 1; left -= left / 2)
            low += row->bounds[low + left / 2] <= values[i] ? left / 2 : 0;
        passed[i] = (double)(low + (row->bounds[low] <= values[i]));
    }
}

static void add_values(const tally *row, char *const *items, uint64_t first, uint64_t count,
                       value_bucket *buckets) {
    const key_coder *coder = &row->check->in_keys;
    const bool has_gaps = coder->keys[0].has_gaps;
    for (uint64_t done = 0; done < count; done += BLOCK) {
        const uint64_t taken = min_u64(BLOCK, count - done);
        uint64_t codes[2 * BLOCK];
        double values[BLOCK], passed[BLOCK];
        if (has_gaps)
            codes_load(coder, items, first + done, taken, codes);
        values_load(coder, items, first + done, taken, values);
        count_bounds(row, values, taken, passed);
        for (uint64_t i = 0; i < taken; i++)
            if (has_gaps ? codes[i * coder->width] != GAP_CODE : !isnan(values[i]))
                merge(&buckets[(int)passed[i]], (value_bucket){1, values[i], values[i]});
    }
}

/* The least and the greatest that the value at a place of the sorted row can be. The counts are running
 * totals by now. */
static void value_range(const tally *row, uint64_t place, double range[2]) {
    size_t b = 0;
    for (size_t left = buckets_in(row); left > 1; left -= left / 2)
        b += row->buckets[b + left / 2 - 1].count <= place ? left / 2 : 0;
    const value_bucket *bucket = &row->buckets[b];
    range[0] = place + 1 == bucket->count ? bucket->greatest : bucket->least;
    range[1] = place == (b ? bucket[-1].count : 0) ? bucket->least : bucket->greatest;
}

/* NumPy's formula. Each product is rounded before it is added. */
static double between(double low, double high, double fraction) {
    if (low == high)
        return low;
    if (!isfinite(high - low)) {
        const volatile double from_low = low * (1 - fraction), from_high = high * fraction;
        return from_low + from_high;
    }
    const volatile double step = (high - low) * (fraction < 0.5 ? fraction : fraction - 1);
    return (fraction < 0.5 ? low : high) + step;
}

static bool is_right(const tally *row, size_t q, rowsort_quantile_method method, uint64_t values) {
    const sort_plan *plan = row->check->plan;
    const double claimed = row->claimed[q];
    if (values == 0)
        return isnan(claimed);
    const volatile double position = (double)(values - 1) * plan->spec.quantiles.values[q];
    const double below = method == ROWSORT_QUANTILE_HIGHER    ? ceil(position)
                         : method == ROWSORT_QUANTILE_NEAREST ? nearbyint(position)
                                                              : floor(position);
    const bool blends = method == ROWSORT_QUANTILE_LINEAR || method == ROWSORT_QUANTILE_MIDPOINT;
    double low[2], high[2];
    value_range(row, (uint64_t)below, low);
    value_range(row, (uint64_t)(blends ? ceil(position) : below), high);
    for (int end = 0; end < 2; end++) {
        double wanted =
            between(low[end], high[end], method == ROWSORT_QUANTILE_MIDPOINT ? 0.5 : position - below);
        wanted = plan->result_format.size == sizeof(float) ? (float)wanted : wanted;
        const double slack = 2 * tolerance(row, fabs(low[end]) + fabs(high[end]));
        if (!(wanted == claimed || (isnan(wanted) && isnan(claimed)) || fabs(wanted - claimed) <= slack))
            return false;
    }
    return true;
}

static status judge(const tally *row, rowsort_quantile_method method) {
    for (size_t b = 1; b < buckets_in(row); b++)
        row->buckets[b].count += row->buckets[b - 1].count;
    for (size_t q = 0; q < row->count; q++)
        if (!is_right(row, q, method, row->buckets[buckets_in(row) - 1].count))
            return fail(STATUS_WRONG_RESULT, "is wrong at position %zu: %.17g is not the input's quantile %g",
                        q, row->claimed[q], row->check->plan->spec.quantiles.values[q]);
    return STATUS_OK;
}

static status check_whole_quantiles(verifier *check, row_group *group) {
    check_buffers *buffers = group->buffers;
    const size_t results = check->plan->column_count;
    const rowsort_quantile_method method = spec_quantile_method(&check->plan->spec);
    tally row = {.check = check, .count = check->plan->spec.quantiles.count};
    TRY(buffer_reserve(&buffers->codes, 3 * row.count * sizeof(double)));
    TRY(buffer_reserve(&buffers->table, buckets_in(&row) * sizeof *row.buckets));
    row.claimed = (double *)buffers->codes.data;
    row.bounds = row.claimed + row.count;
    row.buckets = (value_bucket *)buffers->table.data;
    uint64_t first = 0;
    for (group->current = 0; group->current < group->count; first += group->lengths[group->current++]) {
        for (size_t q = 0; q < row.count; q++)
            row.claimed[q] =
                result_at(&check->arrays[results], buffers->items[results], group->current * row.count + q);
        set_bounds(&row);
        empty_buckets(row.buckets, buckets_in(&row));
        add_values(&row, buffers->items, first, group->lengths[group->current], row.buckets);
        TRY(judge(&row, method));
    }
    return STATUS_OK;
}

static size_t part_buckets(const tally *row) {
    return buckets_in(row) + 4; /* the rest keeps the parts off one cache line */
}

static status add_block(void *context, const row_block *block) {
    const tally *row = context;
    add_values(row, block->items, 0, block->count, row->buckets + (size_t)block->part * part_buckets(row));
    return STATUS_OK;
}

static status check_streamed_quantiles(long_row *streamed) {
    const verifier *check = streamed->check;
    const size_t results = check->plan->column_count;
    tally row = {.check = check, .count = check->plan->spec.quantiles.count};
    TRY(row_alloc(streamed, 3 * row.count, sizeof(double), &row.claimed));
    TRY(row_alloc(streamed, (size_t)streamed->parts * part_buckets(&row), sizeof *row.buckets, &row.buckets));
    row.bounds = row.claimed + row.count;
    TOGETHER(streamed->ranks, read_rows(check, results, &streamed->out, streamed->buffers));
    for (size_t q = 0; q < row.count; q++)
        row.claimed[q] = result_at(&check->arrays[results], streamed->buffers->items[results], q);
    set_bounds(&row);
    empty_buckets(row.buckets, (size_t)streamed->parts * part_buckets(&row));
    TRY(stream_row(streamed, &(stream_pass){0, streamed->length, READ_INPUT, false, add_block, &row, NULL}));
    for (size_t b = part_buckets(&row); b < (size_t)streamed->parts * part_buckets(&row); b++)
        merge(&row.buckets[b % part_buckets(&row)], row.buckets[b]);
    const void *gathered = row.buckets;
    uint64_t size = buckets_in(&row) * sizeof *row.buckets;
    TRY(ranks_gather(streamed->ranks, streamed->owner, &gathered, &size));
    for (size_t b = buckets_in(&row); is_root(streamed->ranks) && b < size / sizeof *row.buckets; b++)
        merge(&row.buckets[b % buckets_in(&row)], ((const value_bucket *)gathered)[b]);
    ON_ROOT(streamed->ranks, judge(&row, spec_quantile_method(&check->plan->spec)));
    return STATUS_OK;
}

const row_check quantile_check = {check_whole_quantiles, check_streamed_quantiles};

static int compare_levels(const void *left, const void *right, void *levels) {
    return compare_doubles((double *)levels + *(const uint32_t *)left,
                           (double *)levels + *(const uint32_t *)right);
}

/* Without the input, all that can be known is that a higher quantile is never less. */
static status check_rising(verifier *check, row_group *group) {
    const quantile_list *levels = &check->plan->spec.quantiles;
    check_buffers *buffers = group->buffers;
    if (group->lengths[0] != levels->count)
        return fail(STATUS_WRONG_RESULT, "has %" PRIu64 " places for %zu quantiles", group->lengths[0],
                    levels->count);
    TRY(buffer_reserve(&buffers->sources, levels->count * sizeof(uint32_t)));
    TRY(buffer_reserve(&buffers->codes, group->in_places * sizeof(double)));
    uint32_t *order = (uint32_t *)buffers->sources.data;
    double *values = (double *)buffers->codes.data;
    for (uint32_t q = 0; q < levels->count; q++)
        order[q] = q;
    qsort_r(order, levels->count, sizeof *order, compare_levels, levels->values);
    values_load(&check->in_keys, buffers->items, 0, group->in_places, values);
    for (group->current = 0; group->current < group->count; group->current++, values += levels->count)
        for (size_t q = 1; q < levels->count; q++)
            if (values[order[q]] < values[order[q - 1]])
                return fail(STATUS_WRONG_RESULT, "has a quantile %g that is below its quantile %g",
                            levels->values[order[q]], levels->values[order[q - 1]]);
    return STATUS_OK;
}

/* A row has at most MAX_QUANTILES places, so it is read whole however small the memory. */
static status check_long_rising(long_row *row) {
    const bool fits = row->length == row->check->plan->spec.quantiles.count;
    for (size_t a = 0; fits && a < row->check->array_count; a++)
        TOGETHER(row->ranks, read_rows(row->check, a, &row->in, row->buffers));
    return ranks_agree(
        row->ranks, check_rising(row->check, &(row_group){row->buffers, &row->length, 1, row->length, 0, 0}));
}

const row_check quantile_order_check = {check_rising, check_long_rising};
