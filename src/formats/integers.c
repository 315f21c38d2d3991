#include "formats/integers.h"

enum { BLOCK_BYTES = 1 << 16, LARGEST_BLOCK = 64 << 20, LARGEST_CHUNK = 192 << 20 };

void integer_reader_free(integer_reader *reader) {
    buffer_free(&reader->stored);
    chunk_space_free(&reader->chunks);
    pool_free(&reader->handles);
}

/* Whole chunks where they fit, so that each is decoded once. */
static uint64_t steps_in_block(const integer_reader *reader) {
    const uint64_t step_bytes = reader->width * reader->data.element_size;
    const uint64_t steps = round_up(divide_up(BLOCK_BYTES, step_bytes), max_u64(1, reader->data.chunk[0]));
    return min_u64(steps, LARGEST_BLOCK / step_bytes);
}

status integer_reader_open(const node *dataset, const type_member *member, integer_reader *reader) {
    H5_LOCKED;
    input view = input_view(&dataset->tree->file, &reader->handles);
    view.behind = (text_list){0};
    array *data = &reader->data;
    TRY(array_open(&view, &dataset->place, data));
    TRY(array_check_readable(&view, data));
    data->file = data->file ? &dataset->tree->file.bytes : NULL; /* the view's does not last */
    reader->width = max_u64(1, product(data->extent.count, 1, data->extent.dims));
    reader->format = (member ? member->type : data->type)->number;
    reader->offset = member ? member->offset : 0;
    if ((!member && !data->type->is_number) || data->extent.dims == 0 || dataset->is_variable ||
        reader->width > LARGEST_BLOCK / data->element_size ||
        (data->storage == STORAGE_CHUNKED && array_chunk_bytes(data) > LARGEST_CHUNK))
        return fail(STATUS_BAD_INPUT, "%s cannot be read as a list of integers", dataset->place.path);
    return STATUS_OK;
}

static status load_block(integer_reader *reader, uint64_t n) {
    TRY(stop_check());
    const uint64_t steps = steps_in_block(reader);
    box block = reader->data.extent;
    block.start[0] = n / reader->width / steps * steps;
    block.count[0] = min_u64(steps, block.count[0] - block.start[0]);
    reader->count = 0;
    TRY(buffer_reserve(&reader->stored, box_volume(&block) * reader->data.element_size));
    TRY(array_read(&reader->data, &block, reader->stored.data, &reader->chunks));
    reader->first = block.start[0] * reader->width;
    reader->count = box_volume(&block);
    return STATUS_OK;
}

status integer_reader_get(integer_reader *reader, uint64_t n, int64_t *value) {
    if (n < reader->first || n - reader->first >= reader->count)
        TRY(load_block(reader, n));
    const char *element = reader->stored.data + (n - reader->first) * reader->data.element_size;
    const ordinal read = number_ordinal(&reader->format, element + reader->offset);
    *value = read > INT64_MAX ? INT64_MAX : (int64_t)read;
    return STATUS_OK;
}
