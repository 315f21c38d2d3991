/* The public functions: each checks its job, then hands it to the device's back end. */
#include "task.h"

const char *rowsort_version(void) {
    return ROWSORT_VERSION;
}

static rowsort_status check_backend(rowsort_device device) {
    if (device != ROWSORT_CPU && device != ROWSORT_GPU)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the device %d is unknown", (int)device);
    if (device == ROWSORT_GPU && !ROWSORT_HAS_CUDA)
        return rowsort_fail(ROWSORT_NO_GPU,
                            "this build has no GPU back end; configure it with -DROWSORT_CUDA=ON");
    return ROWSORT_OK;
}

static const sort_backend *backend_of(rowsort_device device) {
#if ROWSORT_HAS_CUDA
    if (device == ROWSORT_GPU)
        return &rowsort_cuda_backend;
#endif
    (void)device;
    return &rowsort_cpu_backend;
}

rowsort_status rowsort_check_device(rowsort_device device) {
    RETURN_IF_FAILED(check_backend(device));
    return backend_of(device)->check_device();
}

static rowsort_status read_job(const rowsort_job *job, task_kind kind, sort_task *task) {
    RETURN_IF_FAILED(rowsort_build_task(job, kind, task));
    return check_backend(task->job.device);
}

/* For the functions that touch the buffers. */
static rowsort_status read_job_and_buffers(const rowsort_job *job, task_kind kind, sort_task *task) {
    RETURN_IF_FAILED(read_job(job, kind, task));
    if (!task_is_empty(task))
        RETURN_IF_FAILED(rowsort_check_buffers(task, kind));
    if (task->job.device == ROWSORT_CPU && task->job.group_count != 0 && !task_is_empty(task))
        return rowsort_check_groups(&task->job);
    if (task->job.device == ROWSORT_CPU && task->job.offsets != NULL && task->job.row_count != 0)
        return rowsort_check_offsets(&task->job);
    return ROWSORT_OK;
}

/* Includes the room to align a workspace that starts anywhere. */
static rowsort_status needed_workspace(const sort_task *task, size_t *size) {
    *size = 0;
    if (!task_is_empty(task))
        RETURN_IF_FAILED(backend_of(task->job.device)->workspace_size(task, size));
    if (*size != 0)
        *size += SORT_WORKSPACE_ALIGNMENT - 1;
    return ROWSORT_OK;
}

rowsort_status rowsort_workspace_size(const rowsort_job *job, size_t *size) {
    if (size == NULL)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the pointer to the size is NULL");
    sort_task task;
    RETURN_IF_FAILED(read_job(job, TASK_SORT, &task));
    return needed_workspace(&task, size);
}

rowsort_status rowsort_method(const rowsort_job *job, const char **name) {
    if (name == NULL)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT, "the pointer to the name is NULL");
    sort_task task;
    RETURN_IF_FAILED(read_job(job, TASK_SORT, &task));
    if (task_is_empty(&task)) { /* answer as for the sort of one row, since back ends take no empty task */
        if (task.job.offsets == NULL && task.job.row_length == 0)
            task.job.row_length = 1;
        task.job.operation = ROWSORT_SORT;
        task.job.row_count = task.job.inner = 1;
        task.job.element_count = task.job.offsets ? 1 : task.job.row_length;
        task.output_length = task.job.row_length;
        task.output_count = task.job.element_count;
    }
    return backend_of(task.job.device)->method(&task, name);
}

rowsort_status rowsort_sort(const rowsort_job *job) {
    sort_task task;
    RETURN_IF_FAILED(read_job_and_buffers(job, TASK_SORT, &task));
    if (task_is_empty(&task))
        return ROWSORT_OK;
    size_t needed;
    RETURN_IF_FAILED(needed_workspace(&task, &needed));
    if (task.job.workspace_size < needed)
        return rowsort_fail(ROWSORT_WORKSPACE_TOO_SMALL,
                            "the workspace has %zu bytes, and this job needs %zu", task.job.workspace_size,
                            needed);
    if (needed != 0) {
        const size_t skipped = (0 - (uintptr_t)task.job.workspace) % SORT_WORKSPACE_ALIGNMENT;
        task.job.workspace = (char *)task.job.workspace + skipped;
        task.job.workspace_size -= skipped;
    }
    return backend_of(task.job.device)->sort(&task);
}

rowsort_status rowsort_gather(const rowsort_job *job) {
    sort_task task;
    RETURN_IF_FAILED(read_job_and_buffers(job, TASK_GATHER, &task));
    return task_is_empty(&task) ? ROWSORT_OK : backend_of(task.job.device)->gather(&task);
}
