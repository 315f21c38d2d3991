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
    rowsort_type type;
    bool has_gaps;
    uint64_t first_gap_code;
    rowsort_quantile_method method;
    void *results;
    rowsort_type result_type;
    size_t first_of_job, count_of_job;
    int count;
    double values[MOST];

    Quantiles() = default;
    Quantiles(const sort_task &task, size_t first)
        : rule(task.keys[0].rule), type(task.keys[0].type),
          has_gaps(rule.gap_count != 0 || rule.infinity != 0),
          first_gap_code(rule.gap_count != 0 ? UINT64_MAX : 0 - 2 * rule.nan_count),
          method(task.job.quantile_method), results(task.job.results), result_type(task.job.result_type),
          first_of_job(first), count_of_job(task.job.quantile_count),
          count(int(smaller(count_of_job - first, MOST))), values() {
        memcpy(values, task.job.quantiles + first, count * sizeof *values);
    }

    template <class Key>
    DEVICE_INLINE bool is_value(Key code) const {
        return !has_gaps || code < Key(first_gap_code);
    }
    template <class Key>
    DEVICE_INLINE double between(Key low, Key high, double fraction) const {
        return interpolate(key_value(type, stable_bits(rule, low)), key_value(type, stable_bits(rule, high)),
                           fraction);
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
    template <class Length, class CodeAt>
    DEVICE_INLINE double of_sorted(int which, Length value_count, CodeAt code_at) const {
        if (value_count == 0)
            return no_result();
        const quantile_place place = place_of_quantile(method, values[which], value_count);
        return between(code_at(Length(place.low)), code_at(Length(place.high)), place.fraction);
    }
    DEVICE_INLINE void store(size_t row, int which, double value) const {
        store_result(results, result_type, row * count_of_job + first_of_job + which, value);
    }
};

} // namespace rowsort
