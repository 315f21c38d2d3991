#include "reference.h"

#include <stdlib.h>
#include <string.h>

#include "device.h"

const type_facts facts_of[TYPE_COUNT] = {
    [ROWSORT_INT8] = {"int8", 1, true, 0},
    [ROWSORT_UINT8] = {"uint8", 1, false, 0},
    [ROWSORT_INT16] = {"int16", 2, true, 0},
    [ROWSORT_UINT16] = {"uint16", 2, false, 0},
    [ROWSORT_INT32] = {"int32", 4, true, 0},
    [ROWSORT_UINT32] = {"uint32", 4, false, 0},
    [ROWSORT_INT64] = {"int64", 8, true, 0},
    [ROWSORT_UINT64] = {"uint64", 8, false, 0},
    [ROWSORT_FLOAT16] = {"float16", 2, true, 0x7c00},
    [ROWSORT_BFLOAT16] = {"bfloat16", 2, true, 0x7f80},
    [ROWSORT_FLOAT32] = {"float32", 4, true, 0x7f800000},
    [ROWSORT_FLOAT64] = {"float64", 8, true, 0x7ff0000000000000},
};

uint64_t load_bits(const void *values, size_t size, size_t index) {
    return size == 1   ? ((const uint8_t *)values)[index]
           : size == 2 ? ((const uint16_t *)values)[index]
           : size == 4 ? ((const uint32_t *)values)[index]
                       : ((const uint64_t *)values)[index];
}

void store_bits(void *values, size_t size, size_t index, uint64_t bits) {
    if (size == 1)
        ((uint8_t *)values)[index] = (uint8_t)bits;
    else if (size == 2)
        ((uint16_t *)values)[index] = (uint16_t)bits;
    else if (size == 4)
        ((uint32_t *)values)[index] = (uint32_t)bits;
    else
        ((uint64_t *)values)[index] = bits;
}

/* Entries sort by group, then by value in the key's direction. */
typedef enum entry_group { FIRST_NANS, NEXT_NANS, NUMBERS, GAPS, LATER_NANS } entry_group;
typedef struct entry {
    int64_t value;
    entry_group group;
    uint32_t position;
} entry;

/* A number that compares as the value does, and whether the value is a NaN. */
static int64_t comparable(const type_facts *type, uint64_t bits, bool split_zeros, bool *is_nan) {
    const uint64_t sign = UINT64_C(1) << (8 * type->size - 1);
    const int64_t magnitude = (int64_t)(bits % sign);
    const bool top_bit = bits >= sign;
    *is_nan = type->infinity != 0 && (uint64_t)magnitude > type->infinity;
    if (type->infinity != 0)
        return top_bit ? -magnitude - split_zeros : magnitude;
    return top_bit == type->is_signed ? magnitude - (int64_t)(sign - 1) - 1 : magnitude;
}

static entry entry_for(const rowsort_key *key, bool by_bits, size_t element, uint32_t position) {
    const type_facts *type = &facts_of[key->type];
    bool is_nan;
    const int64_t value = comparable(type, load_bits(key->input, type->size, element), by_bits, &is_nan);
    if (by_bits && is_nan && key->nan_is_largest && key->descending)
        return (entry){value, value < 0 ? FIRST_NANS : NEXT_NANS, position};
    /* By bits, the NaNs that lie beyond the last infinity come first, then those of the other sign. */
    if (by_bits && is_nan)
        return (entry){value, (value < 0) == (key->descending != 0) ? GAPS : LATER_NANS, position};
    bool is_gap = is_nan && !key->nan_is_largest;
    for (size_t i = 0; i < key->gap_count; i++) {
        bool lists_nan;
        is_gap |= value == comparable(type, load_bits(key->gaps, type->size, i), false, &lists_nan);
        is_gap |= is_nan && lists_nan;
    }
    return is_gap ? (entry){0, GAPS, position} : (entry){is_nan ? INT64_MAX : value, NUMBERS, position};
}

bool reference_is_gap(const rowsort_key *key, size_t element) {
    return entry_for(key, false, element, 0).group == GAPS;
}

bool reference_ties(const rowsort_key *keys, size_t key_count, size_t element, size_t other) {
    for (size_t k = 0; k < key_count; k++) {
        const entry a = entry_for(&keys[k], false, element, 0), b = entry_for(&keys[k], false, other, 0);
        if (a.group != b.group || a.value != b.value)
            return false;
    }
    return true;
}

static bool precedes(const entry *a, const entry *b, bool descending) {
    if (a->group != b->group)
        return a->group < b->group;
    return descending ? a->value > b->value : a->value < b->value;
}

static void merge_sort(entry *entries, size_t count, bool descending, entry *spare) {
    if (count < 2)
        return;
    const size_t half = count / 2;
    merge_sort(entries, half, descending, spare);
    merge_sort(entries + half, count - half, descending, spare);
    memcpy(spare, entries, half * sizeof *entries);
    size_t left = 0, right = half, next = 0;
    while (left < half && right < count) {
        const bool take_right = precedes(&entries[right], &spare[left], descending);
        entries[next++] = *(take_right ? &entries[right] : &spare[left]);
        right += take_right;
        left += !take_right;
    }
    memcpy(entries + next, spare + left, (half - left) * sizeof *entries);
}

void reference_order(const rowsort_key *keys, size_t key_count, bool by_bits, row_span row, uint32_t *order) {
    const size_t length = row.length;
    entry *entries = allocate(length + length / 2, sizeof *entries);
    for (size_t i = 0; i < length; i++)
        order[i] = (uint32_t)i;
    for (size_t k = key_count; k-- > 0;) {
        for (size_t i = 0; i < length; i++)
            entries[i] = entry_for(&keys[k], by_bits, element_of(row, order[i]), order[i]);
        merge_sort(entries, length, keys[k].descending != 0, entries + length);
        for (size_t i = 0; i < length; i++)
            order[i] = entries[i].position;
    }
    free(entries);
}
