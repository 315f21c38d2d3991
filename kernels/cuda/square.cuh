/* A warp whose lanes have 32 codes each holds a square, with a line in each lane. Transposed, it has a column
 * in each lane, so comparators between lines need no shuffles. */
#pragma once

#include "staging.cuh"

namespace rowsort {

/* Earlier architectures lack stmatrix. */
#if __CUDA_ARCH__ >= 900
constexpr bool MERGES_COLUMNS = true;
#else
constexpr bool MERGES_COLUMNS = false;
#endif

/* Merges each two runs of RUN lines by columns. A run and the mirrored next one are a bitonic sequence, so
 * that leaves the lines in order, and each of them bitonic. A cell of shared memory has a column's codes of
 * four lines, and 33 cells follow each other, to keep the lanes on different banks. */
template <int RUN>
DEVICE_INLINE void merge_columns(Code32 (&items)[WARP], uint4 *cells) {
    const int lane = lane_id();
    const unsigned address = shared_address(cells + lane % 8 * (WARP + 1) + lane / 8);
#pragma unroll
    for (int i = 0; i < WARP; i += 4)
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4], {%0, %1, %2, %3};"
                     :
                     : "r"(items[i].parts[0]), "r"(items[i + 1].parts[0]), "r"(items[i + 2].parts[0]),
                       "r"(items[i + 3].parts[0]), "r"(address + i * 16)
                     : "memory");
    __syncwarp();
#pragma unroll
    for (int i = 0; i < WARP; i += 4) {
        const uint4 cell = cells[i / 4 * (WARP + 1) + (i & RUN ? WARP - 1 - lane : lane)];
        /* Shuffles leave the places 0, 2, 3 and 1 in four lanes. */
        items[i] = {cell.x};
        items[i + 1] = {RUN == 4 ? cell.w : cell.y};
        items[i + 2] = {RUN == 4 ? cell.y : cell.z};
        items[i + 3] = {RUN == 4 ? cell.z : cell.w};
    }
    __syncwarp();
    sort_registers<Input::RUNS, RUN>(items);
}

/* Does what sort_lanes does, but shuffles only within four lanes of a square. */
template <int LANES, class T, int COUNT>
DEVICE_INLINE int sort_lanes(T (&items)[COUNT], T *slots) {
    if constexpr (MERGES_COLUMNS && T::WORDS == 1 && COUNT == WARP && LANES >= 16) {
        uint4 *const cells = reinterpret_cast<uint4 *>(slots);
        sort_lanes<4>(items);
#pragma unroll 1
        for (int run = 4; run < LANES; run *= 2) {
            if (run == 4)
                merge_columns<4>(items, cells);
            else if (run == 8 || LANES == 16)
                merge_columns<8>(items, cells);
            else
                merge_columns<16>(items, cells);
            transpose(items, cells, lane_id());
            sort_registers<Input::BITONIC>(items);
        }
        return lane_id();
    } else {
        return sort_lanes<LANES>(items);
    }
}

} // namespace rowsort
