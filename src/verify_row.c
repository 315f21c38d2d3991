#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "verify.h"

size_t check_row_bytes(const plan *steps) {
    return steps->key_count * sizeof(long double) + 2 * sizeof(uint64_t); /* qsort takes one of those */
}

static uint64_t item_at(const row_view *row, uint64_t place) {
    return row->first + place * row->step;
}

/* Makes each gap a NaN and negates a descending key, so that every key sorts alike. */
static void load_key(row_checker *checker, size_t k, const char *items, size_t item_size,
                     const row_view *row) {
    const key *wanted = &checker->steps->keys[k];
    long double *values = (long double *)checker->values.data + k;
    for (uint64_t place = 0; place < row->length; place++, values += checker->steps->key_count) {
        long double value = number_load(&wanted->value.format, items + item_at(row, place) * item_size);
        for (size_t g = 0; g < wanted->gap_count; g++)
            value = value == wanted->gaps[g] ? NAN : value;
        *values = wanted->descending ? -value : value;
    }
}

static int compare_keys(const row_checker *checker, uint64_t a, uint64_t b) {
    const size_t count = checker->steps->key_count;
    const long double *values = (const long double *)checker->values.data;
    for (size_t k = 0; k < count; k++) {
        const long double left = values[a * count + k], right = values[b * count + k];
        if (left < right)
            return -1;
        if (left > right)
            return 1;
        if (!isnan(left) != !isnan(right))
            return isnan(left) ? 1 : -1;
    }
    return 0;
}

static int compare_places(const void *left, const void *right, void *checker) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    const int order = compare_keys(checker, a, b);
    return order ? order : (a > b) - (a < b);
}

static status check_order(row_checker *checker, const row_view *out) {
    const plan *steps = checker->steps;
    for (size_t k = 0; k < steps->key_count; k++) {
        size_t offset;
        const size_t t = plan_key_target(steps, &steps->keys[k], &offset);
        load_key(checker, k, checker->targets[t] + offset, plan_target_item_size(steps, t), out);
    }
    for (uint64_t place = 1; place < out->length; place++)
        if (compare_keys(checker, place - 1, place) > 0)
            return fail(STATUS_WRONG_RESULT, "is out of order at position %" PRIu64, place);
    return STATUS_OK;
}

static bool holds_item(const row_checker *checker, size_t t, size_t size, uint64_t in_item,
                       uint64_t out_item) {
    const plan *steps = checker->steps;
    const column *source = &steps->columns[steps->sources[t].column];
    const char *in =
        checker->columns[steps->sources[t].column] + in_item * source->item_size + steps->sources[t].offset;
    const char *out = checker->targets[t] + out_item * size;
    const size_t part = size == source->item_size ? size : steps->targets[t].layout.element_size;
    for (size_t done = 0; done < size; done += part, in += source->data.element_size)
        if (memcmp(in, out + done, part) != 0)
            return false;
    return true;
}

static status check_target(const row_checker *checker, size_t t, const row_view *in, const row_view *out) {
    const plan *steps = checker->steps;
    const uint64_t *order = (const uint64_t *)checker->order.data;
    const size_t size = plan_target_item_size(steps, t);
    const number_format *format = checker->index_format;
    const bool is_indices = steps->sources[t].column == NO_COLUMN;
    for (uint64_t place = 0; place < out->length; place++) {
        const uint64_t item = item_at(out, place);
        if (is_indices ? number_load(format, checker->targets[t] + item * format->size) != order[place]
                       : !holds_item(checker, t, size, item_at(in, order[place]), item))
            return fail(STATUS_WRONG_RESULT, "is wrong at position %" PRIu64 ": %s should hold %s %" PRIu64,
                        place, steps->targets[t].layout.place.path,
                        is_indices ? "the index" : "what the input has at position", order[place]);
    }
    return STATUS_OK;
}

static uint64_t bits_at(const char *items, size_t size, uint64_t item) {
    uint64_t bits = 0;
    memcpy(&bits, items + item * size, size);
    return bits;
}

static int compare_bits(const void *left, const void *right) {
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* A lone key's equal values may come in any order. The row is in order, so it is right if its values
 * are among the input's, and all that the input has below its last value are there. */
static bool holds_lone_key(row_checker *checker, const row_view *in, const row_view *out) {
    const size_t size = checker->steps->columns[0].item_size;
    uint64_t *offered = (uint64_t *)checker->order.data, usable = out->length;
    while (usable < in->length && compare_keys(checker, offered[usable], offered[out->length - 1]) == 0)
        usable++;
    uint64_t required = out->length - 1;
    while (required > 0 && compare_keys(checker, offered[required - 1], offered[out->length - 1]) == 0)
        required--;
    uint64_t *held = (uint64_t *)checker->values.data;
    for (uint64_t place = 0; place < usable; place++)
        offered[place] = bits_at(checker->columns[0], size, item_at(in, offered[place]));
    for (uint64_t place = 0; place < out->length; place++)
        held[place] = bits_at(checker->targets[0], size, item_at(out, place));
    qsort(offered, required, sizeof *offered, compare_bits);
    qsort(held, required, sizeof *held, compare_bits);
    qsort(offered + required, usable - required, sizeof *offered, compare_bits);
    qsort(held + required, out->length - required, sizeof *held, compare_bits);
    uint64_t matched = required;
    for (uint64_t next = required; next < usable && matched < out->length; next++)
        matched += offered[next] == held[matched];
    return memcmp(offered, held, required * sizeof *held) == 0 && matched == out->length;
}

status check_row(row_checker *checker, const row_view *in, const row_view *out) {
    const plan *steps = checker->steps;
    TRY(buffer_reserve(&checker->values, in->length * steps->key_count * sizeof(long double)));
    TRY(check_order(checker, out));
    if (!checker->columns || out->length == 0)
        return STATUS_OK;
    TRY(buffer_reserve(&checker->order, in->length * sizeof(uint64_t)));
    uint64_t *order = (uint64_t *)checker->order.data;
    for (uint64_t place = 0; place < in->length; place++)
        order[place] = place;
    for (size_t k = 0; k < steps->key_count; k++) {
        const key *wanted = &steps->keys[k];
        load_key(checker, k, checker->columns[wanted->column] + wanted->value.offset,
                 steps->columns[wanted->column].item_size, in);
    }
    qsort_r(order, in->length, sizeof *order, compare_places, checker);
    const bool lone =
        steps->data_target_count == 1 && steps->columns[0].item_size == steps->keys[0].value.format.size;
    for (size_t t = 0; t < steps->data_target_count; t++)
        if (check_target(checker, t, in, out) != STATUS_OK && !(lone && holds_lone_key(checker, in, out)))
            return STATUS_WRONG_RESULT;
    return STATUS_OK;
}
