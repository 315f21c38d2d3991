/* Chooses the tier for each row length, and queues its kernels. */
#pragma once

#include <algorithm>

#include "binning.cuh"
#include "block_sort.cuh"
#include "key_sort.cuh"
#include "merge_runs.cuh"
#include "warp_sort.cuh"

namespace rowsort {

template <class Codec>
class Tiers {
    using TileItem = typename Codec::TileItem;
    using RunItem = typename Codec::RunItem;
    using Tune = Tuning<TileItem>;
    using Block = typename Tune::Block;
    using LightBlock = typename Tune::LightBlock;
    using HeavyBlock = typename Tune::HeavyBlock;
    using MergeTune = MergeTuning<RunItem::WORDS>;
    static constexpr size_t WARP_SHARE = WARP * Block::COUNT;

    template <class T>
    static int threads_that_fit(const Queue &queue, int threads, int count) {
        while (merge_shared_bytes<T>(threads, count) > queue.dynamic_shared_limit())
            threads = threads / (2 * WARP) * WARP;
        return threads;
    }

  public:
    static constexpr size_t WARP_CAPACITY = Tune::WarpShapes::CAPACITY;

    /* The longest row that one block can sort on this device: a power of two. */
    static size_t block_capacity(const Queue &queue) {
        return size_t(threads_that_fit<TileItem>(queue, Block::THREADS, Block::COUNT)) * Block::COUNT;
    }

    Tiers(Queue &queue, const Rows &rows, const KeySort &key_sort)
        : queue(queue), rows(rows), codec(key_sort) {}

    void sort_even() {
        if (rows.length == 1)
            return copy_single_elements();
        if (rows.length <= block_capacity(queue))
            return sort_class({rows, 1, {}}, rows.length);

        const Runs runs = plan_runs(rows.length);
        sort_in_blocks<Block>({rows, uint32_t(divide_up(rows.length, runs.length)), {}}, runs);
        if (runs.has_tile_items)
            merge<TileItem>(runs, rows.length, {});
        else
            merge<RunItem>(runs, rows.length, {});
    }

    /* The longest rows go first. */
    void sort_uneven() {
        const Kept &kept = codec.sort.kept;
        Runs runs = {block_capacity(queue) / 2, MergeTune::LEVELS, {}};
        /* A small job of few rows needs the fewest kernels if all its rows are taken for long ones. */
        const bool has_classes = kept.longest != 0 || rows.count > 1024 || rows.element_count > 1 << 21;
        Bins bins = has_classes ? size_classes() : Bins{};
        bins.with_row_numbers = kept.count != 0;
        if (kept.longest != 0) {
            while (bins.bounds[bins.class_count] > kept.longest)
                bins.class_count--;
        } else {
            bins.tiles = {runs.length, tile_length(runs), runs.length << runs.levels};
        }
        bin_rows(queue, rows, bins);

        if (bins.sort_tiles.capacity != 0) {
            take_buffers(runs, rows.element_count);
            sort_in_blocks<Block>({rows, 1, bins.sort_tiles}, runs);
            merge<RunItem>(runs, rows.element_count, bins.merge_tiles);
        }
        for (int c = bins.class_count - 1; c >= 0; c--)
            if (bins.classes[c].capacity != 0)
                sort_class({rows, 1, bins.classes[c]}, bins.bounds[c + 1]);
        if (has_classes)
            sort_in_warps<UnlistedShape>({rows, 1, {}});
    }

    /* Sorts rows of at most this length, which fits a block. */
    void sort_class(const Work &work, size_t length) {
        if (length <= WARP_CAPACITY)
            Tune::WarpShapes::with_first_for(length,
                                             [&](auto shape) { sort_in_warps<decltype(shape)>(work); });
        else if (suits_heavy_block(length))
            sort_in_blocks<HeavyBlock>(work, {length, 1, {}});
        else if (suits_light_block(length))
            sort_in_blocks<LightBlock>(work, {length, 1, {}});
        else
            sort_in_blocks<Block>(work, {length, 1, {}});
    }

  private:
    Queue &queue;
    const Rows &rows;
    const Codec codec;

    static bool suits_heavy_block(size_t length) {
        size_t warps = 1;
        while (warps * WARP * HeavyBlock::COUNT < length)
            warps *= 2;
        return warps * WARP_SHARE < length;
    }

    /* Its threads do less for each search and barrier, so it must save a twelfth of the slots. */
    static bool suits_light_block(size_t length) {
        const size_t threads = divide_up(length, WARP * LightBlock::COUNT) * WARP;
        return threads <= LightBlock::THREADS &&
               12 * threads * LightBlock::COUNT <= 11 * divide_up(length, WARP_SHARE) * WARP_SHARE;
    }

    void copy_single_elements() {
        const KeySort &sort = codec.sort;
        if (sort.output != nullptr && sort.output != sort.input)
            queue.copy(sort.output, sort.input, rows.count * sizeof(typename Codec::Key));
        if (Codec::INDEXED)
            queue.zero(sort.indices.data, rows.count * sort.indices.width);
    }

    Bins size_classes() const {
        Bins bins = {};
        bins.bounds[0] = UnlistedShape::CAPACITY;
        add_warp_classes(bins, typename Tune::WarpShapes());
        for (size_t warps = 2; warps * WARP_SHARE <= block_capacity(queue); warps *= 2) {
            bins.add_class(warps * WARP_SHARE * 3 / 4);
            bins.add_class(warps * WARP_SHARE);
        }
        return bins;
    }

