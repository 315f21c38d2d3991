#include "array/array.h"
#include "base/stage.h"

/* What lies past the extent shows once the dataset is extended, so it holds the fill value. */
static void fill_chunk(const array *to, char *chunk, size_t bytes) {
    if (to->fill)
        copy_items(chunk, to->element_size, to->fill, 0, bytes / to->element_size, to->element_size);
    else
        memset(chunk, 0, bytes);
}

static status encode_chunk(const array *to, const box *chunk, chunk_space *space, array_block *item) {
    IN_STAGE(to->filters.count ? STAGE_COMPRESS : STAGE_WRITE);
    const size_t bytes = array_chunk_bytes(to);
    TRY(buffer_reserve(&space->front, codec_bound(bytes)));
    if (box_volume(&item->part) != box_volume(chunk))
        fill_chunk(to, space->front.data, bytes);
    box_copy(&item->part, to->element_size, space->front.data, chunk, item->data, item->frame);
    const status outcome = filter_encode(&to->filters, space, bytes, &item->size);
    if (outcome != STATUS_OK)
        return fail(outcome, "cannot write a chunk of %s: %s", to->place.path, status_message());
    item->is_chunk = true;
    item->data = space->front.data;
    return STATUS_OK;
}

static bool holds_only_fill(const array *to, const array_block *item) {
    const size_t size = to->element_size;
    line_walk walk;
    line_walk_start(&walk, &item->part, item->frame, item->frame);
    while (line_walk_next(&walk)) {
        const char *line = item->data + walk.offset[0] * size;
        if (!(to->fill ? items_are_all(line, walk.length, to->fill, size)
                       : items_are_all(line, walk.length * size, "", 1)))
            return false;
    }
    return true;
}

status array_encode(const array *to, const box *part, const box *frame, const char *data, chunk_space *space,
                    block_sink sink, void *context) {
    if (box_volume(part) == 0)
        return STATUS_OK;
    if (to->storage != STORAGE_CHUNKED)
        return sink(context, &(array_block){.part = *part, .frame = frame, .data = data});
    const box tiles = box_tiles(part, to->chunk);
    for (uint64_t n = 0, count = box_volume(&tiles); n < count; n++) {
        TRY(stop_check());
        const box chunk = box_tile(&tiles, to->chunk, n);
        array_block item = {.part = box_intersect(&chunk, part), .frame = frame, .data = data};
        if (to->sparse && holds_only_fill(to, &item))
            continue;
        if (to->direct_chunks)
            TRY(encode_chunk(to, &chunk, space, &item));
        else if (to->encode)
            TRY(to->encode(to, &chunk, space, &item));
        TRY(sink(context, &item));
    }
    return STATUS_OK;
}

static status store_bytes(const array *to, const array_block *item) {
    line_walk walk;
    line_walk_start(&walk, &item->part, &to->extent, item->frame);
    while (line_walk_next(&walk))
        TRY(raw_write(to->file, to->address + walk.offset[0] * to->element_size,
                      item->data + walk.offset[1] * to->element_size, walk.length * to->element_size));
    return STATUS_OK;
}

status array_store(const array *to, const array_block *item) {
    return to->address != NO_ADDRESS ? store_bytes(to, item) : to->kind->store(to, item);
}

static status store_in(void *to, const array_block *item) {
    return array_store(to, item);
}

status array_write(const array *to, const box *part, const box *frame, const char *data, chunk_space *space) {
    IN_STAGE(STAGE_WRITE);
    return array_encode(to, part, frame, data, space, store_in, (void *)to);
}

status array_copy(const array *from, const array *to) {
    enum { COPIED_AT_ONCE = 4 << 20 };
    SCOPED_BUFFER(values);
    __attribute__((cleanup(chunk_space_free))) chunk_space chunks = {0};
    uint64_t sides[MAX_DIMS];
    for (int d = 0; d < to->extent.dims; d++)
        sides[d] = to->storage == STORAGE_CHUNKED ? to->chunk[d] : 1;
    tile_grow(sides, &to->extent, COPIED_AT_ONCE / to->element_size);
    const box tiles = box_tiles(&to->extent, sides);
    for (uint64_t n = 0; n < box_volume(&tiles); n++) {
        const box tile = box_tile(&tiles, sides, n), part = box_intersect(&tile, &to->extent);
        TRY(stop_check());
        TRY(buffer_reserve(&values, box_volume(&part) * to->element_size));
        TRY(array_read(from, &part, values.data, &chunks));
        TRY(array_write(to, &part, &part, values.data, &chunks));
    }
    return STATUS_OK;
}
