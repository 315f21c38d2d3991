/* The CPU back end: a stable merge sort of each row's positions, then a gather per column. */
#include <string.h>

#include "backend.h"

static uint64_t code_at(const sort_task *task, const sort_key *key, size_t at) {
#define CODE(bits)                                                                                           \
    (task->lone_key ? key_exact_code##bits                                                                   \
                    : key_stable_code##bits)(&key->rule, ((const uint##bits##_t *)key->input)[at])
    return key->width == 1 ? CODE(8) : key->width == 2 ? CODE(16) : key->width == 4 ? CODE(32) : CODE(64);
}

static bool precedes(const sort_task *task, size_t a, size_t b) {
    for (size_t k = 0; k < task->job.key_count; k++) {
        const uint64_t first = code_at(task, &task->keys[k], a), second = code_at(task, &task->keys[k], b);
        if (first != second)
            return first < second;
    }
    return a < b;
}

static void merge_sort(const sort_task *task, size_t *order, size_t count, size_t *spare) {
    if (count < 2)
        return;
    const size_t half = count / 2;
    merge_sort(task, order, half, spare);
    merge_sort(task, order + half, count - half, spare);
    memcpy(spare, order, half * sizeof *order);
    for (size_t left = 0, right = half; left < half;) {
        size_t *next = &order[left + right - half];
        *next = right < count && precedes(task, order[right], spare[left]) ? order[right++] : spare[left++];
    }
}

static size_t row_start(const rowsort_job *job, size_t row) {
    return job->offsets ? (size_t)job->offsets[row] : row * job->row_length;
}

static void move_row(const char *input, char *output, size_t size, const size_t *order, size_t count,
                     char *spare) {
    for (size_t i = 0; i < count; i++)
        memcpy(spare + i * size, input + order[i] * size, size);
    memcpy(output, spare, count * size);
}

static rowsort_status check_device(void) {
    return ROWSORT_OK;
}

static rowsort_status workspace_size(const sort_task *task, size_t *size) {
    size_t widest = sizeof(uint64_t);
    for (size_t f = 0; f < task->job.field_count; f++)
        if (rowsort_task_field(task, f).element_size > widest)
            widest = rowsort_task_field(task, f).element_size;
    *size = (task->job.offsets ? task->job.element_count : task->job.row_length) * (sizeof(size_t) + widest);
    return ROWSORT_OK;
}

static rowsort_status method(const sort_task *task, const char **name) {
    (void)task;
    *name = "portable";
    return ROWSORT_OK;
}

static rowsort_status sort(const sort_task *task) {
    const rowsort_job *job = &task->job;
    const size_t index_width = rowsort_type_size(job->index_type);
    for (size_t row = 0; row < job->row_count; row++) {
        const size_t start = row_start(job, row), count = row_start(job, row + 1) - start;
        size_t *order = job->workspace, *spare = order + count;
        for (size_t i = 0; i < count; i++)
            order[i] = start + i;
        merge_sort(task, order, count, spare);
        for (const sort_key *key = task->keys; key < task->keys + job->key_count; key++)
            if (key->output)
                move_row(key->input, (char *)key->output + start * key->width, key->width, order, count,
                         (char *)spare);
        for (size_t f = 0; f < job->field_count; f++) {
            const rowsort_field field = rowsort_task_field(task, f);
            move_row(field.input, (char *)field.output + start * field.element_size, field.element_size,
                     order, count, (char *)spare);
        }
        for (size_t i = 0; job->indices && i < count; i++) {
            const uint64_t index = order[i] - start;
            memcpy((char *)job->indices + (start + i) * index_width, &index, index_width);
        }
    }
    return ROWSORT_OK;
}

static rowsort_status gather(const sort_task *task) {
    const rowsort_job *job = &task->job;
    const size_t index_width = rowsort_type_size(job->index_type);
    for (size_t row = 0; row < job->row_count; row++) {
        const size_t start = row_start(job, row), end = row_start(job, row + 1);
        for (size_t i = start; i < end; i++) {
            uint64_t index = 0;
            memcpy(&index, (const char *)job->indices + i * index_width, index_width);
            if (index >= end - start)
                return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "an index is outside row %zu", row);
            for (size_t f = 0; f < job->field_count; f++) {
                const rowsort_field field = rowsort_task_field(task, f);
                const size_t size = field.element_size;
                memcpy((char *)field.output + i * size, (const char *)field.input + (start + index) * size,
                       size);
            }
        }
    }
    return ROWSORT_OK;
}

const sort_backend rowsort_cpu_backend = {check_device, workspace_size, method, sort, gather};
