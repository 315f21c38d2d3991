/* A team of threads holds a tile of a row in its registers, and finds the tile's k-th code by bisection. It
 * then writes out the k elements that would sort first, in the order in which it read them. */
#pragma once

#include "coder.cuh"
#include "collectives.cuh"
#include "staging.cuh"

namespace rowsort {

/* Each thread holds this many neighbouring keys. Sets of them are the bits of a word. */
template <class Key>
constexpr int SELECT_COUNT = sizeof(Key) == 8 ? 16 : 32;

/* A team is some lanes of a warp, or for LANES of WHOLE_BLOCK, all the threads of a block. */
constexpr int WHOLE_BLOCK = 0;
constexpr int MOST_SELECT_THREADS = 1024, SELECT_THREADS = 128;

template <class Key>
constexpr size_t select_shared_bytes(int threads) {
    return sizeof(CodeWord<Key>) * threads * (SELECT_COUNT<Key> + 1);
}

template <class Key>
struct Candidates {
    Key *keys;
    uint32_t *positions;
};

/* One kernel's work. A row of several tiles becomes a shorter row for the next round. */
template <class Key>
struct Round {
    Work work;
    uint32_t k, tile_length;
    Coder<Key> coder;
    const Key *keys;
    const uint32_t *positions; /* of the keys in the input's rows; null if they are those rows */
    Candidates<Key> output;

    /* With chunk_bits, the work's rows are made of chunks of the rows of `keys`, which have
     * chunked_row_length elements. `positions` then has the numbers of the chunks. */
    int chunk_bits = 0;
    size_t chunked_row_length = 0;

    /* Listed rows keep their tiles of the first round, and each round writes k elements for each of those to
     * `unfinished`. A row's last round writes to `output`, at the row's offset. */
    int earlier_rounds = 0;
    Candidates<Key> unfinished = {};

    HOST_DEVICE_INLINE size_t length_after(size_t length) const {
        return length / tile_length * k + smaller(length % tile_length, k);
    }
};

/* One tile's part of a round. */
template <class Key>
struct SelectTile {
    size_t source = 0; /* of the row's first key */
    size_t map = 0;    /* of the row's first position */
    size_t target = 0;
    uint32_t first = 0; /* in the row */
    int length = 0;
    bool is_unfinished = false;

    DEVICE_INLINE SelectTile(const Round<Key> &round, size_t index) {
        const Work &work = round.work;
        size_t row_length = work.rows.length;
        uint32_t number = 0;
        if (index >= work.tile_count())
            return;
        if (work.is_listed()) {
            const Tile tile = work.tile(index);
            number = tile.number;
            row_length = tile.row.length;
            /* Bad offsets can end a full list in mid-row. */
            if (work.list.numbers != nullptr &&
                index - number + divide_up(row_length, round.tile_length) > work.list.capacity)
                return;
            for (int i = 0; i < round.earlier_rounds; i++)
                row_length = row_length > round.tile_length ? round.length_after(row_length) : 0;
            is_unfinished = row_length > round.tile_length;
            source = map = round.earlier_rounds == 0 ? tile.row.begin : (index - number) * round.k;
            target = is_unfinished ? index * round.k : tile.row.begin;
        } else {
            size_t row = index;
            target = row * round.k;
            if (work.tiles_per_row > 1) {
                row = index / work.tiles_per_row;
                number = uint32_t(index % work.tiles_per_row);
                target = row * round.length_after(row_length) + size_t(number) * round.k;
            }
            source = row * (round.chunk_bits != 0 ? round.chunked_row_length : row_length);
            map = row * row_length >> round.chunk_bits;
        }
        first = number * round.tile_length;
        length = int(Span{0, row_length}.part(first, round.tile_length).length);
    }

