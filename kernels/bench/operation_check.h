/* Checks a trial's operation against the whole sort of the same rows, which must have been checked itself. */
#ifndef ROWSORT_BENCH_OPERATION_CHECK_H
#define ROWSORT_BENCH_OPERATION_CHECK_H

#include "trial.h"

enum { QUANTILE_COUNT = 3 };

TRIAL_INLINE double quantile_at(int number) {
    return number == 0 ? 0.1 : number == 1 ? 0.5 : 0.9;
}

/* No pattern draws an infinity or a NaN. */
TRIAL_INLINE double sorted_value(const trial *sort, size_t element) {
    const key_format format = sort->format;
    const uint64_t key = read_key(sort->output, format.bits, element), sign = UINT64_C(1)
                                                                              << (format.bits - 1);
    const bool negative = format.is_signed && (key & sign) != 0;
    if (format.fraction_bits == 0)
        return negative ? -(double)(~key & (sign - 1)) - 1 : (double)key;
    const uint64_t one = UINT64_C(1) << format.fraction_bits;
    const int exponent = (int)((key & (sign - 1)) / one), bias = (int)(sign / one / 2 - 1);
    const double magnitude = ldexp((double)(key % one + (exponent != 0 ? one : 0)),
                                   (exponent != 0 ? exponent : 1) - bias - (int)format.fraction_bits);
    return negative ? -magnitude : magnitude;
}

/* Where a place of an output row is, given where that row would start if rows were stored one after another.
 */
TRIAL_INLINE size_t result_position(const trial *sort, row_bounds row, size_t start, size_t place) {
    return sort->transposed != NULL ? place * sort->row_count + row.number : start + place;
}

TRIAL_INLINE bool top_k_is_right(const trial *sort, row_bounds row, size_t place) {
    const size_t kept = row.end - row.begin < sort->k ? row.end - row.begin : sort->k;
    const int64_t *offsets = sort->result_offsets;
    const size_t start = offsets != NULL ? (size_t)offsets[row.number] : row.number * kept;
    if (offsets != NULL && (start > row.begin || (size_t)offsets[row.number + 1] != start + kept))
        return false;
    const size_t position = result_position(sort, row, start, place);
    const unsigned bits = sort->format.bits;
    return place >= kept ||
           (read_key(sort->results, bits, position) == read_key(sort->output, bits, row.begin + place) &&
            read_key(sort->result_indices, sort->index_bits, position) ==
                read_index(sort, row.begin + place));
}

TRIAL_INLINE bool quantiles_are_right(const trial *sort, row_bounds row) {
    bool are_right = true;
    for (int i = 0; i < QUANTILE_COUNT; i++) {
        const double place = quantile_at(i) * (double)(row.end - row.begin - 1);
        const double low = sorted_value(sort, row.begin + (size_t)place);
        const double high = sorted_value(sort, row.begin + (size_t)ceil(place));
        const double found =
            ((const float *)
                 sort->results)[result_position(sort, row, row.number * QUANTILE_COUNT, (size_t)i)];
        /* The result is a float32. */
        are_right &=
            fabs(low + (high - low) * (place - floor(place)) - found) <= 0x1p-23 * (fabs(low) + fabs(high));
    }
    return are_right;
}

/* How many of a sorted row's keys come before this order. */
TRIAL_INLINE size_t count_before(const trial *sort, row_bounds row, int64_t order, bool or_equal) {
    size_t low = row.begin, high = row.end;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const int64_t found = key_order(sort, read_key(sort->output, sort->format.bits, middle));
        if (found < order || (or_equal && found == order))
            low = middle + 1;
        else
            high = middle;
    }
    return low - row.begin;
}

TRIAL_INLINE bool rank_is_right(const trial *sort, row_bounds row, size_t place) {
    const int64_t order = key_order(sort, read_key(sort->output, sort->format.bits, row.begin + place));
    const size_t twice_rank =
        count_before(sort, row, order, false) + 1 + count_before(sort, row, order, true);
    const size_t position = result_position(sort, row, row.begin, read_index(sort, row.begin + place));
    return ((const float *)sort->results)[position] == (float)((double)twice_rank / 2);
}

/* Checks the results that depend on one element of the whole sort. */
TRIAL_INLINE bool result_is_right(const trial *sort, size_t element) {
    const row_bounds row = row_around(sort, element);
    const size_t place = element - row.begin;
    const unsigned bits = sort->format.bits;
    switch (sort->operation) {
    case ROWSORT_TOP_K:
        return top_k_is_right(sort, row, place);
    case ROWSORT_QUANTILES:
        return place != 0 || quantiles_are_right(sort, row);
    case ROWSORT_RANKS:
        return rank_is_right(sort, row, place);
    default: /* a lone key's zeros may come in another order */
        return key_order(sort, read_key(sort->results, bits, result_position(sort, row, row.begin, place))) ==
               key_order(sort, read_key(sort->output, bits, element));
    }
}

#endif
