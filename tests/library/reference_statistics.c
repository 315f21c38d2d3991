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

void reference_quantiles(const rowsort_job *job, row_span row, const uint32_t *order, double *quantiles) {
    size_t count = row.length;
    while (count != 0 && reference_is_gap(job->keys, element_of(row, order[count - 1])))
        count--;
    for (size_t i = 0; i < job->quantile_count; i++) {
        quantiles[i] = NAN;
        if (count == 0)
            continue;
        double position = (double)(count - 1) * job->quantiles[i];
        if (job->quantile_method == ROWSORT_QUANTILE_LOWER)
            position = floor(position);
        else if (job->quantile_method == ROWSORT_QUANTILE_HIGHER)
            position = ceil(position);
        else if (job->quantile_method == ROWSORT_QUANTILE_NEAREST)
            position = rint(position);
        else if (job->quantile_method == ROWSORT_QUANTILE_MIDPOINT)
            position = (floor(position) + ceil(position)) / 2;
        const double low = number_at(job->keys, element_of(row, order[(size_t)floor(position)]));
        const double high = number_at(job->keys, element_of(row, order[(size_t)ceil(position)]));
        const double value = between(low, high, position - floor(position));
        quantiles[i] = value == 0 ? 0 : value;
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
