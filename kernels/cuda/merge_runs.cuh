/* The second half of a pass of the grid tier: a block merges the pieces of runs that make up one tile. */
#pragma once

#include <cuda_pipeline_primitives.h>

#include "block_merge.cuh"
#include "cut_runs.cuh"

namespace rowsort {

/* Leaves room for padding each piece to whole lines. */
template <int COUNT>
constexpr size_t merge_tile_length(int threads, int levels) {
    return size_t(threads - (1 << levels)) * COUNT;
}

template <class T>
DEVICE_INLINE void start_copy(T *shared, const T *global) {
    constexpr int UNIT = alignof(T);
#pragma unroll
    for (int offset = 0; offset < int(sizeof(T)); offset += UNIT)
        __pipeline_memcpy_async(reinterpret_cast<char *>(shared) + offset,
                                reinterpret_cast<const char *>(global) + offset, UNIT);
}

/* A warp starts copying a piece into whole lines, whose first slot in the DIRECTION is `first`. */
template <int DIRECTION, int COUNT, class T>
DEVICE_INLINE void start_piece(T *first, const T *piece, int length) {
    constexpr int STRIDE = DIRECTION * int(padded<COUNT>(WARP));
    const int lane = lane_id(), whole_turns = length / WARP;
    T *target = first + DIRECTION * int(padded<COUNT>(lane));
    piece += lane;
#pragma unroll 8
    for (int turn = 0; turn < whole_turns; turn++, target += STRIDE, piece += WARP)
        start_copy(target, piece);
    const int left = length % WARP;
    if (lane < left)
        start_copy(target, piece);
    else if (lane < (left + COUNT - 1) / COUNT * COUNT)
        *target = T::largest();
}

/* A tile's pieces. Every warp finds them for itself, and keeps the piece of run w in lane w. */
template <int COUNT>
class Pieces {
  public:
    DEVICE_INLINE Pieces(const MergePass &pass, const MergeTile &tile, size_t index, bool has_next) {
        const int way = lane_id(), ways = 1 << pass.runs.levels;
        const Span run = pass.run(tile, way);
        const bool is_last_tile = tile.rank + pass.tile_length >= tile.group.length;
        const size_t from = way < ways ? pass.cuts[index * ways + way] : 0;
        const size_t next_cut = way < ways && has_next ? pass.cuts[(index + 1) * ways + way] : 0;
        const size_t to = is_last_tile ? run.length : next_cut;
        /* Only bad offsets can give cuts that make no sense. */
        const bool is_sound = from <= to && to <= run.length && to - from <= pass.tile_length;
        begin = run.begin + from;
        length = is_sound ? int(to - from) : 0;

        end_line = (length + COUNT - 1) / COUNT;
#pragma unroll
        for (int distance = 1; distance < WARP; distance *= 2) {
            const int before = __shfl_up_sync(WHOLE_WARP, end_line, distance);
            end_line += way >= distance ? before : 0;
        }
    }

    DEVICE_INLINE int first_line(int way) const {
        const int end_of_previous = __shfl_sync(WHOLE_WARP, end_line, way - 1);
        return way > 0 ? end_of_previous : 0;
    }
    DEVICE_INLINE int way_of(int line) const {
        int way = 0;
#pragma unroll
        for (int step = WARP / 2; step > 0; step /= 2)
            way += first_line(way + step) <= line ? step : 0;
        return way;
    }
    /* The two runs, of 2^level pieces each, that include the piece. */
    DEVICE_INLINE RunPair pair_around(int way, int level) const {
        const int number = way >> (level + 1), first = number << (level + 1);
        const int end = first_line(first + (2 << level));
        return {first_line(first), first_line(first + (1 << level)), end, number * WARP, -end & (WARP - 1)};
    }
    /* Stages the pieces as pairs of runs, a warp to a piece. */
    template <class T>
    DEVICE_INLINE void load(T *slots, const T *runs, int run_count) const {
#pragma unroll 1
        for (int way = warp_id(); way < run_count; way += blockDim.x / WARP) {
            const RunPair pair = pair_around(way, 0);
            const T *piece = runs + __shfl_sync(WHOLE_WARP, begin, way);
            const int piece_length = __shfl_sync(WHOLE_WARP, length, way);
            if (way % 2 == 0)
                start_piece<1, COUNT>(slots + pair.shift + pair.first * (COUNT + 1), piece, piece_length);
            else
                start_piece<-1, COUNT>(slots + pair.shift + pair.skew + pair.end * (COUNT + 1) - 2, piece,
                                       piece_length);
        }
        __pipeline_commit();
        __pipeline_wait_prior(0);
    }

  private:
    size_t begin;
    int length;
    int end_line;
};

template <class Codec, class T, class Tune = MergeTuning<T::WORDS>>
__global__ void __launch_bounds__(Tune::THREADS, Tune::BLOCKS_PER_SM)
    merge_runs(const Codec codec, const MergePass pass) {
    constexpr int COUNT = Tune::COUNT;
    T *slots = shared_items<T>();

    const int line = threadIdx.x;
    const size_t tile_count = pass.work.tile_count();
    for (size_t index = blockIdx.x; index < tile_count; index += gridDim.x) {
        const MergeTile tile = pass.tiles[index];
        const Pieces<COUNT> pieces(pass, tile, index, index + 1 < tile_count);
        const int lines = pieces.first_line(WARP), way = pieces.way_of(line);
        if (tile.target.length == 0 || lines == 0 || lines > int(blockDim.x))
            continue;

        pieces.load(slots, pass.runs.buffer<T>(tile.passes_left), tile.run_count);
        T items[COUNT] = {};
#pragma unroll 1
        for (int level = 0; level == 0 || 1 << level < tile.run_count; level++) {
            const RunPair pair = pieces.pair_around(way, level);
            if (level > 0 && line < lines)
                stage_line(slots, items, line, pair);
            merge_pair<Tune::THREADS>(items, slots, pair, line < lines);
        }

        const WarpShare<T, COUNT> share(slots, tile.target, line);
        if (tile.passes_left == 1)
            share.store_output(codec, items);
        else
            share.store_run(pass.runs.buffer<T>(tile.passes_left - 1), items);
        __syncthreads();
    }
}

} // namespace rowsort
