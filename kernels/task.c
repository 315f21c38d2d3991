/* Checks what a job says. */
#include <inttypes.h>
#include <string.h>

#include "task.h"

/* The items are checked in order, so none is looked for beyond an array of smaller ones. */
static rowsort_status check_structs(const char *name, size_t size, const void *array, size_t count) {
    if (count != 0 && array == NULL)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the pointer to a %s is NULL", name);
    for (size_t index = 0; index < count; index++) {
        size_t stated;
        memcpy(&stated, (const char *)array + index * size, sizeof stated);
        if (stated != size)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                                "a %s has a struct_size of %zu, not %zu; set it to sizeof(%s), and compile "
                                "with the header of librowsort " ROWSORT_VERSION,
                                name, stated, size, name);
    }
    return ROWSORT_OK;
}

#define CHECK_STRUCTS(type, array, count) check_structs(#type, sizeof(type), array, count)

rowsort_field rowsort_task_column(const sort_task *task, size_t column) {
    if (column >= task->job.key_count)
        return task->job.fields[column - task->job.key_count];
    const sort_key *key = &task->keys[column];
    return (rowsort_field){.input = key->input, .output = key->output, .element_size = key->width};
}

static rowsort_status read_inner(rowsort_job *job) {
    if (job->inner == 0)
        job->inner = 1;
    if (job->inner != 1 && job->offsets != NULL)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "inner must be 0 or 1 with offsets");
    if (job->row_count % job->inner != 0)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "row_count, %zu, is not a multiple of inner, %zu",
                            job->row_count, job->inner);
    return ROWSORT_OK;
}

static rowsort_status read_shape(rowsort_job *job) {
    RETURN_IF_FAILED(read_inner(job));
    if (job->offsets != NULL) {
        if (job->row_length != 0)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "row_length must be 0 with offsets");
        if (job->row_count > MOST_ELEMENTS || job->element_count > MOST_ELEMENTS)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                                "%zu rows with %zu elements are too large to address", job->row_count,
                                job->element_count);
        if (job->row_count == 0)
            job->element_count = 0;
        return ROWSORT_OK;
    }
    if (job->row_length != 0 && job->row_count > MOST_ELEMENTS / job->row_length)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "%zu rows of %zu elements are too large to address",
                            job->row_count, job->row_length);
    const size_t element_count = job->row_count * job->row_length;
    if (job->element_count != 0 && job->element_count != element_count)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "element_count is %zu, but there are no offsets and the rows hold %zu elements",
                            job->element_count, element_count);
    job->element_count = element_count;
    return ROWSORT_OK;
}

static rowsort_status check_index_type(const rowsort_job *job, size_t row_length) {
    if (job->indices == NULL)
        return ROWSORT_OK;
    uint64_t longest;
    switch (job->index_type) {
    case ROWSORT_UINT8:
        longest = UINT8_MAX + 1;
        break;
    case ROWSORT_UINT16:
        longest = UINT16_MAX + 1;
        break;
    case ROWSORT_INT32:
        longest = (uint64_t)INT32_MAX + 1;
        break;
    case ROWSORT_INT64:
        longest = INT64_MAX;
        break;
    default:
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "index_type must be INT32, INT64, UINT8 or UINT16");
    }
    if (row_length > longest)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "index_type is too narrow: it counts %" PRIu64 " elements, and a row has %zu",
                            longest, row_length);
    return ROWSORT_OK;
}

static rowsort_status check_fields(const sort_task *task) {
    RETURN_IF_FAILED(CHECK_STRUCTS(rowsort_field, task->job.fields, task->job.field_count));
    for (size_t i = 0; i < task->job.field_count; i++) {
        const size_t size = task->job.fields[i].element_size;
        if (size == 0)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "field %zu has an element_size of 0", i);
        if (task->job.element_count > PTRDIFF_MAX / size || task->output_count > PTRDIFF_MAX / size)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "field %zu is too large to address", i);
    }
    return ROWSORT_OK;
}

static rowsort_status read_keys(sort_task *task) {
    const rowsort_job *job = &task->job;
    if (job->key_count == 0 || job->key_count > ROWSORT_MAX_KEYS)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "key_count is %zu; a sort takes 1 to %d keys",
                            job->key_count, ROWSORT_MAX_KEYS);
    RETURN_IF_FAILED(CHECK_STRUCTS(rowsort_key, job->keys, job->key_count));
    for (size_t i = 0; i < job->key_count; i++) {
        const rowsort_key key = job->keys[i];
        const size_t width = rowsort_type_size(key.type);
        if (width == 0)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "key %zu has the unknown type %d", i,
                                (int)key.type);
        if (key.gap_count > ROWSORT_MAX_GAPS)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "key %zu has %zu gaps; the limit is %d", i,
                                key.gap_count, ROWSORT_MAX_GAPS);
        if (key.gap_count != 0 && key.gaps == NULL)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "key %zu has a gap_count, but its gaps are NULL",
                                i);
        task->keys[i] = (sort_key){key.input,
                                   key.output,
                                   width,
                                   rowsort_key_rule(&key),
                                   key.type,
                                   key.descending != 0,
                                   key.nan_is_largest != 0};
        task->lone_key = job->key_count == 1 && key.output != NULL && key.gap_count == 0 &&
                         job->field_count == 0 && job->indices == NULL;
    }
    return ROWSORT_OK;
}

static rowsort_status read_gather(rowsort_job *job) {
    if (job->operation != ROWSORT_SORT || job->inner != 1)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "rowsort_gather takes no operation and no inner");
    job->keys = NULL;
    job->key_count = 0;
    return ROWSORT_OK;
}

rowsort_status rowsort_build_task(const rowsort_job *job, task_kind kind, sort_task *task) {
    memset(task, 0, sizeof *task);
    RETURN_IF_FAILED(CHECK_STRUCTS(rowsort_job, job, 1));
    task->job = *job;
    if (task->job.threads < 0)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "threads is %d; it cannot be negative",
                            task->job.threads);
    if (task->job.threads == 0)
        task->job.threads = 1;
    if (task->job.gpu < 0)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "gpu is %d; it takes 0 or ROWSORT_GPU_NUMBER(ordinal)",
                            task->job.gpu);
    RETURN_IF_FAILED(read_shape(&task->job));
    RETURN_IF_FAILED(check_index_type(&task->job, task->job.row_length));
    RETURN_IF_FAILED(kind == TASK_SORT ? read_keys(task) : read_gather(&task->job));
    RETURN_IF_FAILED(rowsort_read_operation(task));
    return check_fields(task);
}

rowsort_status rowsort_check_offsets(const rowsort_job *job) {
    const int64_t *offsets = job->offsets;
    if (offsets[0] < 0)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the offsets start at %" PRId64 ", below 0",
                            offsets[0]);
    int64_t longest = 0;
    for (size_t row = 0; row < job->row_count; row++) {
        if (offsets[row + 1] < offsets[row])
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                                "the offsets decrease at row %zu, from %" PRId64 " to %" PRId64, row,
                                offsets[row], offsets[row + 1]);
        const int64_t length = offsets[row + 1] - offsets[row];
        longest = length > longest ? length : longest;
    }
    if ((uint64_t)offsets[job->row_count] > job->element_count)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "the offsets end at %" PRId64 ", past element_count, %zu",
                            offsets[job->row_count], job->element_count);
    return check_index_type(job, (size_t)longest);
}
