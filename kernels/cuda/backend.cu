/* The GPU back end. Anything beyond one key is a permutation, found key by key, and a gather per field. */
#include "gather.cuh"
#include "key_sort.cuh"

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

Rows rows_of(const rowsort_job &job) {
    return {job.row_count, job.row_length, job.offsets, job.element_count};
}

Indices indices_of(const rowsort_job &job) {
    return {job.indices, int(rowsort_type_size(job.index_type))};
}

/* Calls visit(KeySorter<...>()) with the sorter for keys of this width. */
template <class Visit>
auto with_sorter(size_t width, bool indexed, Visit visit) {
    return with_word(width, [&](auto word) {
        using Key = decltype(word);
        return indexed ? visit(KeySorter<Codec<Key, true>>()) : visit(KeySorter<Codec<Key, false>>());
    });
}

void sort_by_key(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort) {
    with_sorter(width, key_sort.indices.data != nullptr,
                [&](auto sorter) { sorter.sort(queue, rows, key_sort); });
}

Indices take_indices(Queue &queue, const Rows &rows, int width) {
    return {queue.take<char>(rows.element_count * width), width};
}

/* Sorts stably by each key's codes, the last key first, and composes the permutations into `result`. */
void find_order(Queue &queue, const Rows &rows, const sort_task &task, Indices result) {
    const size_t taken = queue.taken, key_count = task.job.key_count;
    Indices step = {}, orders[2] = {result, {}}, so_far = {};
    if (key_count > 1) {
        step = take_indices(queue, rows, result.width);
        orders[1] = take_indices(queue, rows, result.width);
    }
    const size_t taken_before_codes = queue.taken;
    for (size_t k = key_count; k-- > 0;) {
        const sort_key &key = task.keys[k];
        const Indices next = orders[k % 2];
        const bool is_first_sort = k + 1 == key_count;
        void *codes = queue.take<char>(rows.element_count * key.width);
        gather_codes(queue, rows, so_far, key, codes);
        sort_by_key(queue, rows, key.width, {codes, nullptr, is_first_sort ? next : step, key_rule{}});
        if (!is_first_sort)
            gather(queue, rows, step, so_far.data, next.data, next.width);
        so_far = next;
        queue.taken = taken_before_codes;
    }
    queue.taken = taken;
}

void move(Queue &queue, const Rows &rows, Indices order, const void *input, void *output,
          size_t element_size) {
    if (input != output)
        return gather(queue, rows, order, input, output, element_size);
    const size_t taken = queue.taken;
    void *moved = queue.take<char>(rows.element_count * element_size);
    gather(queue, rows, order, input, moved, element_size);
    gather(queue, rows, {}, moved, output, element_size);
    queue.taken = taken;
}

void move_fields(Queue &queue, const sort_task &task, Indices order) {
    for (size_t i = 0; i < task.job.field_count; i++) {
        const rowsort_field field = rowsort_task_field(&task, i);
        move(queue, rows_of(task.job), order, field.input, field.output, field.element_size);
    }
}

void queue_sort(Queue &queue, const sort_task &task) {
    const Rows rows = rows_of(task.job);
    const sort_key &first = task.keys[0];
    if (task.lone_key)
        return sort_by_key(queue, rows, first.width, {first.input, first.output, {}, first.rule});

    const Indices order =
        task.job.indices != nullptr ? indices_of(task.job) : take_indices(queue, rows, sizeof(uint32_t));
    if (task.job.key_count == 1 && first.rule.gap_count == 0) {
        sort_by_key(queue, rows, first.width, {first.input, first.output, order, first.rule});
    } else {
        find_order(queue, rows, task, order);
        for (size_t k = 0; k < task.job.key_count; k++)
            if (const sort_key &key = task.keys[k]; key.output != nullptr)
                move(queue, rows, order, key.input, key.output, key.width);
    }
    move_fields(queue, task, order);
}

rowsort_status run_sort(Queue &queue, const sort_task &task) {
    const rowsort_job &job = task.job;
    if (!task.lone_key && (job.offsets != nullptr ? job.element_count : job.row_length) > MAX_INDEXED_LENGTH)
        return rowsort_fail(
            ROWSORT_INVALID_ARGUMENT,
            "on the GPU, only a lone key may have more than %zu elements in one row, or in all "
            "of its uneven rows",
            MAX_INDEXED_LENGTH);
    if (queue.error() == cudaSuccess)
        queue_sort(queue, task);
    return status_of(queue.error());
}

rowsort_status check_device() {
    cudaFuncAttributes attributes;
    return status_of(cudaFuncGetAttributes(&attributes, do_nothing));
}

rowsort_status workspace_size(const sort_task *task, size_t *size) {
    Queue queue(task->job, Queue::Mode::MEASURE);
    const rowsort_status status = run_sort(queue, *task);
    *size = queue.most_taken();
    return status;
}

rowsort_status method(const sort_task *task, const char **name) {
    const Queue queue(task->job, Queue::Mode::MEASURE);
    if (queue.error() == cudaSuccess)
        *name = with_sorter(task->keys[0].width, !task->lone_key,
                            [&](auto sorter) { return sorter.method(queue, rows_of(task->job)); });
    return status_of(queue.error());
}

rowsort_status sort(const sort_task *task) {
    Queue queue(task->job, Queue::Mode::RUN);
    return run_sort(queue, *task);
}

rowsort_status gather_fields(const sort_task *task) {
    Queue queue(task->job, Queue::Mode::RUN);
    move_fields(queue, *task, indices_of(task->job));
    return status_of(queue.error());
}

} // namespace
} // namespace rowsort

const sort_backend rowsort_cuda_backend = {rowsort::check_device, rowsort::workspace_size, rowsort::method,
                                           rowsort::sort, rowsort::gather_fields};
