/* Quantiles as NumPy defines them, and ranks as SciPy does, from a row's sorted order. */
#include <math.h>

#include "reference.h"

static double number_at(const rowsort_key *key, size_t element) {
    const type_facts *type = &facts_of[key->type];
    const uint64_t bits = load_bits(key->input, type->size, element);
    const uint64_t sign = UINT64_C(1) << (8 * type->size - 1), magnitude = bits % sign;
    if (type->infinity == 0)
        return type->is_signed && bits >= sign ? -(double)(sign - magnitude) : (double)bits;
    const int fraction_bits = __builtin_ctzll(type->infinity);
    const uint64_t one = UINT64_C(1) << fraction_bits;
    const int bias = (int)(type->infinity / one / 2), exponent = (int)(magnitude / one);
    const double size = magnitude == type->infinity ? INFINITY
                        : exponent == 0
                            ? ldexp((double)magnitude, 1 - bias - fraction_bits)
                            : ldexp((double)(one + magnitude % one), exponent - bias - fraction_bits);
    return bits >= sign ? -size : size;
}

static double between(double low, double high, double weight) {
    if (low == high)
        return low;
    if (isinf(low) || isinf(high))
        return low + high;
    if (isinf(high - low))
        return low * (1 - weight) + high * weight;
    return weight < 0.5 ? low + (high - low) * weight : high - (high - low) * (1 - weight);
}

/* Where a quantile lies among `count` sorted values, from 0, before the method adjusts that. */
#define DEFINE_POSITION(name, real)                                                                          \
    static double name(rowsort_quantile_method method, double quantile, size_t count) {                      \
        static const double alphas[] = {[ROWSORT_QUANTILE_HAZEN] = 0.5,                                      \
                                        [ROWSORT_QUANTILE_MEDIAN_UNBIASED] = 1 / 3.0,                        \
                                        [ROWSORT_QUANTILE_NORMAL_UNBIASED] = 3 / 8.0};                       \
        const real q = (real)quantile, n = (real)count;                                                      \
        const double alpha = alphas[method];                                                                 \
        if (method <= ROWSORT_QUANTILE_MIDPOINT)                                                             \
            return (real)(count - 1) * q;                                                                    \
        if (method == ROWSORT_QUANTILE_CLOSEST_OBSERVATION)                                                  \
            return n * q - 1 - (real)0.5;                                                                    \
        if (method < ROWSORT_QUANTILE_HAZEN)                                                                 \
            return n * q - 1;                                                                                \
        return n * q + ((real)alpha + q * (real)(1 - alpha - alpha)) - 1;                                    \
    }
DEFINE_POSITION(position_in_float32, float)
DEFINE_POSITION(position_in_float64, double)

static double adjusted(rowsort_quantile_method method, double position) {
    const bool is_whole = position == floor(position);
    switch (method) {
    case ROWSORT_QUANTILE_LOWER:
        return floor(position);
    case ROWSORT_QUANTILE_HIGHER:
    case ROWSORT_QUANTILE_INVERTED_CDF:
        return ceil(position);
    case ROWSORT_QUANTILE_NEAREST:
        return rint(position);
    case ROWSORT_QUANTILE_MIDPOINT:
        return (floor(position) + ceil(position)) / 2;
    case ROWSORT_QUANTILE_AVERAGED_INVERTED_CDF:
        return is_whole ? position + 0.5 : ceil(position);
    case ROWSORT_QUANTILE_CLOSEST_OBSERVATION:
        return is_whole && fmod(position, 2) != 0 ? position : floor(position) + 1;
    default:
        return position;
    }
}

void reference_store(const rowsort_job *job, void *results, size_t element, double value) {
    value = isnan(value) ? NAN : value;
    if (job->result_type == ROWSORT_FLOAT32)
        ((float *)results)[element] = (float)value;
    else
        ((double *)results)[element] = value;
}

static uint64_t integer_between(const rowsort_key *key, size_t low_element, size_t high_element,
                                double weight) {
    const uint64_t low = load_bits(key->input, 8, low_element), high = load_bits(key->input, 8, high_element);
    const double span = (double)(high - low);
    return weight < 0.5 ? low + (uint64_t)floor(span * weight) : high - (uint64_t)floor(span * (1 - weight));
}

void reference_quantiles(const rowsort_job *job, row_span row, const uint32_t *order, void *results,
                         row_span output) {
    const rowsort_key *key = job->keys;
    const bool are_integers = facts_of[job->result_type].infinity == 0;
    size_t count = row.length;
    while (count != 0 && reference_is_gap(key, element_of(row, order[count - 1])))
        count--;
    for (size_t i = 0; i < job->quantile_count; i++) {
        const size_t element = element_of(output, i);
        if (count == 0 || (job->propagate_gaps && count < row.length)) {
            if (are_integers)
                store_bits(results, 8, element, key->gap_count != 0 ? load_bits(key->gaps, 8, 0) : 0);
            else
                reference_store(job, results, element, NAN);
            continue;
        }
        double position = (job->quantiles_are_float32 ? position_in_float32 : position_in_float64)(
            job->quantile_method, job->quantiles[i], count);
        position = fmin(fmax(adjusted(job->quantile_method, position), 0), (double)(count - 1));
        const size_t low = element_of(row, order[(size_t)floor(position)]);
        const size_t high = element_of(row, order[(size_t)ceil(position)]);
        const double weight = position - floor(position);
        const double value = between(number_at(key, low), number_at(key, high), weight);
        if (are_integers)
            store_bits(results, 8, element, integer_between(key, low, high, weight));
        else
            reference_store(job, results, element, value == 0 ? 0 : value);
    }
}

void reference_ranks(const rowsort_job *job, row_span row, const uint32_t *order, double *ranks) {
    size_t lowest = 0, highest = 0, dense = 0;
    for (size_t ordinal = 1; ordinal <= row.length; ordinal++) {
        const size_t element = element_of(row, order[ordinal - 1]);
        if (ordinal > highest) {
            lowest = highest = ordinal;
            dense++;
            while (highest < row.length &&
                   reference_ties(job->keys, job->key_count, element, element_of(row, order[highest])))
                highest++;
        }
        const double by_ties[] = {[ROWSORT_TIES_AVERAGE] = (double)(lowest + highest) / 2,
                                  [ROWSORT_TIES_MIN] = (double)lowest,
                                  [ROWSORT_TIES_MAX] = (double)highest,
                                  [ROWSORT_TIES_DENSE] = (double)dense,
                                  [ROWSORT_TIES_ORDINAL] = (double)ordinal};
        ranks[order[ordinal - 1]] = reference_is_gap(job->keys, element) ? NAN : by_ties[job->ties];
    }
}
