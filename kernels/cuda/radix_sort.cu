/* One stable pass for each byte of the codes, the lowest first. One kernel counts the digits of all passes.
 * In a pass, a block orders a tile by digit, and learns from the row's earlier tiles where each digit's keys
 * go. This is the method of CUB's DeviceRadixSort, for many rows and for any key_rule. */
#include "radix_sort.cuh"

#include "collectives.cuh"
#include "staging.cuh"

namespace rowsort {
namespace {

constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;

/* Only an item's code has digits. Its index is in order from the start, and every pass is stable. */
template <class T>
DEVICE_INLINE uint32_t digit_of(T item, int pass) {
    if constexpr (T::WORDS == 3)
        return __byte_perm(item.parts[1], item.parts[2], pass) & (DIGITS - 1);
    else
        return __byte_perm(uint32_t(item.code()), 0, 0x4440 + pass);
}

/* Calls visit(i, is_present) for items that lie STRIDE apart, in a row that has `length` more elements. */
template <int STRIDE, int COUNT, class Visit>
DEVICE_INLINE void for_each_present(int length, Visit visit) {
    if (__all_sync(WHOLE_WARP, (COUNT - 1) * STRIDE < length)) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            visit(i, true);
    } else {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            visit(i, i * STRIDE < length);
    }
}

/* Item i is the row's element first + i * STRIDE. The row's end is padded with items that have the last digit
 * in every pass, so that their count moves no key. The whole warp must call it. */
template <int STRIDE, class Codec, class T, int COUNT>
DEVICE_INLINE void load_input(T (&items)[COUNT], const Codec &codec, size_t begin, int length, int first) {
    using Key = typename Codec::Key;
    const Key *source = static_cast<const Key *>(codec.sort.input) + begin + first;
    Key keys[COUNT];
    for_each_present<STRIDE, COUNT>(length - first, [&](int i, bool is_present) {
        keys[i] = is_present ? source[i * STRIDE] : codec.padding;
    });
    codec.encode(keys);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        items[i] = T::make(keys[i], first + i * STRIDE);
    if (Codec::INDEXED) {
        codec.tie(items);
        for_each_present<STRIDE, COUNT>(
            length - first, [&](int i, bool is_present) { items[i] = is_present ? items[i] : T::largest(); });
    }
}

constexpr int COUNTING_THREADS = 512, COUNTING_STEP = 16 * COUNTING_THREADS;

/* Adds to the totals, by row, pass and digit. */
template <class Codec>
__global__ void __launch_bounds__(COUNTING_THREADS, 2)
    count_digits(const Codec codec, const Rows rows, uint32_t part_length, uint32_t *totals) {
    constexpr int PASSES = sizeof(typename Codec::Key), COUNTED_AT_ONCE = Codec::WIDE ? 8 : 16;
    /* Column c counts for pass c % PASSES. At each step the lanes use different columns, and so banks. */
    __shared__ uint32_t counts[DIGITS][WARP];
    const size_t parts = divide_up(rows.length, part_length);
    for (size_t index = blockIdx.x; index < rows.count * parts; index += gridDim.x) {
        const size_t row = index / parts, start = index % parts * part_length;
        const int end = int(smaller(start + part_length, rows.length));
        for (int digit = threadIdx.x / WARP; digit < DIGITS; digit += COUNTING_THREADS / WARP)
            counts[digit][lane_id()] = 0;
        __syncthreads();
        for (int done = int(start); done < end; done += COUNTED_AT_ONCE * COUNTING_THREADS) {
            typename Codec::RunItem items[COUNTED_AT_ONCE];
            load_input<COUNTING_THREADS>(items, codec, row * rows.length, end, done + threadIdx.x);
#pragma unroll
            for (int i = 0; i < COUNTED_AT_ONCE; i++)
#pragma unroll
                for (int step = 0; step < PASSES; step++)
                    atomicAdd(&counts[digit_of(items[i], (lane_id() ^ step) % PASSES)][lane_id() ^ step], 1u);
        }
        __syncthreads();
        for (int total = threadIdx.x; total < PASSES * DIGITS; total += COUNTING_THREADS) {
            uint32_t sum = 0;
#pragma unroll
            for (int column = 0; column < WARP; column += PASSES)
                sum += counts[total % DIGITS][(column + lane_id() * PASSES) % WARP + total / DIGITS];
            atomicAdd(&totals[row * PASSES * DIGITS + total], sum);
        }
        __syncthreads();
    }
}

/* What a tile has told the later ones about a digit: nothing yet, how many of its keys have that digit, or
 * where in the row those keys end. A tag in the top bits says which. Tags rise by two in each pass, so that
 * the last reports of one pass mean nothing in the next, and need no clearing. */
struct Reports {
    enum Kind { NOTHING, COUNT, END };
    static constexpr int VALUE_BITS = 30;
    volatile uint32_t *own;
    uint32_t nothing;

