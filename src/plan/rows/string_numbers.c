#include "plan/rows/string_numbers.h"

bool string_numbers_begin(const selection *text, const text_list *gaps, string_numbers *reader) {
    if (text->type->class != TYPE_STRING)
        return false;
    *reader = (string_numbers){.text = text,
                               .gaps = gaps,

                               .items.data = &text->data};
    return true;
}

void string_numbers_free(string_numbers *reader) {
    variable_reader_free(&reader->items);
    buffer_free(&reader->last);
}

static status take_string(string_numbers *reader, const char *stored) {
    size_t length;
    const char *text = string_load(reader->text->type, reader->text->has_inner_nuls, stored, &length);
    const size_t shared = min_u64(length, reader->last_length);
    int order = shared ? memcmp(text, reader->last.data, shared) : 0;
    order = order ? order : (length > reader->last_length) - (length < reader->last_length);
    if (order == 0)
        return STATUS_OK;
    reader->number += order > 0 ? 2 : -2;
    reader->is_gap = false;
    for (size_t i = 0; length > 0 && i < reader->gaps->count; i++)
        reader->is_gap |=
            strlen(reader->gaps->items[i]) == length && memcmp(reader->gaps->items[i], text, length) == 0;
    reader->last_length = length;
    TRY(buffer_reserve(&reader->last, length));
    if (length > 0)
        memcpy(reader->last.data, text, length);
    return STATUS_OK;
}

/* `values` holds `count` elements of the part that is being read, from its `first` on. */
static status number_items(string_numbers *reader, const char *values, uint64_t first, uint64_t count,
                           int64_t *numbers) {
    const array *data = &reader->text->data;
    const size_t item_size = product(data->extent.count, 1, data->extent.dims) * data->element_size;
    const uint64_t begin = first * data->element_size, end = begin + count * data->element_size;
    uint64_t i = divide_up(begin - min_u64(begin, reader->text->offset), item_size);
    for (uint64_t at = i * item_size + reader->text->offset; at < end; at += item_size) {
        TRY(take_string(reader, values + (at - begin)));
        numbers[i++] = reader->number + reader->is_gap;
    }
    return STATUS_OK;
}

status string_numbers_read(string_numbers *reader, const box *part, int64_t *numbers) {
    variable_reader *items = &reader->items;
    for (uint64_t first = 0; first < box_volume(part); first += box_volume(&items->part)) {
        TRY(variable_read(items, part, first));
        TRY(number_items(reader, items->values.data, first, box_volume(&items->part), numbers));
    }
    return STATUS_OK;
}
