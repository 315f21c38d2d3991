/* A record starts with little-endian 64-bit words.
 *
 * Data:     the target; the size of an encoded chunk, or 0 for plain elements; a start and a count for each
 *           axis. The data follows.
 * Address:  2^62 - 1; where the chunks of the following chunk records lie, one after the other.
 * Part:     2^62 - 2; the number of a part of a divided output; the size of its records, which follow.
 * Chunk:    as for data, but with 2^62 added to the target, and no data.
 * Checksum: 2^63 plus the file; the number of axes; the address; the element size; the checksum; the array's
 *           length, a start and a count for each axis. */
#include "store/piece.h"

#include <endian.h>

#include "base/stage.h"

enum { FIXED_WORDS = 2, MOST_WORDS = FIXED_WORDS + 2 * MAX_DIMS, FIXED_CHECKSUM_WORDS = 5 };
#define CHUNK_RECORD ((uint64_t)1 << 62)
#define ADDRESS_RECORD (CHUNK_RECORD - 1)
#define PART_RECORD (CHUNK_RECORD - 2)
#define PART_HEADER (3 * sizeof(uint64_t))
#define CHECKSUM_RECORD ((uint64_t)1 << 63)

typedef struct packer {
    piece *packed;
    size_t target, element_size;
    bool sets_aside;
} packer;

static size_t header_size(int dims) {
    return (FIXED_WORDS + 2 * (size_t)dims) * sizeof(uint64_t);
}

static status make_room(buffer *space, size_t end) {
    return end > space->capacity ? buffer_reserve(space, end + end / 2) : STATUS_OK;
}

static status append(buffer *space, size_t *used, const void *data, size_t size) {
    TRY(make_room(space, *used + size));
    memcpy(space->data + *used, data, size);
    *used += size;
    return STATUS_OK;
}

status piece_begin_chunks(piece *packed) {
    const uint64_t words[FIXED_WORDS] = {htole64(ADDRESS_RECORD)};
    packed->address_record = packed->size;
    packed->chunks_size = 0;
    return append(&packed->bytes, &packed->size, words, sizeof words);
}

void piece_place_chunks(piece *packed, uint64_t address) {
    memcpy(packed->bytes.data + packed->address_record + sizeof address, &(uint64_t){htole64(address)},
           sizeof address);
}

status piece_begin_part(piece *packed, size_t part) {
    packed->part_record = packed->size;
    return append(&packed->bytes, &packed->size, (uint64_t[]){htole64(PART_RECORD), htole64(part), 0},
                  PART_HEADER);
}

void piece_end_part(piece *packed) {
    const size_t records = packed->part_record + PART_HEADER;
    memcpy(packed->bytes.data + records - sizeof(uint64_t), &(uint64_t){htole64(packed->size - records)},
           sizeof(uint64_t));
}

static status pack_block(void *context, const array_block *item) {
    const packer *to = context;
    piece *packed = to->packed;
    const bool set_aside = to->sets_aside && item->is_chunk;
    uint64_t words[MOST_WORDS] = {htole64(to->target + (set_aside ? CHUNK_RECORD : 0)),
                                  htole64(item->is_chunk ? item->size : 0)};
    for (int d = 0; d < item->part.dims; d++) {
        words[FIXED_WORDS + 2 * d] = htole64(item->part.start[d]);
        words[FIXED_WORDS + 2 * d + 1] = htole64(item->part.count[d]);
    }
    TRY(append(&packed->bytes, &packed->size, words, header_size(item->part.dims)));
    if (item->is_chunk)
        return set_aside ? append(&packed->chunks, &packed->chunks_size, item->data, item->size)
                         : append(&packed->bytes, &packed->size, item->data, item->size);
    const size_t end = packed->size + box_volume(&item->part) * to->element_size;
    TRY(make_room(&packed->bytes, end));
    box_copy(&item->part, to->element_size, packed->bytes.data + packed->size, &item->part, item->data,
             item->frame);
    packed->size = end;
    return STATUS_OK;
}

status piece_add(piece *packed, size_t target, const array *layout, const box *part, const box *frame,
                 const char *data, bool sets_aside, chunk_space *space) {
    IN_STAGE(STAGE_WRITE);
    return array_encode(layout, part, frame, data, space, pack_block,
                        &(packer){packed, target, layout->element_size, sets_aside});
}

