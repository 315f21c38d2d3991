#include "task/offsets.h"

enum { BLOCK_BYTES = 1 << 20 };

void offsets_reader_free(offsets_reader *reader) {
    buffer_free(&reader->stored);
    buffer_free(&reader->ends);
    chunk_space_free(&reader->chunks);
}

static void decode(const selection *offsets, const char *stored, uint64_t count, int64_t *ends) {
    const number_format *format = &offsets->format;
    const size_t stride = offsets->data.element_size;
    const bool plain = number_name(format) && !number_is_swapped(format) && format->kind == NUMBER_SIGNED;
    stored += offsets->offset;
    if (plain && format->size == sizeof *ends) {
        copy_items((char *)ends, sizeof *ends, stored, stride, count, sizeof *ends);
        return;
    }
    for (uint64_t i = 0; i < count; i++, stored += stride) {
        int32_t narrow;
        if (plain && format->size == sizeof narrow) {
            memcpy(&narrow, stored, sizeof narrow);
            ends[i] = narrow;
        } else {
            const long double value = number_load(format, stored);
            ends[i] = value > INT64_MAX ? INT64_MAX : (int64_t)value;
        }
    }
}

status offsets_read(const selection *offsets, uint64_t first, uint64_t count, int64_t *ends, buffer *stored,
                    chunk_space *chunks) {
    TRY(buffer_reserve(stored, count * offsets->data.element_size));
    TRY(array_read(&offsets->data, &(box){1, {first}, {count}}, stored->data, chunks));
    decode(offsets, stored->data, count, ends);
    return STATUS_OK;
}

uint64_t offsets_block(const selection *offsets) {
    return round_up(divide_up(BLOCK_BYTES, offsets->data.element_size), max_u64(1, offsets->data.chunk[0]));
}

status offsets_scan(const selection *offsets, offsets_reader *reader, offsets_visitor visit, void *context) {
    const uint64_t total = offsets->data.extent.count[0];
    const uint64_t block = offsets_block(offsets);
    for (uint64_t first = 0; first < total; first += block) {
        const uint64_t count = min_u64(block, total - first);
        TRY(stop_check());
        TRY(buffer_reserve(&reader->ends, count * sizeof(int64_t)));
        TRY(offsets_read(offsets, first, count, (int64_t *)reader->ends.data, &reader->stored,
                         &reader->chunks));
        TRY(visit(context, first, count, (int64_t *)reader->ends.data));
    }
    return STATUS_OK;
}
