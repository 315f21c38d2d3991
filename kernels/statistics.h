/* The arithmetic of quantiles and ranks. Both back ends use it, so they give the same bits. */
#ifndef ROWSORT_STATISTICS_H
#define ROWSORT_STATISTICS_H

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

/* A quantile lies `fraction` of the way between the values at two places of its sorted row. */
typedef struct quantile_place {
    uint64_t low, high; /* from 0; equal, or neighbours */
    double fraction;
} quantile_place;

/* For a row with `count` values that are not gaps, which must be at least one. */
KEY_CODE_INLINE quantile_place place_of_quantile(rowsort_quantile_method method, double quantile,
                                                 uint64_t count) {
    const double position = rounded_product((double)(int64_t)(count - 1), quantile);
    quantile_place place;
    place.low = (uint64_t)(int64_t)position;
    place.fraction = position - (double)(int64_t)place.low;
    place.high = place.low + (place.fraction != 0);
    if (method == ROWSORT_QUANTILE_NEAREST) { /* halfway, the even place wins */
        const int goes_up = place.fraction > 0.5 || (place.fraction == 0.5 && place.low % 2 == 1);
        method = goes_up ? ROWSORT_QUANTILE_HIGHER : ROWSORT_QUANTILE_LOWER;
    }
    if (method == ROWSORT_QUANTILE_LOWER)
        place.high = place.low;
    else if (method == ROWSORT_QUANTILE_HIGHER)
        place.low = place.high;
    else if (method == ROWSORT_QUANTILE_MIDPOINT)
        place.fraction = 0.5;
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

#endif
