/* Finds the stable order of rows that are sorted or reversed already, in one pass over the key. */
#include "word_sort.h"

/* Reversing would put equal keys in the wrong order, so falling ones must all differ. */
static bool is_monotone(const sort_key *key, size_t first, size_t length, bool falls) {
    word words[ENCODED_CHUNK];
    /* A chunk shares a key with the next. */
    for (size_t start = 0; start + 1 < length; start += ENCODED_CHUNK - 1) {
        const size_t count = smaller(length - start, ENCODED_CHUNK);
        if (length <= BATCH_CAPACITY) /* the processor does better by itself in a long row */
            fetch_beyond((const char *)key->input + (first + start) * key->width, count * key->width);
        VARIANT(encode_stable)(key, first + start, count, words);
        word fall_count = 0;
        for (size_t i = 0; i + 1 < count; i++)
            fall_count += words[i] > words[i + 1];
        if ((size_t)fall_count != (falls ? count - 1 : 0))
            return false;
    }
    return true;
}

bool VARIANT(order_monotone)(const row_batch *batch) {
    const rowsort_job *job = &batch->task->job;
    const sort_key *key = &batch->task->keys[0];
    if (batch->count / (batch->end_row - batch->first_row) < SHORTEST_MONOTONE_ROW)
        return false;
    uint32_t *indices = batch->words;
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t first = row_start(job, row);
        const uint32_t length = (uint32_t)row_length(job, row);
        const bool falls =
            length > 1 && code_at(key, key->width, first) > code_at(key, key->width, first + 1);
        /* A glance at the first row's end, where sorted rows grow, turns most batches away. */
        const size_t glance = smaller(length, SHORTEST_MONOTONE_ROW);
        if (row == batch->first_row && !is_monotone(key, first + length - glance, glance, falls))
            return false;
        if (!is_monotone(key, first, length, falls))
            return false;
        for (uint32_t i = 0; i < length; i++)
            indices[i] = falls ? length - 1 - i : i;
        indices += length;
    }
    return true;
}
