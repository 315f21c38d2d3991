#include "plan/string_numbers.h"

#include "hdf5/joined.h"

bool string_numbers_begin(const selection *text, string_numbers *reader) {
    H5_LOCKED;
    if (H5Tget_class(text->type) != H5T_STRING)
        return false;
    *reader = (string_numbers){.text = text,
                               .is_variable = H5Tis_variable_str(text->type) > 0,
                               .padding = text->has_inner_nuls ? H5T_STR_NULLPAD : H5Tget_strpad(text->type),
                               .size = H5Tget_size(text->type)};
    return true;
}

void string_numbers_free(string_numbers *reader) {
    buffer_free(&reader->items);
    buffer_free(&reader->last);
}

static status take_string(string_numbers *reader, const char *stored) {
    const char *text = stored;
    size_t length = reader->size;
    if (reader->is_variable) {
        memcpy((void *)&text, stored, sizeof text);
        length = text ? strlen(text) : 0;
    } else if (reader->padding == H5T_STR_NULLTERM) {
        length = strnlen(text, length);
    } else {
        while (length > 0 && text[length - 1] == (reader->padding == H5T_STR_SPACEPAD ? ' ' : '\0'))
            length--;
    }
    const size_t shared = min_u64(length, reader->last_length);
    int order = shared ? memcmp(text, reader->last.data, shared) : 0;
    order = order ? order : (length > reader->last_length) - (length < reader->last_length);
    if (order == 0)
        return STATUS_OK;
    reader->number += order > 0 ? 1 : -1;
    reader->last_length = length;
    TRY(buffer_reserve(&reader->last, length));
    if (length > 0)
        memcpy(reader->last.data, text, length);
    return STATUS_OK;
}

static status number_items(string_numbers *reader, const box *part, int64_t *numbers) {
    const size_t item_size = product(part->count, 1, part->dims) * reader->text->data.element_size;
    for (uint64_t i = 0; i < part->count[0]; i++) {
        TRY(take_string(reader, reader->items.data + i * item_size + reader->text->offset));
        numbers[i] = reader->number;
    }
    return STATUS_OK;
}

static status read_dataset(void *context, const array *data, const box *part, const box *frame, char *items) {
    (void)context;
    H5_LOCKED;
    H5_SCOPED in_file = h5_select(&data->extent, part);
    H5_SCOPED in_memory = h5_select(frame, part);
    H5_READ(H5Dread(data->dataset, data->type, in_memory, in_file, H5P_DEFAULT, items), data->place.path);
    return STATUS_OK;
}

status string_numbers_read(string_numbers *reader, const box *part, int64_t *numbers, chunk_space *chunks) {
    const array *data = &reader->text->data;
    const size_t bytes = box_volume(part) * data->element_size;
    TRY(buffer_reserve(&reader->items, bytes));
    if (!reader->is_variable) {
        TRY(array_read(data, part, reader->items.data, chunks));
        return number_items(reader, part, numbers);
    }
    memset(reader->items.data, 0, bytes);
    status outcome = array_read_datasets(data, part, reader->items.data, read_dataset, NULL);
    if (outcome == STATUS_OK)
        outcome = number_items(reader, part, numbers);
    H5_LOCKED;
    H5_SCOPED in_memory = h5_select(part, part);
    H5Dvlen_reclaim(data->type, in_memory, H5P_DEFAULT, reader->items.data);
    return outcome;
}
