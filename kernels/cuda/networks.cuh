/* Sorting networks: within one thread's registers, and across the lanes of a warp. */
#pragma once

#include <utility>

#include "items.cuh"
#include "tuning.cuh"

namespace rowsort {

/* Orders two wires, or three. */
struct Comparator {
    static constexpr int NO_WIRE = -1;
    int low = 0, high = 0, middle = NO_WIRE;
};

struct Network {
    static constexpr int MAX_COMPARATORS = 600;
    int size = 0;
    Comparator comparators[MAX_COMPARATORS] = {};

    constexpr void add(Comparator comparator) {
        comparators[size++] = comparator;
    }

    /* Batcher's odd-even merge of each two neighbouring runs. */
    constexpr void merge_runs(int first, int count, int stride, int run) {
        for (int gap = run; gap > 0; gap /= 2)
            for (int start = gap % run; start + gap < count; start += 2 * gap)
                for (int i = start; i < start + gap && i + gap < count; i++)
                    if (i / (2 * run) == (i + gap) / (2 * run))
                        add({first + i * stride, first + (i + gap) * stride});
    }

    constexpr void sort(int first, int count, int stride = 1) {
        if (count == 3)
            return add({first, first + 2 * stride, first + stride});
        for (int run = 1; run < count; run *= 2)
            merge_runs(first, count, stride, run);
    }

    /* Sorts any rotation of a sequence that rises and then falls. Laid out in two or three lines, sorting
     * its columns leaves such a sequence in each line, and the lines in order. */
    constexpr void merge_bitonic(int count) {
        for (int part = count; part > 1;) {
            const int lines = part % 2 == 0 ? 2 : part % 3 == 0 ? 3 : part;
            part /= lines;
            for (int i = 0; i < count; i++)
                if (i / part % lines == 0)
                    sort(i, lines, part);
        }
    }
};

enum class Input { ANY, BITONIC, RUNS };

constexpr Network make_network(Input input, int run, int count) {
    Network network;
    if (input == Input::ANY)
        network.sort(0, count);
    else if (input == Input::BITONIC)
        network.merge_bitonic(count);
    else
        network.merge_runs(0, count, 1, run);
    return network;
}

template <Input INPUT, int RUN, int COUNT>
constexpr Network NETWORK = make_network(INPUT, RUN, COUNT);

template <Input INPUT, int RUN, int NUMBER, class T, int COUNT>
DEVICE_INLINE void apply_comparator(T (&items)[COUNT]) {
    constexpr Comparator WIRES = NETWORK<INPUT, RUN, COUNT>.comparators[NUMBER];
    if constexpr (WIRES.middle == Comparator::NO_WIRE)
        order_pair<NUMBER>(items[WIRES.low], items[WIRES.high]);
    else
        order_three(items[WIRES.low], items[WIRES.middle], items[WIRES.high]);
}

template <Input INPUT, int RUN, class T, int COUNT, int... NUMBER>
DEVICE_INLINE void apply_network(T (&items)[COUNT], std::integer_sequence<int, NUMBER...>) {
    (apply_comparator<INPUT, RUN, NUMBER>(items), ...);
}

/* Sorted RUNS, of RUN items each, are only merged in pairs. */
template <Input INPUT, int RUN = 0, class T, int COUNT>
DEVICE_INLINE void sort_registers(T (&items)[COUNT]) {
    apply_network<INPUT, RUN>(items, std::make_integer_sequence<int, NETWORK<INPUT, RUN, COUNT>.size>());
}

DEVICE_INLINE int lane_id() {
    return int(threadIdx.x % WARP);
}

/* The shuffle tells the compiler that a branch on the result never splits a warp. */
DEVICE_INLINE int warp_id() {
    return __shfl_sync(WHOLE_WARP, int(threadIdx.x / WARP), 0);
}

/* Sorts the items of each group of LANES lanes, and returns the lane's place in the warp: its items come
 * after those of the group's lanes with lower places. The whole warp must call it.
 *
 * Each round is a bitonic merge of two runs of lanes. In a stage, two lanes trade the back halves of their
 * items, so that each holds both ends of half of the comparators. One then keeps the smaller results in
 * front, and the other the larger. That takes half the shuffles of showing each other every item, but it
 * moves the lanes' places about: the masks that flip one bit of a place become 1, 3, 6, 12 and 24. */
template <int LANES, class T, int COUNT>
DEVICE_INLINE int sort_lanes(T (&items)[COUNT]) {
    static_assert(COUNT % 2 == 0);
    sort_registers<Input::ANY>(items);
    int place = 0;
    constexpr int UNROLL = UNROLLS_LANES<LANES, COUNT, T::WORDS> ? WARP : 1;
#pragma unroll UNROLL
    for (int run = 1; run < LANES; run *= 2) {
        place = lane_id() & run ? 2 * (run - 1 - place) + 1 : 2 * place;
        int mask = run | run / 2;
#pragma unroll UNROLL
        for (int place_bit = run, lane_bit = 1; place_bit > 0; place_bit /= 2, lane_bit *= 2) {
            const bool keep_larger = place & place_bit;
#pragma unroll
            for (int i = 0; i < COUNT / 2; i++) {
                T &front = items[i], &back = items[COUNT - 1 - i];
                back = shuffle_xor(back, mask);
                order_pair(front, back, keep_larger);
            }
            mask = lane_bit | lane_bit / 2;
        }
#pragma unroll
        for (int i = COUNT / 2; i < COUNT; i++)
            items[i] = shuffle_xor(items[i], mask);
        sort_registers<Input::BITONIC>(items);
    }
    /* Otherwise the compiler keeps the halves of each double apart for their later uses, and moves them
     * together for every comparison above. */
    if constexpr (T::IS_DOUBLE)
        for (T &item : items)
            item.parts[0] += 0.0;
    return lane_id() / LANES * LANES + place;
}

} // namespace rowsort
