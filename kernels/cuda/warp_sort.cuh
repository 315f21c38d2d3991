/* The warp tier: LANES lanes sort one row in their registers, COUNT items each. */
#pragma once

#include "square.cuh"
#include "tuning.cuh"

namespace rowsort {

/* Leaves longer rows alone. */
template <class Codec, int LANES, int COUNT>
__global__ void __launch_bounds__(WARP_TIER_THREADS, WARP_TIER_BLOCKS_PER_SM<Codec::TileItem::WORDS * COUNT>)
    warp_sort(const Codec codec, const Work work) {
    using T = typename Codec::TileItem;
    constexpr int CAPACITY = LANES * COUNT, PERIOD = BANK_PERIOD<T, COUNT>;
    constexpr int WARPS = WARP_TIER_THREADS / WARP, ROWS_PER_WARP = WARP / LANES;
    alignas(16) __shared__ T slots[WARPS][padded<PERIOD>(WARP * COUNT)];
    __shared__ Span spans[WARPS][ROWS_PER_WARP];

    const int warp = warp_id(), group = lane_id() / LANES, member = lane_id() % LANES;
    const size_t row_count = work.tile_count();
    for (size_t first_row = (size_t(blockIdx.x) * WARPS + warp) * ROWS_PER_WARP; first_row < row_count;
         first_row += size_t(gridDim.x) * WARPS * ROWS_PER_WARP) {
        Span row = first_row + group < row_count ? work.row(first_row + group) : Span{0, 0};
        row.length = row.length <= CAPACITY ? row.length : 0;
        if (ROWS_PER_WARP > 1 && member == 0)
            spans[warp][group] = row;

        /* Whether this comes before the sort or after it changes the speed of a plain sort by up to 6%. */
        const auto find_target = [&] {
            if (codec.sort.kept.count == 0)
                return;
            if (ROWS_PER_WARP == 1)
                row = codec.sort.kept.target(work, first_row, row);
            else if (member == 0)
                spans[warp][group] = codec.sort.kept.target(work, first_row + group, spans[warp][group]);
        };
        const Span source = row;
        if (Codec::INDEXED)
            find_target();
        T items[COUNT];
        codec.template load<LANES>(items, source.begin, int(source.length), member);
        const int place = sort_lanes<LANES>(items, slots[warp]);
        if (!Codec::INDEXED)
            find_target();
        store_sorted<PERIOD, CAPACITY>(codec, slots[warp], items, place, [&](int index) {
            return ROWS_PER_WARP > 1 ? spans[warp][index] : row;
        });
    }
}

} // namespace rowsort
