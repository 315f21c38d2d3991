/* Sizes measured on an H100 and an H200. They change the speed and never the result. */
#pragma once

#include <algorithm>

#include "items.cuh"

namespace rowsort {

constexpr int WARP_TIER_THREADS = 128;
constexpr int CUT_THREADS = 128;

/* A large sort across lanes keeps its loops, for the instruction cache and the time to compile. The one that
 * starts every long row of lone keys is worth its code. */
template <int LANES, int COUNT, int WORDS>
constexpr bool UNROLLS_LANES = LANES *COUNT *WORDS <= 256 || (LANES == WARP && COUNT == 32 && WORDS == 1);

/* The warp tier's blocks per SM, for threads with this many words of items; 0 leaves it to the compiler. */
template <int WORDS>
constexpr int WARP_TIER_BLOCKS_PER_SM = WORDS > 48 ? 4 : 0;

/* For launch bounds, since ptxas refuses more threads than an SM can have. */
constexpr int blocks_that_fit(int blocks, [[maybe_unused]] int threads) {
#if __CUDA_ARCH__ == 750
    return std::min(blocks, 1024 / threads);
#else
    return blocks;
#endif
}

/* A size class of the warp tier: lanes per row, and items per lane. */
template <int LANES_, int COUNT_>
struct Shape {
    static constexpr int LANES = LANES_, COUNT = COUNT_, CAPACITY = LANES * COUNT;
};

/* A size class of the block tier: items per thread, and the two limits that bound a thread's registers. One
 * that makes no runs sorts only whole rows. */
template <int COUNT_, int THREADS_, int BLOCKS_PER_SM_, bool MAKES_RUNS_ = true>
struct BlockShape {
    static constexpr int COUNT = COUNT_, THREADS = THREADS_,
                         BLOCKS_PER_SM = blocks_that_fit(BLOCKS_PER_SM_, THREADS);
    static constexpr bool MAKES_RUNS = MAKES_RUNS_;
};

template <class... Classes>
struct Shapes {
    static constexpr int CAPACITY = std::max({Classes::CAPACITY...});

    /* Calls visit(Class()) with the first class that holds a row of this length. */
    template <class Visit>
    static void with_first_for(size_t length, Visit visit) {
        (void)((length <= Classes::CAPACITY && (visit(Classes()), true)) || ...);
    }
};

/* Uneven rows that fit this class are sorted where they are found, without being listed. */
using UnlistedShape = Shape<2, 4>;

/* WarpShapes ascend by capacity. Longer rows take a Block, a HeavyBlock where that saves a level of merging,
 * or a LightBlock where that needs less padding. A longer row is cut into runs of at least RUN_THREADS
 * threads' items. */
template <class TileItem>
struct Tuning;

template <>
struct Tuning<Code32> {
    using WarpShapes =
        Shapes<Shape<1, 4>, UnlistedShape, Shape<2, 8>, Shape<4, 8>, Shape<4, 12>, Shape<4, 16>, Shape<4, 24>,
               Shape<4, 32>, Shape<8, 24>, Shape<8, 32>, Shape<16, 24>, Shape<16, 32>, Shape<16, 36>,
               Shape<32, 24>, Shape<32, 32>, Shape<32, 36>>;
    using Block = BlockShape<32, 1024, 1>;
    using LightBlock = BlockShape<24, 384, 3, false>;
    using HeavyBlock = BlockShape<36, 512, 2, false>;
    static constexpr int RUN_THREADS = 128;
};

template <>
struct Tuning<Pair52> {
    using WarpShapes = Shapes<Shape<1, 4>, UnlistedShape, Shape<2, 8>, Shape<4, 8>, Shape<4, 16>,
                              Shape<8, 12>, Shape<8, 16>, Shape<8, 24>, Shape<8, 32>, Shape<16, 24>,
                              Shape<16, 32>, Shape<16, 36>, Shape<32, 24>, Shape<32, 32>, Shape<32, 36>>;
    using Block = BlockShape<32, 512, 1>;
    using LightBlock = BlockShape<24, 384, 2, false>;
    using HeavyBlock = Block;
    static constexpr int RUN_THREADS = 128;
};

template <>
struct Tuning<Code64> {
    using WarpShapes =
        Shapes<Shape<1, 4>, UnlistedShape, Shape<4, 4>, Shape<4, 8>, Shape<4, 16>, Shape<8, 12>, Shape<8, 16>,
               Shape<16, 12>, Shape<16, 16>, Shape<32, 12>, Shape<32, 16>>;
    using Block = BlockShape<16, 512, 2>;
    using LightBlock = BlockShape<12, 384, 3, false>;
    using HeavyBlock = Block;
    static constexpr int RUN_THREADS = 256;
};

template <>
struct Tuning<Pair96> {
    using WarpShapes = Tuning<Code64>::WarpShapes;
    using Block = BlockShape<16, 512, 1>;
    using LightBlock = BlockShape<12, 384, 2, false>;
    using HeavyBlock = Block;
    static constexpr int RUN_THREADS = 128;
};

/* The longest row that the warp tier sorts, for lone keys of this many bytes. */
constexpr size_t lone_warp_capacity(size_t width) {
    return width == 8 ? Tuning<Code64>::WarpShapes::CAPACITY : Tuning<Code32>::WarpShapes::CAPACITY;
}

/* The grid tier's blocks by the words in an item, and the most levels of merging that one pass does. */
template <int WORDS>
struct MergeTuning;

template <>
struct MergeTuning<1> {
    static constexpr int THREADS = 256, COUNT = 32, BLOCKS_PER_SM = 4, LEVELS = 3;
};

template <>
struct MergeTuning<2> {
    static constexpr int THREADS = 320, COUNT = 32, BLOCKS_PER_SM = 2, LEVELS = 4;
};

template <>
struct MergeTuning<3> {
    static constexpr int THREADS = 256, COUNT = 16, BLOCKS_PER_SM = 2, LEVELS = 3;
};

} // namespace rowsort
