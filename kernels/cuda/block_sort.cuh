/* The block tier: each warp sorts its part of a tile in registers, and the block merges the parts. */
#pragma once

#include "block_merge.cuh"
#include "tuning.cuh"

namespace rowsort {

/* Sorts tiles of runs.length elements, which the block's threads must be able to hold. A row of one tile
 * goes to the output, and the tiles of a longer one become its runs. */
template <class Codec, class Block>
__global__ void __launch_bounds__(Block::THREADS, Block::BLOCKS_PER_SM)
    block_sort(const Codec codec, const Work work, const Runs runs) {
    using T = typename Codec::TileItem;
    constexpr int COUNT = Block::COUNT;
    T *slots = shared_items<T>();

    const int thread = threadIdx.x, warp_line = warp_id() * WARP;
    const size_t tile_count = work.tile_count();
    for (size_t index = blockIdx.x; index < tile_count; index += gridDim.x) {
        const Tile tile = work.tile(index);
        const size_t offset = tile.number * runs.length;
        const Span span = tile.row.part(offset, runs.length);
        const int lines = int(divide_up(span.length, WARP * COUNT)) * WARP;
        const bool active = warp_line < lines;

        T items[COUNT] = {};
        int line = warp_line;
        if (active) {
            /* Runs of tile items are not widened, so their indices count from the row's start. */
            const int first_index = Codec::INDEXED && runs.has_tile_items ? int(offset) : 0;
            codec.template load<WARP>(items, span.begin - first_index, first_index + int(span.length),
                                      first_index + line * COUNT + lane_id());
            line += sort_lanes<WARP>(items);
        }
#pragma unroll 1
        for (int run_lines = WARP; run_lines < lines; run_lines *= 2) {
            const int first = warp_line & -(2 * run_lines);
            const RunPair pair = {first, min(first + run_lines, lines), min(first + 2 * run_lines, lines)};
            const bool merges = active && pair.middle < pair.end;
            if (merges)
                stage_line(slots, items, line, pair);
            merge_pair<Block::THREADS>(items, slots, pair, merges);
            line = merges ? thread : line;
        }

        if (active) {
            const int passes = runs.passes_left(tile.row.length);
            if (passes == 0 || !Block::MAKES_RUNS) {
                WarpShare<T, COUNT>(slots, codec.sort.kept.target(work, index, span), line)
                    .store_output(codec, items);
            } else if (!Codec::INDEXED || runs.has_tile_items) {
                WarpShare<T, COUNT>(slots, span, line).store_run(runs.buffer<T>(passes), items);
            } else {
                typename Codec::RunItem widened[COUNT];
                codec.widen(widened, items, uint32_t(offset));
                WarpShare<T, COUNT>(slots, span, line)
                    .store_run(runs.buffer<typename Codec::RunItem>(passes), widened);
            }
        }
        __syncwarp(); /* until the next tile's first barrier, a warp touches only its own slots */
    }
}

} // namespace rowsort
