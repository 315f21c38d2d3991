/* Selects a large k. Once a row's k-th key is known, one pass counts the keys of each tile that precede it
 * and those that tie with it. From the sums of those counts, a second pass knows where to write them. */
#include "coder.cuh"
#include "collectives.cuh"
#include "radix_select.cuh"
#include "scan.cuh"
#include "select.cuh"

namespace rowsort {
namespace {

/* A warp takes a tile. */
constexpr int THREADS = 256, COUNT = 16, TILE_LENGTH = WARP * COUNT;

template <class Key>
struct Threshold {
    Work work;
    const Key *keys;
    Coder<Key> coder;
    uint32_t k;
    const Key *limits; /* each row's k-th key */
    /* For each tile, the preceding keys in the low half and the ties in the high half; then the sums of those
     * over all earlier tiles. The halves may overflow, but their differences within a row do not. */
    uint64_t *counts;
    Key *selected;
    uint32_t *positions;
};

/* A row's padding can only tie, and then comes after all the ties that are selected. */
template <class Key, bool WRITES>
__global__ void __launch_bounds__(THREADS) filter_tiles(const __grid_constant__ Threshold<Key> threshold) {
    const Work &work = threshold.work;
    const uint32_t earlier_lanes = (1u << lane_id()) - 1;
    for (size_t index = grid_thread() / WARP; index < work.most_tiles(); index += grid_threads() / WARP) {
        const size_t row = index / work.tiles_per_row, first_tile = row * work.tiles_per_row;
        const uint32_t first = uint32_t(index - first_tile) * TILE_LENGTH + lane_id();
        const Key *source = threshold.keys + row * work.rows.length + first;
        Key keys[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            keys[i] =
                first + i * WARP < uint32_t(work.rows.length) ? source[i * WARP] : threshold.coder.padding;
        const Key limit = threshold.coder(threshold.limits[row]);

        if constexpr (!WRITES) {
            uint32_t preceding = 0, ties = 0;
#pragma unroll
            for (Key key : keys) {
                preceding += threshold.coder(key) < limit;
                ties += threshold.coder(key) == limit;
            }
            const uint64_t counts =
                reduce_lanes<Reduction::SUM>(preceding) | uint64_t(reduce_lanes<Reduction::SUM>(ties)) << 32;
            if (lane_id() == 0)
                threshold.counts[index] = counts;
        } else {
            const uint64_t *sums = threshold.counts + first_tile, before = threshold.counts[index] - sums[0];
            const uint32_t wanted_ties = threshold.k - uint32_t(sums[work.tiles_per_row] - sums[0]);
            uint32_t ties = uint32_t(before >> 32);
            size_t target = row * threshold.k + uint32_t(before) + min(ties, wanted_ties);
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                const Key code = threshold.coder(keys[i]);
                const uint32_t tied = __ballot_sync(WHOLE_WARP, code == limit);
                const bool is_selected =
                    code < limit || (code == limit && ties + __popc(tied & earlier_lanes) < wanted_ties);
                const uint32_t selected = __ballot_sync(WHOLE_WARP, is_selected);
                if (is_selected) {
                    threshold.selected[target + __popc(selected & earlier_lanes)] = keys[i];
                    threshold.positions[target + __popc(selected & earlier_lanes)] = first + i * WARP;
                }
                ties += __popc(tied);
                target += __popc(selected);
            }
        }
    }
}

} // namespace

Selected select_by_threshold(Queue &queue, const SelectTask &task) {
    const Rows &rows = task.rows;
    const sort_key &key = task.key;
    const Selected selected = {queue.take<char>(rows.count * task.k * key.width),
                               queue.take<uint32_t>(rows.count * task.k)};
    const size_t taken = queue.taken;
    const Work work = {rows, uint32_t(divide_up(rows.length, TILE_LENGTH)), {}};
    const size_t blocks = divide_up(work.most_tiles(), THREADS / WARP);
    void *limits = queue.take<char>(rows.count * key.width);
    int64_t *counts = queue.take<int64_t>(work.most_tiles() + 1);
    find_key_at(queue, rows, key, task.k - 1, limits);
    with_word(key.width, [&](auto word) {
        using Key = decltype(word);
        const Threshold<Key> threshold = {work,
                                          static_cast<const Key *>(key.input),
                                          Coder<Key>(key.rule, task.is_lone),
                                          uint32_t(task.k),
                                          static_cast<const Key *>(limits),
                                          reinterpret_cast<uint64_t *>(counts),
                                          static_cast<Key *>(selected.keys),
                                          selected.positions};
        queue.launch(filter_tiles<Key, false>, blocks, THREADS, 0, threshold);
        sum_in_place(queue, counts, work.most_tiles() + 1);
        queue.launch(filter_tiles<Key, true>, blocks, THREADS, 0, threshold);
    });
    queue.taken = taken;
    return selected;
}

} // namespace rowsort
