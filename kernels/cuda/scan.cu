#include "scan.cuh"

#include <cub/device/device_scan.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace rowsort {
namespace {

struct KeptLength {
    Rows rows;
    size_t k;

    HOST_DEVICE_INLINE int64_t operator()(size_t row) const {
        return row < rows.count ? int64_t(smaller(rows.at(row).length, k)) : 0;
    }
};

} // namespace

void sum_in_place(Queue &queue, int64_t *values, size_t count) {
    queue.call_with_workspace([&](void *workspace, size_t &bytes, cudaStream_t stream) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, values, values, count, stream);
    });
}

void write_offsets_of_first(Queue &queue, const Rows &rows, size_t k, int64_t *offsets) {
    const auto lengths =
        thrust::make_transform_iterator(thrust::counting_iterator<size_t>(0), KeptLength{rows, k});
    queue.call_with_workspace([&](void *workspace, size_t &bytes, cudaStream_t stream) {
        return cub::DeviceScan::ExclusiveSum(workspace, bytes, lengths, offsets, rows.count + 1, stream);
    });
}

} // namespace rowsort
