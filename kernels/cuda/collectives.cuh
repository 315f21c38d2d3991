/* Reductions and scans over each group of LANES lanes. The whole warp must call them. */
#pragma once

#include "networks.cuh"

namespace rowsort {

enum class Reduction { SUM, MIN, MAX };

template <Reduction KIND, int LANES = WARP, class Word>
DEVICE_INLINE Word reduce_lanes(Word value) {
#if __CUDA_ARCH__ >= 800
    if constexpr (LANES == WARP && sizeof(Word) == 4)
        value = KIND == Reduction::SUM   ? __reduce_add_sync(WHOLE_WARP, value)
                : KIND == Reduction::MIN ? __reduce_min_sync(WHOLE_WARP, value)
                                         : __reduce_max_sync(WHOLE_WARP, value);
    else
#endif
    {
#pragma unroll
        for (int mask = 1; mask < LANES; mask *= 2) {
            const Word theirs = __shfl_xor_sync(WHOLE_WARP, value, mask);
            value = KIND == Reduction::SUM   ? value + theirs
                    : KIND == Reduction::MIN ? min(value, theirs)
                                             : max(value, theirs);
        }
    }
    return value;
}

/* The sum of the values of the group's earlier lanes. */
template <int LANES = WARP>
DEVICE_INLINE uint32_t sum_before(uint32_t value) {
    uint32_t sum = value;
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2) {
        const uint32_t earlier = __shfl_up_sync(WHOLE_WARP, sum, distance);
        sum += lane_id() % LANES >= distance ? earlier : 0;
    }
    return sum - value;
}

/* For kernels whose threads loop over single elements. */
DEVICE_INLINE size_t grid_thread() {
    return size_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

DEVICE_INLINE size_t grid_threads() {
    return size_t(gridDim.x) * blockDim.x;
}

} // namespace rowsort
