#include "scan.cuh"

#include <cub/device/device_scan.cuh>

namespace rowsort {

void sum_in_place(Queue &queue, int64_t *values, size_t count) {
    queue.call_with_workspace([&](void *workspace, size_t &bytes, cudaStream_t stream) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, values, values, count, stream);
    });
}

} // namespace rowsort
