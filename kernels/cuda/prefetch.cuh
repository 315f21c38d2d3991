/* A block computes for long after it has loaded its tile, and a multiprocessor holds few blocks. So memory
 * would stand idle, unless each block has the L2 cache fetch the tile of one that starts later. */
#pragma once

#include "tuning.cuh"
#include "work.cuh"

namespace rowsort {

/* `own` is the block's tile in an array of `count` elements. */
template <class T>
DEVICE_INLINE void prefetch_later_tile([[maybe_unused]] const T *array, [[maybe_unused]] size_t count,
                                       [[maybe_unused]] Span own) {
#if __CUDA_ARCH__ >= 900
    constexpr size_t UNIT = 16;
    const Span later = Span{0, count}.part(own.begin + PREFETCH_BYTES / sizeof(T), own.length);
    const unsigned bytes = unsigned(later.length * sizeof(T) / UNIT * UNIT);
    if (threadIdx.x == 0 && bytes != 0)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
                     :
                     : "l"(__cvta_generic_to_global(array + later.begin) / UNIT * UNIT), "r"(bytes));
#endif
}

} // namespace rowsort
