/* What the networks sort: a key's code, with or without its index, as one unsigned number. An index makes
 * every item distinct, so that any sort of them is stable. */
#pragma once

#include <cstdint>
#include <type_traits>

#define DEVICE_INLINE __device__ __forceinline__
#define HOST_DEVICE_INLINE __host__ __device__ __forceinline__

namespace rowsort {

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffffu;

/* Other architectures run doubles at a sixteenth of the integer rate or less. */
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr bool FAST_DOUBLES = true;
#else
constexpr bool FAST_DOUBLES = false;
#endif

/* WORDS 32-bit words, least significant first, whose lowest INDEX bits are the index. */
template <int WORDS_, int INDEX>
struct alignas(WORDS_ == 2 ? 8 : 4) Item {
    static constexpr int WORDS = WORDS_;
    static constexpr int INDEX_BITS = INDEX;
    using Number = std::conditional_t<WORDS == 3, unsigned __int128, uint64_t>;

    /* An item that fits a subnormal double is kept as one, since one instruction compares those. */
    static constexpr bool IS_DOUBLE = FAST_DOUBLES && WORDS == 2 && INDEX == 20;
    static constexpr int PARTS = IS_DOUBLE ? 1 : WORDS;

    std::conditional_t<IS_DOUBLE, double, uint32_t> parts[PARTS];

    static DEVICE_INLINE Item from_number(Number number) {
        Item item;
        if constexpr (IS_DOUBLE) {
            item.parts[0] = __longlong_as_double(number);
        } else {
#pragma unroll
            for (int i = 0; i < WORDS; i++)
                item.parts[i] = uint32_t(number >> (32 * i));
        }
        return item;
    }
    static DEVICE_INLINE Item make(uint64_t code, uint32_t index) {
        return from_number(Number(code) << INDEX_BITS | (INDEX_BITS > 0 ? index : 0));
    }
    static DEVICE_INLINE Item largest() {
        return from_number(~Number(0) >> (IS_DOUBLE ? 12 : 0));
    }
    DEVICE_INLINE Number number() const {
        Number number = 0;
#pragma unroll
        for (int i = 0; i < PARTS; i++)
            number |= IS_DOUBLE ? __double_as_longlong(parts[i]) : Number(parts[i]) << (32 * i);
        return number;
    }
    DEVICE_INLINE uint64_t code() const {
        return uint64_t(number() >> INDEX_BITS);
    }
    DEVICE_INLINE uint32_t index() const {
        return uint32_t(number()) & uint32_t((uint64_t(1) << INDEX_BITS) - 1);
    }
};

using Code32 = Item<1, 0>;
using Code64 = Item<2, 0>;
using Pair52 = Item<2, 20>;
using Pair64 = Item<2, 32>;
using Pair96 = Item<3, 32>;

template <class T>
DEVICE_INLINE bool precedes(T a, T b) {
    if constexpr (T::IS_DOUBLE)
        return a.parts[0] < b.parts[0];
    else if constexpr (T::WORDS == 3) /* half the instructions of a 128-bit comparison */
        return (a.parts[2] < b.parts[2]) |
               ((a.parts[2] == b.parts[2]) & (uint64_t(a.number()) < uint64_t(b.number())));
    else
        return a.number() < b.number();
}

/* Minima, maxima and selections share one pipe, which takes only every other instruction. A product with
 * a factor that the compiler cannot see runs on the multiplier, which would otherwise be idle. */
static __constant__ uint32_t hidden_one = 1;
static __constant__ uint32_t hidden_minus_one = ~0u;

/* Leaves the smaller item in `front`, or else the larger. */
template <class T>
DEVICE_INLINE void order_pair(T &front, T &back, bool larger_in_front) {
    if constexpr (T::IS_DOUBLE) {
        /* Adding zero moves one result on the pipe for doubles. The branch becomes a predicate, whereas any
         * simpler form would become a selection. */
        const double old_back = back.parts[0];
        asm("{ .reg .pred flip, keep; setp.ne.u32 flip, %3, 0; setp.ge.xor.f64 keep, %2, %1, flip;"
            "selp.f64 %0, %2, %1, keep; @keep bra done; add.f64 %1, %2, 0.0; done: }"
            : "=&d"(back.parts[0]), "+d"(front.parts[0])
            : "d"(old_back), "r"(unsigned(larger_in_front)));
    } else {
        const bool swap = precedes(back, front) != larger_in_front;
#pragma unroll
        for (int i = 0; i < T::WORDS; i++) {
            const uint32_t old_back = back.parts[i];
            back.parts[i] = swap ? front.parts[i] : old_back;
            front.parts[i] = swap ? old_back * hidden_one : front.parts[i];
        }
    }
}

/* Leaves the smaller item in `low`. Of three comparators in a network, one selects the larger, and two
 * compute it. */
template <int NUMBER, class T>
DEVICE_INLINE void order_pair(T &low, T &high) {
    if constexpr (T::WORDS == 1) {
        const uint32_t a = low.parts[0], b = high.parts[0];
        low.parts[0] = min(a, b);
        high.parts[0] = NUMBER % 3 == 0 ? max(a, b) : low.parts[0] * hidden_minus_one + (a * hidden_one + b);
    } else {
        order_pair(low, high, false);
    }
}

/* On sm_90 a minimum or maximum takes three codes, so three lone keys cost only two comparators. */
template <class T>
DEVICE_INLINE void order_three(T &low, T &middle, T &high) {
    if constexpr (T::WORDS == 1) {
        const uint32_t a = low.parts[0], b = middle.parts[0], c = high.parts[0];
        low.parts[0] = __vimin3_u32(a, b, c);
        high.parts[0] = __vimax3_u32(a, b, c);
        middle.parts[0] = low.parts[0] * hidden_minus_one + (high.parts[0] * hidden_minus_one + (a + b + c));
    } else {
        order_pair(low, middle, false);
        order_pair(low, high, false);
        order_pair(middle, high, false);
    }
}

/* Makes the compiler forget what it has computed from a word, which it would otherwise keep in registers. */
template <class Word>
DEVICE_INLINE void forget(Word &word) {
    if constexpr (std::is_same_v<Word, double>)
        asm volatile("" : "+d"(word));
    else
        asm volatile("" : "+r"(word));
}

template <class T>
DEVICE_INLINE T shuffle_xor(T item, int mask) {
#pragma unroll
    for (int i = 0; i < T::PARTS; i++)
        item.parts[i] = __shfl_xor_sync(WHOLE_WARP, item.parts[i], mask);
    return item;
}

} // namespace rowsort