    DEVICE_INLINE void write(Kind kind, uint32_t value) const {
        *own = nothing + (uint32_t(kind) << VALUE_BITS) + value;
    }
    /* Waits for the earlier tiles, whose blocks have all started. The row's first tile reports only an END.
     */
    DEVICE_INLINE uint32_t find_start(uint32_t earlier_tiles) const {
        constexpr int WINDOW = 4; /* reports that are read at a time */
        uint32_t start = 0;
        for (uint32_t back = 1;;) {
            uint32_t reports[WINDOW];
#pragma unroll
            for (int i = 0; i < WINDOW; i++)
                reports[i] = *(own - min(back + i, earlier_tiles) * DIGITS);
#pragma unroll
            for (int i = 0; i < WINDOW; i++) {
                const uint32_t kind = (reports[i] - nothing) >> VALUE_BITS;
                if (kind == NOTHING)
                    break;
                start += reports[i] % (1 << VALUE_BITS);
                if (kind == END)
                    return start;
                back++;
            }
        }
    }
};

template <class Codec>
struct RadixPass {
    /* An item between passes. A lone key's code is no wider than the key. No instruction moves 12 bytes, so a
     * 64-bit code and its index lie in separate arrays. */
    using Stored = std::conditional_t<Codec::INDEXED && !Codec::WIDE, Pair64, typename Codec::Key>;

