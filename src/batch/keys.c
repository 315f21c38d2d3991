#include "batch/keys.h"

#include "base/stage.h"

/* The library's type for a key: its own if it is standard, else one that holds all its values. */
static rowsort_type library_type(const key *wanted, number_format *format) {
    static const char *const names[] = {
        [ROWSORT_INT32] = "int32",     [ROWSORT_UINT32] = "uint32",   [ROWSORT_INT64] = "int64",
        [ROWSORT_UINT64] = "uint64",   [ROWSORT_INT16] = "int16",     [ROWSORT_UINT16] = "uint16",
        [ROWSORT_INT8] = "int8",       [ROWSORT_UINT8] = "uint8",     [ROWSORT_FLOAT32] = "float32",
        [ROWSORT_FLOAT64] = "float64", [ROWSORT_FLOAT16] = "float16", [ROWSORT_BFLOAT16] = "bfloat16"};
    static const char *const widest[] = {
        [NUMBER_SIGNED] = "int64", [NUMBER_UNSIGNED] = "uint64", [NUMBER_FLOAT] = "float64"};
    const char *name = number_name(&wanted->value.format);
    name = name ? name : widest[wanted->value.format.kind];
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

bool key_is_plain(const sort_plan *plan, const key *wanted) {
    const number_format *format = &wanted->value.format;
    return number_name(format) && !number_is_swapped(format) &&
           plan->columns[wanted->column].item_size == format->size;
}

static void swap_bytes(char *values, uint64_t count, size_t size) {
    for (uint64_t i = 0; size == 2 && i < count; i++)
        ((uint16_t *)values)[i] = __builtin_bswap16(((uint16_t *)values)[i]);
    for (uint64_t i = 0; size == 4 && i < count; i++)
        ((uint32_t *)values)[i] = __builtin_bswap32(((uint32_t *)values)[i]);
    for (uint64_t i = 0; size == 8 && i < count; i++)
        ((uint64_t *)values)[i] = __builtin_bswap64(((uint64_t *)values)[i]);
}

void key_extract(const key *wanted, char *values, const char *items, size_t stride, uint64_t count) {
    IN_STAGE(STAGE_ARRANGE);
    const number_format *stored = &wanted->value.format;
    const char *from = items + wanted->value.offset;
    if (number_name(stored)) {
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

rowsort_key key_describe(const key *wanted, uint64_t gaps[ROWSORT_MAX_GAPS]) {
    number_format format;
    const rowsort_type type = library_type(wanted, &format);
    for (size_t g = 0; g < wanted->gap_count; g++)
        number_store(&format, wanted->gaps[g], (char *)gaps + g * format.size);
    return (rowsort_key){.struct_size = sizeof(rowsort_key),
                         .type = type,
                         .descending = wanted->descending,
                         .gaps = gaps,
                         .gap_count = wanted->gap_count};
}
