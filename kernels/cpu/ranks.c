#include "ranks.h"

#include "statistics.h"

/* What is known about each place of the sorted rows. */
enum { DIFFERS_FROM_PREVIOUS = 1, IS_GAP = 2 };

static inline __attribute__((always_inline)) void mark_by_width(const row_batch *batch, row_order order,
                                                                size_t key_number, size_t width) {
    const rowsort_job job = batch->task->job;
    const sort_key key = batch->task->keys[key_number];
    const uint8_t gap_mark = key_number == 0 && can_have_gaps(&key) ? IS_GAP : 0;
    const uint64_t last_code = last_code_of(&key);
    uint8_t *marks = batch->scratch;
    uint64_t previous = 0;
    for (size_t row = batch->first_row, place = 0; row < batch->end_row; row++) {
        const size_t start = row_start(&job, row);
        for (const size_t end = place + row_length(&job, row); place < end; place++) {
            const uint64_t code = code_at(&key, width, start + index_in_order(order, place));
            marks[place] |=
                (code != previous ? DIFFERS_FROM_PREVIOUS : 0) | (code == last_code ? gap_mark : 0);
            previous = code;
        }
    }
}

static void mark_places(const row_batch *batch, row_order order, size_t key_number) {
    switch (batch->task->keys[key_number].width) {
    case 1:
        mark_by_width(batch, order, key_number, 1);
        break;
    case 2:
        mark_by_width(batch, order, key_number, 2);
        break;
    case 4:
        mark_by_width(batch, order, key_number, 4);
        break;
    default:
        mark_by_width(batch, order, key_number, 8);
    }
}

void rowsort_cpu_write_ranks(const row_batch *batch, row_order order) {
    const rowsort_job job = batch->task->job;
    memset(batch->scratch, 0, batch->count);
    for (size_t key_number = 0; key_number < job.key_count; key_number++)
        mark_places(batch, order, key_number);

    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t start = row_start(&job, row), length = row_length(&job, row);
        const uint8_t *marks = (const uint8_t *)batch->scratch + (start - batch->first);
        for (size_t first = 0, end, distinct = 0; first < length; first = end, distinct++) {
            for (end = first + 1; end < length && !(marks[end] & DIFFERS_FROM_PREVIOUS);)
                end++;
            for (size_t place = first; place < end; place++) {
                const size_t element = start + index_in_order(order, start - batch->first + place);
                store_result(job.results, job.result_type, element,
                             marks[first] & IS_GAP ? no_result()
                                                   : rank_value(job.ties, place, first, end, distinct));
            }
        }
    }
}
