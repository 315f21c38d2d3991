/* Plans the rounds of a selection.
 *
 * A long row is not searched as a whole. It is cut into chunks of neighbouring elements, and one pass at the
 * speed of memory finds each chunk's smallest code. The first k elements can only be in the k chunks whose
 * minima sort first, so two much shorter selections remain: among the minima, and among those chunks. */
#include "select.cuh"

#include "binning.cuh"
#include "select_tiles.cuh"

namespace rowsort {
namespace {

/* Chunks pay from this row length, if a row is this many times k. */
template <class Key>
constexpr size_t LEAST_CHUNKED_LENGTH = sizeof(Key) == 8 ? 1024 : 8193;
constexpr size_t LEAST_CHUNKED_RATIO = 32;
/* The tiles of a row that needs several rounds have at least this length, and this many times k. */
constexpr size_t LEAST_TILE_LENGTH = 8192, TILE_RATIO = 16;

/* A warp takes as many elements at a time as it would in select_tiles. */
template <class Key>
__global__ void __launch_bounds__(SELECT_THREADS)
    find_minima(const Work work, const Key *keys, const Coder<Key> coder, int chunk_bits, Key *minima) {
    using Word = CodeWord<Key>;
    constexpr int COUNT = SELECT_COUNT<Key>, TILE_LENGTH = WARP * COUNT;
    Word *const slots = shared_items<Word>() + warp_id() * padded<COUNT>(TILE_LENGTH);
    const size_t chunks_per_row = ((work.rows.length - 1) >> chunk_bits) + 1;
    for (size_t index = grid_thread() / WARP; index < work.most_tiles(); index += grid_threads() / WARP) {
        const size_t row = index / work.tiles_per_row, first = index % work.tiles_per_row * TILE_LENGTH;
        const int length = int(smaller(work.rows.length - first, TILE_LENGTH));
        stage_keys<WARP>(slots + padded<COUNT>(lane_id()), keys + row * work.rows.length + first, lane_id(),
                         length, coder.padding);
        __syncwarp();
        Key *target = minima + row * chunks_per_row + (first >> chunk_bits);
#pragma unroll 1
        for (int chunk = lane_id(); chunk << chunk_bits < length; chunk += WARP) {
            const Word *line = slots + padded<COUNT>(chunk << chunk_bits);
            Word least = ~Word(0);
#pragma unroll 1
            for (int done = 0; done < 1 << chunk_bits; done += 4) {
#pragma unroll
                for (int i = 0; i < 4; i++)
                    least = min(least, Word(coder(Key(line[done + i]))));
            }
            target[chunk] = Key(least);
        }
        __syncwarp();
    }
}

template <class Key>
class Selection {
    static constexpr size_t COUNT = SELECT_COUNT<Key>;

  public:
    /* The longest tile on this device. */
    static size_t capacity(const Queue &queue) {
        int threads = MOST_SELECT_THREADS;
        while (select_shared_bytes<Key>(threads) > queue.dynamic_shared_limit())
            threads /= 2;
        return threads * COUNT;
    }

    Selection(Queue &queue, size_t k) : queue(queue), k(uint32_t(k)), tile_length(LEAST_TILE_LENGTH) {
        while (tile_length < TILE_RATIO * k)
            tile_length *= 2;
        tile_length = uint32_t(smaller(tile_length, capacity(queue)));
    }

    Candidates<Key> take(size_t count) {
        return {queue.take<Key>(count), queue.take<uint32_t>(count)};
    }

    Candidates<Key> select_even(Rows rows, const Key *keys, const Coder<Key> &coder) {
        Round<Key> round = {{}, k, tile_length, coder, keys, nullptr, {}};
        if (rows.length >= LEAST_CHUNKED_LENGTH<Key> && rows.length / k >= LEAST_CHUNKED_RATIO) {
            round.chunk_bits = choose_chunk_bits(rows.length);
            round.chunked_row_length = rows.length;
            round.positions = select_chunks(rows, keys, coder, round.chunk_bits);
            rows = even_rows(rows.count, size_t(k) << round.chunk_bits);
        }
        for (;;) {
            round.work = {rows, uint32_t(divide_up(rows.length, tile_length)), {}};
            const Rows shortened = even_rows(rows.count, round.length_after(rows.length));
            round.output = take(shortened.element_count);
            launch(round, smaller(rows.length, tile_length));
            if (round.work.tiles_per_row == 1)
                return round.output;
            rows = shortened;
            round.keys = round.output.keys;
            round.positions = round.output.positions;
            round.chunk_bits = 0;
        }
    }

