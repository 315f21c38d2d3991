/* The arithmetic of quantiles and ranks. Both back ends use it, so they give the same bits. */
#ifndef ROWSORT_STATISTICS_H
#define ROWSORT_STATISTICS_H

#include <stdbool.h>
#include <string.h>

#include "key_code.h"

/* A fused multiply-add would round differently on machines that have one. The host's compiler is given
 * -ffp-contract=off, and the GPU's never fuses this intrinsic. */
KEY_CODE_INLINE double rounded_product(double a, double b) {
#ifdef __CUDA_ARCH__
    return __dmul_rn(a, b);
#else
    return a * b;
#endif
}

KEY_CODE_INLINE float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KEY_CODE_INLINE double double_of_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The result for a gap's rank, and for the quantiles of a row with no values. */
KEY_CODE_INLINE double no_result(void) {
    return double_of_bits(UINT64_C(0x7ff8) << 48);
}

KEY_CODE_INLINE float float_of_float16(uint16_t bits) {
    const uint32_t magnitude = bits & 0x7fffu;
    /* Subnormal values count in steps of 2^-24. The others need only their exponent's bias changed. */
    const float value = magnitude < 0x400u    ? (float)magnitude / 16777216.0f
                        : magnitude < 0x7c00u ? float_of_bits((magnitude << 13) + ((127u - 15u) << 23))
                                              : float_of_bits((magnitude << 13) | 0x7f800000u);
    return bits & 0x8000u ? -value : value;
}

/* The number that a key's bits stand for. */
KEY_CODE_INLINE double key_value(rowsort_type type, uint64_t bits) {
    switch (type) {
    case ROWSORT_FLOAT32:
        return float_of_bits((uint32_t)bits);
    case ROWSORT_FLOAT64:
        return double_of_bits(bits);
    case ROWSORT_FLOAT16:
        return float_of_float16((uint16_t)bits);
    case ROWSORT_BFLOAT16:
        return float_of_bits((uint32_t)bits << 16);
    case ROWSORT_INT8:
        return (int8_t)bits;
    case ROWSORT_INT16:
        return (int16_t)bits;
    case ROWSORT_INT32:
        return (int32_t)bits;
    case ROWSORT_INT64:
        return (double)(int64_t)bits;
    default:
        return (double)bits;
    }
}

/* What a job says about its quantiles, in a form that a GPU's kernel can take. */
typedef struct quantile_rule {
    rowsort_quantile_method method;
    rowsort_type key_type, result_type;
    bool in_float32, propagates_gaps;
    double alpha,
        slope; /* Hyndman and Fan's position of q among n values, from 1, is n q + alpha + slope q */
    uint64_t integer_gap;
} quantile_rule;

static inline quantile_rule quantile_rule_of(const rowsort_job *job) {
    quantile_rule rule = {job->quantile_method,
                          job->keys->type,
                          job->result_type,
                          job->quantiles_are_float32 != 0,
                          job->propagate_gaps != 0,
                          0,
                          0,
                          0};
    rule.alpha = rule.method == ROWSORT_QUANTILE_HAZEN             ? 0.5
                 : rule.method == ROWSORT_QUANTILE_MEDIAN_UNBIASED ? 1 / 3.0
                 : rule.method == ROWSORT_QUANTILE_NORMAL_UNBIASED ? 3 / 8.0
                                                                   : 0;
    rule.slope = rule.method >= ROWSORT_QUANTILE_HAZEN ? 1 - rule.alpha - rule.alpha : 0;
    if (job->keys->gap_count != 0 && rowsort_type_size(rule.key_type) == sizeof rule.integer_gap)
        memcpy(&rule.integer_gap, job->keys->gaps, sizeof rule.integer_gap);
    return rule;
}

/* The values that count towards a row's quantiles. With none, they are all NaN. */
KEY_CODE_INLINE uint64_t counted_values(const quantile_rule *rule, uint64_t value_count, uint64_t length) {
    return rule->propagates_gaps && value_count != length ? 0 : value_count;
}

/* Rounding each step of float64 arithmetic to float32 gives exactly float32's. */
KEY_CODE_INLINE double narrowed(bool to_float32, double value) {
    return to_float32 ? (float)value : value;
}

/* Counted from 0. The steps are NumPy's, in its order, since their rounding can choose the element. */
KEY_CODE_INLINE double position_of_quantile(const quantile_rule *rule, bool in_float32, double quantile,
                                            uint64_t count) {
#define STEP(value) narrowed(in_float32, value)
    const double q = STEP(quantile);
    if (rule->method <= ROWSORT_QUANTILE_MIDPOINT)
        return STEP(rounded_product(STEP((double)(int64_t)(count - 1)), q));
    const double shift = STEP(STEP(rule->alpha) + STEP(rounded_product(q, STEP(rule->slope))));
    const double position = STEP(STEP(STEP(rounded_product(STEP((double)(int64_t)count), q)) + shift) - 1);
    return rule->method == ROWSORT_QUANTILE_CLOSEST_OBSERVATION ? STEP(position - 0.5) : position;
#undef STEP
}

/* A quantile lies `fraction` of the way between the values at two places of its sorted row. */
typedef struct quantile_place {
    uint64_t low, high; /* from 0; equal, or neighbours */
    double fraction;
} quantile_place;

