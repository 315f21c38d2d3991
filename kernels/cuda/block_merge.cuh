/* Merges sorted runs in a block's shared memory.
 *
 * The slots form lines of COUNT, one line per thread and a spare slot after each. Two runs that merge
 * fill whole lines, the first ascending and the second stored backwards. The COUNT items that a thread is
 * due then lie in COUNT different columns, and in column order they are a rotated bitonic sequence. So all
 * lanes read one column at a time, on different banks, and a network finishes the merge in registers. */
#pragma once

#include "staging.cuh"

namespace rowsort {

/* The lines of two runs. */
struct RunPair {
    int first, middle, end;
    /* Slots by which both runs are moved on, and by which the second is moved further. Lanes that read the
     * second run avoid the banks of those that read the first if end + skew is a multiple of WARP. */
    int shift = 0, skew = 0;
};

/* Stores a thread's items as this line of the pair. */
template <class T, int COUNT>
DEVICE_INLINE void stage_line(T *slots, const T (&items)[COUNT], int line, RunPair pair) {
    if (line < pair.middle) {
        stage<COUNT>(slots + pair.shift, items, line);
    } else {
        T *mirrored = slots + pair.shift + pair.skew + (pair.middle + pair.end - 1 - line) * (COUNT + 1);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            mirrored[COUNT - 1 - i] = items[i];
    }
}

/* Where in the first run this thread's share of the merged order starts, as line * COUNT + column. An item
 * of the first run comes before that share unless its rival, a fixed distance on, is smaller. */
template <int COUNT, class T>
DEVICE_INLINE unsigned find_split(const T *slots, RunPair pair) {
    constexpr unsigned SIZE = sizeof(T), LINE = (COUNT + 1) * SIZE;
    const int lines_left = pair.end - int(threadIdx.x), line = max(pair.first, pair.middle - lines_left);
    const int lines = min(pair.middle, int(threadIdx.x)) - line;
    const unsigned to_rival = lines_left * LINE + pair.skew * SIZE;
    const auto is_before = [&](unsigned address, int slot) {
        return !precedes(at_shared_address<T>(address + to_rival)[slot], at_shared_address<T>(address)[slot]);
    };
    unsigned address = shared_address(slots) + line * LINE;
    if (lines > 0) {
        /* The first step leaves a power of two of lines to choose from. */
        const unsigned end = address + lines * LINE;
        unsigned span = LINE << (31 - __clz(lines)), probe = end + LINE - span;
#pragma unroll 1
        do {
            address = is_before(probe, -2) ? probe : address;
            span /= 2;
            probe = address + span;
        } while (span >= LINE);
        if (address < end) {
#pragma unroll
            for (int level = 0; (COUNT - 1) >> level > 0; level++) {
                const int step = (((COUNT - 1) >> level) + 1) / 2;
                if (is_before(address, step - 1))
                    address += step * SIZE;
                forget(address);
            }
        }
    }
    const unsigned slot = (address - shared_address(slots)) / SIZE;
    return slot - slot / (COUNT + 1);
}

/* Reads `from_first` items of the first run from the split on, and the rest `run_distance` slots further. */
template <class T, int COUNT>
DEVICE_INLINE void read_columns(T (&items)[COUNT], const T *slots, unsigned split, int from_first,
                                int run_distance) {
    /* A bit per column: is its item on the line after the split's, and is it the second run's? */
    using Bits = std::conditional_t<(COUNT > 32), uint64_t, uint32_t>;
    const unsigned end = split % COUNT + from_first;
    const Bits on_next_line = (Bits(1) << split % COUNT) - 1;
    const Bits in_second_run =
        on_next_line ^ (end < COUNT ? ~Bits(0) << end : (Bits(1) << (end - COUNT)) - 1);

    /* Each bit adds a distance to the address. That is a dot product, which takes one instruction once the
     * bits are bytes; they become the size of a word, since the distances count words. */
    constexpr unsigned LINE_WORDS = (COUNT + 1) * T::WORDS;
    const unsigned distances = LINE_WORDS | run_distance * T::WORDS << 16;
    const unsigned line_address = split / COUNT * LINE_WORDS * 4;
#pragma unroll
    for (int column = 0; column < COUNT; column++) {
        const unsigned bits = __byte_perm(on_next_line >> (column & 32), in_second_run >> (column & 32),
                                          column % 32 < 16 ? 0x5140 : 0x7362);
        const unsigned bytes = __funnelshift_r(bits, bits, column % 8 + 30) & 0x04040404;
        const unsigned address = column % 16 < 8 ? __dp2a_lo(distances, bytes, line_address)
                                                 : __dp2a_hi(distances, bytes, line_address);
        items[column] = reinterpret_cast<const T *>(reinterpret_cast<const char *>(slots) + address)[column];
    }
}

/* Gives each active thread the line of the merged pair that has its number. The whole block must call it,
 * after staging the runs, and may write to the slots again at once. */
template <int MAX_THREADS, class T, int COUNT>
DEVICE_INLINE void merge_pair(T (&items)[COUNT], const T *slots, RunPair pair, bool active) {
    static_assert(COUNT < 64 && MAX_THREADS * (COUNT + 1) * T::WORDS < 1 << 16);
    __shared__ unsigned splits[MAX_THREADS];
    slots += pair.shift;
    __syncthreads();
    unsigned split = 0;
    if (active)
        splits[threadIdx.x] = split = find_split<COUNT>(slots, pair);
    __syncthreads();
    if (active) {
        const int lines_after = pair.end - 1 - int(threadIdx.x);
        const unsigned next_split = lines_after > 0 ? splits[threadIdx.x + 1] : pair.middle * COUNT;
        /* The clamp matters only when bad offsets have let rows overwrite each other. */
        read_columns(items, slots, split, min(max(int(next_split - split), 0), COUNT),
                     lines_after * (COUNT + 1) + pair.skew);
    }
    __syncthreads();
    if (active)
        sort_registers<Input::BITONIC>(items);
}

/* A warp's part of what its block has sorted: where it is staged, and where it belongs. */
template <class T, int COUNT>
struct WarpShare {
    T *slots;
    Span span;
    int place;

    DEVICE_INLINE WarpShare(T *block_slots, Span block_span, int line) : place(line % WARP) {
        const unsigned first_line = warp_id() * WARP;
        slots = block_slots + first_line * (COUNT + 1);
        span = block_span.part(first_line * COUNT, WARP * COUNT);
    }
    template <class Codec>
    DEVICE_INLINE void store_output(const Codec &codec, T (&items)[COUNT]) const {
        store_sorted<BANK_PERIOD<T, COUNT>, WARP * COUNT>(codec, slots, items, place,
                                                          [&](int) { return span; });
    }
    template <class RunItem>
    DEVICE_INLINE void store_run(RunItem *run, const RunItem (&items)[COUNT]) const {
        const auto span_of = [&](int) { return span; };
        Striped<BANK_PERIOD<T, COUNT>, WARP * COUNT, RunItem, COUNT, decltype(span_of)>(items, place, slots,
                                                                                        span_of)
            .store(run, [](RunItem item) { return item; });
    }
};

/* Room for up to eight skewed pairs. */
constexpr int MAX_SKEWS = 8 * WARP;

template <class T>
constexpr size_t merge_shared_bytes(int threads, int count) {
    return sizeof(T) * (threads * (count + 1) + MAX_SKEWS);
}

} // namespace rowsort
