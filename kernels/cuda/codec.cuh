/* Turns keys into items and back. */
#pragma once

#include "items.cuh"
#include "key_code.h"
#include "work.cuh"

namespace rowsort {

#define OVERLOAD_KEY_CODE(bits)                                                                              \
    HOST_DEVICE_INLINE uint##bits##_t exact_code(const key_rule &rule, uint##bits##_t key) {                 \
        return key_exact_code##bits(&rule, key);                                                             \
    }                                                                                                        \
    HOST_DEVICE_INLINE uint##bits##_t exact_bits(const key_rule &rule, uint##bits##_t code) {                \
        return key_exact_bits##bits(&rule, code);                                                            \
    }                                                                                                        \
    HOST_DEVICE_INLINE uint##bits##_t stable_code(const key_rule &rule, uint##bits##_t key) {                \
        return key_stable_code##bits(&rule, key);                                                            \
    }                                                                                                        \
    HOST_DEVICE_INLINE uint##bits##_t stable_bits(const key_rule &rule, uint##bits##_t code) {               \
        return key_stable_bits##bits(&rule, code);                                                           \
    }                                                                                                        \
    HOST_DEVICE_INLINE bool is_gap(const key_rule &rule, uint##bits##_t code) {                              \
        return key_is_gap##bits(&rule, code);                                                                \
    }
OVERLOAD_KEY_CODE(8)
OVERLOAD_KEY_CODE(16)
OVERLOAD_KEY_CODE(32)
OVERLOAD_KEY_CODE(64)

/* Calls visit(Word()) with the unsigned type of this many bytes. The visitor may be host or device code. */
#pragma nv_exec_check_disable
template <class Visit>
HOST_DEVICE_INLINE auto with_word(size_t width, Visit visit) {
    if (width == 4)
        return visit(uint32_t());
    if (width == 8)
        return visit(uint64_t());
    return width == 2 ? visit(uint16_t()) : visit(uint8_t());
}

/* Unsigned integers of 1, 2, 4 or 8 bytes. */
struct Indices {
    void *data;
    int width;
};

/* One key to sort, whose rule has no gap values. Without indices it is a lone key. */
struct KeySort {
    const void *input;
    void *output; /* may be null if there are indices */
    Indices indices;
    key_rule rule;
    Kept kept = {};
};

/* Leaves room for a tied NaN's index in every float type; see Codec::tie. */
constexpr size_t MAX_INDEXED_LENGTH = 4'000'000'000;

/* The same for a TileItem. */
constexpr size_t MAX_TILE_ITEM_LENGTH = 1 << 19;

template <class Key_, bool INDEXED_>
struct Codec {
    using Key = Key_;
    static constexpr bool INDEXED = INDEXED_;
    static constexpr bool WIDE = sizeof(Key) == 8;
    /* An item within one block's tile, and one within a longer row. */
    using TileItem = std::conditional_t<INDEXED, std::conditional_t<WIDE, Pair96, Pair52>,
                                        std::conditional_t<WIDE, Code64, Code32>>;
    using RunItem = std::conditional_t<INDEXED && !WIDE, Pair64, TileItem>;

    KeySort sort;
    Key padding;         /* the key with the largest code */
    Key first_zero;      /* for floats, the code of one zero; the other's is next */
    Key first_nan;       /* for floats, NaNs have the highest codes or the lowest, starting with this one */
    Key last_nan_offset; /* from first_nan */
    int nan_bits;        /* that tell NaNs apart */
    Key direction, encoding_offset, decoding_offset; /* see flip */

    explicit Codec(const KeySort &key_sort)
        : sort(key_sort), padding(exact_bits(sort.rule, Key(~Key(0)))),
          first_zero(Key(Key(~Key(0)) / 2 - sort.rule.nan_shift)),
          first_nan(Key(0 - sort.rule.nan_count - sort.rule.nan_shift)),
          last_nan_offset(Key(2 * sort.rule.nan_count - 1)),
          nan_bits(__builtin_popcountll(sort.rule.nan_count) + 1),
          direction(sort.rule.flip % 2 == 1 ? Key(~Key(0)) : !WIDE) {
        const Key flipped_zero = WIDE ? direction : 0;
        encoding_offset = Key(sort.rule.flip - sort.rule.nan_shift - flipped_zero);
        decoding_offset = Key((sort.rule.nan_shift ^ sort.rule.flip) - flipped_zero);
    }

    /* The zeros are equal keys with different codes, and so are the NaNs. Tying an item trades the places of
     * its index and of the code's bits that tell such keys apart. That gives the stable order and, unlike
     * a shared code, can be undone, so the keys need no second reading. */
    template <class T, int COUNT>
    DEVICE_INLINE void tie(T (&items)[COUNT], int key_count = COUNT) const {
        trade_bits_if_any<false>(items, [&](int i, Key code) { return (i < key_count) & is_nan(code); });
    }
    /* No tied item has the last NaN's code, so an item with that code is padding. */
    template <class T, int COUNT>
    DEVICE_INLINE void untie(T (&items)[COUNT]) const {
        trade_bits_if_any<true>(items,
                                [&](int, Key code) { return Key(code - first_nan) < last_nan_offset; });
    }

