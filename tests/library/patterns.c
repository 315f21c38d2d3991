#include "patterns.h"

#include "random.h"

const char *const key_pattern_names[KEY_PATTERN_COUNT] = {
    "random",     "extremes",      "sprinkled",  "sorted",         "nearly-sorted", "reversed",
    "constant",   "all-padding",   "few-values", "small",          "clustered",     "shared-prefix",
    "near-twins", "any-magnitude", "organ-pipe", "binary-counter", "mostly-gaps",   "monotone-rows",
    "runs",       "strays",        "jitter",     "some-values"};

const char *const row_pattern_names[ROW_PATTERN_COUNT] = {
    "even", "equal", "uniform", "mostly-empty", "heavy-tail", "any-magnitude", "near-powers-of-two"};

uint64_t extreme_value(const type_facts *type, uint64_t *random) {
    const uint64_t sign = UINT64_C(1) << (8 * type->size - 1);
    const uint64_t centres[] = {0, sign, type->infinity, sign | type->infinity};
    const uint64_t centre = centres[random_below(random, COUNT_OF(centres))];
    return one_in(random, 3) ? centre : centre + random_below(random, 5) - 2;
}

/* Rises with the position, through the values that every type of this size holds as positive numbers. */
static uint64_t ramp(const type_facts *type, size_t position, size_t count) {
    const uint64_t top = UINT64_C(1) << (8 * type->size - 2);
    return top >= count ? position * (top / count) : position * top / count;
}

/* The patterns that follow the rows. */
static void fill_ordered_row(void *keys, size_t length, const type_facts *type, key_pattern pattern,
                             uint64_t *random) {
    const size_t stray_odds = (size_t)32 << random_below(random, 6), jitter = 2 + random_below(random, 15);
    for (size_t first = 0, end = length; first < length; first = end, end = length) {
        if (pattern == KEYS_RUNS && !one_in(random, 3)) {
            const size_t part = random_below(random, (length - first) >> random_below(random, 6));
            end = one_in(random, 2) ? first + 1 + part : length - part;
        }
        const bool falls = one_in(random, 2), is_random = pattern == KEYS_RUNS && one_in(random, 5);
        for (size_t i = first; i < end; i++) {
            size_t position = falls ? end - 1 - i : i - first;
            if (is_random || (pattern == KEYS_STRAYS && one_in(random, stray_odds)))
                position = random_below(random, end - first);
            position += pattern == KEYS_JITTER ? random_below(random, jitter) : 0;
            store_bits(keys, type->size, i, ramp(type, position, end - first + jitter));
        }
    }
}

void fill_keys(void *keys, size_t count, size_t row_length, const type_facts *type, key_pattern pattern,
               uint64_t *random) {
    if (pattern >= KEYS_MONOTONE_ROWS && pattern <= KEYS_JITTER && row_length != 0) {
        for (size_t first = 0; first < count; first += row_length)
            fill_ordered_row((char *)keys + first * type->size,
                             count - first < row_length ? count - first : row_length, type, pattern, random);
        return;
    }
    const size_t bit_count = 8 * type->size;
    uint64_t favourites[5];
    for (size_t i = 0; i < COUNT_OF(favourites); i++)
        favourites[i] = random_bits(random);
    const uint64_t padding = extreme_value(type, random);
    const size_t spread = (size_t)2 << random_below(random, bit_count / 2);
    const size_t outlier_odds = (size_t)16 << random_below(random, 12);
    const size_t value_count = 2 + random_below(random, 510 >> random_below(random, 9));

    uint64_t key = 0;
    bool in_gaps = true;
    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = random_bits(random);
        switch (pattern) {
        case KEYS_EXTREMES:
            key = extreme_value(type, random);
            break;
        case KEYS_SPRINKLED:
            key = one_in(random, 12) ? extreme_value(type, random) : bits;
            break;
        case KEYS_SORTED:
            key = ramp(type, i, count);
            break;
        case KEYS_NEARLY_SORTED:
            key = ramp(type, i == count - 1 || one_in(random, outlier_odds) ? i / 2 : i, count);
            break;
        case KEYS_REVERSED:
            key = ramp(type, count - 1 - i, count);
            break;
        case KEYS_CONSTANT:
            key = favourites[0];
            break;
        case KEYS_ALL_PADDING:
            key = padding;
            break;
        case KEYS_FEW_VALUES:
            key = favourites[bits % COUNT_OF(favourites)];
            break;
        case KEYS_SMALL:
            key = bits % 10000;
            break;
        case KEYS_CLUSTERED:
            key = i == count / 3 || one_in(random, outlier_odds) ? bits : favourites[0] + bits % spread;
            break;
        case KEYS_SHARED_PREFIX:
            key = favourites[random_below(random, COUNT_OF(favourites))] ^ (bits % spread);
            break;
        case KEYS_NEAR_TWINS:
            key = one_in(random, outlier_odds / 4) ? key ^ (bits % 4) : bits;
            break;
        case KEYS_ANY_MAGNITUDE:
            key = bits >> (63 - random_below(random, bit_count));
            break;
        case KEYS_ORGAN_PIPE:
            key = ramp(type, i % spread < spread / 2 ? i % spread : spread - 1 - i % spread, spread);
            break;
        case KEYS_BINARY_COUNTER:
            key = (i / 16 >> i % 16) % 2;
            break;
        case KEYS_MOSTLY_GAPS:
            in_gaps ^= one_in(random, in_gaps ? 4 * outlier_odds : spread % 61 + 1);
            key = in_gaps ? usual_gap(type) : bits;
            break;
        case KEYS_SOME_VALUES: {
            uint64_t seed = favourites[0] + bits % value_count;
            key = one_in(&seed, 3) ? extreme_value(type, &seed) : random_bits(&seed);
            break;
        }
        default:
            key = bits;
        }
        store_bits(keys, type->size, i, key);
    }
}

static size_t random_length(size_t longest, row_pattern pattern, uint64_t *random) {
    size_t bit_count = 0;
    while (longest >> bit_count != 0)
        bit_count++;
    const size_t power = (size_t)1 << random_below(random, bit_count);
    switch (pattern) {
    case ROWS_UNIFORM:
        return random_below(random, longest + 1);
    case ROWS_MOSTLY_EMPTY:
        return one_in(random, 20) ? random_below(random, power) : 0;
    case ROWS_HEAVY_TAIL:
        return (1 << 24) / (1 + random_below(random, 1 << 24));
    case ROWS_ANY_MAGNITUDE:
        return random_below(random, 2 * power);
    case ROWS_NEAR_POWERS_OF_TWO:
        return power + random_below(random, 3) - 1;
    default:
        return longest;
    }
}

void fill_offsets(int64_t *offsets, size_t row_count, size_t first, size_t longest, row_pattern pattern,
                  uint64_t *random) {
    const size_t longest_row = random_below(random, row_count);
    offsets[0] = (int64_t)first;
    for (size_t row = 0; row < row_count; row++) {
        const size_t length = random_length(longest, pattern, random);
        offsets[row + 1] =
            offsets[row] + (int64_t)(length > longest || row == longest_row ? longest : length);
    }
}
