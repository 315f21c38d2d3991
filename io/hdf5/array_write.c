#include "base/stage.h"
#include "hdf5/array.h"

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
    run_walk runs;
    run_walk_start(&runs, &item->part, item->frame, item->frame);
    while (run_walk_next(&runs)) {
        const char *run = item->data + runs.offset[0] * size;
        if (!(to->fill ? items_are_all(run, runs.length, to->fill, size)
                       : items_are_all(run, runs.length * size, "", 1)))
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
        TRY(sink(context, &item));
    }
    return STATUS_OK;
}

static status store_bytes(const array *to, const array_block *item) {
    run_walk runs;
    run_walk_start(&runs, &item->part, &to->extent, item->frame);
    while (run_walk_next(&runs))
        TRY(raw_write(to->file, to->address + runs.offset[0] * to->element_size,
                      item->data + runs.offset[1] * to->element_size, runs.length * to->element_size));
    return STATUS_OK;
}

static status check_nothing_lost(const array *to, const array_block *item, hid_t in_file) {
    SCOPED_BUFFER(stored);
    TRY(buffer_reserve(&stored, box_volume(&item->part) * to->element_size));
    H5_SCOPED in_memory = h5_select(&item->part, &item->part);
    H5_WRITE(H5Dread(to->dataset, to->type, in_memory, in_file, H5P_DEFAULT, stored.data), to->place.path);
    run_walk runs;
    run_walk_start(&runs, &item->part, &item->part, item->frame);
    while (run_walk_next(&runs))
        if (memcmp(stored.data + runs.offset[0] * to->element_size,
                   item->data + runs.offset[1] * to->element_size, runs.length * to->element_size) != 0)
            return fail(STATUS_BAD_INPUT, "a filter of %s changes its values; choose another with --compress",
                        to->place.path);
    return STATUS_OK;
}

status array_store(const array *to, const array_block *item) {
    if (to->address != NO_ADDRESS)
        return store_bytes(to, item);
    H5_LOCKED;
    if (item->is_chunk) {
        hsize_t corner[MAX_DIMS];
        for (int d = 0; d < to->extent.dims; d++)
            corner[d] = item->part.start[d] - to->extent.start[d];
        H5_WRITE(H5Dwrite_chunk(to->dataset, H5P_DEFAULT, 0, corner, item->size, item->data), to->place.path);
        return STATUS_OK;
    }
    H5_SCOPED in_file = h5_select(&to->extent, &item->part);
    H5_SCOPED in_memory = h5_select(item->frame, &item->part);
    H5_WRITE(H5Dwrite(to->dataset, to->type, in_memory, in_file, H5P_DEFAULT, item->data), to->place.path);
    for (size_t i = 0; i < to->filters.count; i++)
        if (filter_may_be_lossy(&to->filters.items[i]))
            return check_nothing_lost(to, item, in_file);
    return STATUS_OK;
}

static status store_in(void *to, const array_block *item) {
    return array_store(to, item);
}

status array_write(const array *to, const box *part, const box *frame, const char *data, chunk_space *space) {
    IN_STAGE(STAGE_WRITE);
    return array_encode(to, part, frame, data, space, store_in, (void *)to);
}