    template <class... Classes>
    static void add_warp_classes(Bins &bins, Shapes<Classes...>) {
        /* Blocks of up to 32 warps add at most ten classes. */
        static_assert(sizeof...(Classes) + 10 <= Bins::MAX_CLASSES);
        for (size_t capacity : {Classes::CAPACITY...})
            if (capacity > bins.bounds[0])
                bins.add_class(capacity);
    }

    template <class Class>
    void sort_in_warps(const Work &work) {
        /* For the shortest rows, starting a warp is a quarter of its work, so each takes two turns. */
        constexpr int TURNS = Class::LANES == 1 ? 2 : 1;
        queue.launch(warp_sort<Codec, Class::LANES, Class::COUNT>,
                     queue.blocks_for(work, TURNS * WARP_TIER_THREADS / Class::LANES, WARP_TIER_THREADS),
                     WARP_TIER_THREADS, 0, codec, work);
    }

    template <class Class>
    void sort_in_blocks(const Work &work, const Runs &runs) {
        const int threads = int(divide_up(runs.length, WARP * Class::COUNT)) * WARP;
        queue.launch(block_sort<Codec, Class>, queue.blocks_for(work, 1, threads), threads,
                     merge_shared_bytes<TileItem>(threads, Class::COUNT), codec, work, runs);
    }

    /* The fewest passes, then the shortest runs, since a pass waits for memory and has time to spare. */
    Runs plan_runs(size_t row_length) {
        Runs runs = {block_capacity(queue), MergeTune::LEVELS, {}};
        const int passes = runs.passes_left(row_length);
        const auto suffices = [&](size_t length, int levels) {
            return Runs{length, levels, {}}.passes_left(row_length) == passes;
        };
        while (runs.length > Tune::RUN_THREADS * Block::COUNT && suffices(runs.length / 2, runs.levels))
            runs.length /= 2;
        while (runs.levels > 1 && suffices(runs.length, runs.levels - 1))
            runs.levels--;
        runs.has_tile_items = row_length <= MAX_TILE_ITEM_LENGTH;
        take_buffers(runs, row_length);
        return runs;
    }

    void take_buffers(Runs &runs, size_t longest_row) {
        runs.buffers[0] = queue.take<RunItem>(rows.element_count);
        if (sizeof(RunItem) == sizeof(typename Codec::Key) && !Codec::INDEXED && codec.sort.kept.count == 0)
            runs.buffers[1] = codec.sort.output;
        else if (runs.passes_left(longest_row) > 1)
            runs.buffers[1] = queue.take<RunItem>(rows.element_count);
    }

    int merge_threads() const {
        return threads_that_fit<RunItem>(queue, MergeTune::THREADS, MergeTune::COUNT);
    }

    size_t tile_length(const Runs &runs) const {
        return merge_tile_length<MergeTune::COUNT>(merge_threads(), runs.levels);
    }

    template <class T>
    void merge(Runs runs, size_t longest_row, const TileList &list) {
        static_assert((1 << MergeTune::LEVELS) / 2 * WARP <= MAX_SKEWS);
        const size_t ways = size_t(1) << runs.levels;
        const int threads = merge_threads();
        for (; runs.length < longest_row; runs.length *= ways) {
            MergePass pass = {{rows, 1, list}, runs, tile_length(runs), codec.sort.kept, nullptr, nullptr};
            pass.work.tiles_per_row =
                uint32_t(rows.length / pass.group_length() * pass.tiles_per_group() +
                         divide_up(rows.length % pass.group_length(), pass.tile_length));
            const size_t taken = queue.taken;
            pass.tiles = queue.take<MergeTile>(pass.work.most_tiles());
            pass.cuts = queue.take<size_t>(pass.work.most_tiles() * ways);
            const bool is_small = pass.group_length() <= size_t(1) << 30;
            queue.launch(is_small ? cut_runs<T, int32_t> : cut_runs<RunItem, int64_t>,
                         queue.blocks_for(pass.work, CUT_THREADS / ways, CUT_THREADS), CUT_THREADS, 0, pass);
            queue.launch(merge_runs<Codec, T>, queue.blocks_for(pass.work, 1, threads), threads,
                         merge_shared_bytes<RunItem>(threads, MergeTune::COUNT), codec, pass);
            queue.taken = taken;
        }
    }
};

template <class Codec>
void KeySorter<Codec>::sort(Queue &queue, const Rows &rows, const KeySort &key_sort) {
    const size_t taken = queue.taken;
    Tiers<Codec> tiers(queue, rows, key_sort);
    if (rows.offsets != nullptr)
        tiers.sort_uneven();
    else
        tiers.sort_even();
    queue.taken = taken;
}

template <class Codec>
void KeySorter<Codec>::sort_listed(Queue &queue, const Work &work, size_t length, const KeySort &key_sort) {
    Tiers<Codec>(queue, work.rows, key_sort).sort_class(work, length);
}

template <class Codec>
const char *KeySorter<Codec>::method(const Queue &queue, const Rows &rows) {
    if (rows.offsets != nullptr)
        return "binned";
    if (rows.length <= Tiers<Codec>::WARP_CAPACITY)
        return "warp";
    return rows.length <= Tiers<Codec>::block_capacity(queue) ? "block" : "grid";
}

template <class Codec>
size_t KeySorter<Codec>::block_capacity(const Queue &queue) {
    return Tiers<Codec>::block_capacity(queue);
}

} // namespace rowsort
