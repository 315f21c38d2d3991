/* Checks where a task's buffers lie, without reading them. */
#include <stdio.h>
#include <string.h>

#include "task.h"

/* A range of addresses that the task reads or writes. One that it does not use is empty. */
typedef struct buffer {
    const char *role;
    size_t number; /* of its key or field, or NO_NUMBER */
    uintptr_t start;
    size_t size;
    size_t alignment;
    bool written;
} buffer;

#define NO_NUMBER SIZE_MAX

/* After these come an input and an output for each key, then for each field. */
enum {
    OFFSETS_BUFFER,
    GROUP_OFFSETS_BUFFER,
    GROUP_PLACES_BUFFER,
    INDICES_BUFFER,
    OUTPUT_OFFSETS_BUFFER,
    RESULTS_BUFFER,
    WORKSPACE_BUFFER,
    FIRST_COLUMN_BUFFER
};

static size_t buffer_count(const sort_task *task) {
    return FIRST_COLUMN_BUFFER + 2 * column_count(task);
}

static buffer column_buffer(const sort_task *task, task_kind kind, size_t column, bool is_output) {
    const bool is_key = column < task->job.key_count;
    const size_t number = is_key ? column : column - task->job.key_count;
    const rowsort_field field = rowsort_task_column(task, column);
    static const char *const roles[2][2] = {{"input of field", "output of field"},
                                            {"input of key", "output of key"}};
    /* In place, the input stands for both. */
    const bool in_place =
        kind == TASK_SORT && task->job.operation == ROWSORT_SORT && field.input == field.output;
    const bool unused = is_output && (in_place || (is_key && field.output == NULL));
    const size_t count = is_output ? task->output_count : task->job.element_count;
    return (buffer){.role = roles[is_key][is_output],
                    .number = number,
                    .start = is_output ? (uintptr_t)field.output : (uintptr_t)field.input,
                    .size = unused ? 0 : count * field.element_size,
                    .alignment = is_key ? field.element_size : 1,
                    .written = is_output || in_place};
}

static buffer buffer_at(const sort_task *task, task_kind kind, size_t index) {
    const rowsort_job *job = &task->job;
    const bool sorting = kind == TASK_SORT;
    if (index == OFFSETS_BUFFER) {
        const size_t size = job->offsets ? (job->row_count + 1) * sizeof(int64_t) : 0;
        return (buffer){"offsets", NO_NUMBER, (uintptr_t)job->offsets, size, sizeof(int64_t), false};
    }
    if (index == GROUP_OFFSETS_BUFFER) {
        const size_t size = job->group_count != 0 ? (job->group_count + 1) * sizeof(int64_t) : 0;
        return (buffer){"group_offsets", NO_NUMBER, (uintptr_t)job->group_offsets, size,
                        sizeof(int64_t), false};
    }
    if (index == GROUP_PLACES_BUFFER) {
        const size_t size = job->group_count != 0 ? job->row_length * sizeof(int64_t) : 0;
        return (buffer){"group_places", NO_NUMBER,       (uintptr_t)job->group_places,
                        size,           sizeof(int64_t), false};
    }
    if (index == INDICES_BUFFER) {
        const size_t width = job->indices ? rowsort_type_size(job->index_type) : 1;
        const size_t size = job->indices || !sorting ? task->output_count * width : 0;
        return (buffer){"indices", NO_NUMBER, (uintptr_t)job->indices, size, width, sorting};
    }
    if (index == OUTPUT_OFFSETS_BUFFER) {
        const size_t size = job->output_offsets ? (job->row_count + 1) * sizeof(int64_t) : 0;
        return (buffer){"output_offsets", NO_NUMBER, (uintptr_t)job->output_offsets, size,
                        sizeof(int64_t),  true};
    }
    if (index == RESULTS_BUFFER) {
        const bool is_used = job->operation == ROWSORT_QUANTILES || job->operation == ROWSORT_RANKS;
        const size_t width = is_used ? rowsort_type_size(job->result_type) : 0;
        return (buffer){"results", NO_NUMBER, (uintptr_t)job->results, task->output_count * width,
                        width,     true};
    }
    if (index == WORKSPACE_BUFFER)
        return (buffer){"workspace", NO_NUMBER, (uintptr_t)job->workspace, sorting ? job->workspace_size : 0,
                        1,           true};
    index -= FIRST_COLUMN_BUFFER;
    return column_buffer(task, kind, index / 2, index % 2 == 1);
}

