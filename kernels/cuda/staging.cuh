/* A sort leaves neighbouring items in one thread, and memory wants them in neighbouring lanes. They are
 * transposed in shared memory, where one spare slot per period keeps the lanes on different banks. */
#pragma once

#include <numeric>

#include "networks.cuh"
#include "work.cuh"

namespace rowsort {

template <class T>
DEVICE_INLINE T *shared_items() {
    extern __shared__ uint4 shared_memory[];
    return reinterpret_cast<T *>(shared_memory);
}

/* A search that keeps such addresses, and not indices or pointers, has none to compute for its loads. */
DEVICE_INLINE unsigned shared_address(const void *pointer) {
    return unsigned(__cvta_generic_to_shared(pointer));
}

template <class T>
DEVICE_INLINE const T *at_shared_address(unsigned address) {
    return static_cast<const T *>(__cvta_shared_to_generic(address));
}

template <int PERIOD>
HOST_DEVICE_INLINE constexpr unsigned padded(unsigned slot) {
    return slot + slot / PERIOD;
}

/* The shortest period that holds whole threads and whole turns through the banks. */
template <class T, int COUNT>
constexpr int BANK_PERIOD = std::lcm(COUNT, T::WORDS == 2 ? WARP / 2 : WARP);

/* Puts a thread's items after those of `place` other threads. */
template <int PERIOD, class T, int COUNT>
DEVICE_INLINE void stage(T *slots, const T (&items)[COUNT], int place) {
    static_assert(PERIOD % COUNT == 0);
    T *mine = slots + padded<PERIOD>(place * COUNT);
#pragma unroll
    for (int i = 0; i < COUNT; i++)
        mine[i] = items[i];
}

/* Stages and reads back 32 codes a lane in a quarter of the instructions: item i becomes that of the lane
 * with place i. The cells take the room of padded slots, and start at a multiple of 16 bytes. */
DEVICE_INLINE void transpose(Code32 (&items)[WARP], uint4 *cells, int place) {
    const int lane = lane_id();
    const unsigned address = shared_address(cells + lane % 8 * (WARP + 1) + lane / 8);
#pragma unroll
    for (int i = 0; i < WARP; i += 4)
        cells[i / 4 * (WARP + 1) + place] = {items[i].parts[0], items[i + 1].parts[0], items[i + 2].parts[0],
                                             items[i + 3].parts[0]};
    __syncwarp();
#pragma unroll
    for (int i = 0; i < WARP; i += 4)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(items[i].parts[0]), "=r"(items[i + 1].parts[0]), "=r"(items[i + 2].parts[0]),
                       "=r"(items[i + 3].parts[0])
                     : "r"(address + i * 16)
                     : "memory");
    __syncwarp();
}

/* A warp's items, each in the lane that will store it. Its slots are rows of CAPACITY slots each, and
 * span_of(row) says where one belongs. */
template <int PERIOD, int CAPACITY, class T, int COUNT, class SpanOf>
struct Striped {
    T items[COUNT];
    SpanOf span_of;

    DEVICE_INLINE Striped(const T (&sorted)[COUNT], int place, void *warp_slots, SpanOf span_of)
        : span_of(span_of) {
        if constexpr (T::WORDS == 1 && COUNT == WARP) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                items[i] = sorted[i];
            transpose(items, static_cast<uint4 *>(warp_slots), place);
        } else {
            T *slots = static_cast<T *>(warp_slots);
            const unsigned lane = lane_id();
            stage<PERIOD>(slots, sorted, place);
            __syncwarp();
#pragma unroll
            for (unsigned i = 0; i < COUNT; i++)
                items[i] = slots[i * WARP + lane + divide<PERIOD>(i * WARP, lane)];
        }
    }

    /* Stores part(item) for each slot that holds an element. */
    template <class Value, class Part>
    DEVICE_INLINE void store(Value *output, Part part) const {
        const int lane = lane_id();
        if (CAPACITY == WARP * COUNT && span_of(0).length == CAPACITY) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                (output + span_of(0).begin + lane)[i * WARP] = Value(part(items[i]));
            return;
        }
        Value *target = nullptr;
        int length_from_lane = 0;
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const int row = divide<CAPACITY>(i * WARP, lane),
                      column_of_first_lane = i * WARP - row * CAPACITY;
            if (CAPACITY % WARP != 0 || column_of_first_lane == 0) {
                const Span span = span_of(row);
                target = output + span.begin + lane;
                length_from_lane = int(span.length) - lane;
            }
            if (column_of_first_lane < length_from_lane)
                target[column_of_first_lane] = Value(part(items[i]));
        }
    }

  private:
    /* (first + lane) / DIVISOR for a multiple of WARP, in a form whose constant part the compiler sees. */
    template <unsigned DIVISOR>
    static DEVICE_INLINE unsigned divide(unsigned first, unsigned lane) {
        return DIVISOR % WARP == 0   ? first / DIVISOR
               : WARP % DIVISOR == 0 ? first / DIVISOR + lane / DIVISOR
                                     : (first + lane) / DIVISOR;
    }
};

/* Stores a warp's sorted items as keys and indices. */
template <int PERIOD, int CAPACITY, class Codec, class T, int COUNT, class SpanOf>
DEVICE_INLINE void store_sorted(const Codec &codec, void *slots, T (&items)[COUNT], int place,
                                SpanOf span_of) {
    using Decoded = typename Codec::RunItem;
    static_assert(sizeof(Decoded) == sizeof(T));
    Decoded decoded[COUNT];
    codec.decode(decoded, items);
    const Striped<PERIOD, CAPACITY, Decoded, COUNT, SpanOf> striped(decoded, place, slots, span_of);

    if (!Codec::INDEXED || codec.sort.output != nullptr)
        striped.store(static_cast<typename Codec::Key *>(codec.sort.output),
                      [](Decoded item) { return item.code(); });
    if constexpr (Codec::INDEXED)
        with_word(codec.sort.indices.width, [&](auto word) {
            striped.store(static_cast<decltype(word) *>(codec.sort.indices.data),
                          [](Decoded item) { return item.index(); });
        });
    __syncwarp();
}

} // namespace rowsort