    /* Item i is element first + i * STRIDE, or padding that sorts last. The whole warp must call it. */
    template <int STRIDE, int COUNT>
    DEVICE_INLINE void load(TileItem (&items)[COUNT], size_t begin, int length, int first) const {
        forget(first);
        const Key *source = static_cast<const Key *>(sort.input) + begin + first;
        Key keys[COUNT];
        if (__all_sync(WHOLE_WARP, (COUNT - 1) * STRIDE < length - first)) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                keys[i] = source[i * STRIDE];
        } else {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                keys[i] = i * STRIDE < length - first ? source[i * STRIDE] : padding;
        }
        encode(keys);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            items[i] = TileItem::make(keys[i], first + i * STRIDE);
        tie(items, (length - first + STRIDE - 1) / STRIDE);
    }

    /* Makes a sorted tile into part of a longer row, in which it starts at first_index. */
    template <int COUNT>
    DEVICE_INLINE void widen(RunItem (&widened)[COUNT], TileItem (&items)[COUNT],
                             uint32_t first_index) const {
        untie(items);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            widened[i] = RunItem::make(items[i].code(), items[i].index() + first_index);
        tie(widened);
    }

    /* Gives items that hold each key's own bits in place of its code. */
    template <class T, int COUNT>
    DEVICE_INLINE void decode(RunItem (&decoded)[COUNT], T (&items)[COUNT]) const {
        untie(items);
        Key keys[COUNT];
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            keys[i] = COUNT <= FEW_KEYS ? exact_bits(sort.rule, Key(items[i].code()))
                                        : flip(Key(items[i].code()), decoding_offset);
        if (COUNT > FEW_KEYS)
            flip_negative_floats(keys);
#pragma unroll
        for (int i = 0; i < COUNT; i++)
            decoded[i] = RunItem::make(keys[i], items[i].index());
    }

    /* Gives each key's exact_code, in fewer instructions. */
    template <int COUNT>
    DEVICE_INLINE void encode(Key (&keys)[COUNT]) const {
        if (COUNT > FEW_KEYS)
            flip_negative_floats(keys);
#pragma unroll
        for (Key &key : keys)
            key = COUNT <= FEW_KEYS ? exact_code(sort.rule, key) : flip(key, encoding_offset);
    }

  private:
    /* So few keys do not earn back a branch on their type. */
    static constexpr int FEW_KEYS = 4;

    /* A rule flips all of a key's lower bits or none, so flipping and shifting is one multiply-add. */
    DEVICE_INLINE Key flip(Key key, Key offset) const {
        return WIDE ? Key((key ^ direction) + offset) : Key(key * uint32_t(direction) + offset);
    }

    template <int COUNT>
    DEVICE_INLINE void flip_negative_floats(Key (&keys)[COUNT]) const {
        constexpr Key MAGNITUDE = Key(~Key(0)) >> 1;
        if (sort.rule.negative_flip == 0)
            return;
        /* The networks for lone keys would lose 6% if they shared their factor, in an ordinary register. */
        const uint32_t minus_one = 2 * uint32_t(sort.rule.negative_flip) + 1;
#pragma unroll
        for (Key &key : keys)
            if (key > MAGNITUDE)
                key =
                    WIDE ? key ^ MAGNITUDE : Key(key * (INDEXED ? hidden_minus_one : minus_one) + MAGNITUDE);
    }

    DEVICE_INLINE bool is_zero(Key code) const {
        return Key(code | 1) == Key(first_zero + 1);
    }

    DEVICE_INLINE bool is_nan(Key code) const {
        return Key(code - first_nan) <= last_nan_offset;
    }

    /* Padding can look like a NaN but sorts last either way, so it alone should not cost a thread this work.
     */
    template <bool UNDO, class T, int COUNT, class IsRealNan>
    DEVICE_INLINE void trade_bits_if_any(T (&items)[COUNT], IsRealNan is_real_nan) const {
        if (!INDEXED || sizeof(Key) == 1 || sort.rule.infinity == 0)
            return;
        bool any_zero = false, any_nan = false;
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            any_zero |= is_zero(Key(items[i].code()));
            any_nan |= is_real_nan(i, Key(items[i].code()));
        }
        if (any_zero) {
#pragma unroll
            for (T &item : items) {
                forget(item.parts[T::PARTS - 1]);
                item = is_zero(Key(item.code())) ? trade_zero_bit<UNDO>(item) : item;
            }
        }
        if (any_nan) {
#pragma unroll
            for (T &item : items) {
                forget(item.parts[T::PARTS - 1]);
                item = is_nan(Key(item.code())) ? trade_nan_bits<UNDO>(item) : item;
            }
        }
    }

    /* Zeros are common, and cheap: first_zero is even, so the trade rotates the item's lowest bits by one. */
    template <bool UNDO, class T>
    static DEVICE_INLINE T trade_zero_bit(T item) {
        using Field = std::conditional_t<(T::INDEX_BITS < 32), uint32_t, uint64_t>;
        constexpr Field MASK = (Field(2) << T::INDEX_BITS) - 1;
        const Field field = Field(item.number()) & MASK;
        const Field rotated =
            UNDO ? field << T::INDEX_BITS | field >> 1 : field << 1 | field >> T::INDEX_BITS;
        return T::from_number((item.number() & ~typename T::Number(MASK)) | (rotated & MASK));
    }

    template <bool UNDO, class T>
    DEVICE_INLINE T trade_nan_bits(T item) const {
        using Number = typename T::Number;
        const int low_bits = UNDO ? nan_bits : T::INDEX_BITS;
        const int high_bits = UNDO ? T::INDEX_BITS : nan_bits;
        const Number first = Number(first_nan) << T::INDEX_BITS;
        const Number offset = item.number() - first;
        const Number low = offset & ((Number(1) << low_bits) - 1);
        return T::from_number(first + (low << high_bits | offset >> low_bits));
    }
};

} // namespace rowsort