    Codec codec;
    size_t element_count;
    int row_length;
    uint32_t tiles_per_row;
    const uint32_t *totals;
    uint32_t *started_tiles; /* by pass */
    uint32_t *reports;       /* by tile and digit */
    int number = 0;
    const Stored *source = nullptr; /* except in the first pass, which reads the input */
    Stored *target = nullptr;       /* except in the last pass, which writes the outputs */
    const uint32_t *source_indices = nullptr;
    uint32_t *target_indices = nullptr;
};

/* The lanes that agree with this one in a bit of their digits. The complement is taken on the multiplier. */
DEVICE_INLINE uint32_t lanes_agreeing(uint32_t digit, int bit) {
    uint32_t lanes;
    asm volatile("{ .reg .pred set; .reg .u32 bit; and.b32 bit, %1, %2; setp.ne.u32 set, bit, 0;"
                 "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set mad.lo.u32 %0, %0, %3, %3; }"
                 : "=&r"(lanes)
                 : "r"(digit), "r"(1u << bit), "r"(hidden_minus_one));
    return lanes;
}

/* The lanes whose digit is the same as this one's. The compiler would not combine three sets at a time. */
DEVICE_INLINE uint32_t lanes_like(uint32_t digit) {
    uint32_t lanes = WHOLE_WARP;
#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit += 2)
        asm("lop3.b32 %0, %0, %1, %2, 0x80;"
            : "+r"(lanes)
            : "r"(lanes_agreeing(digit, bit)), "r"(lanes_agreeing(digit, bit + 1)));
    return lanes;
}

/* For the first DIGITS threads, the sum of the earlier threads' values. The whole block must call it, and
 * pass a barrier before it calls it again. */
DEVICE_INLINE uint32_t sum_of_earlier_digits(uint32_t value) {
    __shared__ uint32_t of_warp[DIGITS / WARP];
    const uint32_t before = sum_before(value);
    if (lane_id() == WARP - 1 && threadIdx.x < DIGITS)
        of_warp[threadIdx.x / WARP] = before + value;
    __syncthreads();
    const bool is_earlier = lane_id() < min(int(threadIdx.x), DIGITS) / WARP;
    return before + reduce_lanes<Reduction::SUM>(is_earlier ? of_warp[lane_id()] : 0);
}

/* Long tiles give long runs to store. A multiprocessor holds three blocks, or fewer and larger ones where an
 * item has more words. */
HOST_DEVICE_INLINE constexpr int blocks_per_sm(size_t item_size) {
    return 4 - int(item_size / sizeof(uint32_t));
}

HOST_DEVICE_INLINE constexpr int block_threads(size_t item_size) {
    return item_size == sizeof(Pair96) ? 768 : 256;
}

HOST_DEVICE_INLINE constexpr int tile_length(size_t item_size) {
    return block_threads(item_size) * (item_size == sizeof(Code32)   ? 56
                                       : item_size == sizeof(Pair64) ? 40
                                                                     : 16);
}

/* The spare slots keep keys that rise evenly on different banks. */
constexpr size_t move_shared_bytes(size_t item_size) {
    return sizeof(uint32_t) * block_threads(item_size) / WARP * DIGITS +
           padded<WARP>(tile_length(item_size)) * item_size;
}

template <class Codec>
constexpr int THREADS_FOR = block_threads(sizeof(typename Codec::RunItem));

/* Stores a tile, which is in order of digit. A slot's place in the row is its digit's distance further on. */
template <class Codec, class T>
DEVICE_INLINE void store_tile(const RadixPass<Codec> &pass, uint32_t row, const T *slots, int length,
                              const uint32_t *distances) {
    constexpr int THREADS = THREADS_FOR<Codec>, BATCH = 8;
    static_assert(tile_length(sizeof(T)) % (BATCH * THREADS) == 0, "whole batches of slots are read");
    const KeySort &sort = pass.codec.sort;
    /* The places of the padding lie past the row's end. */
    const uint32_t kept = pass.target == nullptr && sort.kept.count != 0 ? sort.kept.count : pass.row_length;
    const size_t begin = size_t(row) * kept;
#pragma unroll 1
    for (int slot = threadIdx.x; slot < length; slot += BATCH * THREADS) {
        T items[BATCH], decoded[BATCH];
        uint32_t places[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            items[i] = slots[padded<WARP>(slot) + padded<WARP>(i * THREADS)];
            places[i] = distances[digit_of(items[i], pass.number)] + slot + i * THREADS;
        }
        const auto store = [&](auto *target, auto value_at) {
            target += begin;
            asm volatile("" : "+l"(target)); /* or else each address would add `begin` again */
            __builtin_assume(__isGlobal(target));
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (places[i] < kept)
                    target[places[i]] = value_at(i);
        };
        if (pass.target != nullptr) {
            if constexpr (std::is_same_v<T, Pair64>)
                store(pass.target, [&](int i) { return items[i]; });
            else
                store(pass.target, [&](int i) { return items[i].code(); });
            if constexpr (Codec::WIDE)
                store(pass.target_indices, [&](int i) { return items[i].index(); });
            continue;
        }
        pass.codec.decode(decoded, items);
#pragma unroll
        for (T &item : decoded)
            forget(item.parts[T::PARTS - 1]); /* keeps the decoding out of the conditional stores */
        if (sort.output != nullptr)
            store(static_cast<typename Codec::Key *>(sort.output), [&](int i) { return decoded[i].code(); });
        if (Codec::INDEXED)
            with_word(sort.indices.width, [&](auto word) {
                store(static_cast<decltype(word) *>(sort.indices.data),
                      [&](int i) { return decoded[i].index(); });
            });
    }
}

/* Puts each warp's items in their slots, given its next slot for each digit. The whole block must call it. */
template <class T, int COUNT>
DEVICE_INLINE void place_by_ballots(T *slots, const T (&items)[COUNT], uint32_t *next_slots, int pass) {
    __syncthreads(); /* without which ptxas runs out of predicates */
    const uint32_t earlier_lanes = (1u << lane_id()) - 1, later_lanes = ~1u << lane_id();
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        const uint32_t digit = digit_of(items[i], pass), alike = lanes_like(digit);
        const uint32_t slot = next_slots[digit] + __popc(alike & earlier_lanes);
        __syncwarp();
        if ((alike & later_lanes) == 0)
            next_slots[digit] = slot + 1;
        __syncwarp();
        slots[padded<WARP>(slot)] = items[i];
    }
}

