#include "top_k.h"

#include <string.h>

#include "move.h"

void rowsort_cpu_prepare_top_k(sort_task *task) {
    const rowsort_job *job = &task->job;
    /* A lone key orders its zeros and NaNs by their bits. So do the stable codes of a rule with no infinity.
     */
    if (task->lone_key)
        task->keys[0].rule.infinity = 0;
    if (job->output_offsets == NULL)
        return;
    job->output_offsets[0] = 0;
    for (size_t row = 0; row < job->row_count; row++)
        job->output_offsets[row + 1] = job->output_offsets[row] + (int64_t)kept_length(job, row);
}

size_t rowsort_cpu_top_k_capacity(const sort_task *task) {
    const rowsort_job *job = &task->job;
    if (job->key_count != 1 || !is_worth_filtering(job->row_length, 1, job->k))
        return job->row_length;
    /* Room for the most candidates and for the minima; see candidates.c. */
    const size_t minima = job->row_length / LARGEST_GROUP + BATCH_ROW_MULTIPLE;
    return smaller(job->row_length, (LARGEST_GROUP + 1) * job->k + minima);
}

static void store_index(const rowsort_job *job, size_t place, size_t index) {
    switch (job->index_type) {
    case ROWSORT_UINT8:
        ((uint8_t *)job->indices)[place] = (uint8_t)index;
        break;
    case ROWSORT_UINT16:
        ((uint16_t *)job->indices)[place] = (uint16_t)index;
        break;
    case ROWSORT_INT32:
        ((int32_t *)job->indices)[place] = (int32_t)index;
        break;
    default:
        ((int64_t *)job->indices)[place] = (int64_t)index;
    }
}

/* Writes the batch's output rows with no room between them. The order holds `counts` words of each row, or
 * with no counts (NULL) all of them up to `most`. */
static void write_packed(const row_batch *batch, row_order order, const size_t *counts, size_t most) {
    const rowsort_job job = batch->task->job;
    const size_t first_output = output_start(&job, batch->first_row);
    size_t first_word = 0, written = 0;
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t start = row_start(&job, row) - batch->first, kept = kept_length(&job, row);
        for (size_t i = 0; i < kept; i++, written++) {
            const size_t index = index_in_order(order, first_word + i);
            if (job.indices != NULL)
                store_index(&job, first_output + written, index);
            if (order.word_size == sizeof(uint32_t))
                ((uint32_t *)order.words)[written] = (uint32_t)(start + index);
            else
                ((uint64_t *)order.words)[written] = start + index;
        }
        first_word += counts != NULL ? counts[row - batch->first_row] : smaller(row_length(&job, row), most);
    }
    rowsort_cpu_move_columns(batch, order.word_size, first_output, written);
}

/* Moves the packed rows of one output apart, from the last to the first, and fills the room between. */
static void pad_output(const row_batch *batch, char *output, size_t size, size_t written, int fill) {
    const rowsort_job *job = &batch->task->job;
    const char *packed = output + output_start(job, batch->first_row) * size;
    for (size_t row = batch->end_row; row-- > batch->first_row;) {
        const size_t kept = kept_length(job, row);
        char *padded = output + output_start(job, row) * size;
        written -= kept;
        memmove(padded, packed + written * size, kept * size);
        memset(padded + kept * size, fill, (job->k - kept) * size);
    }
}

static void pad_outputs(const row_batch *batch) {
    const sort_task *task = batch->task;
    const rowsort_job *job = &task->job;
    if (job->offsets == NULL || job->output_offsets != NULL)
        return;
    size_t written = 0;
    for (size_t row = batch->first_row; row < batch->end_row; row++)
        written += kept_length(job, row);
    if (written == (batch->end_row - batch->first_row) * job->k)
        return;
    if (job->indices != NULL)
        pad_output(batch, job->indices, rowsort_type_size(job->index_type), written, 0xff);
    for (size_t c = 0; c < column_count(task); c++) {
        const rowsort_field column = rowsort_task_column(task, c);
        if (column.output != NULL)
            pad_output(batch, column.output, column.element_size, written, 0);
    }
}

static void sort_candidates(const cpu_method *method, const row_batch *batch) {
    const rowsort_job *job = &batch->task->job;
    row_batch part = *batch;
    for (; part.first_row < batch->end_row; part.first_row = part.end_row) {
        part.end_row = smaller(part.first_row + FILTERED_ROWS, batch->end_row);
        part.first = row_start(job, part.first_row);
        part.count = row_start(job, part.end_row) - part.first;
        size_t counts[FILTERED_ROWS];
        routines_for_codes(method, &part)->find_candidates(&part, counts);
        method->wide->order_candidates(&part, counts);
        const uint64_t mask = (UINT64_C(1) << index_bits_of(&part)) - 1;
        write_packed(&part, (row_order){part.words, sizeof(uint64_t), mask}, counts, 0);
        pad_outputs(&part);
    }
}

void rowsort_cpu_top_k(const cpu_method *method, const row_batch *batch) {
    const sort_task *task = batch->task;
    const size_t row_count = batch->end_row - batch->first_row;
    if (task->job.k == 1 && task->job.key_count == 1 && task->keys[0].rule.gap_count == 0 &&
        batch->count / row_count >= SHORTEST_SEARCHED_ROW) {
        routines_for_codes(method, batch)->find_firsts(batch);
        write_packed(batch, (row_order){batch->words, sizeof(uint64_t), UINT64_MAX}, NULL, 1);
    } else if (is_worth_filtering(batch->count, row_count, task->job.k)) {
        sort_candidates(method, batch);
        return;
    } else if (batch->count != 0 && task->lone_key) {
        routines_for_codes(method, batch)->lone_top_k(batch);
    } else if (batch->count != 0) {
        write_packed(batch, rowsort_cpu_order(method, batch), NULL, SIZE_MAX);
    }
    pad_outputs(batch);
}
