/* What the three ways to find quantiles share. */
#pragma once

#include "operations.cuh"
#include "statistics.h"

namespace rowsort {

/* Some of a job's quantiles: as many as travel in one kernel's parameters. The kernels work on the exact
 * codes of a key without gap values, or else on its stable codes. Either way the gaps' codes are the highest.
 */
struct Quantiles {
    static constexpr int MOST = 64;

    key_rule rule;
    quantile_rule arithmetic;
    bool has_gaps;
    uint64_t first_gap_code;
    void *results;
    size_t first_of_job, count_of_job;
    int count;
    double values[MOST];

    Quantiles() = default;
    Quantiles(const sort_task &task, size_t first)
        : rule(task.keys[0].rule), arithmetic(quantile_rule_of(&task.job)),
          has_gaps(rule.gap_count != 0 || rule.infinity != 0),
          first_gap_code(rule.gap_count != 0 ? UINT64_MAX : 0 - 2 * rule.nan_count),
          results(task.job.results), first_of_job(first), count_of_job(task.job.quantile_count),
          count(int(smaller(count_of_job - first, MOST))), values() {
        memcpy(values, task.job.quantiles + first, count * sizeof *values);
    }

    template <class Key>
    DEVICE_INLINE bool is_value(Key code) const {
        return !has_gaps || code < Key(first_gap_code);
    }

    /* The length of a sorted row without its gaps. */
    template <class Length, class CodeAt>
    DEVICE_INLINE Length count_values(Length length, CodeAt code_at) const {
        if (length == 0 || is_value(code_at(length - 1)))
            return length;
        Length low = 0, high = length - 1;
        while (low < high) {
            const Length middle = low + (high - low) / 2;
            if (is_value(code_at(middle)))
                low = middle + 1;
            else
                high = middle;
        }
        return low;
    }

    /* Where a result belongs, for rows that lie one after the other. */
    DEVICE_INLINE size_t element(size_t row, int which) const {
        return row * count_of_job + first_of_job + which;
    }
    /* code_at(place, is_high) gives the code at one of the quantile's two places in the sorted row. */
    template <class Length, class CodeAt>
    DEVICE_INLINE void store(size_t element, int which, Length value_count, Length length,
                             CodeAt code_at) const {
        if (counted_values(&arithmetic, value_count, length) == 0)
            return store_no_quantile(&arithmetic, results, element);
        const quantile_place place = place_of_quantile(&arithmetic, values[which], value_count);
        store_quantile(&arithmetic, results, element, stable_bits(rule, code_at(Length(place.low), false)),
                       stable_bits(rule, code_at(Length(place.high), true)), place.fraction);
    }
};

} // namespace rowsort