typedef struct buffer_name {
    char text[48];
} buffer_name;

static buffer_name name_of(const buffer *subject) {
    buffer_name name;
    if (subject->number == NO_NUMBER)
        snprintf(name.text, sizeof name.text, "%s", subject->role);
    else
        snprintf(name.text, sizeof name.text, "%s %zu", subject->role, subject->number);
    return name;
}

static rowsort_status check_address(const buffer *subject) {
    if (subject->size == 0)
        return ROWSORT_OK;
    if (subject->start == 0)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the pointer to the %s is NULL", name_of(subject).text);
    if (subject->start % subject->alignment != 0)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the %s must be aligned to %zu bytes",
                            name_of(subject).text, subject->alignment);
    if (subject->size > UINTPTR_MAX - subject->start)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the %s would run past the last address",
                            name_of(subject).text);
    return ROWSORT_OK;
}

/* Written buffers that are known to be disjoint, in order of address. Thousands of fields would make
 * comparing all pairs slow, and we may not allocate, so they are checked one such set at a time. */
enum { SET_CAPACITY = 128 };
typedef struct buffer_set {
    buffer members[SET_CAPACITY];
    size_t count;
} buffer_set;

/* Fails if the buffer overlaps a member; otherwise finds its place among them. */
static rowsort_status find_place(const buffer_set *set, const buffer *subject, size_t *place) {
    size_t low = 0, high = set->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        const buffer *member = &set->members[middle];
        if (member->start + member->size <= subject->start)
            low = middle + 1;
        else if (subject->start + subject->size <= member->start)
            high = middle;
        else
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the %s and the %s overlap", name_of(member).text,
                                name_of(subject).text);
    }
    *place = low;
    return ROWSORT_OK;
}

/* Checks the written buffers numbered first to first + SET_CAPACITY - 1 against all others. */
static rowsort_status check_overlaps(const sort_task *task, task_kind kind, size_t first) {
    const size_t count = buffer_count(task);
    const size_t end = count - first < SET_CAPACITY ? count : first + SET_CAPACITY;
    buffer_set set;
    set.count = 0;
    size_t place = 0;
    for (size_t i = first; i < end; i++) {
        const buffer subject = buffer_at(task, kind, i);
        if (!subject.written || subject.size == 0)
            continue;
        RETURN_IF_FAILED(find_place(&set, &subject, &place));
        memmove(set.members + place + 1, set.members + place, (set.count++ - place) * sizeof subject);
        set.members[place] = subject;
    }
    for (size_t i = 0; i < count; i++) {
        const buffer subject = buffer_at(task, kind, i);
        if (subject.size != 0 && (!subject.written || i >= end))
            RETURN_IF_FAILED(find_place(&set, &subject, &place));
    }
    return ROWSORT_OK;
}

rowsort_status rowsort_check_buffers(const sort_task *task, task_kind kind) {
    bool has_output = false;
    for (size_t i = 0; i < buffer_count(task); i++) {
        const buffer subject = buffer_at(task, kind, i);
        RETURN_IF_FAILED(check_address(&subject));
        has_output |= subject.written && subject.size != 0 && i != WORKSPACE_BUFFER;
    }
    if (!has_output)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the job has no output");
    for (size_t first = 0; first < buffer_count(task); first += SET_CAPACITY)
        RETURN_IF_FAILED(check_overlaps(task, kind, first));
    return ROWSORT_OK;
}
