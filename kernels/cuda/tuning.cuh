/* Sizes measured on an H100. They change the speed and never the result. */
#pragma once

#include "items.cuh"

namespace rowsort {

constexpr int WARP_TIER_THREADS = 128;
constexpr int CUT_THREADS = 128;

/* A sort across lanes of more words than this keeps its loops, so that it fits the instruction cache. */
constexpr int MAX_UNROLLED_WORDS = 256;

/* The warp tier's blocks per SM, for threads with this many words of items; 0 leaves it to the compiler. */
template <int WORDS>
constexpr int WARP_TIER_BLOCKS_PER_SM = WORDS > 48 ? 4 : 0;

/* A size class of the warp tier: lanes per row, and items per lane. */
template <int LANES_, int COUNT_>
struct Shape {
    static constexpr int LANES = LANES_, COUNT = COUNT_, CAPACITY = LANES * COUNT;
};

template <class... Classes>
struct Shapes {};

/* Uneven rows that fit this class are sorted where they are found, without being listed. */
using UnlistedShape = Shape<2, 4>;

/* WarpShapes ascend by capacity. A thread of the block tier holds BLOCK_COUNT items, and BLOCK_THREADS and
 * BLOCKS_PER_SM bound its registers. A longer row is cut into runs of at least RUN_THREADS threads' items. */
template <class TileItem>
struct Tuning;

template <>
struct Tuning<Code32> {
    using WarpShapes = Shapes<Shape<1, 4>, UnlistedShape, Shape<2, 8>, Shape<4, 8>, Shape<4, 12>,
                              Shape<4, 16>, Shape<4, 24>, Shape<4, 32>, Shape<8, 24>, Shape<8, 32>,
                              Shape<16, 24>, Shape<16, 32>, Shape<32, 24>, Shape<32, 32>>;
    static constexpr int BLOCK_COUNT = 32, BLOCK_THREADS = 1024, BLOCKS_PER_SM = 1, RUN_THREADS = 128;
};

template <>
struct Tuning<Pair52> {
    using WarpShapes =
        Shapes<Shape<1, 4>, UnlistedShape, Shape<2, 8>, Shape<4, 8>, Shape<4, 16>, Shape<8, 12>, Shape<8, 16>,
               Shape<8, 24>, Shape<8, 32>, Shape<16, 24>, Shape<16, 32>, Shape<32, 24>, Shape<32, 32>>;
    static constexpr int BLOCK_COUNT = 32, BLOCK_THREADS = 512, BLOCKS_PER_SM = 1, RUN_THREADS = 128;
};

template <>
struct Tuning<Code64> {
    using WarpShapes =
        Shapes<Shape<1, 4>, UnlistedShape, Shape<4, 4>, Shape<4, 8>, Shape<4, 16>, Shape<8, 12>, Shape<8, 16>,
               Shape<16, 12>, Shape<16, 16>, Shape<32, 12>, Shape<32, 16>>;
    static constexpr int BLOCK_COUNT = 16, BLOCK_THREADS = 512, BLOCKS_PER_SM = 2, RUN_THREADS = 256;
};

template <>
struct Tuning<Pair96> {
    using WarpShapes = Tuning<Code64>::WarpShapes;
    static constexpr int BLOCK_COUNT = 16, BLOCK_THREADS = 512, BLOCKS_PER_SM = 1, RUN_THREADS = 128;
};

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
