#include "base/packing.h"

#include <blosc.h>

#include "base/box.h"

enum { LEVEL = 5, SHUFFLED_TOGETHER = 8 };

static size_t shuffled_width(item_pattern pattern) {
    return pattern.item_size <= BLOSC_MAX_TYPESIZE ? pattern.item_size : 1;
}

/* Blosc shuffles no bits at all unless the items make whole groups. */
static size_t padded(item_pattern pattern, size_t size) {
    return round_up(size, SHUFFLED_TOGETHER * shuffled_width(pattern));
}

/* The sign goes into the lowest bit, so that small differences of either sign have no high bits. An item
 * with no neighbour in its row takes the row beside it. */
static inline void differ(char *items, size_t count, size_t width, size_t step, bool restores) {
    for (size_t n = 1; n < count; n++) {
        const size_t i = restores ? n : count - n;
        uint64_t value = 0, earlier = 0;
        memcpy(&value, items + i * width, width);
        memcpy(&earlier, items + (i - (i < step ? 1 : step)) * width, width);
        if (restores) {
            value = earlier + (value >> 1 ^ -(value & 1));
        } else {
            value -= earlier;
            value = value << 1 ^ -(value >> (8 * width - 1) & 1);
        }
        memcpy(items + i * width, &value, width);
    }
}

/* A constant width makes each copy one instruction. */
static inline void differ_if_sorted(item_pattern pattern, char *items, size_t size, bool restores) {
    if (pattern.step == 0 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        return;
    if (pattern.item_size == 2)
        differ(items, size / 2, 2, pattern.step, restores);
    else if (pattern.item_size == 4)
        differ(items, size / 4, 4, pattern.step, restores);
    else if (pattern.item_size == 8)
        differ(items, size / 8, 8, pattern.step, restores);
}

size_t items_pack(item_pattern pattern, char *plain, size_t size, char *packed) {
    differ_if_sorted(pattern, plain, size, false);
    memset(plain + size, 0, padded(pattern, size) - size);
    const int made =
        blosc_compress_ctx(LEVEL, BLOSC_BITSHUFFLE, shuffled_width(pattern), padded(pattern, size), plain,
                           packed, size + PACKING_SLACK, BLOSC_LZ4_COMPNAME, 0, 1);
    return made > 0 ? (size_t)made : 0;
}

status items_unpack(item_pattern pattern, const char *packed, size_t packed_size, char *plain, size_t size) {
    size_t whole = 0;
    if (blosc_cbuffer_validate(packed, packed_size, &whole) != 0 || whole != padded(pattern, size) ||
        blosc_decompress_ctx(packed, plain, whole, 1) != (int)whole)
        return fail(STATUS_FAILED, "cannot unpack what another rank has sent");
    differ_if_sorted(pattern, plain, size, true);
    return STATUS_OK;
}
