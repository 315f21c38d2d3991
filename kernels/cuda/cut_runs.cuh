/* The grid tier merges a long row in passes, each of which turns every group of 2^levels runs into one run.
 * The first half of a pass cuts the runs where each tile of the merged order starts. */
#pragma once

#include "networks.cuh"
#include "tuning.cuh"
#include "work.cuh"

namespace rowsort {

/* A tile's place in the group of runs that it helps to merge. */
struct MergeTile {
    Span group;  /* empty if the tile has nothing to do in this pass */
    Span target; /* of the tile's merged items; empty if none of them are kept */
    size_t rank;
    int run_count;
    int passes_left;
};

struct MergePass {
    Work work;
    Runs runs;
    size_t tile_length;
    Kept kept;
    /* What cut_runs finds: each tile's place, and for each of its runs how many items come before it. */
    MergeTile *tiles;
    size_t *cuts;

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
        if (passes_left == 0 || rank >= group.length)
            return {};
        const size_t row_index = work.is_listed() ? index : index / work.tiles_per_row;
        const Span merged = passes_left == 1 ? kept.target(work, row_index, group) : group;
        return {group, merged.part(rank, tile_length), rank, int(divide_up(group.length, runs.length)),
                passes_left};
    }
    DEVICE_INLINE Span run(const MergeTile &tile, int way) const {
        return tile.group.part(way * runs.length, runs.length);
    }
};

/* Neighbouring lanes, one per run. Every lane of the warp takes part in each call. */
struct Team {
    int size;

    DEVICE_INLINE unsigned ballot(bool holds) const {
        return __ballot_sync(WHOLE_WARP, holds) >> (lane_id() & -size) & WHOLE_WARP >> (WARP - size);
    }
    /* The smallest of the offered items, or the largest. */
    template <class T>
    DEVICE_INLINE T extreme(T item, bool offered, bool largest) const {
        item = offered ? item : largest ? T{} : T::largest();
        for (int mask = 1; mask < size; mask *= 2) {
            const T theirs = shuffle_xor(item, mask);
            item = precedes(theirs, item) != largest ? theirs : item;
        }
        return item;
    }
};

/* How many items of this lane's run are among the team's `rank` smallest; ties favour the earlier run.
 *
 * Every step-th item of each run is a sample, and the cuts always take in the smallest samples. Taking the
 * next one, or giving back the last, steers their total. Once that is near its aim the step is halved, and
 * the new samples below the last one join. At step 1 the samples are all the items and the aim is `rank`. */
template <class Position, class T>
DEVICE_INLINE size_t find_cut(Team team, const T *run, Position length, Position step, Position rank,
                              int run_count) {
    const int way = lane_id() & (team.size - 1);
    Position cut = 0, total = 0;
    while (__any_sync(WHOLE_WARP, step > 0)) {
        /* In each other run, about half a step of items beyond the cut is below the last sample. */
        const Position aim = max(rank - (run_count - 1) * (step - 1) / 2, Position(0));
        const bool has_next = step > 0 && cut + step <= length;
        const bool take = team.ballot(has_next) != 0 && total + step <= aim;
        const bool give_back = step > 0 && total - step >= aim;
        const bool has_middle = step > 1 && !take && !give_back && cut + step / 2 <= length;

        const bool offered = take ? has_next : cut > 0;
        const T mine = offered ? run[(take ? cut + step : cut) - 1] : T{};
        const T middle = has_middle ? run[cut + step / 2 - 1] : T{};
        const T chosen = team.extreme(mine, offered, !take);
        const unsigned holders = team.ballot(offered && mine.number() == chosen.number());
        const int chosen_way = take ? __ffs(holders) - 1 : 31 - __clz(holders);
        const bool middle_joins =
            has_middle && (way < chosen_way ? !precedes(chosen, middle) : precedes(middle, chosen));

        step = take || give_back ? step : step / 2;
        const bool moves = take || give_back ? way == chosen_way : middle_joins;
        const Position move = give_back ? -step : step;
        cut += moves ? move : 0;
        total += __popc(team.ballot(moves)) * move;
    }
    return size_t(cut);
}

/* Position is a signed type that can count a group. */
template <class T, class Position>
__global__ void __launch_bounds__(CUT_THREADS) cut_runs(const MergePass pass) {
    const Team team = {1 << pass.runs.levels};
    const size_t cut_count = pass.work.tile_count() * team.size;
    for (size_t first = size_t(blockIdx.x) * CUT_THREADS + warp_id() * WARP; first < cut_count;
         first += size_t(gridDim.x) * CUT_THREADS) {
        const size_t cut_index = first + lane_id(), tile_index = cut_index >> pass.runs.levels;
        const MergeTile tile = cut_index < cut_count ? pass.locate(tile_index) : MergeTile{};
        const Span run = pass.run(tile, lane_id() & (team.size - 1));
        const size_t cut =
            find_cut<Position>(team, pass.runs.buffer<T>(tile.passes_left) + run.begin, run.length,
                               tile.rank > 0 ? pass.runs.length : 0, tile.rank, tile.run_count);
        if (cut_index < cut_count) {
            pass.cuts[cut_index] = cut;
            if (cut_index % team.size == 0)
                pass.tiles[tile_index] = tile;
        }
    }
}

} // namespace rowsort
