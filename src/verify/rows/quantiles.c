/* Checks quantiles without sorting. The values that the output claims cut a row's values into buckets. If a
 * quantile is right, the two values that it lies between are each the least or the greatest of a bucket, so
 * the buckets' counts and extremes are enough to compute it. */
#include <math.h>
#include <stdlib.h>

#include "verify/rows/stream.h"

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
    const char *results; /* the row's in the output */
    ordinal *exact;      /* for exact quantiles: those results, in rising order */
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

static const char *result_at(const tally *row, size_t q) {
    return row->results + q * row->check->plan->result_format.size;
}

static int compare_ordinals(const void *left, const void *right) {
    const ordinal a = *(const ordinal *)left, b = *(const ordinal *)right;
    return (a > b) - (a < b);
}

/* A double cannot hold a 64-bit integer, so it stands in for one by its place among the results. That keeps
 * the order, and only an integer that equals a result gets that result's number. */
static double stand_in(const tally *row, ordinal value) {
    size_t low = 0;
    for (size_t left = row->count; left > 1; left -= left / 2)
        low += row->exact[low + left / 2] <= value ? left / 2 : 0;
    return 2 * (double)low + (value > row->exact[low]) - (value < row->exact[low]);
}

static void read_claims(tally *row, const char *results) {
    const sort_plan *plan = row->check->plan;
    const number_format *format = &plan->result_format;
    row->results = results;
    if (!plan_has_exact_quantiles(plan)) {
        for (size_t q = 0; q < row->count; q++)
            row->claimed[q] =
                format->size == sizeof(float) ? ((const float *)results)[q] : ((const double *)results)[q];
        return;
    }
    const gap_test gaps = gap_test_for(&plan->keys[0].meaning, format);
    for (size_t q = 0; q < row->count; q++)
        row->exact[q] = number_ordinal(format, result_at(row, q));
    qsort(row->exact, row->count, sizeof *row->exact, compare_ordinals);
    for (size_t q = 0; q < row->count; q++) {
        const ordinal value = number_ordinal(format, result_at(row, q));
        row->claimed[q] = gap_test_matches(&gaps, value) ? NAN : stand_in(row, value);
    }
}

static void load_stand_ins(const tally *row, char *const *items, uint64_t first, uint64_t count,
                           double *values) {
    const coded_key *coded = &row->check->in_keys.keys[0];
    const char *from = items[coded->place.array] + first * coded->place.stride + coded->place.offset;
    for (uint64_t i = 0; i < count; i++)
        values[i] =
            stand_in(row, number_ordinal(&coded->wanted->value.format, from + i * coded->place.stride));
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
        if (plan_has_exact_quantiles(row->check->plan))
            load_stand_ins(row, items, first + done, taken, values);
        else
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

/* Where a quantile lies among n sorted values, counted from 0, as NumPy computes it. */
static double position_of(rowsort_quantile_method method, double q, double n) {
    const double alpha = method == ROWSORT_QUANTILE_HAZEN             ? 0.5
                         : method == ROWSORT_QUANTILE_MEDIAN_UNBIASED ? 1 / 3.0
                         : method == ROWSORT_QUANTILE_NORMAL_UNBIASED ? 0.375
                                                                      : 0;
    const volatile double linear = (n - 1) * q, scaled = n * q, shift = q * (1 - alpha - alpha);
    const double empirical = scaled - 1, shifted = empirical - 0.5;
    switch (method) {
    case ROWSORT_QUANTILE_LINEAR:
        return linear;
    case ROWSORT_QUANTILE_LOWER:
        return floor(linear);
    case ROWSORT_QUANTILE_HIGHER:
        return ceil(linear);
    case ROWSORT_QUANTILE_NEAREST:
        return nearbyint(linear);
    case ROWSORT_QUANTILE_MIDPOINT:
        return (floor(linear) + ceil(linear)) / 2;
    case ROWSORT_QUANTILE_INVERTED_CDF:
        return ceil(empirical);
    case ROWSORT_QUANTILE_AVERAGED_INVERTED_CDF:
        return (ceil(empirical) + floor(empirical) + 1) / 2;
    case ROWSORT_QUANTILE_CLOSEST_OBSERVATION:
        return fmod(shifted, 2) == 1 ? shifted : floor(shifted) + 1;
    case ROWSORT_QUANTILE_INTERPOLATED_INVERTED_CDF:
        return empirical;
    default:
        return scaled + (alpha + shift) - 1;
    }
}

static bool is_right(const tally *row, size_t q, rowsort_quantile_method method, uint64_t values) {
    const sort_plan *plan = row->check->plan;
    const double claimed = row->claimed[q];
    if (values == 0)
        return isnan(claimed);
    const double position = fmin(fmax(position_of(method, plan->spec.quantiles.values[q], (double)values), 0),
                                 (double)(values - 1));
    double low[2], high[2];
    value_range(row, (uint64_t)floor(position), low);
    value_range(row, (uint64_t)ceil(position), high);
    for (int end = 0; end < 2; end++) {
        double wanted = between(low[end], high[end], position - floor(position));
        wanted = plan->result_format.size == sizeof(float) ? (float)wanted : wanted;
        const double slack = 2 * tolerance(row, fabs(low[end]) + fabs(high[end]));
        if (!(wanted == claimed || (isnan(wanted) && isnan(claimed)) || fabs(wanted - claimed) <= slack))
            return false;
    }
    return true;
}

static status judge(const tally *row, rowsort_quantile_method method) {
    const sort_plan *plan = row->check->plan;
    for (size_t b = 1; b < buckets_in(row); b++)
        row->buckets[b].count += row->buckets[b - 1].count;
    for (size_t q = 0; q < row->count; q++)
        if (!is_right(row, q, method, row->buckets[buckets_in(row) - 1].count))
            return fail(STATUS_WRONG_RESULT, "is wrong at position %zu: %.*Lg is not the input's quantile %g",
                        q, plan_has_exact_quantiles(plan) ? 20 : 17,
                        number_load(&plan->result_format, result_at(row, q)), plan->spec.quantiles.values[q]);
    return STATUS_OK;
}

static status check_whole_quantiles(verifier *check, row_group *group) {
    check_buffers *buffers = group->buffers;
    const size_t results = check->plan->column_count;
    const rowsort_quantile_method method = spec_quantile_method(&check->plan->spec);
    tally row = {.check = check, .count = check->plan->spec.quantiles.count};
    TRY(buffer_reserve(&buffers->codes, 3 * row.count * sizeof(double)));
    TRY(buffer_reserve(&buffers->table, buckets_in(&row) * sizeof *row.buckets));
    TRY(buffer_reserve(&buffers->sources, row.count * sizeof *row.exact));
    row.exact = (ordinal *)buffers->sources.data;
    row.claimed = (double *)buffers->codes.data;
    row.bounds = row.claimed + row.count;
    row.buckets = (value_bucket *)buffers->table.data;
    uint64_t first = 0;
    for (group->current = 0; group->current < group->count; first += group->lengths[group->current++]) {
        read_claims(&row,
                    buffers->items[results] + group->current * row.count * check->arrays[results].item_size);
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
    TRY(row_alloc(streamed, row.count, sizeof *row.exact, &row.exact));
    row.bounds = row.claimed + row.count;
    TOGETHER(streamed->ranks, read_rows(check, results, &streamed->out, streamed->buffers));
    read_claims(&row, streamed->buffers->items[results]);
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
