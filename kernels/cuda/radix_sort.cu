/* One stable pass for each byte of the codes, the lowest first. A row is cut into parts, one for each block.
 * A pass counts the digits of every part, sums those counts along the row, and then moves the keys. */
#include "radix_sort.cuh"

#include "coder.cuh"
#include "collectives.cuh"
#include "staging.cuh"

namespace rowsort {
namespace {

constexpr int DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS;

template <class Key>
struct RadixPass {
    Rows rows;
    uint32_t parts_per_row, part_length;
    Coder<Key> coder;
    int shift;
    const Key *keys;
    Key *moved_keys;         /* may be null */
    const uint32_t *indices; /* null in the first pass, where each key's index is its place */
    Indices moved_indices;
    /* By row, digit and part: the keys with that digit, and once summed, those in the row's earlier parts. */
    uint32_t *counts;
    uint32_t *totals; /* by row and digit */

    template <bool INDEXED>
    DEVICE_INLINE uint32_t digit(Key key) const {
        return uint32_t(INDEXED ? coder(key) : coder.exact(key)) >> shift & (DIGITS - 1);
    }
    DEVICE_INLINE uint32_t &count(size_t row, uint32_t digit, uint32_t part) const {
        return counts[(row * DIGITS + digit) * parts_per_row + part];
    }
};

/* Loads every STRIDE-th value, of which there may be fewer than COUNT. */
template <int STRIDE, class Value, class Word, int COUNT>
DEVICE_INLINE void load_strided(Word (&values)[COUNT], const Value *source, int length, bool is_full,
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

/* Here and below, a row's last tile is padded with the last digit, which moves no key. */
template <class Key, bool INDEXED>
__global__ void __launch_bounds__(DIGITS) count_digits(const __grid_constant__ RadixPass<Key> pass) {
    constexpr int COUNT = sizeof(Key) == 4 ? 16 : 32, STEP = DIGITS * COUNT;
    __shared__ uint32_t counts[DIGITS];
    for (size_t index = blockIdx.x; index < pass.rows.count * pass.parts_per_row; index += gridDim.x) {
        const size_t row = index / pass.parts_per_row;
        const uint32_t part = uint32_t(index % pass.parts_per_row);
        const Span span = pass.rows.at(row).part(size_t(part) * pass.part_length, pass.part_length);
        counts[threadIdx.x] = 0;
        __syncthreads();
        for (size_t done = 0; done < span.length; done += STEP) {
            const int length = int(span.part(done, STEP).length);
            Key keys[COUNT];
            load_strided<DIGITS>(keys, pass.keys + span.begin + done + threadIdx.x, length - int(threadIdx.x),
                                 length == STEP, pass.coder.padding);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                atomicAdd(&counts[pass.template digit<INDEXED>(keys[i])], 1u);
        }
        __syncthreads();
        const uint32_t padding = threadIdx.x == DIGITS - 1 ? uint32_t(0 - span.length) % STEP : 0;
        pass.count(row, threadIdx.x, part) = counts[threadIdx.x] - padding;
    }
}

/* LANES lanes sum the counts of one digit of one row. */
template <int LANES>
__global__ void __launch_bounds__(DIGITS)
    sum_counts(uint32_t *counts, uint32_t *totals, size_t total_count, uint32_t parts) {
    constexpr int COUNT = 8;
    for (size_t index = grid_thread() / LANES; index < total_count; index += grid_threads() / LANES) {
        uint32_t *const line = counts + index * parts;
        uint32_t total = 0;
        for (uint32_t done = 0; done < parts; done += LANES * COUNT) {
            const uint32_t first = done + lane_id() % LANES * COUNT;
            uint32_t values[COUNT], sum = 0;
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                sum += values[i] = first + i < parts ? line[first + i] : 0;
            uint32_t before = total + sum_before<LANES>(sum);
#pragma unroll
            for (int i = 0; i < COUNT; before += values[i++])
                if (first + i < parts)
                    line[first + i] = before;
            total += reduce_lanes<Reduction::SUM, LANES>(sum);
        }
        if (lane_id() % LANES == 0)
            totals[index] = total;
    }
}

/* The lanes whose digit is the same as this one's. */
DEVICE_INLINE uint32_t lanes_like(uint32_t digit) {
    uint32_t lanes = WHOLE_WARP;
#pragma unroll
    for (int bit = 0; bit < DIGIT_BITS; bit++) {
        uint32_t agreeing;
        asm volatile("{ .reg .pred set; .reg .u32 bit; and.b32 bit, %1, %2; setp.ne.u32 set, bit, 0;"
                     "vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
                     : "=r"(agreeing)
                     : "r"(digit), "r"(1u << bit));
        lanes &= agreeing;
    }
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

constexpr int THREADS = 512, COUNT = 16, TILE = THREADS * COUNT, WARPS = THREADS / WARP;

constexpr size_t move_shared_bytes(size_t width, bool indexed) {
    return sizeof(uint32_t) * WARPS * DIGITS + TILE * (width + (indexed ? sizeof(uint32_t) : 0));
}

/* A block orders each tile of its part by digit in shared memory, so that it stores runs of neighbours. */
template <class Key, bool INDEXED>
__global__ void __launch_bounds__(THREADS, 2) move_keys(const __grid_constant__ RadixPass<Key> pass) {
    __shared__ uint32_t distances[DIGITS]; /* from a slot of the tile to its place in the row */
    uint32_t *const counts = shared_items<uint32_t>(), *const own_counts =
                                                           counts + threadIdx.x / WARP * DIGITS;
    uint32_t *const staged_indices = counts + WARPS * DIGITS;
    Key *const staged_keys = reinterpret_cast<Key *>(staged_indices + (INDEXED ? TILE : 0));
    const bool has_digit = threadIdx.x < DIGITS;
    const int first = threadIdx.x / WARP * WARP * COUNT + lane_id();
    const uint32_t earlier_lanes = (1u << lane_id()) - 1;

    for (size_t index = blockIdx.x; index < pass.rows.count * pass.parts_per_row; index += gridDim.x) {
        const size_t row = index / pass.parts_per_row, begin = row * pass.rows.length;
        const uint32_t part = uint32_t(index % pass.parts_per_row);
        const uint32_t end = uint32_t(smaller(size_t(part + 1) * pass.part_length, pass.rows.length));
        uint32_t next_place = has_digit ? pass.count(row, threadIdx.x, part) : 0;
        next_place += sum_of_earlier_digits(has_digit ? pass.totals[row * DIGITS + threadIdx.x] : 0);

        for (uint32_t start = part * pass.part_length; start < end; start += TILE) {
            const int length = int(min(end - start, uint32_t(TILE)));
            uint32_t keys[COUNT], slots[COUNT];
            load_strided<WARP>(keys, pass.keys + begin + start + first, length - first, length == TILE,
                               pass.coder.padding);
            for (int digit = lane_id(); digit < DIGITS; digit += WARP)
                own_counts[digit] = 0;
            __syncwarp();
            /* Each key's digit, and above it, the number of the warp's earlier keys that have that digit. */
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                const uint32_t digit = pass.template digit<INDEXED>(Key(keys[i]));
                const uint32_t alike = lanes_like(digit);
                const uint32_t rank = own_counts[digit] + __popc(alike & earlier_lanes);
                __syncwarp();
                if (alike >> lane_id() == 1)
                    own_counts[digit] = rank + 1;
                __syncwarp();
                slots[i] = rank << DIGIT_BITS | digit;
            }
            __syncthreads();

            uint32_t total = 0;
            if (has_digit) {
#pragma unroll
                for (int warp = 0; warp < WARPS; warp++)
                    total += counts[warp * DIGITS + threadIdx.x];
            }
            uint32_t slot = sum_of_earlier_digits(total);
            if (has_digit) {
                distances[threadIdx.x] = next_place - slot;
                next_place += total;
#pragma unroll
                for (int warp = 0; warp < WARPS; warp++) {
                    const uint32_t count = counts[warp * DIGITS + threadIdx.x];
                    counts[warp * DIGITS + threadIdx.x] = slot;
                    slot += count;
                }
            }
            __syncthreads();

#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                slots[i] = own_counts[slots[i] % DIGITS] + slots[i] / DIGITS;
                staged_keys[slots[i]] = Key(keys[i]);
            }
            if (INDEXED && pass.indices != nullptr)
                load_strided<WARP>(keys, pass.indices + begin + start + first, length - first, length == TILE,
                                   0u);
            if (INDEXED) {
#pragma unroll
                for (int i = 0; i < COUNT; i++)
                    staged_indices[slots[i]] = pass.indices != nullptr ? keys[i] : start + first + i * WARP;
            }
            __syncthreads();

            const int own_length = length - int(threadIdx.x);
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                const Key key = staged_keys[i * THREADS + threadIdx.x];
                slots[i] = distances[pass.template digit<INDEXED>(key)] + i * THREADS + threadIdx.x;
                if (i * THREADS < own_length && (!INDEXED || pass.moved_keys != nullptr))
                    (pass.moved_keys + begin)[slots[i]] = key;
            }
            if (INDEXED)
                with_word(pass.moved_indices.width, [&](auto word) {
                    auto *const target = static_cast<decltype(word) *>(pass.moved_indices.data) + begin;
#pragma unroll
                    for (int i = 0; i < COUNT; i++)
                        if (i * THREADS < own_length)
                            target[slots[i]] = decltype(word)(staged_indices[i * THREADS + threadIdx.x]);
                });
        }
    }
}

template <class Key, bool INDEXED>
void sort_in_passes(Queue &queue, const Rows &rows, const KeySort &sort) {
    constexpr int PASSES = sizeof(Key);
    const size_t taken = queue.taken;
    const size_t wanted_parts = divide_up(128 * queue.multiprocessors(), rows.count);
    const size_t part_length = divide_up(rows.length, wanted_parts * TILE) * TILE;
    const uint32_t parts = uint32_t(divide_up(rows.length, part_length));
    const size_t total_count = rows.count * DIGITS;
    RadixPass<Key> pass = {rows,
                           parts,
                           uint32_t(part_length),
                           Coder<Key>(sort.rule, !INDEXED),
                           0,
                           static_cast<const Key *>(sort.input),
                           nullptr,
                           nullptr,
                           {},
                           queue.take<uint32_t>(total_count * parts),
                           queue.take<uint32_t>(total_count)};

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

    for (int left = PASSES - 1; left >= 0; left--, pass.shift += DIGIT_BITS) {
        pass.moved_keys = left == 0 ? static_cast<Key *>(sort.output) : key_buffers[left % 2];
        pass.moved_indices = left == 0 ? sort.indices : Indices{index_buffers[left % 2], sizeof(uint32_t)};
        queue.launch(count_digits<Key, INDEXED>, rows.count * parts, DIGITS, 0, pass);
        queue.launch(parts > 16 ? sum_counts<WARP> : sum_counts<1>, rows.count * (parts > 16 ? WARP : 1),
                     DIGITS, 0, pass.counts, pass.totals, total_count, parts);
        queue.launch(move_keys<Key, INDEXED>, rows.count * parts, THREADS,
                     move_shared_bytes(sizeof(Key), INDEXED), pass);
        pass.keys = pass.moved_keys;
        pass.indices = index_buffers[left % 2];
    }
    queue.taken = taken;
}

} // namespace

bool suits_radix_sort(const Queue &queue, const Rows &rows, size_t width, const KeySort &key_sort) {
    const bool indexed = key_sort.indices.data != nullptr;
    const size_t least_length = width == 4 ? SIZE_MAX : indexed || width == 1 ? 16385 : 262144;
    return width <= 4 && rows.length >= least_length && rows.length <= MAX_INDEXED_LENGTH &&
           move_shared_bytes(width, indexed) <= queue.dynamic_shared_limit();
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
