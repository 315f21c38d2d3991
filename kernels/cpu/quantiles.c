/* Finds quantiles: encodes the keys, sorts only the places that the quantiles need, and decodes those. */
#include "quantiles.h"

static void queue_row(segment_queue *queue, const sort_task *task, const quantile_rule *rule, word *words,
                      size_t length, bool has_gaps) {
    const rowsort_job *job = &task->job;
    if (length <= NETWORK_LIMIT || 2 * job->quantile_count > MOST_WANTED_PLACES) {
        queue_segment(queue, words, length);
        return;
    }
    const size_t value_count = length - (has_gaps ? count_gaps(&task->keys[0], words, length) : 0);
    if (counted_values(rule, value_count, length) == 0)
        return;
    wanted_places wanted;
    wanted.count = 0;
    for (size_t i = 0; i < job->quantile_count; i++) {
        const quantile_place place = place_of_quantile(rule, job->quantiles[i], value_count);
        wanted.places[wanted.count++] = words + place.low;
        wanted.places[wanted.count++] = words + place.high;
    }
    queue_selection(queue, words, length, &wanted);
}

static void write_row(const sort_task *task, const quantile_rule *given, size_t row, const word *words,
                      size_t value_count) {
    const rowsort_job *job = &task->job;
    const sort_key *key = &task->keys[0];
    const quantile_rule rule = *given;
    for (size_t i = 0, element = row * job->quantile_count; i < job->quantile_count; i++, element++) {
        if (value_count == 0) {
            store_no_quantile(&rule, job->results, element);
            continue;
        }
        const quantile_place place = place_of_quantile(&rule, job->quantiles[i], value_count);
        store_quantile(&rule, job->results, element, bits_of_word(key, words[place.low]),
                       bits_of_word(key, words[place.high]), place.fraction);
    }
}

void VARIANT(quantiles)(const row_batch *batch) {
    const sort_task *task = batch->task;
    const rowsort_job *job = &task->job;
    const quantile_rule rule = quantile_rule_of(job);
    if (batch->count == 0) {
        for (size_t row = batch->first_row; row < batch->end_row; row++)
            write_row(task, &rule, row, NULL, 0);
        return;
    }
    word *words = batch->words;
    VARIANT(encode_stable)(&task->keys[0], batch->first, batch->count, words);
    const bool has_gaps = count_gaps(&task->keys[0], words, batch->count) != 0;

    segment_queue queue;
    start_batch_queue(&queue, batch);
    for (size_t row = batch->first_row; row < batch->end_row; row++)
        queue_row(&queue, task, &rule, words + (row_start(job, row) - batch->first), row_length(job, row),
                  has_gaps);
    finish_queue(&queue);

    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t length = row_length(job, row);
        const size_t gap_count = has_gaps ? count_gaps(&task->keys[0], words, length) : 0;
        write_row(task, &rule, row, words, counted_values(&rule, length - gap_count, length));
        words += length;
    }
}
