/* A record is little-endian 64-bit words, then its data: the target, the size of an encoded chunk or
 * 0 for plain elements, and a start and a count for each dimension. */
#include "store/piece.h"

#include <endian.h>

#include "base/stage.h"

enum { FIXED_WORDS = 2, MOST_WORDS = FIXED_WORDS + 2 * MAX_DIMS };

typedef struct packer {
    piece *packed;
    size_t target, element_size;
} packer;

static size_t header_size(int dims) {
    return (FIXED_WORDS + 2 * (size_t)dims) * sizeof(uint64_t);
}

static status pack_block(void *context, const array_block *item) {
    const packer *to = context;
    piece *packed = to->packed;
    uint64_t words[MOST_WORDS] = {htole64(to->target), htole64(item->is_chunk ? item->size : 0)};
    for (int d = 0; d < item->part.dims; d++) {
        words[FIXED_WORDS + 2 * d] = htole64(item->part.start[d]);
        words[FIXED_WORDS + 2 * d + 1] = htole64(item->part.count[d]);
    }
    const size_t header = header_size(item->part.dims);
    const size_t size = item->is_chunk ? item->size : box_volume(&item->part) * to->element_size;
    const size_t end = packed->size + header + size;
    if (end > packed->bytes.capacity)
        TRY(buffer_reserve(&packed->bytes, end + end / 2));
    char *data = mempcpy(packed->bytes.data + packed->size, words, header);
    if (item->is_chunk)
        memcpy(data, item->data, size);
    else
        box_copy(&item->part, to->element_size, data, &item->part, item->data, item->frame);
    packed->size = end;
    return STATUS_OK;
}

status piece_add(piece *packed, size_t target, const array *layout, const box *part, const box *frame,
                 const char *data, chunk_space *space) {
    IN_STAGE(STAGE_WRITE);
    return array_encode(layout, part, frame, data, space, pack_block,
                        &(packer){packed, target, layout->element_size});
}

static uint64_t word_at(const char *bytes, size_t n) {
    uint64_t word;
    memcpy(&word, bytes + n * sizeof word, sizeof word);
    return le64toh(word);
}

static bool parse_block(const char *bytes, size_t size, const array *to, array_block *item) {
    const box *extent = &to->extent;
    const size_t header = header_size(extent->dims);
    if (size < header)
        return false;
    *item =
        (array_block){.is_chunk = word_at(bytes, 1) != 0, .part.dims = extent->dims, .data = bytes + header};
    if (item->is_chunk && to->storage != STORAGE_CHUNKED)
        return false;
    for (int d = 0; d < extent->dims; d++) {
        const uint64_t start = item->part.start[d] = word_at(bytes, FIXED_WORDS + 2 * (size_t)d);
        const uint64_t count = item->part.count[d] = word_at(bytes, FIXED_WORDS + 2 * (size_t)d + 1);
        if (start >= extent->count[d] || count == 0 || count > extent->count[d] - start ||
            (item->is_chunk && start % to->chunk[d] != 0))
            return false;
    }
    item->frame = &item->part;
    item->size = item->is_chunk ? word_at(bytes, 1) : box_volume(&item->part) * to->element_size;
    return item->size <= size - header;
}

status piece_unpack(const char *bytes, size_t size, const array *targets, size_t target_count,
                    status (*store)(const array *to, const array_block *item)) {
    for (size_t done = 0; done < size;) {
        array_block item;
        const uint64_t target = size - done < sizeof target ? UINT64_MAX : word_at(bytes + done, 0);
        if (target >= target_count || !parse_block(bytes + done, size - done, &targets[target], &item))
            return fail(STATUS_BAD_INPUT, "the unfinished work does not fit this job; run without --resume");
        TRY(store(&targets[target], &item));
        done = (size_t)(item.data - bytes) + item.size;
    }
    return STATUS_OK;
}
