/* A warp whose lanes have 32 items each holds a square, with a line in each lane. Transposed, it has a column
 * in each lane, so comparators between lines need no shuffles. */
#pragma once

#include "networks.cuh"

namespace rowsort {

template <class T, int COUNT>
constexpr bool IS_SQUARE = COUNT == WARP &&T::WORDS <= 2;

/* A search that keeps such addresses, and not indices or pointers, has none to compute for its loads. */
DEVICE_INLINE unsigned shared_address(const void *pointer) {
    return unsigned(__cvta_generic_to_shared(pointer));
}

/* Neighbours in a line, which one instruction stores. */
template <class T>
struct alignas(16) Chunk {
    static constexpr int SIZE = 16 / sizeof(T);
    T items[SIZE];
};

/* Takes this line from each lane, and gives it the column that has its own number. Lines whose numbers have
 * the bit MIRRORED are read backwards. It uses 33 slots for each lane, from a multiple of 16 bytes on. The
 * whole warp must call it. */
template <int MIRRORED = 0, class T>
DEVICE_INLINE void transpose(T (&items)[WARP], void *slots, int line) {
    constexpr int SIZE = Chunk<T>::SIZE, STRIDE = WARP + 1;
    Chunk<T> *const chunks = static_cast<Chunk<T> *>(slots);
    const unsigned lane = lane_id();
#pragma unroll
    for (int c = 0; c < WARP / SIZE; c++) {
        Chunk<T> chunk;
#pragma unroll
        for (int i = 0; i < SIZE; i++)
            chunk.items[i] = items[c * SIZE + i];
        chunks[c * STRIDE + line] = chunk;
    }
    __syncwarp();
    if constexpr (T::WORDS == 1 && MIRRORED == 0) {
        /* Each lane names a chunk of one of four lines, and gets its own word of each line. */
        const unsigned address = shared_address(chunks + lane % 8 * STRIDE + lane / 8);
#pragma unroll
        for (int i = 0; i < WARP; i += 4)
            asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                         : "=r"(items[i].parts[0]), "=r"(items[i + 1].parts[0]), "=r"(items[i + 2].parts[0]),
                           "=r"(items[i + 3].parts[0])
                         : "r"(address + i * 16)
                         : "memory");
    } else {
#pragma unroll
        for (int i = 0; i < WARP; i++) {
            const unsigned column = i & MIRRORED ? WARP - 1 - lane : lane;
            items[i] = chunks[column / SIZE * STRIDE + i].items[column % SIZE];
        }
    }
    __syncwarp();
}

/* Does what sort_lanes does, but merges a square's longer runs by columns. A run and the mirrored next one
 * are a bitonic sequence, so sorting their columns leaves the lines in order, and each of them bitonic. */
template <int LANES, class T, int COUNT>
DEVICE_INLINE int sort_lanes(T (&items)[COUNT], T *slots) {
    if constexpr (IS_SQUARE<T, COUNT> && LANES > SHUFFLED_LANES) {
        constexpr int RUN = LANES / 2;
        transpose<RUN>(items, slots, sort_lanes<RUN>(items, slots));
        sort_registers<Input::RUNS, RUN>(items);
        transpose(items, slots, lane_id());
        sort_registers<Input::BITONIC>(items);
        if (LANES == WARP)
            keep_doubles_whole(items);
        return lane_id();
    } else {
        return sort_lanes<LANES>(items);
    }
}

} // namespace rowsort
