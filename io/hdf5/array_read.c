#include <pthread.h>

#include "base/stage.h"
#include "base/traffic.h"
#include "hdf5/array.h"

static status read_bytes(const array *from, const box *part, const box *frame, char *data) {
    run_walk runs;
    run_walk_start(&runs, part, &from->extent, frame);
    while (run_walk_next(&runs))
        TRY(raw_read(from->file, from->address + runs.offset[0] * from->element_size,
                     data + runs.offset[1] * from->element_size, runs.length * from->element_size));
    return STATUS_OK;
}

/* Reading in the file's own type converts nothing. */
static status read_through_hdf5(const array *from, const box *part, const box *frame, char *data) {
    /* HDF5 leaves unwritten elements alone when a dataset has no fill value. */
    run_walk runs;
    run_walk_start(&runs, part, frame, frame);
    while (run_walk_next(&runs))
        memset(data + runs.offset[0] * from->element_size, 0, runs.length * from->element_size);
    H5_LOCKED;
    H5_SCOPED in_file = h5_select(&from->extent, part);
    H5_SCOPED in_memory = h5_select(frame, part);
    errno = 0;
    if (H5Dread(from->dataset, from->type, in_memory, in_file, H5P_DEFAULT, data) < 0) {
        const h5_error error = h5_last_error(H5_READING);
        return fail(error.code, "%s", error.cause);
    }
    /* HDF5 takes a source that it fails to open for a missing one, and gives fill values. */
    if (from->storage == STORAGE_VIRTUAL && status_of_errno() == STATUS_FAILED)
        return fail_errno(STATUS_FAILED, "open", "a source");
    return STATUS_OK;
}

/* A size of 0 means that the chunk is unwritten, or that only H5Dread can say what is wrong. */
static status fetch_chunk(const array *from, const box *chunk, buffer *stored, size_t *size,
                          uint32_t *skipped) {
    hsize_t corner[MAX_DIMS], stored_size = 0;
    for (int d = 0; d < chunk->dims; d++)
        corner[d] = chunk->start[d];
    H5_LOCKED;
    *size = 0;
    if (H5Dget_chunk_storage_size(from->dataset, corner, &stored_size) < 0 || stored_size == 0 ||
        stored_size > codec_bound(array_chunk_bytes(from)))
        return STATUS_OK;
    TRY(buffer_reserve(stored, codec_bound(array_chunk_bytes(from))));
    if (H5Dread_chunk(from->dataset, H5P_DEFAULT, corner, skipped, stored->data) >= 0)
        *size = stored_size;
    traffic_add(TRAFFIC_READ, *size);
    return STATUS_OK;
}

static status read_chunk(const array *from, const box *chunk, const box *wanted, const box *frame, char *data,
                         chunk_space *space) {
    const box part = box_intersect(chunk, wanted);
    size_t size = 0;
    uint32_t skipped = 0;
    if (from->direct_chunks)
        TRY(fetch_chunk(from, chunk, &space->front, &size, &skipped));
    IN_STAGE(from->filters.count ? STAGE_DECOMPRESS : STAGE_READ);
    if (size == 0)
        return read_through_hdf5(from, &part, frame, data);
    TRY(filter_decode(&from->filters, space, size, skipped, array_chunk_bytes(from)));
    box_copy(&part, from->element_size, data, frame, space->front.data, chunk);
    return STATUS_OK;
}

typedef struct last_chunk {
    pthread_mutex_t lock; /* taken before HDF5's */
    hid_t dataset, type;  /* a copy of the array may have come to describe another */
    box part;             /* what `elements` holds */
    char *elements;
} last_chunk;

status array_keep_last_chunk(pool *owner, array *list) {
    enum { SMALL_CHUNK = 1 << 20 };
    const uint64_t bytes = min_u64(array_bytes(list), array_chunk_bytes(list));
    if (list->compute || array_chunk_bytes(list) <= SMALL_CHUNK)
        return STATUS_OK;
    TRY_ALLOC(list->last_chunk = pool_alloc(owner, 1, sizeof *list->last_chunk));
    *list->last_chunk =
        (last_chunk){.lock = PTHREAD_MUTEX_INITIALIZER, .dataset = list->dataset, .type = list->type};
    TRY_ALLOC(list->last_chunk->elements = pool_alloc(owner, bytes, 1));
    return STATUS_OK;
}

static status read_kept_chunk(const array *from, const box *chunk, const box *wanted, const box *frame,
                              char *data, chunk_space *space) {
    last_chunk *last = from->last_chunk;
    const box whole = box_intersect(chunk, &from->extent), part = box_intersect(chunk, wanted);
    if (!last || last->dataset != from->dataset || last->type != from->type ||
        box_volume(&part) == box_volume(&whole))
        return read_chunk(from, chunk, wanted, frame, data, space);
    status outcome = STATUS_OK;
    pthread_mutex_lock(&last->lock);
    if (!last->part.dims ||
        memcmp(last->part.start, whole.start, (size_t)whole.dims * sizeof *whole.start) != 0)
        outcome = read_chunk(from, chunk, &whole, &whole, last->elements, space);
    last->part = outcome == STATUS_OK ? whole : (box){0};
    if (outcome == STATUS_OK)
        box_copy(&part, from->element_size, data, frame, last->elements, &whole);
    pthread_mutex_unlock(&last->lock);
    return outcome;
}

status array_read(const array *from, const box *part, char *data, chunk_space *space) {
    IN_STAGE(STAGE_READ);
    if (box_volume(part) == 0)
        return STATUS_OK;
    if (from->compute)
        return from->compute(from, part, data, space);
    return array_read_into(from, part, part, data, space);
}

status array_read_into(const array *from, const box *part, const box *frame, char *data, chunk_space *space) {
    if (from->address != NO_ADDRESS)
        return read_bytes(from, part, frame, data);
    if (from->storage != STORAGE_CHUNKED) {
        const status outcome = read_through_hdf5(from, part, frame, data);
        if (outcome != STATUS_OK)
            return fail(outcome, "cannot read %s: %s", from->place.path, status_message());
        return STATUS_OK;
    }
    const box tiles = box_tiles(part, from->chunk);
    for (uint64_t n = 0, count = box_volume(&tiles); n < count; n++) {
        TRY(stop_check());
        const box chunk = box_tile(&tiles, from->chunk, n);
        const status outcome = read_kept_chunk(from, &chunk, part, frame, data, space);
        if (outcome != STATUS_OK)
            return fail(outcome, "cannot read the %schunk of %s at (%s): %s",
                        outcome == STATUS_DAMAGED ? "corrupt " : "", from->place.path,
                        format_shape(chunk.dims, chunk.start, ", ").text, status_message());
    }
    return STATUS_OK;
}

status array_forward(const array *self, const box *part, char *data, chunk_space *space) {
    return array_read(self->compute_context, part, data, space);
}
