/* The CUDA Toolkit's two segmented sorts, with the 32-bit offsets that suit them best. */
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

#include "gpu.cuh"

template <class Sort, class Key>
static cudaError_t sort_typed(const trial &sort, void *workspace, size_t &size) {
    const Key *input = static_cast<const Key *>(sort.input);
    Key *output = static_cast<Key *>(sort.output);
    const int32_t *begins = sort.narrow_offsets, *ends = begins + 1;
    const int elements = int(sort.element_count), rows = int(sort.row_count);
    if (sort.indices == nullptr)
        return Sort::SortKeys(workspace, size, input, output, elements, rows, begins, ends);
    return Sort::SortPairs(workspace, size, input, output, sort.columns, sort.indices, elements, rows, begins,
                           ends);
}

template <class Sort>
static const char *sort_with(const trial *sort, void *workspace, size_t *size) {
    return failure_of(sort->format.type == ROWSORT_INT32
                          ? sort_typed<Sort, int32_t>(*sort, workspace, *size)
                          : sort_typed<Sort, int64_t>(*sort, workspace, *size));
}

const char *cub_segmented_sort(const trial *sort, void *workspace, size_t *size) {
    return sort_with<cub::DeviceSegmentedSort>(sort, workspace, size);
}

const char *cub_segmented_radix_sort(const trial *sort, void *workspace, size_t *size) {
    return sort_with<cub::DeviceSegmentedRadixSort>(sort, workspace, size);
}
