#include "ranks.h"

#include "statistics.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Notes the places of the sorted rows where this key differs from the place before. Keys tie if their
 * bits are equal. Only zeros, NaNs and listed gaps can tie otherwise, so no others need their codes. */
#define DEFINE_MARK_CHANGES(bits)                                                                            \
    ALWAYS_INLINE void mark_changes##bits(const sort_key *key, size_t start, size_t length, row_order order, \
                                          bool *changes) {                                                   \
        const uint##bits##_t *keys = (const uint##bits##_t *)key->input + start;                             \
        const uint##bits##_t infinity = (uint##bits##_t)key->rule.infinity;                                  \
        const bool lists_gaps = key->rule.gap_count != 0;                                                    \
        uint##bits##_t previous = keys[index_in_order(order, 0)];                                            \
        for (size_t place = 1; place < length; place++) {                                                    \
            const uint##bits##_t next = keys[index_in_order(order, place)];                                  \
            const uint##bits##_t below_magnitude = (uint##bits##_t)((next & INT##bits##_MAX) - 1);           \
            bool differs = next != previous;                                                                 \
            if (__builtin_expect(lists_gaps || (infinity != 0 && below_magnitude >= infinity), 0) &&         \
                differs)                                                                                     \
                differs =                                                                                    \
                    key_stable_code##bits(&key->rule, next) != key_stable_code##bits(&key->rule, previous);  \
            changes[place] |= differs;                                                                       \
            previous = next;                                                                                 \
        }                                                                                                    \
    }

DEFINE_MARK_CHANGES(8)
DEFINE_MARK_CHANGES(16)
DEFINE_MARK_CHANGES(32)
DEFINE_MARK_CHANGES(64)

ALWAYS_INLINE void mark_changes(const sort_key *key, size_t start, size_t length, row_order order,
                                bool *changes) {
    switch (key->width) {
    case 1:
        mark_changes8(key, start, length, order, changes);
        break;
    case 2:
        mark_changes16(key, start, length, order, changes);
        break;
    case 4:
        mark_changes32(key, start, length, order, changes);
        break;
    default:
        mark_changes64(key, start, length, order, changes);
    }
}

/* The order and the changes are the row's own. */
ALWAYS_INLINE void rank_row(const sort_task *task, size_t row, row_order order, bool *changes,
                            rowsort_type result_type) {
    const size_t start = row_start(&task->job, row);
    const sort_key *first_key = &task->keys[0];
    const rowsort_ties ties = task->job.ties;
    void *results = task->job.results;
    size_t length = row_length(&task->job, row);
    /* Gaps in the first key come last. */
    for (; length != 0 && can_have_gaps(first_key); length--) {
        const size_t element = start + index_in_order(order, length - 1);
        if (code_at(first_key, first_key->width, element) != last_code_of(first_key))
            break;
        store_result(results, result_type, element, no_result());
    }
    for (size_t number = 0; length > 1 && number < task->job.key_count; number++)
        mark_changes(&task->keys[number], start, length, order, changes);
    for (size_t first = 0, end, distinct = 0; first < length; first = end, distinct++) {
        for (end = first + 1; end < length && !changes[end] && ties != ROWSORT_TIES_ORDINAL;)
            end++;
        const double rank = rank_value(ties, first, first, end, distinct);
        for (size_t place = first; place < end; place++)
            store_result(results, result_type, start + index_in_order(order, place), rank);
    }
}

/* As constants, the size and the type leave no choice in the loops. */
ALWAYS_INLINE void rank_rows(const row_batch *batch, row_order order, size_t word_size,
                             rowsort_type result_type) {
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t place = row_start(&batch->task->job, row) - batch->first;
        const row_order of_row = {(char *)order.words + place * word_size, word_size, order.mask};
        rank_row(batch->task, row, of_row, (bool *)batch->scratch + place, result_type);
    }
}

void rowsort_cpu_write_ranks(const row_batch *batch, row_order order) {
    memset(batch->scratch, 0, batch->count);
    const bool is_narrow = order.word_size == sizeof(uint32_t);
    if (batch->task->job.result_type == ROWSORT_FLOAT32)
        is_narrow ? rank_rows(batch, order, 4, ROWSORT_FLOAT32) : rank_rows(batch, order, 8, ROWSORT_FLOAT32);
    else
        is_narrow ? rank_rows(batch, order, 4, ROWSORT_FLOAT64) : rank_rows(batch, order, 8, ROWSORT_FLOAT64);
}
