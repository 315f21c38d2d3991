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

/* WORDS 32-bit words, least significant first, whose lowest INDEX bits are the index. */
template <int WORDS_, int INDEX>
struct alignas(WORDS_ == 2 ? 8 : 4) Item {
    static constexpr int WORDS = WORDS_;
    static constexpr int INDEX_BITS = INDEX;
    using Number = std::conditional_t<WORDS == 3, unsigned __int128, uint64_t>;

    uint32_t words[WORDS];

    static DEVICE_INLINE Item from_number(Number number) {
        Item item;
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            item.words[i] = uint32_t(number >> (32 * i));
        return item;
    }
    static DEVICE_INLINE Item make(uint64_t code, uint32_t index) {
        return from_number(Number(code) << INDEX_BITS | (INDEX_BITS > 0 ? index : 0));
    }
    static DEVICE_INLINE Item largest() {
        return from_number(~Number(0));
    }
    DEVICE_INLINE Number number() const {
        Number number = 0;
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            number |= Number(words[i]) << (32 * i);
        return number;
    }
    DEVICE_INLINE uint64_t code() const {
        return uint64_t(number() >> INDEX_BITS);
    }
    DEVICE_INLINE uint32_t index() const {
        return words[0] & uint32_t((uint64_t(1) << INDEX_BITS) - 1);
    }
};

using Code32 = Item<1, 0>;
using Code64 = Item<2, 0>;
using Pair52 = Item<2, 20>; /* small enough to be a subnormal double, on which arithmetic is exact */
using Pair64 = Item<2, 32>;
using Pair96 = Item<3, 32>;

/* Other architectures run doubles at a sixteenth of the integer rate or less. */
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
constexpr bool FAST_DOUBLES = true;
#else
constexpr bool FAST_DOUBLES = false;
#endif

template <class T>
constexpr bool COMPARES_AS_DOUBLE = std::is_same_v<T, Pair52> ? FAST_DOUBLES : false;

DEVICE_INLINE double as_double(Pair52 item) {
    return __hiloint2double(int(item.words[1]), int(item.words[0]));
}

DEVICE_INLINE Pair52 from_double(double value) {
    return {{uint32_t(__double2loint(value)), uint32_t(__double2hiint(value))}};
}

template <class T>
DEVICE_INLINE bool precedes(T a, T b) {
    if constexpr (COMPARES_AS_DOUBLE<T>)
        return as_double(a) < as_double(b);
    else if constexpr (T::WORDS == 3) /* half the instructions of a 128-bit comparison */
        return (a.words[2] < b.words[2]) |
               ((a.words[2] == b.words[2]) & (uint64_t(a.number()) < uint64_t(b.number())));
    else
        return a.number() < b.number();
}

/* Minima, maxima and selections share one pipe, which takes only every other instruction. A product with
 * a factor that the compiler cannot see runs on the multiplier, which would otherwise be idle. */
static __constant__ uint32_t hidden_one = 1;
static __constant__ uint32_t hidden_minus_one = ~0u;

/* Leaves the smaller item in `front`, or else the larger. Doubles have no minimum instruction, but moving
 * their difference from one to the other is exact, and runs on a pipe of its own. */
template <class T>
DEVICE_INLINE void order_pair(T &front, T &back, bool larger_in_front) {
    if constexpr (COMPARES_AS_DOUBLE<T>) {
        const double a = as_double(front), b = as_double(back);
        const double twice_excess = fma(larger_in_front ? -1.0 : 1.0, fabs(a - b), a - b);
        front = from_double(fma(-0.5, twice_excess, a));
        back = from_double(fma(0.5, twice_excess, b));
    } else {
        const bool swap = precedes(back, front) != larger_in_front;
#pragma unroll
        for (int i = 0; i < T::WORDS; i++) {
            const uint32_t old_back = back.words[i];
            back.words[i] = swap ? front.words[i] : old_back;
            front.words[i] = swap ? old_back * hidden_one : front.words[i];
        }
    }
}

/* Of this many comparators in a network, one selects its results and the others compute them. */
constexpr int PIPE_TURNS = 3;

/* Leaves the smaller item in `low`. */
template <int TURN, class T>
DEVICE_INLINE void order_pair(T &low, T &high) {
    if constexpr (T::WORDS == 1) {
        const uint32_t a = low.words[0], b = high.words[0];
        low.words[0] = min(a, b);
        high.words[0] = TURN == 0 ? max(a, b) : low.words[0] * hidden_minus_one + (a * hidden_one + b);
    } else if constexpr (COMPARES_AS_DOUBLE<T> && TURN == 0) {
        const double a = as_double(low), b = as_double(high);
        low = from_double(b < a ? b : a);
        high = from_double(b < a ? a : b);
    } else {
        order_pair(low, high, false);
    }
}

/* Makes the compiler forget what it has computed from a word, which it would otherwise keep in registers. */
template <class Word>
DEVICE_INLINE void forget(Word &word) {
    asm volatile("" : "+r"(word));
}

template <class T>
DEVICE_INLINE T shuffle_xor(T item, int mask) {
#pragma unroll
    for (int i = 0; i < T::WORDS; i++)
        item.words[i] = __shfl_xor_sync(WHOLE_WARP, item.words[i], mask);
    return item;
}

} // namespace rowsort
