/* The grid tier: a pass merges each group of 2^levels runs of a long row into one run. One kernel cuts the
 * runs where each tile of the merged order starts, and another merges each tile's pieces in a block. */
#pragma once

#include <cuda_pipeline_primitives.h>

#include "block_merge.cuh"
#include "tuning.cuh"

namespace rowsort {

/* A tile's place in the group of runs that it helps to merge. */
struct MergeTile {
    Span group; /* empty if the tile has nothing to do in this pass */
    size_t rank;
    int passes_left;
};

struct MergePass {
    Work work;
    Runs runs;
    size_t tile_length;
    size_t *cuts; /* per tile and run: how many of the run's items come before the tile */

    HOST_DEVICE_INLINE size_t group_length() const {
        return runs.length << runs.levels;
    }
    HOST_DEVICE_INLINE uint32_t tiles_per_group() const {
        return uint32_t(divide_up(group_length(), tile_length));
    }
    DEVICE_INLINE MergeTile locate(size_t index) const {
        const Tile tile = work.tile(index);
        const Span group = tile.row.part(tile.number / tiles_per_group() * group_length(), group_length());
        const size_t rank = tile.number % tiles_per_group() * tile_length;
        const int passes_left = runs.passes_left(tile.row.length);
        return {passes_left > 0 && rank < group.length ? group : Span{0, 0}, rank, passes_left};
    }
    DEVICE_INLINE Span run(const MergeTile &tile, int way) const {
        return tile.group.part(way * runs.length, runs.length);
    }
    DEVICE_INLINE int run_count(const MergeTile &tile) const {
        return tile.group.length == 0 ? 0 : int((tile.group.length - 1) >> (__ffsll(runs.length) - 1)) + 1;
    }
};

/* A lane per run finds a tile's cuts. While n runs have at least n * (step - 1) + 1 items still to give, the
 * run whose step-th next item is the smallest must give all of those. Equal items favour the earlier run. */
template <class T>
__global__ void __launch_bounds__(CUT_THREADS) cut_runs(const MergePass pass) {
    const int ways = 1 << pass.runs.levels, way = lane_id() % ways;
    const unsigned team = WHOLE_WARP >> (WARP - ways) << (lane_id() - way);
    const size_t cut_count = pass.work.tile_count() * ways;
    for (size_t cut_index = size_t(blockIdx.x) * CUT_THREADS + threadIdx.x; cut_index - lane_id() < cut_count;
         cut_index += size_t(gridDim.x) * CUT_THREADS) {
        const MergeTile tile =
            cut_index < cut_count ? pass.locate(cut_index >> pass.runs.levels) : MergeTile{};
        const Span run = pass.run(tile, way);
        const T *items = pass.runs.buffer<T>(tile.passes_left) + run.begin;
        const size_t run_count = pass.run_count(tile);

        size_t cut = 0, owed = run_count > 0 ? tile.rank : 0, step = pass.runs.length;
        while (__any_sync(WHOLE_WARP, owed > 0)) {
            while (step > 1 && run_count * (step - 1) >= owed)
                step = owed > 0 ? step / 2 : 1;
            const bool can_give = owed > 0 && cut + step <= run.length;
            const T mine = can_give ? items[cut + step - 1] : T::largest();
            T smallest = mine;
            for (int mask = 1; mask < ways; mask *= 2)
                keep_one(smallest, shuffle_xor(smallest, mask), false);
            const unsigned givers = __ballot_sync(WHOLE_WARP, can_give && !precedes(smallest, mine)) & team;
            cut += __ffs(givers) - 1 == lane_id() ? step : 0;
            owed -= owed > 0 ? step : 0;
        }
        if (cut_index < cut_count)
            pass.cuts[cut_index] = cut;
    }
}

/* The pieces of runs that make up one tile. Each pair of pieces is padded to whole lines. */
struct Pieces {
    size_t begin[MAX_WAYS];
    int length[MAX_WAYS];
    int first_line[MAX_WAYS / 2 + 1]; /* of each pair, and the end of the last */
};

template <int COUNT>
constexpr size_t merge_tile_length(int threads, int levels) {
    return size_t(threads - (1 << levels) / 2) * COUNT;
}

/* Run by one whole warp. Leaves no lines if the cuts make no sense, which only bad offsets can cause. */
template <int COUNT>
DEVICE_INLINE void find_pieces(Pieces &pieces, const MergePass &pass, const MergeTile &tile, size_t index) {
    const int way = lane_id(), ways = 1 << pass.runs.levels;
    const Span run = pass.run(tile, way);
    size_t from = 0, to = 0;
    if (way < ways) {
        from = pass.cuts[index * ways + way];
        to = tile.rank + pass.tile_length < tile.group.length ? pass.cuts[(index + 1) * ways + way]
                                                              : run.length;
    }
    const bool sound = from <= to && to <= run.length && to - from <= pass.tile_length;
    const int length = sound ? int(to - from) : 0;
    const int pair_length = length + __shfl_xor_sync(WHOLE_WARP, length, 1);
    int end_line = (pair_length + COUNT - 1) / COUNT;
    for (int distance = 2; distance < WARP; distance *= 2) {
        const int before = __shfl_up_sync(WHOLE_WARP, end_line, distance);
        end_line += way >= distance ? before : 0;
    }
    const bool fits = __all_sync(WHOLE_WARP, end_line <= int(blockDim.x));
    if (way < MAX_WAYS) {
        pieces.begin[way] = run.begin + from;
        pieces.length[way] = fits ? length : 0;
        if (way % 2 == 1)
            pieces.first_line[way / 2 + 1] = fits ? end_line : 0;
        if (way == 0)
            pieces.first_line[0] = 0;
    }
}

template <class T>
DEVICE_INLINE void start_copy(T *shared, const T *global) {
    constexpr int UNIT = alignof(T);
#pragma unroll
    for (int offset = 0; offset < int(sizeof(T)); offset += UNIT)
        __pipeline_memcpy_async(reinterpret_cast<char *>(shared) + offset,
                                reinterpret_cast<const char *>(global) + offset, UNIT);
}

/* Lays out each pair as merge_pair wants it, with the padding between its two pieces. */
template <int COUNT, int THREADS, class T>
DEVICE_INLINE void load_pieces(T *slots, const T *source, const Pieces &pieces, int pair_count) {
    static_assert(THREADS % COUNT == 0);
    const int thread = threadIdx.x;
    const auto load = [&](int way, int first_slot, int direction) {
        const T *from = source + pieces.begin[way] + thread;
        T *to = slots + padded<COUNT>(max(first_slot + direction * thread, 0));
#pragma unroll 1
        for (int left = pieces.length[way] - thread; left > 0; left -= THREADS) {
            start_copy(to, from);
            from += THREADS;
            to += direction * int(padded<COUNT>(THREADS));
        }
    };
#pragma unroll 1
    for (int pair = 0; pair < pair_count; pair++) {
        const int begin = pieces.first_line[pair] * COUNT, end = pieces.first_line[pair + 1] * COUNT;
        load(2 * pair, begin, 1);
        load(2 * pair + 1, end - 1, -1);
        const int padding = begin + pieces.length[2 * pair] + thread;
        if (padding < end - pieces.length[2 * pair + 1])
            slots[padded<COUNT>(padding)] = T::largest();
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
}

template <class Codec, class Tune = MergeTuning<typename Codec::RunItem>>
__global__ void __launch_bounds__(Tune::THREADS, Tune::BLOCKS_PER_SM)
    merge_runs(const Codec codec, const MergePass pass) {
    using T = typename Codec::RunItem;
    constexpr int COUNT = Tune::COUNT;
    T *slots = shared_items<T>();
    __shared__ unsigned splits[Tune::THREADS];
    __shared__ Pieces pieces;

    const int thread = threadIdx.x;
    const size_t tile_count = pass.work.tile_count();
    for (size_t index = blockIdx.x; index < tile_count; index += gridDim.x) {
        const MergeTile tile = pass.locate(index);
        if (tile.group.length == 0)
            continue;
        if (warp_id() == 0)
            find_pieces<COUNT>(pieces, pass, tile, index);
        __syncthreads();
        const int pair_count = (pass.run_count(tile) + 1) / 2;
        load_pieces<COUNT, Tune::THREADS>(slots, pass.runs.buffer<T>(tile.passes_left), pieces, pair_count);

        const bool active = thread < pieces.first_line[pair_count];
        int my_pair = 0;
        for (int pair = 1; pair < pair_count; pair++)
            my_pair += thread >= pieces.first_line[pair];
        const auto line_of = [&](int pair) { return pieces.first_line[min(pair, pair_count)]; };

        T items[COUNT] = {};
        RunPair runs = {line_of(my_pair), line_of(my_pair + 1), 0};
        runs.middle = runs.first_line * COUNT + pieces.length[2 * my_pair];
#pragma unroll 1
        for (int pairs_per_run = 1;; pairs_per_run *= 2) {
            merge_pair(items, slots, splits, runs, active);
            if (pairs_per_run >= pair_count)
                break;
            if (active)
                stage_run(slots, items, runs.first_line, runs.end_line, my_pair & pairs_per_run);
            const int first = my_pair & -(2 * pairs_per_run);
            runs = {line_of(first), line_of(first + 2 * pairs_per_run),
                    unsigned(line_of(first + pairs_per_run) * COUNT)};
        }

        const WarpShare<T, COUNT> share(slots, tile.group.part(tile.rank, pass.tile_length));
        if (tile.passes_left == 1)
            share.store_output(codec, items);
        else
            share.store_run(pass.runs.buffer<T>(tile.passes_left - 1), items);
        __syncthreads();
    }
}

} // namespace rowsort
