/* The GPU back end: chooses the device and the operation, and turns CUDA's errors into statuses. */
#include "current_gpu.cuh"
#include "groups.cuh"
#include "sort.cuh"

namespace rowsort {
namespace {

__global__ void do_nothing() {}

rowsort_status status_of(cudaError_t error) {
    if (error == cudaSuccess)
        return ROWSORT_OK;
    /* The status reports the error, so the caller's next CUDA call should not find it again. */
    cudaGetLastError();
    switch (error) {
    case cudaErrorNoDevice:
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
        return rowsort_fail(ROWSORT_NO_GPU, "no usable GPU: %s",
                            error == cudaErrorInsufficientDriver ? "the NVIDIA driver is missing or too old"
                                                                 : cudaGetErrorString(error));
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion: {
        int device = 0, major = 0, minor = 0;
        cudaGetDevice(&device);
        cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
        cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device);
        return rowsort_fail(ROWSORT_UNSUPPORTED_GPU,
                            "this build has no code for this GPU; configure it with "
                            "-DCMAKE_CUDA_ARCHITECTURES=%d%d",
                            major, minor);
    }
    default:
        return rowsort_fail(ROWSORT_GPU_FAILURE, "CUDA failed: %s", cudaGetErrorString(error));
    }
}

/* Calls work(queue) with the job's GPU as the thread's current one. */
template <class Work>
rowsort_status with_queue(const rowsort_job &job, Queue::Mode mode, Work work) {
    const int chosen = job.gpu - ROWSORT_GPU_NUMBER(0);
    const CurrentGpu current(chosen);
    if (current.error == cudaErrorInvalidDevice) {
        cudaGetLastError();
        return rowsort_fail(ROWSORT_NO_GPU, "no usable GPU: there is no CUDA device %d", chosen);
    }
    if (current.error != cudaSuccess)
        return status_of(current.error);

    Queue queue(job, mode);
    if (queue.error() == cudaSuccess)
        work(queue);
    return status_of(queue.error());
}

void queue_task(Queue &queue, const sort_task &task) {
    if (suits_short_groups(task))
        queue_short_groups(queue, task);
    else if (task.job.inner == 1)
        queue_operation(queue, task);
    else
        queue_along_middle_axis(queue, task);
}

rowsort_status check_device() {
    cudaFuncAttributes attributes;
    return status_of(cudaFuncGetAttributes(&attributes, do_nothing));
}

/* The host layer calls this before every sort, so it alone checks the limit. */
rowsort_status workspace_size(const sort_task *task, size_t *size) {
    const rowsort_job &job = task->job;
    if (!task->lone_key && (job.offsets != nullptr ? job.element_count : job.row_length) > MAX_INDEXED_LENGTH)
        return rowsort_fail(
            ROWSORT_INVALID_ARGUMENT,
            "on the GPU, only a lone key may have more than %zu elements in one row, or in all "
            "of its uneven rows",
            MAX_INDEXED_LENGTH);
    if (job.row_length * widest_window(&job) > MAX_INDEXED_LENGTH)
        return rowsort_fail(ROWSORT_INVALID_ARGUMENT,
                            "on the GPU, the windows of one row may hold %zu elements in all",
                            MAX_INDEXED_LENGTH);
    return with_queue(job, Queue::Mode::MEASURE, [&](Queue &queue) {
        queue_task(queue, *task);
        *size = queue.most_taken();
    });
}

rowsort_status method(const sort_task *task, const char **name) {
    return with_queue(task->job, Queue::Mode::MEASURE,
                      [&](Queue &queue) { *name = sort_method(queue, *task); });
}

rowsort_status sort(const sort_task *task) {
    return with_queue(task->job, Queue::Mode::RUN, [&](Queue &queue) { queue_task(queue, *task); });
}

rowsort_status gather_fields(const sort_task *task) {
    return with_queue(task->job, Queue::Mode::RUN,
                      [&](Queue &queue) { move_fields(queue, *task, indices_of(task->job)); });
}

} // namespace

void queue_operation(Queue &queue, const sort_task &task) {
    if (task.job.group_count != 0)
        return queue_groups(queue, task);
    switch (task.job.operation) {
    case ROWSORT_TOP_K:
        return queue_top_k(queue, task);
    case ROWSORT_QUANTILES:
        return queue_quantiles(queue, task);
    case ROWSORT_RANKS:
        return queue_ranks(queue, task);
    default:
        return queue_sort(queue, task);
    }
}

} // namespace rowsort

const sort_backend rowsort_cuda_backend = {rowsort::check_device, rowsort::workspace_size, rowsort::method,
                                           rowsort::sort, rowsort::gather_fields};
