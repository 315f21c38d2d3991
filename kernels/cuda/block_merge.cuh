/* Merges sorted runs in a block's shared memory.
 *
 * The slots form lines of COUNT, one line per thread and a spare slot after each. Two runs that merge
 * fill whole lines, the first ascending and the second stored backwards. The COUNT items that a thread is
 * due then lie in COUNT different columns, and in column order they are a rotated bitonic sequence. So all
 * lanes read one column at a time, on different banks, and a network finishes the merge in registers. */
#pragma once

#include "staging.cuh"

namespace rowsort {

/* Two runs: their lines, and the first slot that is not the first run's. */
struct RunPair {
    int first_line, end_line;
    unsigned middle;
};

/* Puts a thread's items into the run that fills first_line..end_line. */
template <class T, int COUNT>
DEVICE_INLINE void stage_run(T *slots, const T (&items)[COUNT], int first_line, int end_line,
                             bool backwards) {
    if (backwards) {
        T *mirrored = slots + (first_line + end_line - 1 - int(threadIdx.x)) * (COUNT + 1);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            mirrored[COUNT - 1 - i] = items[i];
    } else {
        stage<COUNT>(slots, items, threadIdx.x);
    }
}

/* The slot of the first run at which this thread's share of the merged order starts. */
template <int COUNT, class T>
DEVICE_INLINE unsigned find_split(const T *slots, RunPair pair) {
    const int lines_left = pair.end_line - int(threadIdx.x);
    const T *rivals = slots + lines_left * (COUNT + 1);
    unsigned low = max(pair.first_line * COUNT, int(pair.middle) - lines_left * COUNT);
    unsigned high = min(pair.middle, threadIdx.x * COUNT);
    while (low < high) {
        const unsigned probe = (low + high) / 2;
        if (precedes(rivals[padded<COUNT>(probe)], slots[padded<COUNT>(probe)]))
            high = probe;
        else
            low = probe + 1;
    }
    return low;
}

/* Gives each active thread its line of the merged pair. The whole block must call it, after staging the
 * runs, and may write to the slots again at once. `splits` has an entry per thread. */
template <class T, int COUNT>
DEVICE_INLINE void merge_pair(T (&items)[COUNT], const T *slots, unsigned *splits, RunPair pair,
                              bool active) {
    static_assert(COUNT <= 32);
    __syncthreads();
    unsigned split = 0;
    if (active)
        splits[threadIdx.x] = split = find_split<COUNT>(slots, pair);
    __syncthreads();
    if (active) {
        const int lines_after = pair.end_line - 1 - int(threadIdx.x);
        const unsigned next_split = lines_after > 0 ? splits[threadIdx.x + 1] : pair.middle;
        /* The clamp matters only when bad offsets have let rows overwrite each other. */
        const int from_first = min(max(int(next_split - split), 0), COUNT);

        /* A bit per column: is its item on the line after the split's, and is it the first run's? */
        const unsigned on_next_line = (1u << split % COUNT) - 1;
        const uint64_t unwrapped = ((uint64_t(1) << from_first) - 1) << split % COUNT;
        const unsigned in_first_run = unsigned(unwrapped | unwrapped >> COUNT);

        const T *line = slots + split / COUNT * (COUNT + 1);
#pragma unroll
        for (int column = 0; column < COUNT; column++) {
            const T *source = on_next_line >> column & 1 ? line + (COUNT + 1) : line;
            if (!(in_first_run >> column & 1))
                source += lines_after * (COUNT + 1);
            items[column] = source[column];
        }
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

    DEVICE_INLINE WarpShare(T *block_slots, Span block_span) {
        const unsigned first_line = warp_id() * WARP;
        slots = block_slots + first_line * (COUNT + 1);
        span = block_span.part(first_line * COUNT, WARP * COUNT);
    }
    template <class Codec>
    DEVICE_INLINE void store_output(const Codec &codec, T (&items)[COUNT]) const {
        store_sorted<COUNT, WARP * COUNT>(codec, slots, items, [&](int) { return span; });
    }
    template <class RunItem>
    DEVICE_INLINE void store_run(RunItem *run, const RunItem (&items)[COUNT]) const {
        const auto span_of = [&](int) { return span; };
        Striped<COUNT, WARP * COUNT, RunItem, COUNT, decltype(span_of)>(items, slots, span_of)
            .store(run, [](RunItem item) { return item; });
    }
};

template <class T>
constexpr size_t merge_shared_bytes(int threads, int count) {
    return sizeof(T) * threads * (count + 1);
}

} // namespace rowsort
