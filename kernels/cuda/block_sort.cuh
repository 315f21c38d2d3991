/* The block tier: each warp sorts its part of a tile in registers, and the block merges the parts. */
#pragma once

#include "block_merge.cuh"
#include "tuning.cuh"

namespace rowsort {

/* Sorts tiles of runs.length elements, which the block's threads must be able to hold. A row of one tile
 * goes to the output, and the tiles of a longer one become its runs. */
template <class Codec, class Tune = Tuning<typename Codec::TileItem>>
__global__ void __launch_bounds__(Tune::BLOCK_THREADS, Tune::BLOCKS_PER_SM)
    block_sort(const Codec codec, const Work work, const Runs runs) {
    using T = typename Codec::TileItem;
    constexpr int COUNT = Tune::BLOCK_COUNT;
    T *slots = shared_items<T>();

    const int thread = threadIdx.x;
    const size_t tile_count = work.tile_count();
    for (size_t index = blockIdx.x; index < tile_count; index += gridDim.x) {
        const Tile tile = work.tile(index);
        const size_t offset = tile.number * runs.length;
        const Span span = tile.row.part(offset, runs.length);
        const int lines = int(divide_up(span.length, WARP * COUNT)) * WARP;
        const bool active = warp_id() * WARP < lines;

        T items[COUNT] = {};
        int line = thread - lane_id();
        if (active) {
            codec.template load<WARP>(items, span.begin, int(span.length), line * COUNT + lane_id());
            line += sort_lanes<WARP>(items);
        }
#pragma unroll 1
        for (int run_lines = WARP; run_lines < lines; run_lines *= 2) {
            const int first = thread & -(2 * run_lines);
            const RunPair pair = {first, min(first + run_lines, lines), min(first + 2 * run_lines, lines)};
            if (active)
                stage_line(slots, items, line, pair);
            merge_pair<Tune::BLOCK_THREADS>(items, slots, pair, active);
            line = thread;
        }

        if (active) {
            const int passes = runs.passes_left(tile.row.length);
            if (passes == 0) {
                WarpShare<T, COUNT>(slots, codec.sort.kept.target(work, index, span), line)
                    .store_output(codec, items);
            } else {
                typename Codec::RunItem widened[COUNT];
                codec.widen(widened, items, uint32_t(offset));
                WarpShare<T, COUNT>(slots, span, line)
                    .store_run(runs.buffer<typename Codec::RunItem>(passes), widened);
            }
        }
        __syncthreads();
    }
}

} // namespace rowsort