/* Does the same for a full tile of lone keys, in far fewer instructions if few lanes share a digit. It is
 * stable only where those lanes get their turns in order, which CUDA does not promise. So the block checks
 * that the tile is sorted by all digits so far, and otherwise restores next_slots and returns false. */
template <int COUNT>
DEVICE_INLINE bool place_by_atomics(Code32 *slots, Code32 (&items)[COUNT], uint32_t *next_slots, int pass) {
    constexpr int BATCH = 8;
#pragma unroll
    for (int done = 0; done < COUNT; done += BATCH) {
        uint32_t taken[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            taken[i] = atomicAdd(&next_slots[digit_of(items[done + i], pass)], 1u);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            slots[padded<WARP>(taken[i])] = items[done + i];
    }
    if (pass == 0)
        return true;
    __syncthreads();

    const auto digits_so_far = [&](unsigned slot) {
        return slots[padded<WARP>(slot)].parts[0] << (32 - (pass + 1) * DIGIT_BITS);
    };
    /* Each thread takes lines of slots that have no spare one within them. */
    bool is_wrong = false;
#pragma unroll 1
    for (unsigned line = threadIdx.x; line < tile_length(sizeof(Code32)) / WARP; line += blockDim.x) {
        uint32_t earlier = line > 0 ? digits_so_far(line * WARP - 1) : 0;
#pragma unroll
        for (int i = 0; i < WARP; i++) {
            const uint32_t digits = digits_so_far(line * WARP + i);
            is_wrong |= digits < earlier;
            earlier = digits;
        }
    }
    if (!__syncthreads_or(is_wrong))
        return true;
#pragma unroll
    for (Code32 &item : items) {
        forget(item.parts[0]);
        atomicSub(&next_slots[digit_of(item, pass)], 1u);
    }
    return false;
}

/* Has the L2 cache fetch the tile of a later block, so that memory is busy while the few blocks of a
 * multiprocessor compute. `own` is this block's tile, in an array of `count` elements. */
template <class T>
DEVICE_INLINE void prefetch_later_tile([[maybe_unused]] const T *array, [[maybe_unused]] size_t count,
                                       [[maybe_unused]] Span own) {
#if __CUDA_ARCH__ >= 900
    constexpr size_t BYTES_AHEAD = 4 << 20, UNIT = 16;
    const Span later = Span{0, count}.part(own.begin + BYTES_AHEAD / sizeof(T), own.length);
    const unsigned bytes = unsigned(later.length * sizeof(T) / UNIT * UNIT);
    if (threadIdx.x == 0 && bytes != 0)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
                     :
                     : "l"(__cvta_generic_to_global(array + later.begin) / UNIT * UNIT), "r"(bytes));
#endif
}