status piece_add_checksum(piece *packed, const written_block *block) {
    uint64_t words[FIXED_CHECKSUM_WORDS + 3 * MAX_DIMS] = {CHECKSUM_RECORD + block->file,
                                                           (uint64_t)block->part.dims, block->address,
                                                           block->element_size, block->checksum};
    size_t count = FIXED_CHECKSUM_WORDS;
    for (int d = 0; d < block->part.dims; d++) {
        words[count++] = block->extent.count[d];
        words[count++] = block->part.start[d] - block->extent.start[d];
        words[count++] = block->part.count[d];
    }
    for (size_t i = 0; i < count; i++)
        words[i] = htole64(words[i]);
    return append(&packed->bytes, &packed->size, words, count * sizeof *words);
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
    return word_at(bytes, 0) >= CHUNK_RECORD ? item->is_chunk : item->size <= size - header;
}

/* Returns the record's size, or 0 if it is malformed. */
static size_t parse_checksum(const char *bytes, size_t size, written_block *block) {
    const size_t available = size / sizeof(uint64_t);
    if (available < FIXED_CHECKSUM_WORDS || word_at(bytes, 0) - CHECKSUM_RECORD > UINT32_MAX ||
        word_at(bytes, 1) - 1 >= MAX_DIMS || available < FIXED_CHECKSUM_WORDS + 3 * word_at(bytes, 1))
        return 0;
    const int dims = (int)word_at(bytes, 1);
    *block = (written_block){(written_file)(word_at(bytes, 0) - CHECKSUM_RECORD),
                             word_at(bytes, 2),
                             word_at(bytes, 3),
                             .extent.dims = dims,
                             .part.dims = dims,
                             .checksum = word_at(bytes, 4)};
    size_t count = FIXED_CHECKSUM_WORDS;
    for (int d = 0; d < dims; d++) {
        block->extent.count[d] = word_at(bytes, count++);
        block->part.start[d] = word_at(bytes, count++);
        block->part.count[d] = word_at(bytes, count++);
    }
    return count * sizeof(uint64_t);
}

/* Each callback is optional. */
typedef struct record_visitor {
    status (*store)(void *context, const array *to, const array_block *item);
    status (*check)(void *context, const written_block *block);
    void *context;
    status (*part)(void *context, uint64_t part, const char *records, size_t size);
} record_visitor;

static status visit_records(const char *bytes, size_t size, const array *targets, size_t target_count,
                            const record_visitor *visitor) {
    uint64_t address = 0;
    for (size_t done = 0, length; done < size; done += length) {
        array_block item;
        written_block block;
        const uint64_t first = size - done < header_size(0) ? UINT64_MAX : word_at(bytes + done, 0);
        const bool is_placed = address && first >= CHUNK_RECORD;
        const uint64_t target = first - (is_placed ? CHUNK_RECORD : 0);
        if (first == ADDRESS_RECORD) {
            address = word_at(bytes + done, 1);
            length = header_size(0);
        } else if (first == PART_RECORD && size - done >= PART_HEADER &&
                   word_at(bytes + done, 2) <= size - done - PART_HEADER) {
            length = PART_HEADER + word_at(bytes + done, 2);
            if (visitor->part)
                TRY(visitor->part(visitor->context, word_at(bytes + done, 1), bytes + done + PART_HEADER,
                                  length - PART_HEADER));
        } else if (target < target_count && parse_block(bytes + done, size - done, &targets[target], &item)) {
            length = (size_t)(item.data - bytes) + (is_placed ? 0 : item.size) - done;
            item.address = is_placed ? address : 0;
            address += is_placed ? item.size : 0;
            TRY(visitor->store ? visitor->store(visitor->context, &targets[target], &item) : STATUS_OK);
        } else if ((length = parse_checksum(bytes + done, size - done, &block)) > 0) {
            TRY(visitor->check ? visitor->check(visitor->context, &block) : STATUS_OK);
        } else {
            return fail(STATUS_BAD_INPUT, "the unfinished work does not fit this job; run without --resume");
        }
    }
    return STATUS_OK;
}

status piece_unpack(const char *bytes, size_t size, const array *targets, size_t target_count,
                    status (*store)(void *context, const array *to, const array_block *item), void *context) {
    return visit_records(bytes, size, targets, target_count,
                         &(record_visitor){.store = store, .context = context});
}

status piece_visit_checksums(const char *bytes, size_t size, const array *targets, size_t target_count,
                             status (*visit)(void *context, const written_block *block), void *context) {
    return visit_records(bytes, size, targets, target_count,
                         &(record_visitor){.check = visit, .context = context});
}

status piece_visit_parts(const char *bytes, size_t size,
                         status (*visit)(void *context, uint64_t part, const char *records, size_t size),
                         void *context) {
    return visit_records(bytes, size, NULL, 0, &(record_visitor){.part = visit, .context = context});
}
