/* Lists uneven rows by size class on the device, so that the host never waits to learn their lengths. */
#pragma once

#include "queue.cuh"

namespace rowsort {

/* How many tiles a long row has. */
struct LongRowTiles {
    size_t run_length;
    size_t merge_tile_length;
    size_t first_group_length;

    HOST_DEVICE_INLINE size_t for_sorting(size_t length) const {
        return divide_up(length, run_length);
    }
    /* Enough for every pass: each group of runs may end with a short tile. */
    HOST_DEVICE_INLINE size_t for_merging(size_t length) const {
        return length / merge_tile_length + divide_up(length, first_group_length);
    }
};

struct Bins {
    static constexpr int MAX_CLASSES = 32;

    /* Class c has the rows longer than bounds[c] and no longer than bounds[c + 1]. */
    int class_count;
    uint32_t bounds[MAX_CLASSES + 1];
    TileList classes[MAX_CLASSES];
    bool with_row_numbers;

    /* Rows longer than the last bound, which are left out if their tiles have no run_length. */
    LongRowTiles tiles;
    TileList sort_tiles, merge_tiles;

    void add_class(size_t capacity) {
        bounds[++class_count] = uint32_t(capacity);
    }
};

/* Given the bounds and `tiles`, takes the lists from the workspace and fills them. A list that no row could
 * belong to gets no capacity. A small job ends up with fewer classes. */
void bin_rows(Queue &queue, const Rows &rows, Bins &bins);

} // namespace rowsort