    /* The longest rows go first. */
    Candidates<Key> select_uneven(const Rows &rows, const Key *keys, const Coder<Key> &coder,
                                  size_t skipped_length) {
        const Round<Key> first_round = {{rows, 1, {}},           k, tile_length, coder, keys, nullptr,
                                        take(rows.element_count)};
        const size_t taken = queue.taken;
        Bins bins = {};
        bins.bounds[0] = uint32_t(skipped_length);
        for (size_t length = 2 * skipped_length; length <= tile_length; length *= 2)
            bins.add_class(length);
        bins.tiles = {tile_length, SIZE_MAX / 2, SIZE_MAX / 2};
        bin_rows(queue, rows, bins);

        if (bins.sort_tiles.capacity != 0)
            select_in_long_rows(first_round, bins.sort_tiles);
        Round<Key> round = first_round;
        for (int c = bins.class_count - 1; c >= 0; c--) {
            round.work.list = bins.classes[c];
            if (round.work.is_listed())
                launch(round, bins.bounds[c + 1]);
        }
        queue.taken = taken;
        return round.output;
    }

  private:
    Queue &queue;
    const uint32_t k;
    uint32_t tile_length;

    /* The two selections that remain are shortest when they are equally long. */
    int choose_chunk_bits(size_t row_length) const {
        int bits = 2;
        while (size_t(2) << bits <= COUNT && size_t(4) << 2 * bits <= 2 * row_length / k)
            bits++;
        return bits;
    }

    const uint32_t *select_chunks(const Rows &rows, const Key *keys, const Coder<Key> &coder,
                                  int chunk_bits) {
        const Rows chunks = even_rows(rows.count, divide_up(rows.length, size_t(1) << chunk_bits));
        Key *minima = queue.take<Key>(chunks.element_count);
        const Work work = {rows, uint32_t(divide_up(rows.length, WARP * COUNT)), {}};
        queue.launch(find_minima<Key>, divide_up(work.most_tiles(), SELECT_THREADS / WARP), SELECT_THREADS,
                     select_shared_bytes<Key>(SELECT_THREADS), work, keys, coder, chunk_bits, minima);
        return select_even(chunks, minima, Coder<Key>(key_rule{}, true)).positions;
    }

    void select_in_long_rows(Round<Key> round, const TileList &tiles) {
        const Candidates<Key> buffers[2] = {take(tiles.capacity * k), take(tiles.capacity * k)};
        round.work.list = tiles;
        for (size_t longest = round.work.rows.element_count;; longest = round.length_after(longest)) {
            round.unfinished = buffers[round.earlier_rounds % 2];
            launch(round, tile_length);
            if (longest <= tile_length)
                return;
            round.keys = round.unfinished.keys;
            round.positions = round.unfinished.positions;
            round.earlier_rounds++;
        }
    }

    /* For tiles of at most this length. */
    void launch(const Round<Key> &round, size_t length) {
        const size_t lanes = divide_up(length, COUNT);
        if (lanes > WARP) {
            const int threads = int(divide_up(lanes, WARP)) * WARP;
            return queue.launch(select_tiles<Key, WHOLE_BLOCK>, queue.blocks_for(round.work, 1, threads),
                                threads, select_shared_bytes<Key>(threads), round);
        }
        lanes <= 4    ? launch_in_warps<4>(round)
        : lanes <= 8  ? launch_in_warps<8>(round)
        : lanes <= 16 ? launch_in_warps<16>(round)
                      : launch_in_warps<WARP>(round);
    }

    template <int LANES>
    void launch_in_warps(const Round<Key> &round) {
        queue.launch(select_tiles<Key, LANES>,
                     queue.blocks_for(round.work, SELECT_THREADS / LANES, SELECT_THREADS), SELECT_THREADS,
                     select_shared_bytes<Key>(SELECT_THREADS), round);
    }
};

} // namespace

/* Rounds that keep more of a tile are slower than finding a threshold. */
size_t largest_k_for_tiles(const Queue &queue, size_t width) {
    return with_word(width, [&](auto word) { return Selection<decltype(word)>::capacity(queue); }) / 4;
}

Selected select_in_tiles(Queue &queue, const SelectTask &task) {
    return with_word(task.key.width, [&](auto word) {
        using Key = decltype(word);
        Selection<Key> selection(queue, task.k);
        const Key *keys = static_cast<const Key *>(task.key.input);
        const Coder<Key> coder(task.key.rule, task.is_lone);
        const Candidates<Key> first =
            task.rows.offsets == nullptr
                ? selection.select_even(task.rows, keys, coder)
                : selection.select_uneven(task.rows, keys, coder, task.skipped_length);
        return Selected{first.keys, first.positions};
    });
}

} // namespace rowsort
