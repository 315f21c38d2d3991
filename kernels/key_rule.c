/* What each key type looks like, and the rule that orders it. */
#include <stdbool.h>
#include <string.h>

#include "key_code.h"

typedef struct type_layout {
    unsigned bits;
    bool is_signed;
    unsigned fraction_bits; /* 0 for integers */
} type_layout;

static const type_layout layouts[] = {
    [ROWSORT_INT8] = {8, true, 0},      [ROWSORT_UINT8] = {8, false, 0},
    [ROWSORT_INT16] = {16, true, 0},    [ROWSORT_UINT16] = {16, false, 0},
    [ROWSORT_INT32] = {32, true, 0},    [ROWSORT_UINT32] = {32, false, 0},
    [ROWSORT_INT64] = {64, true, 0},    [ROWSORT_UINT64] = {64, false, 0},
    [ROWSORT_FLOAT16] = {16, true, 10}, [ROWSORT_BFLOAT16] = {16, true, 7},
    [ROWSORT_FLOAT32] = {32, true, 23}, [ROWSORT_FLOAT64] = {64, true, 52},
};

size_t rowsort_type_size(rowsort_type type) {
    return (size_t)type < sizeof layouts / sizeof *layouts ? layouts[type].bits / 8 : 0;
}

/* The caller's gaps need not be aligned. */
static uint64_t gap_code(const key_rule *rule, const void *gaps, size_t width, size_t index) {
    union {
        uint8_t bits8;
        uint16_t bits16;
        uint32_t bits32;
        uint64_t bits64;
    } gap = {.bits64 = 0};
    memcpy(&gap, (const char *)gaps + index * width, width);
    switch (width) {
    case 1:
        return key_stable_code8(rule, gap.bits8);
    case 2:
        return key_stable_code16(rule, gap.bits16);
    case 4:
        return key_stable_code32(rule, gap.bits32);
    default:
        return key_stable_code64(rule, gap.bits64);
    }
}

static void add_gap_code(key_rule *rule, uint64_t code) {
    uint32_t place = 0;
    while (place < rule->gap_count && rule->gap_codes[place] < code)
        place++;
    if (place < rule->gap_count && rule->gap_codes[place] == code)
        return;
    memmove(rule->gap_codes + place + 1, rule->gap_codes + place, (rule->gap_count++ - place) * sizeof code);
    rule->gap_codes[place] = code;
}

key_rule rowsort_key_rule(const rowsort_key *key) {
    const type_layout layout = layouts[key->type];
    const uint64_t sign = UINT64_C(1) << (layout.bits - 1);
    const uint64_t all = sign | (sign - 1);

    key_rule gapless = {.flip = (layout.is_signed ? sign : 0) ^ (key->descending ? all : 0)};
    if (layout.fraction_bits != 0) {
        gapless.negative_flip = sign - 1;
        gapless.nan_count = (UINT64_C(1) << layout.fraction_bits) - 1;
        gapless.infinity = (sign - 1) & ~gapless.nan_count;
        gapless.nan_shift = gapless.nan_count;
        gapless.nan_code = all;
    }

    bool lists_nan = false;
    for (size_t i = 0; gapless.infinity != 0 && i < key->gap_count; i++)
        lists_nan |= gap_code(&gapless, key->gaps, layout.bits / 8, i) == all;
    if (gapless.infinity != 0 && key->nan_is_largest && !lists_nan) {
        const uint64_t both_signs = 2 * gapless.nan_count;
        gapless.nan_shift = (key->descending ? 0 - gapless.nan_count : gapless.nan_count) & all;
        gapless.nan_code = key->descending ? both_signs - 1 : all - both_signs + 1;
    }

    key_rule rule = gapless;
    for (size_t i = 0; i < key->gap_count; i++) {
        const uint64_t code = gap_code(&gapless, key->gaps, layout.bits / 8, i);
        if (rule.infinity == 0 || code != rule.nan_code) /* a NaN is a gap already */
            add_gap_code(&rule, code);
    }
    return rule;
}