/* One block for each tile. It orders the tile in shared memory, so that it stores runs of neighbours. */
template <class Codec>
__global__ void __launch_bounds__(THREADS_FOR<Codec>, blocks_per_sm(sizeof(typename Codec::RunItem)))
    move_items(const __grid_constant__ RadixPass<Codec> pass) {
    using T = typename Codec::RunItem;
    using Code = std::conditional_t<Codec::WIDE, uint64_t, uint32_t>;
    constexpr int THREADS = THREADS_FOR<Codec>, WARPS = THREADS / WARP;
    constexpr int TILE = tile_length(sizeof(T)), COUNT = TILE / THREADS, PASSES = sizeof(typename Codec::Key);
    __shared__ uint32_t tile, distances[DIGITS];
    __shared__ bool is_crowded; /* some warp has far more than its share of a digit */
    uint32_t *const counts = shared_items<uint32_t>();
    uint32_t *const own_counts = counts + threadIdx.x / WARP * DIGITS;
    T *const slots = reinterpret_cast<T *>(counts + WARPS * DIGITS);

    /* Blocks may start in any order, and a block must never wait for one that has not started. */
    if (threadIdx.x == 0) {
        tile = atomicAdd(&pass.started_tiles[pass.number], 1);
        is_crowded = false;
    }
    for (int digit = lane_id(); digit < DIGITS; digit += WARP)
        own_counts[digit] = 0;
    __syncthreads();
    const uint32_t row = tile / pass.tiles_per_row, earlier_tiles = tile % pass.tiles_per_row;
    const size_t begin = size_t(row) * pass.row_length;
    const int first = earlier_tiles * TILE + threadIdx.x / WARP * WARP * COUNT + lane_id();
    const int length = min(pass.row_length - int(earlier_tiles * TILE), TILE);
    const Span span = {begin + earlier_tiles * TILE, size_t(length)};

    T items[COUNT];
    if (pass.source == nullptr) {
        prefetch_later_tile(static_cast<const typename Codec::Key *>(pass.codec.sort.input),
                            pass.element_count, span);
        load_input<WARP>(items, pass.codec, begin, pass.row_length, first);
    } else {
        prefetch_later_tile(pass.source, pass.element_count, span);
        const auto *source = pass.source + begin + first;
        for_each_present<WARP, COUNT>(pass.row_length - first, [&](int i, bool is_present) {
            if constexpr (Codec::WIDE)
                items[i] = is_present
                               ? T::make(source[i * WARP], (pass.source_indices + begin + first)[i * WARP])
                               : T::largest();
            else if constexpr (Codec::INDEXED)
                items[i] = is_present ? source[i * WARP] : T::largest();
            else
                items[i] = is_present ? T::make(source[i * WARP], 0) : T::largest();
        });
    }
    /* With digit_of, the compiler would hold the digits in registers until they are needed again. */
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        atomicAdd(&own_counts[uint32_t(Code(items[i].code()) >> pass.number * DIGIT_BITS) & (DIGITS - 1)],
                  1u);
    __syncthreads();

    /* Thread d turns the warps' counts of digit d into their first slots. */
    const bool has_digit = threadIdx.x < DIGITS;
    const Reports reports = {pass.reports + size_t(tile) * DIGITS + threadIdx.x, uint32_t(2 * pass.number)
                                                                                     << Reports::VALUE_BITS};
    uint32_t count = 0, start = 0;
    if (earlier_tiles == 0) {
        start = sum_of_earlier_digits(
            has_digit ? pass.totals[(size_t(row) * PASSES + pass.number) * DIGITS + threadIdx.x] : 0);
        __syncthreads();
    }
    if (has_digit) {
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++)
            count += counts[warp * DIGITS + threadIdx.x];
        reports.write(earlier_tiles == 0 ? Reports::END : Reports::COUNT, start + count);
    }
    const uint32_t first_slot = sum_of_earlier_digits(count);
    if (has_digit) {
        uint32_t slot = first_slot, most = 0;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            const uint32_t of_warp = counts[warp * DIGITS + threadIdx.x];
            counts[warp * DIGITS + threadIdx.x] = slot;
            slot += of_warp;
            most = max(most, of_warp);
        }
        if (!Codec::INDEXED && most > COUNT / 4 + 8)
            is_crowded = true;
    }
    __syncthreads();
    bool is_placed = false;
    if constexpr (!Codec::INDEXED) /* with indices, memory is the limit */
        is_placed = !is_crowded && length == TILE && place_by_atomics(slots, items, own_counts, pass.number);
    if (!is_placed)
        place_by_ballots(slots, items, own_counts, pass.number);
    if (has_digit) {
        if (earlier_tiles != 0) {
            start = reports.find_start(earlier_tiles);
            reports.write(Reports::END, start + count);
        }
        distances[threadIdx.x] = start - first_slot;
    }
    __syncthreads();
    store_tile(pass, row, slots, length, distances);
}

