/* What the formats use to answer a value_query. */
#include <math.h>
#include <stdlib.h>

#include "formats/format.h"

bool values_convert(const value_query *query, long double *value) {
    if (query->read.kind != query->stored.kind && number_fit(&query->stored, value)) {
        char bytes[sizeof(uint64_t)];
        number_store(&query->stored, *value, bytes);
        *value = number_load(&query->read, bytes);
    }
    return number_fit(&query->read, value);
}

/* As NumPy would: a float is first read as a double. */
bool values_parse(const value_query *query, const char *text, long double *value) {
    char *end = NULL;
    errno = 0;
    *value = query->stored.kind == NUMBER_FLOAT ? strtod(text, &end) : strtold(text, &end);
    return end != text && !*end && !(errno == ERANGE && isinf(*value)) && values_convert(query, value);
}

static bool is_listed(const value_meaning *meaning, long double value) {
    for (size_t g = 0; g < meaning->gap_count; g++)
        if (meaning->gaps[g] == value)
            return true;
    return isnan(value);
}

bool values_is_gap(const value_query *query, long double value) {
    const value_meaning *meaning = &query->meaning;
    return is_listed(meaning, value) ||
           (meaning->has_range && (value < meaning->lowest || value > meaning->highest));
}

status values_list_gap(value_query *query, long double value) {
    value_meaning *meaning = &query->meaning;
    if (is_listed(meaning, value))
        return STATUS_OK;
    if (meaning->gap_count - meaning->implied_gaps == ROWSORT_MAX_GAPS)
        return fail(STATUS_BAD_INPUT,
                    "the limit is %d missing values for a key, and %s has more; --raw ignores its attributes",
                    ROWSORT_MAX_GAPS, query->path);
    meaning->gaps[meaning->gap_count++] = value;
    return STATUS_OK;
}

void values_imply_gap(value_query *query, long double value) {
    value_meaning *meaning = &query->meaning;
    if (!number_fit(&query->read, &value) || is_listed(meaning, value) ||
        meaning->implied_gaps == MAX_GAPS - ROWSORT_MAX_GAPS)
        return;
    meaning->gaps[meaning->gap_count++] = value;
    meaning->implied_gaps++;
}

void values_imply_not_a_time(value_query *query) {
    if (query->read.kind == NUMBER_SIGNED)
        values_imply_gap(query, INT64_MIN);
}

void values_set_packing(value_query *query, const node *holder, const char *scale, const char *offset) {
    long double factor = 1, addend = 0;
    const bool has_scale = node_number(holder, scale, &factor);
    if (!node_number(holder, offset, &addend) && !has_scale)
        return;
    query->meaning.packed = true;
    query->meaning.packing_holder = holder == query->dataset ? NULL : holder->place.path;
    query->meaning.scale = (double)factor;
    query->meaning.offset = (double)addend;
}