    /* Where an element of the tile is in the input's row. */
    DEVICE_INLINE uint32_t position(const Round<Key> &round, int element) const {
        const uint32_t place = first + element, bits = round.chunk_bits;
        if (round.positions == nullptr)
            return place;
        return round.positions[map + (place >> bits)] << bits | (place & ((1u << bits) - 1));
    }
};

/* Lanes load keys STRIDE apart, from `first` on. In shared memory, each thread's neighbours form a line.
 * `slots` is this lane's first slot. The whole warp must call it. */
template <int STRIDE, class Key>
DEVICE_INLINE void stage_keys(CodeWord<Key> *slots, const Key *source, int first, int length, Key fill) {
    constexpr int COUNT = SELECT_COUNT<Key>;
    Key keys[COUNT];
    source += first;
    if (__all_sync(WHOLE_WARP, (COUNT - 1) * STRIDE < length - first)) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            keys[i] = source[i * STRIDE];
    } else {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            keys[i] = i * STRIDE < length - first ? source[i * STRIDE] : fill;
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        slots[padded<COUNT>(i * STRIDE)] = keys[i];
}

/* The same for a tile of chunks, which is not empty. A row's last chunk may be short. Its padding sorts after
 * every element, and the chunks hold at least k of those. */
template <int STRIDE, class Key>
DEVICE_INLINE void stage_chunks(CodeWord<Key> *slots, const Round<Key> &round, const SelectTile<Key> &tile,
                                int first) {
    constexpr int COUNT = SELECT_COUNT<Key>, BATCH = 16;
    const uint32_t *chunks = round.positions + tile.map;
    const Key *row = round.keys + tile.source;
    const uint32_t bits = round.chunk_bits, row_length = uint32_t(round.chunked_row_length);
#pragma unroll 1
    for (int done = 0; done < COUNT; done += BATCH, slots += padded<COUNT>(BATCH * STRIDE)) {
        Key keys[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            const uint32_t place = tile.first + min(first + (done + i) * STRIDE, tile.length - 1);
            const uint32_t position = chunks[place >> bits] << bits | (place & ((1u << bits) - 1));
            const Key key = row[min(position, row_length - 1)];
            keys[i] = position < row_length ? key : round.coder.padding;
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            slots[padded<COUNT>(i * STRIDE)] = keys[i];
    }
}

template <int LANES>
struct SelectTeam {
    DEVICE_INLINE int member() const {
        return lane_id() % LANES;
    }
    /* The teams of a warp take their steps together. */
    DEVICE_INLINE bool must_go_on(bool is_unfinished) const {
        return LANES == WARP ? is_unfinished : __any_sync(WHOLE_WARP, is_unfinished);
    }
    template <Reduction KIND, class Word>
    DEVICE_INLINE Word reduce(Word value) {
        return reduce_lanes<KIND, LANES>(value);
    }
    DEVICE_INLINE uint32_t before(uint32_t value) {
        return sum_before<LANES>(value);
    }
};

template <>
struct SelectTeam<WHOLE_BLOCK> {
    DEVICE_INLINE int member() const {
        return threadIdx.x;
    }
    DEVICE_INLINE bool must_go_on(bool is_unfinished) const {
        return is_unfinished;
    }
    template <Reduction KIND, class Word>
    DEVICE_INLINE Word reduce(Word value) {
        const Word neutral = KIND == Reduction::MIN ? ~Word(0) : 0;
        return reduce_lanes<KIND>(share(reduce_lanes<KIND>(value), blockDim.x / WARP, neutral));
    }
    DEVICE_INLINE uint32_t before(uint32_t value) {
        const uint32_t of_warp = share(reduce_lanes<Reduction::SUM>(value), threadIdx.x / WARP, 0u);
        return reduce_lanes<Reduction::SUM>(of_warp) + sum_before(value);
    }

  private:
    int turn = 0;

    /* Gives lane w the value of warp w, for the first warps. Two buffers take turns, to save a barrier. */
    template <class Word>
    DEVICE_INLINE Word share(Word value, int warps, Word otherwise) {
        __shared__ Word values[2][WARP];
        turn ^= 1;
        if (lane_id() == 0)
            values[turn][threadIdx.x / WARP] = value;
        __syncthreads();
        return lane_id() < warps ? values[turn][lane_id()] : otherwise;
    }
};

/* The set of the codes that are above the limit. Adding ~limit to such a code carries, and a second addition
 * shifts that carry into the set. */
template <class Word, int COUNT>
DEVICE_INLINE uint32_t codes_above(const Word (&codes)[COUNT], Word limit) {
    uint32_t set = 0;
#pragma unroll
    for (int i = COUNT - 1; i >= 0; i--) {
        if constexpr (sizeof(Word) == 4)
            asm("{ .reg .u32 sum; add.cc.u32 sum, %1, %2; addc.u32 %0, %0, %0; }"
                : "+r"(set)
                : "r"(codes[i]), "r"(~limit));
        else
            asm("{ .reg .u64 sum; add.cc.u64 sum, %1, %2; addc.u32 %0, %0, %0; }"
                : "+r"(set)
                : "l"(codes[i]), "l"(~limit));
    }
    return set;
}

/* A thread's part of the result. The team takes all of `below`, and its first `tie_count` of `ties`. */
struct Split {
    uint32_t below, ties;
    int tie_count;
};

template <int LANES, class Word, int COUNT>
DEVICE_INLINE Split bisect(SelectTeam<LANES> &team, const Word (&codes)[COUNT], int length, int wanted) {
    const int mine = min(max(length - team.member() * COUNT, 0), COUNT);
    const uint32_t present = uint32_t((uint64_t(1) << mine) - 1);
    Word least[2] = {codes[0], codes[COUNT / 2]}, most = 0;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        least[2 * i / COUNT] = min(least[2 * i / COUNT], codes[i]);
        most = max(most, codes[i]);
    }
    Word low = team.template reduce<Reduction::MIN>(min(least[0], least[1]));
    Word high = team.template reduce<Reduction::MAX>(most);
    /* The codes of floats crowd at both ends, where the middle of their range is a poor first guess. About a
     * quarter of random codes are below the largest of these minima. */
    Word probe = team.template reduce<Reduction::MAX>(mine == COUNT ? max(least[0], least[1]) : low);

    /* Too few codes are below `low`, and enough are at most `high`. */
    uint32_t below = 0, within = present;
    int below_count = 0, within_count = length;
#pragma unroll 1
    while (team.must_go_on(low < high && within_count != wanted)) {
        const uint32_t set = present & ~codes_above(codes, probe);
        const int count = int(team.template reduce<Reduction::SUM>(uint32_t(__popc(set))));
        if (count >= wanted) {
            high = probe;
            within = set;
            within_count = count;
        } else {
            low = probe + 1;
            below = set;
            below_count = count;
        }
        probe = low + (high - low) / 2;
    }
    return {below, within & ~below, wanted - below_count};
}

template <class Key, int LANES>
__global__ void __launch_bounds__(LANES == WHOLE_BLOCK ? MOST_SELECT_THREADS : SELECT_THREADS,
                                  LANES == WHOLE_BLOCK ? 1 : MOST_SELECT_THREADS / SELECT_THREADS)
    select_tiles(const __grid_constant__ Round<Key> round) {
    using Word = CodeWord<Key>;
    constexpr int COUNT = SELECT_COUNT<Key>, STRIDE = LANES == WHOLE_BLOCK ? WARP : LANES;
    constexpr int TEAMS = LANES == WHOLE_BLOCK ? 1 : SELECT_THREADS / STRIDE;
    SelectTeam<LANES> team;
    const int loader = lane_id() % STRIDE, first_loaded = (team.member() - loader) * COUNT + loader;
    Word *const line = shared_items<Word>() + threadIdx.x * (COUNT + 1);
    Word *const slots = line - loader * (COUNT + 1) + padded<COUNT>(loader);

    const size_t tile_count = round.work.tile_count();
    for (size_t first = size_t(blockIdx.x) * TEAMS; first < tile_count; first += size_t(gridDim.x) * TEAMS) {
        const SelectTile<Key> tile(round, first + (TEAMS > 1 ? threadIdx.x / STRIDE : 0));
        if (!team.must_go_on(tile.length > 0))
            continue;
        /* Places past the tile's end repeat one of its keys, so that they do not widen the search. */
        const Key *source = round.keys + tile.source + tile.first;
        if (round.chunk_bits == 0)
            stage_keys<STRIDE>(slots, source, first_loaded, tile.length, tile.length > 0 ? *source : Key(0));
        else if (tile.length > 0)
            stage_chunks<STRIDE>(slots, round, tile, first_loaded);
        __syncwarp();

        Word codes[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            codes[i] = round.coder(Key(line[i]));
        const Split split = bisect(team, codes, tile.length, min(int(round.k), tile.length));

        const uint32_t before = team.before(__popc(split.below) | __popc(split.ties) << 16);
        const int ties_before = min(int(before >> 16), split.tie_count);
        int ties_left = split.tie_count - ties_before;
        const Candidates<Key> &output = tile.is_unfinished ? round.unfinished : round.output;
        size_t target = tile.target + (before & 0xffff) + ties_before;
        for (uint32_t left = split.below | split.ties; (left &= ties_left > 0 ? ~0u : split.below) != 0;
             left &= left - 1, target++) {
            const int i = __ffs(int(left)) - 1;
            ties_left -= split.ties >> i & 1;
            output.keys[target] = Key(line[i]);
            output.positions[target] = tile.position(round, team.member() * COUNT + i);
        }
        __syncwarp();
    }
}

} // namespace rowsort
