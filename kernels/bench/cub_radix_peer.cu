/* The CUDA Toolkit's sort of one array, called for each row. It is the peer to beat on long rows. */
#include <cub/device/device_radix_sort.cuh>

#include "gpu.cuh"

template <class Key>
static cudaError_t sort_row(const trial &sort, size_t begin, void *workspace, size_t &size) {
    const Key *input = static_cast<const Key *>(sort.input) + begin;
    Key *output = static_cast<Key *>(sort.output) + begin;
    const int length = int(sort.row_length);
    if (sort.indices == nullptr)
        return cub::DeviceRadixSort::SortKeys(workspace, size, input, output, length);
    return cub::DeviceRadixSort::SortPairs(workspace, size, input, output, sort.columns + begin,
                                           sort.indices + begin, length);
}

const char *cub_radix_sort_per_row(const trial *sort, void *workspace, size_t *size) {
    cudaError_t error = cudaSuccess;
    for (size_t begin = 0; begin < sort->element_count && error == cudaSuccess; begin += sort->row_length)
        error = sort->format.type == ROWSORT_INT32 ? sort_row<int32_t>(*sort, begin, workspace, *size)
                                                   : sort_row<int64_t>(*sort, begin, workspace, *size);
    return failure_of(error);
}
