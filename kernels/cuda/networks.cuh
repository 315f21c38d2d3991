/* Sorting networks: within one thread's registers, and across the lanes of a warp. */
#pragma once

#include <utility>

#include "items.cuh"

namespace rowsort {

struct Network {
    static constexpr int MAX_COMPARATORS = 600;
    int size = 0;
    int low[MAX_COMPARATORS] = {};
    int high[MAX_COMPARATORS] = {};

    constexpr void compare(int a, int b) {
        low[size] = a;
        high[size++] = b;
    }

    /* Batcher's odd-even merge sort, for any count. */
    constexpr void sort(int first, int count) {
        for (int run = 1; run < count; run *= 2)
            for (int gap = run; gap > 0; gap /= 2)
                for (int start = gap % run; start + gap < count; start += 2 * gap)
                    for (int i = start; i < start + gap && i + gap < count; i++)
                        if (i / (2 * run) == (i + gap) / (2 * run))
                            compare(first + i, first + i + gap);
    }

    /* Sorts any rotation of a sequence that rises and then falls. */
    constexpr void merge_bitonic(int count) {
        int part = count;
        for (; part % 2 == 0; part /= 2)
            for (int i = 0; i < count; i++)
                if (i % part < part / 2)
                    compare(i, i + part / 2);
        for (int first = 0; first < count; first += part)
            sort(first, part);
    }
};

enum class Input { ANY, BITONIC };

constexpr Network make_network(Input input, int count) {
    Network network;
    if (input == Input::ANY)
        network.sort(0, count);
    else
        network.merge_bitonic(count);
    return network;
}

template <Input INPUT, int COUNT>
constexpr Network NETWORK = make_network(INPUT, COUNT);

template <int TURN, int LOW, int HIGH, class T, int COUNT>
DEVICE_INLINE void apply_comparator(T (&items)[COUNT]) {
    order_pair<TURN>(items[LOW], items[HIGH]);
}

template <Input INPUT, class T, int COUNT, int... TURN>
DEVICE_INLINE void apply_network(T (&items)[COUNT], std::integer_sequence<int, TURN...>) {
    (apply_comparator<TURN % 6, NETWORK<INPUT, COUNT>.low[TURN], NETWORK<INPUT, COUNT>.high[TURN]>(items),
     ...);
}

template <Input INPUT, class T, int COUNT>
DEVICE_INLINE void sort_registers(T (&items)[COUNT]) {
    apply_network<INPUT>(items, std::make_integer_sequence<int, NETWORK<INPUT, COUNT>.size>());
}

DEVICE_INLINE int lane_id() {
    return int(threadIdx.x % WARP);
}

/* The shuffle tells the compiler that a branch on the result never splits a warp. */
DEVICE_INLINE int warp_id() {
    return __shfl_sync(WHOLE_WARP, int(threadIdx.x / WARP), 0);
}

/* Sorts the items of each group of LANES lanes: the first lane ends with the smallest. The whole warp must
 * call it. The loops stay rolled, so that the code fits the instruction cache. */
template <int LANES, class T, int COUNT>
DEVICE_INLINE void sort_lanes(T (&items)[COUNT]) {
    static_assert(COUNT % 2 == 0);
    sort_registers<Input::ANY>(items);
#pragma unroll 1
    for (int run = 1; run < LANES; run *= 2) {
        /* Comparing one sorted run with the mirror image of the next leaves two bitonic halves. */
        const bool in_second_run = lane_id() & run;
#pragma unroll
        for (int i = 0; i < COUNT / 2; i++) {
            T &front = items[i], &back = items[COUNT - 1 - i];
            const T their_back = shuffle_xor(back, 2 * run - 1);
            const T their_front = shuffle_xor(front, 2 * run - 1);
            keep_one(front, their_back, in_second_run);
            keep_one(back, their_front, in_second_run);
        }
#pragma unroll 1
        for (int mask = run / 2; mask > 0; mask /= 2) {
            const bool in_upper_half = lane_id() & mask;
#pragma unroll
            for (T &item : items)
                keep_one(item, shuffle_xor(item, mask), in_upper_half);
        }
        sort_registers<Input::BITONIC>(items);
    }
}

} // namespace rowsort
