/* Moves boxes and chunks into and out of datasets. */
#include "hdf5/array.h"
#include "hdf5/input_driver.h"

/* Reading in the file's own type converts nothing. */
static status read_box(const array *from, const box *part, const box *frame, char *data) {
    /* HDF5 leaves unwritten elements alone when a dataset has no fill value. */
    line_walk walk;
    line_walk_start(&walk, part, frame, frame);
    while (line_walk_next(&walk))
        memset(data + walk.offset[0] * from->element_size, 0, walk.length * from->element_size);
    H5_LOCKED;
    H5_SCOPED in_file = h5_select(&from->extent, part);
    H5_SCOPED in_memory = h5_select(frame, part);
    errno = 0;
    if (H5Dread(from->dataset, h5_type(from->type), in_memory, in_file, H5P_DEFAULT, data) < 0) {
        const h5_error error = h5_last_error(H5_READING);
        return fail(error.code, "%s", error.cause);
    }
    /* HDF5 takes a source that it fails to open for a missing one, and gives fill values. */
    if (from->storage == STORAGE_VIRTUAL && status_of_errno() == STATUS_FAILED)
        return fail_errno(STATUS_FAILED, "open", "a source");
    return STATUS_OK;
}

/* Gives a size of 0 for a chunk that H5Dread must fill, or of which only it can say what is wrong. */
static status find_chunk(const array *from, const box *chunk, buffer *stored, size_t *size, uint32_t *skipped,
                         stored_chunk *place) {
    hsize_t corner[MAX_DIMS], stored_size = 0;
    for (int d = 0; d < chunk->dims; d++)
        corner[d] = chunk->start[d];
    H5_LOCKED;
    *size = 0;
    if (H5Dget_chunk_storage_size(from->dataset, corner, &stored_size) < 0 || stored_size == 0 ||
        stored_size > codec_bound(array_chunk_bytes(from)))
        return STATUS_OK;
    TRY(buffer_reserve(stored, codec_bound(array_chunk_bytes(from))));
    if (input_driver_find_chunk(from->dataset, corner, skipped, stored->data, place) >= 0)
        *size = stored_size;
    return STATUS_OK;
}

static status fetch_chunk(const array *from, const box *chunk, buffer *stored, size_t *size,
                          uint32_t *skipped) {
    stored_chunk place;
    TRY(find_chunk(from, chunk, stored, size, skipped, &place));
    if (*size > 0 && place.found && raw_read(&place.file, place.offset, stored->data, *size) != STATUS_OK)
        *size = 0;
    return STATUS_OK;
}

static status locate_chunk(const array *from, const box *chunk, buffer *stored, raw_file *file,
                           uint64_t *address) {
    stored_chunk place = {0};
    size_t size;
    TRY(find_chunk(from, chunk, stored, &size, &(uint32_t){0}, &place));
    *file = place.file;
    *address = place.found && size == array_chunk_bytes(from) ? place.offset : NO_ADDRESS;
    return STATUS_OK;
}

/* Chunks that lie close together make one request. */
static status request_chunks(const array *from, const box *tiles, buffer *stored) {
    enum { LARGEST_GAP = 16 << 10 };
    stored_chunk first = {0}, next;
    uint64_t end = 0;
    for (uint64_t n = 0; n < box_volume(tiles); n++) {
        const box chunk = box_tile(tiles, from->chunk, n);
        size_t size;
        TRY(find_chunk(from, &chunk, stored, &size, &(uint32_t){0}, &next));
        if (size == 0 || !next.found)
            continue;
        if (first.found && (next.offset < end || next.offset > end + LARGEST_GAP)) {
            raw_request(&first.file, first.offset, end - first.offset);
            first.found = false;
        }
        first = first.found ? first : next;
        end = next.offset + size;
    }
    if (first.found)
        raw_request(&first.file, first.offset, end - first.offset);
    return STATUS_OK;
}

static status check_nothing_lost(const array *to, const array_block *item, hid_t in_file) {
    SCOPED_BUFFER(stored);
    TRY(buffer_reserve(&stored, box_volume(&item->part) * to->element_size));
    H5_SCOPED in_memory = h5_select(&item->part, &item->part);
    H5_WRITE(H5Dread(to->dataset, h5_type(to->type), in_memory, in_file, H5P_DEFAULT, stored.data),
             to->place.path);
    line_walk walk;
    line_walk_start(&walk, &item->part, &item->part, item->frame);
    while (line_walk_next(&walk))
        if (memcmp(stored.data + walk.offset[0] * to->element_size,
                   item->data + walk.offset[1] * to->element_size, walk.length * to->element_size) != 0)
            return fail(STATUS_BAD_INPUT, "a filter of %s changes its values; choose another with --compress",
                        to->place.path);
    return STATUS_OK;
}

static status store(const array *to, const array_block *item) {
    H5_LOCKED;
    if (item->is_chunk) {
        hsize_t corner[MAX_DIMS];
        for (int d = 0; d < to->extent.dims; d++)
            corner[d] = item->part.start[d] - to->extent.start[d];
        H5_WRITE(
            H5Dwrite_chunk(to->dataset, H5P_DEFAULT, item->skipped_filters, corner, item->size, item->data),
            to->place.path);
        return STATUS_OK;
    }
    H5_SCOPED in_file = h5_select(&to->extent, &item->part);
    H5_SCOPED in_memory = h5_select(item->frame, &item->part);
    H5_WRITE(H5Dwrite(to->dataset, h5_type(to->type), in_memory, in_file, H5P_DEFAULT, item->data),
             to->place.path);
    for (size_t i = 0; i < to->filters.count; i++)
        if (filter_may_be_lossy(&to->filters.items[i]))
            return check_nothing_lost(to, item, in_file);
    return STATUS_OK;
}

const array_kind dataset_kind = {read_box, fetch_chunk, locate_chunk, request_chunks, store};
