/* One stable pass for each byte of the codes, the lowest first. One kernel counts the digits of all passes.
 * In a pass, a block orders a tile by digit, and learns from the row's earlier tiles where each digit's keys
 * go. This is Adinets and Merrill's Onesweep, for many rows and for any key_rule. */
#include "radix_sort.cuh"

#include "coder.cuh"
#include "collectives.cuh"
#include "staging.cuh"

namespace rowsort {
namespace {

constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;

DEVICE_INLINE uint32_t digit_of(uint32_t code, int pass) {
    return __byte_perm(code, 0, 0x4440 + pass);
}

/* Loads every STRIDE-th value, of which there may be fewer than COUNT. */
template <int STRIDE, class Value, int COUNT>
DEVICE_INLINE void load_strided(uint32_t (&values)[COUNT], const Value *source, int length, bool is_full,
                                Value fill) {
    if (is_full) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            values[i] = source[i * STRIDE];
    } else {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            values[i] = i * STRIDE < length ? source[i * STRIDE] : fill;
    }
}

constexpr int COUNTING_THREADS = 512, COUNTED_AT_ONCE = 16,
              COUNTING_STEP = COUNTING_THREADS * COUNTED_AT_ONCE;

/* Adds to the totals, by row, pass and digit. Here and below, the end of a row is padded with the last digit,
 * whose count moves no key. */
template <class Key>
__global__ void __launch_bounds__(COUNTING_THREADS)
    count_digits(const Rows rows, const Key *keys, const Coder<Key> coder, uint32_t part_length,
                 uint32_t *totals) {
    constexpr int PASSES = sizeof(Key);
    /* Column c counts for pass c % PASSES. At each step the lanes use different columns, and so banks. */
    __shared__ uint32_t counts[DIGITS][WARP];
    const size_t parts = divide_up(rows.length, part_length);
    for (size_t index = blockIdx.x; index < rows.count * parts; index += gridDim.x) {
        const Span span = rows.at(index / parts).part(index % parts * part_length, part_length);
        for (int digit = threadIdx.x / WARP; digit < DIGITS; digit += COUNTING_THREADS / WARP)
            counts[digit][lane_id()] = 0;
        __syncthreads();
        for (size_t done = 0; done < span.length; done += COUNTING_STEP) {
            const int length = int(span.part(done, COUNTING_STEP).length);
            uint32_t words[COUNTED_AT_ONCE];
            load_strided<COUNTING_THREADS>(words, keys + span.begin + done + threadIdx.x,
                                           length - int(threadIdx.x), length == COUNTING_STEP, coder.padding);
#pragma unroll
            for (uint32_t word : words) {
                const uint32_t code = coder(Key(word));
#pragma unroll
                for (int step = 0; step < PASSES; step++)
                    atomicAdd(&counts[digit_of(code, (lane_id() ^ step) % PASSES)][lane_id() ^ step], 1u);
            }
        }
        __syncthreads();
        for (int total = threadIdx.x; total < PASSES * DIGITS; total += COUNTING_THREADS) {
            uint32_t sum = 0;
#pragma unroll
            for (int column = 0; column < WARP; column += PASSES)
                sum += counts[total % DIGITS][(column + lane_id() * PASSES) % WARP + total / DIGITS];
            atomicAdd(&totals[index / parts * PASSES * DIGITS + total], sum);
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
    template <int WINDOW>
    DEVICE_INLINE uint32_t find_start(uint32_t earlier_tiles) const {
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

template <class Key>
struct RadixPass {
    size_t row_length;
    uint32_t tiles_per_row;
    Coder<Key> coder;
    int number;
    const Key *keys;         /* between passes, a lone key is stored as its code */
    Key *moved_keys;         /* may be null */
    const uint32_t *indices; /* null in the first pass, where each key's index is its place */
    Indices moved_indices;
    const uint32_t *totals;
    uint32_t *started_tiles; /* by pass */
    uint32_t *reports;       /* by tile and digit */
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

template <class Key, bool INDEXED>
struct RadixTuning {
    static constexpr bool IS_LARGE = sizeof(Key) == 4 && !INDEXED;
    static constexpr int THREADS = IS_LARGE ? 384 : 512, COUNT = IS_LARGE ? 32 : 16,
                         WINDOW = IS_LARGE ? 4 : 8;
    static constexpr int BLOCKS = 2, TILE = THREADS * COUNT, WARPS = THREADS / WARP;
    static constexpr size_t SHARED_BYTES =
        sizeof(uint32_t) * WARPS * DIGITS + TILE * (sizeof(Key) + (INDEXED ? sizeof(uint32_t) : 0));
};

/* One block for each tile. It orders the tile in shared memory, so that it stores runs of neighbours. */
template <class Key, bool INDEXED, class Tune = RadixTuning<Key, INDEXED>>
__global__ void __launch_bounds__(Tune::THREADS, Tune::BLOCKS)
    move_keys(const __grid_constant__ RadixPass<Key> pass) {
    constexpr int THREADS = Tune::THREADS, COUNT = Tune::COUNT, TILE = Tune::TILE, WARPS = Tune::WARPS;
    constexpr int PASSES = sizeof(Key);
    __shared__ uint32_t tile;
    __shared__ uint32_t distances[DIGITS]; /* from a slot of the tile to its place in the row */
    uint32_t *const counts = shared_items<uint32_t>();
    uint32_t *const own_counts = counts + threadIdx.x / WARP * DIGITS;
    uint32_t *const staged_indices = counts + WARPS * DIGITS;
    Key *const staged_keys = reinterpret_cast<Key *>(staged_indices + (INDEXED ? TILE : 0));
    const auto digit_of_word = [&](uint32_t word) {
        return digit_of(INDEXED ? pass.coder(Key(word)) : word, pass.number);
    };

    if (threadIdx.x == 0)
        tile = atomicAdd(&pass.started_tiles[pass.number], 1);
    for (int digit = lane_id(); digit < DIGITS; digit += WARP)
        own_counts[digit] = 0;
    __syncthreads();
    const uint32_t row = tile / pass.tiles_per_row, earlier_tiles = tile % pass.tiles_per_row;
    const size_t begin = row * pass.row_length;
    const int length = int(smaller(pass.row_length - earlier_tiles * TILE, TILE));
    const int first = threadIdx.x / WARP * WARP * COUNT + lane_id(),
              first_index = earlier_tiles * TILE + first;

    uint32_t words[COUNT], slots[COUNT];
    const bool has_codes = !INDEXED && pass.number != 0;
    load_strided<WARP>(words, pass.keys + begin + first_index, length - first, length == TILE,
                       has_codes ? Key(~0u) : pass.coder.padding);
    if (!INDEXED && pass.number == 0) {
#pragma unroll
        for (uint32_t &word : words)
            word = pass.coder.exact(Key(word));
    }
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        slots[i] = INDEXED ? digit_of_word(words[i]) : words[i] >> pass.number * DIGIT_BITS & (DIGITS - 1);
        atomicAdd(&own_counts[slots[i]], 1u);
    }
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
        uint32_t slot = first_slot;
#pragma unroll
        for (int warp = 0; warp < WARPS; warp++) {
            const uint32_t of_warp = counts[warp * DIGITS + threadIdx.x];
            counts[warp * DIGITS + threadIdx.x] = slot;
            slot += of_warp;
        }
    }
    __syncthreads();

    const uint32_t earlier_lanes = (1u << lane_id()) - 1, later_lanes = ~1u << lane_id();
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        const uint32_t digit = INDEXED ? slots[i] : digit_of_word(words[i]), alike = lanes_like(digit);
        slots[i] = own_counts[digit] + __popc(alike & earlier_lanes);
        __syncwarp();
        if ((alike & later_lanes) == 0)
            own_counts[digit] = slots[i] + 1;
        __syncwarp();
        staged_keys[slots[i]] = Key(words[i]);
    }
    if (INDEXED && pass.indices != nullptr)
        load_strided<WARP>(words, pass.indices + begin + first_index, length - first, length == TILE, 0u);
    if (INDEXED) {
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            staged_indices[slots[i]] = pass.indices != nullptr ? words[i] : first_index + i * WARP;
    }
    if (has_digit) {
        if (earlier_tiles != 0) {
            start = reports.find_start<Tune::WINDOW>(earlier_tiles);
            reports.write(Reports::END, start + count);
        }
        distances[threadIdx.x] = start - first_slot;
    }
    __syncthreads();

    constexpr int BATCH = 8;
#pragma unroll 1
    for (int slot = threadIdx.x; slot < length; slot += BATCH * THREADS) {
        uint32_t keys[BATCH], places[BATCH];
        const auto store = [&](auto *target, auto value_at) {
            target += begin;
            asm volatile("" : "+l"(target)); /* or else each address would add `begin` again */
            __builtin_assume(__isGlobal(target));
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                uint32_t value = value_at(i);
                forget(value);
                if (i * THREADS < length - slot)
                    target[places[i]] = value;
            }
        };
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            keys[i] = staged_keys[slot + i * THREADS];
            places[i] = distances[digit_of_word(keys[i])] + slot + i * THREADS;
        }
        if (!INDEXED && pass.number == PASSES - 1)
            store(pass.moved_keys, [&](int i) { return pass.coder.bits(Key(keys[i])); });
        else if (pass.moved_keys != nullptr)
            store(pass.moved_keys, [&](int i) { return keys[i]; });
        if (INDEXED)
            with_word(pass.moved_indices.width, [&](auto word) {
                store(static_cast<decltype(word) *>(pass.moved_indices.data),
                      [&](int i) { return staged_indices[slot + i * THREADS]; });
            });
    }
}

template <class Key, bool INDEXED, class Tune = RadixTuning<Key, INDEXED>>
void sort_in_passes(Queue &queue, const Rows &rows, const KeySort &sort) {
    constexpr int PASSES = sizeof(Key);
    const size_t taken = queue.taken;
    const uint32_t tiles_per_row = uint32_t(divide_up(rows.length, Tune::TILE));
    const size_t tiles = rows.count * tiles_per_row;
    uint32_t *const totals = queue.take<uint32_t>(rows.count * PASSES * DIGITS);
    RadixPass<Key> pass = {rows.length,
                           tiles_per_row,
                           Coder<Key>(sort.rule, !INDEXED),
                           0,
                           static_cast<const Key *>(sort.input),
                           nullptr,
                           nullptr,
                           {},
                           totals,
                           queue.take<uint32_t>(PASSES),
                           queue.take<uint32_t>(tiles * DIGITS)};
    queue.zero(totals, queue.taken - taken);
    const size_t wanted_parts = divide_up(16 * queue.multiprocessors(), rows.count);
    const size_t part_length = divide_up(rows.length, wanted_parts * COUNTING_STEP) * COUNTING_STEP;
    queue.launch(count_digits<Key>, rows.count * divide_up(rows.length, part_length), COUNTING_THREADS, 0,
                 rows, pass.keys, pass.coder, uint32_t(part_length), totals);

    /* The passes take turns at two buffers, so that the last one writes the output. */
    Key *key_buffers[2] = {static_cast<Key *>(sort.output), nullptr};
    uint32_t *index_buffers[2] = {};
    if (PASSES > 1 || sort.input == sort.output)
        key_buffers[1] = queue.take<Key>(rows.element_count);
    if (PASSES > 2 && sort.output == nullptr)
        key_buffers[0] = queue.take<Key>(rows.element_count);
    if (PASSES == 1 && sort.input == sort.output) {
        queue.copy(key_buffers[1], sort.input, rows.element_count * sizeof(Key));
        pass.keys = key_buffers[1];
    }
    for (int left = 1; INDEXED && left < PASSES && left <= 2; left++)
        index_buffers[left % 2] = queue.take<uint32_t>(rows.element_count);

    for (int left = PASSES - 1; left >= 0; left--, pass.number++) {
        pass.moved_keys = left == 0 ? static_cast<Key *>(sort.output) : key_buffers[left % 2];
        pass.moved_indices = left == 0 ? sort.indices : Indices{index_buffers[left % 2], sizeof(uint32_t)};
        queue.launch(move_keys<Key, INDEXED, Tune>, tiles, Tune::THREADS, Tune::SHARED_BYTES, pass);
        pass.keys = pass.moved_keys;
        pass.indices = index_buffers[left % 2];
    }
    queue.taken = taken;
}

} // namespace

bool suits_radix_sort(const Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort) {
    const bool indexed = key_sort.indices.data != nullptr;
    const size_t least_length = width == 4 ? 1 << 23 : indexed || width == 1 ? 16385 : 262144;
    return width <= 4 && rows.length >= least_length && rows.length + 16384 < 1 << Reports::VALUE_BITS &&
           RadixTuning<uint32_t, true>::SHARED_BYTES <= queue.dynamic_shared_limit();
}

void radix_sort(Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort) {
    with_word(width, [&](auto word) {
        using Key = decltype(word);
        if constexpr (sizeof(Key) <= 4)
            (key_sort.indices.data != nullptr ? sort_in_passes<Key, true>
                                              : sort_in_passes<Key, false>)(queue, rows, key_sort);
    });
}

} // namespace rowsort
