#include "batch/keys.h"

#include <math.h>

#include "base/stage.h"

/* A masked integer may have any value, so it is widened to 64 bits and its gaps become this arbitrary one. */
#define MASKED_INTEGER 0x7ab5c0d39e41f286

/* Whether the key has gaps that the library's list of values cannot express. */
static bool is_derived(const key *wanted) {
    const value_meaning *meaning = &wanted->meaning;
    return wanted->unpacked || meaning->mask || meaning->has_range || meaning->gap_count > ROWSORT_MAX_GAPS;
}

static bool is_masked_integer(const key *wanted) {
    return !wanted->unpacked && wanted->meaning.mask && wanted->value.format.kind != NUMBER_FLOAT;
}

static bool keeps_its_type(const key *wanted) {
    return number_name(&wanted->value.format) && !is_masked_integer(wanted) && !wanted->unpacked;
}

/* The one value that stands for all gaps of a derived integer key. A float has NaN. */
static long double integer_gap(const key *wanted) {
    const value_meaning *meaning = &wanted->meaning;
    if (meaning->mask)
        return MASKED_INTEGER;
    if (meaning->gap_count > 0)
        return meaning->gaps[0];
    return isfinite(meaning->lowest) ? meaning->lowest - 1 : meaning->highest + 1;
}

/* The library's type for a key: its own if it is standard, else one that holds all its values. */
static rowsort_type library_type(const key *wanted, number_format *format) {
    static const char *const names[] = {
        [ROWSORT_INT32] = "int32",     [ROWSORT_UINT32] = "uint32",   [ROWSORT_INT64] = "int64",
        [ROWSORT_UINT64] = "uint64",   [ROWSORT_INT16] = "int16",     [ROWSORT_UINT16] = "uint16",
        [ROWSORT_INT8] = "int8",       [ROWSORT_UINT8] = "uint8",     [ROWSORT_FLOAT32] = "float32",
        [ROWSORT_FLOAT64] = "float64", [ROWSORT_FLOAT16] = "float16", [ROWSORT_BFLOAT16] = "bfloat16"};
    static const char *const widest[] = {
        [NUMBER_SIGNED] = "int64", [NUMBER_UNSIGNED] = "uint64", [NUMBER_FLOAT] = "float64"};
    const char *name = keeps_its_type(wanted)
                           ? number_name(&wanted->value.format)
                           : widest[wanted->unpacked ? NUMBER_FLOAT : wanted->value.format.kind];
    number_named(name, format);
    size_t type = 0;
    while (type + 1 < sizeof names / sizeof *names && strcmp(names[type], name) != 0)
        type++;
    return (rowsort_type)type;
}

size_t key_library_size(const key *wanted) {
    number_format format;
    return rowsort_type_size(library_type(wanted, &format));
}

bool key_is_plain(const sort_task *task, const key *wanted) {
    const number_format *format = &wanted->value.format;
    return number_name(format) && !number_is_swapped(format) && !is_derived(wanted) &&
           task->columns[wanted->column].item_size == format->size;
}

static void swap_bytes(char *values, uint64_t count, size_t size) {
    for (uint64_t i = 0; size == 2 && i < count; i++)
        ((uint16_t *)values)[i] = __builtin_bswap16(((uint16_t *)values)[i]);
    for (uint64_t i = 0; size == 4 && i < count; i++)
        ((uint32_t *)values)[i] = __builtin_bswap32(((uint32_t *)values)[i]);
    for (uint64_t i = 0; size == 8 && i < count; i++)
        ((uint64_t *)values)[i] = __builtin_bswap64(((uint64_t *)values)[i]);
}

static void convert(const key *wanted, char *values, const char *items, size_t stride, uint64_t count) {
    const number_format *stored = &wanted->value.format;
    const char *from = items + wanted->value.offset;
    if (keeps_its_type(wanted)) {
        copy_items(values, stored->size, from, stride, count, stored->size);
        if (number_is_swapped(stored))
            swap_bytes(values, count, stored->size);
        return;
    }
    for (uint64_t i = 0; i < count; i++) {
        const long double value = number_load(stored, from + i * stride);
        if (stored->kind == NUMBER_FLOAT)
            ((double *)values)[i] = (double)value;
        else
            ((uint64_t *)values)[i] = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    }
}

static status unite_gaps(const key *wanted, char *values, column_items items, column_items mask,
                         uint64_t count) {
    const number_format *stored = &wanted->value.format;
    const gap_test gaps = gap_test_for(&wanted->meaning, stored);
    number_format format;
    library_type(wanted, &format);
    uint64_t gap = UINT64_MAX; /* a NaN in every float format */
    if (format.kind != NUMBER_FLOAT)
        number_store(&format, integer_gap(wanted), &gap);
    for (uint64_t i = 0; i < count; i++) {
        const ordinal value = number_ordinal(stored, items.first + i * items.stride + wanted->value.offset);
        if (gap_test_matches(&gaps, value) || (wanted->meaning.mask && mask.first[i * mask.stride]))
            memcpy(values + i * format.size, &gap, format.size);
        else if (value == MASKED_INTEGER && is_masked_integer(wanted))
            return fail(STATUS_BAD_INPUT,
                        "%s holds %lld, the one value that a nullable key cannot have; sort by its mask and "
                        "then by it, with --raw",
                        wanted->value.path, (long long)MASKED_INTEGER);
    }
    return STATUS_OK;
}

static void unpack(const key *wanted, double *values, column_items items, column_items mask, uint64_t count) {
    const number_format *stored = &wanted->value.format;
    const gap_test gaps = gap_test_for(&wanted->meaning, stored);
    for (uint64_t i = 0; i < count; i++) {
        const char *number = items.first + i * items.stride + wanted->value.offset;
        const ordinal value = number_ordinal(stored, number);
        if (gap_test_matches(&gaps, value) || (wanted->meaning.mask && mask.first[i * mask.stride]))
            values[i] = NAN;
        else /* a narrow integer is its own ordinal, which is much the quicker to convert */
            values[i] = meaning_unpack(&wanted->meaning, stored->kind != NUMBER_FLOAT && stored->size < 8
                                                             ? (double)(int64_t)value
                                                             : (double)number_load(stored, number));
    }
}

status key_extract(const key *wanted, char *values, column_items items, column_items mask, uint64_t count) {
    IN_STAGE(STAGE_ARRANGE);
    if (wanted->unpacked) {
        unpack(wanted, (double *)values, items, mask, count);
        return STATUS_OK;
    }
    convert(wanted, values, items.first, items.stride, count);
    return is_derived(wanted) ? unite_gaps(wanted, values, items, mask, count) : STATUS_OK;
}

bool key_has_gap_value(const key *wanted) {
    return !wanted->meaning.mask && (wanted->meaning.gap_count > 0 || wanted->meaning.has_range);
}

rowsort_key key_describe(const key *wanted, uint64_t gaps[ROWSORT_MAX_GAPS]) {
    number_format format;
    const rowsort_type type = library_type(wanted, &format);
    const bool derived = is_derived(wanted);
    const size_t gap_count = derived ? format.kind != NUMBER_FLOAT : wanted->meaning.gap_count;
    for (size_t g = 0; g < gap_count; g++)
        number_store(&format, derived ? integer_gap(wanted) : wanted->meaning.gaps[g],
                     (char *)gaps + g * format.size);
    return (rowsort_key){.struct_size = sizeof(rowsort_key),
                         .type = type,
                         .descending = wanted->descending,
                         .gaps = gaps,
                         .gap_count = gap_count};
}