/* For a row with `count` values that are not gaps, which must be at least one. */
KEY_CODE_INLINE quantile_place place_of_quantile(const quantile_rule *rule, double quantile, uint64_t count) {
    const double position = rule->in_float32 ? position_of_quantile(rule, true, quantile, count)
                                             : position_of_quantile(rule, false, quantile, count);
    quantile_place place;
    place.low = (uint64_t)(int64_t)position;
    place.fraction = position - (double)(int64_t)place.low;
    const bool is_between = place.fraction != 0, is_odd = place.low % 2 == 1;
    place.high = place.low + is_between;
    /* The default needs none of what follows, which would cost the GPU's shortest rows 4% of their speed. */
    if (rule->method == ROWSORT_QUANTILE_LINEAR && !rule->in_float32)
        return place;
    if (position < 0 || place.low >= count - 1) {
        place.low = place.high = position < 0 ? 0 : count - 1;
        place.fraction = 0;
        return place;
    }
    switch (rule->method) {
    case ROWSORT_QUANTILE_LOWER:
        place.high = place.low;
        break;
    case ROWSORT_QUANTILE_HIGHER:
    case ROWSORT_QUANTILE_INVERTED_CDF:
        place.low = place.high;
        break;
    case ROWSORT_QUANTILE_NEAREST: /* halfway, the even place wins */
        place.low = place.high = place.low + (place.fraction > 0.5 || (place.fraction == 0.5 && is_odd));
        break;
    case ROWSORT_QUANTILE_CLOSEST_OBSERVATION: /* and here the odd one */
        place.low = place.high = place.low + (is_between || !is_odd);
        break;
    case ROWSORT_QUANTILE_AVERAGED_INVERTED_CDF:
        place.high = place.low + 1;
        place.low += is_between;
        place.fraction = 0.5;
        break;
    case ROWSORT_QUANTILE_MIDPOINT:
        place.fraction = 0.5;
        break;
    default:
        break;
    }
    return place;
}

/* The quantile, from the values at its two places. This is NumPy's formula wherever their difference is
 * finite. Elsewhere a weighted mean gives the limit, which is NaN only between -inf and +inf. A zero always
 * comes out as +0.0, so it does not matter which of a row's zeros a back end found. */
KEY_CODE_INLINE double interpolate(double low, double high, double fraction) {
    const double span = high - low, rest = 1 - fraction;
    const double near =
        fraction < 0.5 ? low + rounded_product(span, fraction) : high - rounded_product(span, rest);
    const double mean = rounded_product(low, rest) + rounded_product(high, fraction);
    return (low == high ? low : span - span == 0 ? near : mean) + 0.0;
}

/* The rank of the element at `place` of its sorted row. It ties with places `first` to `end` - 1, and
 * `distinct_before` different values precede those. Places count from 0. */
KEY_CODE_INLINE double rank_value(rowsort_ties ties, uint64_t place, uint64_t first, uint64_t end,
                                  uint64_t distinct_before) {
    switch (ties) {
    case ROWSORT_TIES_MIN:
        return (double)(int64_t)(first + 1);
    case ROWSORT_TIES_MAX:
        return (double)(int64_t)end;
    case ROWSORT_TIES_DENSE:
        return (double)(int64_t)(distinct_before + 1);
    case ROWSORT_TIES_ORDINAL:
        return (double)(int64_t)(place + 1);
    default:
        return 0.5 * (double)(int64_t)(first + 1 + end);
    }
}

/* Rounds a result once. Processors differ in the NaN that arithmetic gives, so all are written alike. */
KEY_CODE_INLINE void store_result(void *results, rowsort_type result_type, size_t element, double value) {
    const int is_number = value == value;
    if (result_type == ROWSORT_FLOAT32)
        ((float *)results)[element] = is_number ? (float)value : float_of_bits(0x7fc00000u);
    else
        ((double *)results)[element] = is_number ? value : no_result();
}

KEY_CODE_INLINE bool has_integer_results(const quantile_rule *rule) {
    return rule->result_type == ROWSORT_INT64 || rule->result_type == ROWSORT_UINT64;
}

/* Takes the bits of the keys at the quantile's two places. Integers follow NumPy's arithmetic on times, but
 * their difference is unsigned, so it cannot overflow. */
KEY_CODE_INLINE void store_quantile(const quantile_rule *rule, void *results, size_t element, uint64_t low,
                                    uint64_t high, double fraction) {
    if (!has_integer_results(rule)) {
        store_result(results, rule->result_type, element,
                     interpolate(key_value(rule->key_type, low), key_value(rule->key_type, high), fraction));
        return;
    }
    const double span = (double)(high - low);
    ((uint64_t *)results)[element] = fraction < 0.5 ? low + (uint64_t)rounded_product(span, fraction)
                                                    : high - (uint64_t)rounded_product(span, 1 - fraction);
}

KEY_CODE_INLINE void store_no_quantile(const quantile_rule *rule, void *results, size_t element) {
    if (has_integer_results(rule))
        ((uint64_t *)results)[element] = rule->integer_gap;
    else
        store_result(results, rule->result_type, element, no_result());
}

#endif
