/* Checks what a job says about its operation, and works out the shape of its outputs. */
#include "task.h"

static const char *const operation_names[] = {
    [ROWSORT_SORT] = "ROWSORT_SORT",
    [ROWSORT_TOP_K] = "ROWSORT_TOP_K",
    [ROWSORT_QUANTILES] = "ROWSORT_QUANTILES",
    [ROWSORT_RANKS] = "ROWSORT_RANKS",
};

/* A member that the operation would ignore means that the caller expects some other result. */
static rowsort_status check_unused_members(const sort_task *task) {
    const rowsort_job *job = &task->job;
    const bool top_k = job->operation == ROWSORT_TOP_K, quantiles = job->operation == ROWSORT_QUANTILES;
    const bool has_results = quantiles || job->operation == ROWSORT_RANKS;
    bool has_key_output = false;
    for (size_t i = 0; i < job->key_count; i++)
        has_key_output |= task->keys[i].output != NULL;
    const struct {
        const char *name;
        bool is_set, is_used;
    } members[] = {
        {"k", job->k != 0, top_k},
        {"output_offsets", job->output_offsets != NULL, top_k},
        {"quantiles", job->quantiles != NULL || job->quantile_count != 0, quantiles},
        {"quantile_method", job->quantile_method != ROWSORT_QUANTILE_LINEAR, quantiles},
        {"quantiles_are_float32", job->quantiles_are_float32 != 0, quantiles},
        {"propagate_gaps", job->propagate_gaps != 0, quantiles},
        {"group_count", job->group_count != 0, has_results},
        {"window", job->window != 0, quantiles},
        {"ties", job->ties != ROWSORT_TIES_AVERAGE, job->operation == ROWSORT_RANKS},
        {"results", job->results != NULL, has_results},
        {"a key's output", has_key_output, !has_results},
        {"field_count", job->field_count != 0, !has_results},
        {"indices", job->indices != NULL, !has_results},
    };
    for (size_t i = 0; i < sizeof members / sizeof *members; i++)
        if (members[i].is_set && !members[i].is_used)
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "%s is set, but the operation %s does not use it",
                                members[i].name, operation_names[job->operation]);
    return ROWSORT_OK;
}

static rowsort_status set_output_length(sort_task *task, size_t length) {
    const size_t rows = task->job.row_count;
    if (length != 0 && rows > MOST_ELEMENTS / length)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "%zu output rows of %zu elements are too large to address", rows, length);
    task->output_length = length;
    task->output_count = rows * length;
    return ROWSORT_OK;
}

static rowsort_status read_top_k(sort_task *task) {
    rowsort_job *job = &task->job;
    if (job->offsets == NULL && job->output_offsets != NULL)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "output_offsets is set, but there are no offsets");
    if (job->offsets == NULL && job->k > job->row_length)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "k is %zu, but the rows have only %zu elements", job->k,
                            job->row_length);
    if (job->output_offsets == NULL)
        return set_output_length(task, job->k);
    job->k = job->k < job->element_count ? job->k : job->element_count;
    const bool holds_all = job->k != 0 && job->row_count > job->element_count / job->k;
    task->output_length = 0;
    task->output_count = holds_all ? job->element_count : job->row_count * job->k;
    return ROWSORT_OK;
}

static rowsort_status check_result_type(const rowsort_job *job) {
    const rowsort_type type = job->result_type;
    const bool keeps_type = job->operation == ROWSORT_QUANTILES && type == job->keys->type &&
                            (type == ROWSORT_INT64 || type == ROWSORT_UINT64);
    if (type != ROWSORT_FLOAT32 && type != ROWSORT_FLOAT64 && !keeps_type)
        return rowsort_fail(
            ROWSORT_INVALID_ARGUMENT,
            "result_type must be FLOAT32 or FLOAT64, or for quantiles of 64-bit integers their type");
    return ROWSORT_OK;
}

static rowsort_status read_quantiles(sort_task *task) {
    const rowsort_job *job = &task->job;
    RETURN_IF_FAILED(check_result_type(job));
    if (job->key_count != 1 || task->keys[0].descending || task->keys[0].nan_is_largest)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "quantiles take one key, without descending or nan_is_largest");
    if ((unsigned)job->quantile_method > ROWSORT_QUANTILE_NORMAL_UNBIASED)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the quantile_method %d is unknown",
                            (int)job->quantile_method);
    if (job->quantile_count != 0 && job->quantiles == NULL)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "the job has a quantile_count, but its quantiles are NULL");
    RETURN_IF_FAILED(
        set_output_length(task, job->quantile_count * (job->group_count != 0 ? job->group_count : 1)));
    for (size_t i = 0; i < job->quantile_count; i++)
        if (!(job->quantiles[i] >= 0 && job->quantiles[i] <= 1))
            return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "quantile %zu is %g; it must be from 0 to 1", i,
                                job->quantiles[i]);
    return ROWSORT_OK;
}

static rowsort_status read_ranks(const sort_task *task) {
    if ((unsigned)task->job.ties > ROWSORT_TIES_ORDINAL)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "ties has the unknown value %d", (int)task->job.ties);
    return check_result_type(&task->job);
}

rowsort_status rowsort_read_operation(sort_task *task) {
    const rowsort_job *job = &task->job;
    if ((unsigned)job->operation > ROWSORT_RANKS)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the operation %d is unknown", (int)job->operation);
    RETURN_IF_FAILED(check_unused_members(task));
    RETURN_IF_FAILED(rowsort_read_groups(&task->job));
    task->output_length = job->row_length;
    task->output_count = job->element_count;
    switch (job->operation) {
    case ROWSORT_TOP_K:
        return read_top_k(task);
    case ROWSORT_QUANTILES:
        return read_quantiles(task);
    case ROWSORT_RANKS:
        return read_ranks(task);
    default:
        return ROWSORT_OK;
    }
}
