#include "move.h"

#include <string.h>

#include "parallel.h"

/* Copies `size` bytes to each place of the output from the place of the input that its source names. */
typedef struct gather {
    const char *input;
    size_t input_stride;
    char *output;
    size_t output_stride;
    size_t size;
    const void *sources;
    size_t source_size;
    size_t count;
    size_t threads;
} gather;

/* Inlined with constant sizes, each memcpy becomes a load and a store. */
static inline __attribute__((always_inline)) void
gather_sized(gather move, size_t first, size_t end, size_t size, size_t input_stride, size_t output_stride) {
    const uint32_t *narrow = move.sources;
    const uint64_t *wide = move.sources;
    if (move.source_size == sizeof *narrow) {
#pragma GCC unroll 8
        for (size_t i = first; i < end; i++)
            memcpy(move.output + i * output_stride, move.input + narrow[i] * input_stride, size);
    } else {
#pragma GCC unroll 8
        for (size_t i = first; i < end; i++)
            memcpy(move.output + i * output_stride, move.input + wide[i] * input_stride, size);
    }
}

static void gather_part(void *context, size_t part) {
    const gather move = *(const gather *)context;
    const size_t first = part_start(move.count, part, move.threads);
    const size_t end = part_start(move.count, part + 1, move.threads);
#define WHOLE_ELEMENTS_OF(size)                                                                              \
    case size:                                                                                               \
        gather_sized(move, first, end, size, size, size);                                                    \
        break
    switch (move.size == move.output_stride ? move.size : 0) {
        WHOLE_ELEMENTS_OF(1);
        WHOLE_ELEMENTS_OF(2);
        WHOLE_ELEMENTS_OF(4);
        WHOLE_ELEMENTS_OF(8);
        WHOLE_ELEMENTS_OF(12);
        WHOLE_ELEMENTS_OF(16);
        WHOLE_ELEMENTS_OF(24);
        WHOLE_ELEMENTS_OF(32);
    default:
        gather_sized(move, first, end, move.size, move.input_stride, move.output_stride);
    }
}

static void run_gather(gather move) {
    rowsort_cpu_run_parts(move.threads, gather_part, &move);
}

size_t rowsort_cpu_move_scratch(const sort_task *task) {
    size_t widest = 0;
    for (size_t c = 0; c < column_count(task); c++) {
        const rowsort_field column = rowsort_task_column(task, c);
        if (column.input == column.output)
            widest = larger(widest, column.element_size);
    }
    return smaller(widest, WIDEST_SLICE);
}

/* Takes a move of whole elements whose input is its output. */
static void gather_in_place(gather whole, char *scratch) {
    for (size_t offset = 0; offset < whole.size; offset += WIDEST_SLICE) {
        gather slice = whole;
        slice.input = scratch;
        slice.output += offset;
        slice.size = slice.input_stride = smaller(whole.size - offset, WIDEST_SLICE);
        if (slice.size == whole.size)
            memcpy(scratch, whole.input, whole.count * whole.size);
        else
            for (size_t i = 0; i < whole.count; i++)
                memcpy(scratch + i * slice.size, slice.output + i * whole.size, slice.size);
        run_gather(slice);
    }
}

void rowsort_cpu_move_columns(const row_batch *batch, size_t word_size, size_t first_output, size_t count) {
    const sort_task *task = batch->task;
    for (size_t c = 0; c < column_count(task); c++) {
        const rowsort_field column = rowsort_task_column(task, c);
        if (column.output == NULL)
            continue;
        const size_t size = column.element_size;
        const gather move = {.input = (const char *)column.input + batch->first * size,
                             .input_stride = size,
                             .output = (char *)column.output + first_output * size,
                             .output_stride = size,
                             .size = size,
                             .sources = batch->words,
                             .source_size = word_size,
                             .count = count,
                             .threads = threads_for(count, batch->threads)};
        if (column.input == column.output)
            gather_in_place(move, batch->scratch);
        else
            run_gather(move);
    }
}

/* A negative index comes out as one far too large. */
static uint64_t index_at(const void *indices, rowsort_type type, size_t element) {
    switch (type) {
    case ROWSORT_UINT8:
        return ((const uint8_t *)indices)[element];
    case ROWSORT_UINT16:
        return ((const uint16_t *)indices)[element];
    case ROWSORT_INT32:
        return (uint64_t)((const int32_t *)indices)[element];
    default:
        return (uint64_t)((const int64_t *)indices)[element];
    }
}

static void gather_fields(const sort_task *task, size_t first, const uint64_t *sources, size_t count) {
    for (size_t f = 0; f < task->job.field_count; f++) {
        const rowsort_field field = task->job.fields[f];
        const size_t size = field.element_size;
        char *output = (char *)field.output + first * size;
        run_gather((gather){field.input, size, output, size, size, sources, sizeof *sources, count, 1});
    }
}

size_t rowsort_cpu_gather_rows(const sort_task *task, size_t first_row, size_t end_row) {
    enum { CHUNK = 2048 };
    const rowsort_job job = task->job;
    const size_t end = row_start(&job, end_row);
    uint64_t sources[CHUNK];
    size_t row = first_row;
    for (size_t first = row_start(&job, first_row); first < end; first += CHUNK) {
        const size_t chunk_end = smaller(first + CHUNK, end);
        for (size_t i = first; i < chunk_end;) {
            const size_t start = row_start(&job, row), length = row_length(&job, row);
            for (const size_t stop = smaller(start + length, chunk_end); i < stop; i++) {
                const uint64_t index = index_at(job.indices, job.index_type, i);
                if (index >= length)
                    return row;
                sources[i - first] = start + index;
            }
            row += i == start + length;
        }
        gather_fields(task, first, sources, chunk_end - first);
    }
    return end_row;
}
