/* The first thing that many try: a thread per row, which calls thrust::sort. */
#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/sort.h>

#include "gpu.cuh"

const char *thrust_sort_per_row(const trial *sort, void *workspace, size_t *) {
    /* Each thread's sort allocates a second row, and the device's heap is too small for that by default. */
    if (workspace == nullptr)
        return failure_of(
            cudaDeviceSetLimit(cudaLimitMallocHeapSize, 2 * sort->element_count * sizeof(int32_t)));
    int32_t *keys = static_cast<int32_t *>(sort->output);
    const size_t length = sort->row_length;
    gpu_device.copy(keys, sort->input, sort->element_count * sizeof *keys);
    const auto sort_row = [=] __device__(size_t row) {
        thrust::sort(thrust::seq, keys + row * length, keys + (row + 1) * length);
    };
    try {
        thrust::for_each_n(thrust::device, thrust::counting_iterator<size_t>(0), sort->row_count, sort_row);
    } catch (const std::exception &) {
        return "Thrust failed";
    }
    return nullptr;
}