template <class Codec>
void sort_in_passes(Queue &queue, const Rows &rows, KeySort sort) {
    using Key = typename Codec::Key;
    using Stored = typename RadixPass<Codec>::Stored;
    constexpr int PASSES = sizeof(Key);
    constexpr size_t ITEM_SIZE = sizeof(typename Codec::RunItem);
    const size_t taken = queue.taken;

    /* The passes take turns at two buffers. The last one reads the first, so the second may be the output. */
    Stored *buffers[2] = {};
    if (PASSES > 1) {
        buffers[0] = queue.take<Stored>(rows.element_count);
    } else if (sort.input == sort.output) {
        Key *copy = queue.take<Key>(rows.element_count);
        queue.copy(copy, sort.input, rows.element_count * sizeof(Key));
        sort.input = copy;
    }
    if (PASSES > 2)
        buffers[1] = Codec::INDEXED || sort.kept.count != 0 ? queue.take<Stored>(rows.element_count)
                                                            : static_cast<Stored *>(sort.output);
    uint32_t *index_buffers[2] = {};
    if (Codec::WIDE)
        for (uint32_t *&buffer : index_buffers)
            buffer = queue.take<uint32_t>(rows.element_count);

    const size_t taken_before_counts = queue.taken;
    const uint32_t tiles_per_row = uint32_t(divide_up(rows.length, tile_length(ITEM_SIZE)));
    const size_t tiles = rows.count * tiles_per_row;
    uint32_t *const totals = queue.take<uint32_t>(rows.count * PASSES * DIGITS);
    RadixPass<Codec> pass = {Codec(sort),
                             rows.element_count,
                             int(rows.length),
                             tiles_per_row,
                             totals,
                             queue.take<uint32_t>(PASSES),
                             queue.take<uint32_t>(tiles * DIGITS)};
    queue.zero(totals, queue.taken - taken_before_counts);

    const size_t wanted_parts = divide_up(16 * queue.multiprocessors(), rows.count);
    const size_t part_length = divide_up(rows.length, wanted_parts * COUNTING_STEP) * COUNTING_STEP;
    queue.launch(count_digits<Codec>, rows.count * divide_up(rows.length, part_length), COUNTING_THREADS, 0,
                 pass.codec, rows, uint32_t(part_length), totals);
    for (; pass.number < PASSES; pass.number++) {
        pass.source = pass.target;
        pass.target = pass.number + 1 < PASSES ? buffers[pass.number % 2] : nullptr;
        pass.source_indices = pass.target_indices;
        pass.target_indices = index_buffers[pass.number % 2];
        queue.launch(move_items<Codec>, tiles, THREADS_FOR<Codec>, move_shared_bytes(ITEM_SIZE), pass);
    }
    queue.taken = taken;
}

/* The shortest row for which this is faster than merging, which a few rows do not keep busy. */
size_t least_length(const Rows &rows, size_t width, bool indexed) {
    if (width == 8)
        return indexed ? (1 << 24) + 1 : SIZE_MAX;
    if (width < 4)
        return width == 2 && !indexed ? 32769 : 16385;
    return rows.count <= 4 || indexed ? 1 << 18 : (1 << 18) + 1;
}

} // namespace

bool suits_radix_sort(const Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort) {
    constexpr size_t LEAST_SHARED_BYTES = 64 << 10; /* which leaves sm_75 to merging */
    const bool indexed = key_sort.indices.data != nullptr;
    const size_t item_size = (width == 8 ? 8 : 4) + (indexed ? 4 : 0);
    return rows.length >= least_length(rows, width, indexed) &&
           rows.length + tile_length(item_size) < 1 << Reports::VALUE_BITS &&
           std::max(move_shared_bytes(item_size), LEAST_SHARED_BYTES) <= queue.dynamic_shared_limit();
}

void radix_sort(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort) {
    with_word(width, [&](auto word) {
        using Key = decltype(word);
        if (key_sort.indices.data != nullptr)
            sort_in_passes<Codec<Key, true>>(queue, rows, key_sort);
        else if constexpr (sizeof(Key) <= 4)
            sort_in_passes<Codec<Key, false>>(queue, rows, key_sort);
    });
}

} // namespace rowsort
