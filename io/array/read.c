#include <pthread.h>

#include "array/array.h"
#include "base/stage.h"

static status read_bytes(const array *from, const box *part, const box *frame, char *data) {
    line_walk walk;
    line_walk_start(&walk, part, &from->extent, frame);
    while (line_walk_next(&walk))
        TRY(raw_read(from->file, from->address + walk.offset[0] * from->element_size,
                     data + walk.offset[1] * from->element_size, walk.length * from->element_size));
    return STATUS_OK;
}

static bool is_one_run(const box *part, const box *first_frame, const box *second_frame) {
    line_walk walk;
    line_walk_start(&walk, part, first_frame, second_frame);
    return walk.remaining == 1;
}

static status read_chunk(const array *from, const box *chunk, const box *wanted, const box *frame, char *data,
                         chunk_space *space) {
    const box part = box_intersect(chunk, wanted);
    if (from->direct_chunks && from->filters.count == 0 && is_one_run(&part, chunk, frame)) {
        raw_file file;
        array bytes = {.element_size = from->element_size, .extent = *chunk, .file = &file};
        TRY(from->kind->locate_chunk(from, chunk, &space->front, &file, &bytes.address));
        if (bytes.address != NO_ADDRESS) /* it needs no copy */
            return read_bytes(&bytes, &part, frame, data);
    }
    size_t size = 0;
    uint32_t skipped = 0;
    if (from->direct_chunks)
        TRY(from->kind->fetch_chunk(from, chunk, &space->front, &size, &skipped));
    IN_STAGE(from->filters.count ? STAGE_DECOMPRESS : STAGE_READ);
    if (size == 0)
        return from->kind->read(from, &part, frame, data);
    TRY(filter_decode(&from->filters, space, size, skipped, array_chunk_bytes(from)));
    box_copy(&part, from->element_size, data, frame, space->front.data, chunk);
    return STATUS_OK;
}

typedef struct last_chunk {
    pthread_mutex_t lock; /* taken before any of its kind's */
    storage_handle dataset;
    const datatype *type; /* a copy of the array may have come to describe another */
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
        const status outcome = from->kind->read(from, part, frame, data);
        if (outcome != STATUS_OK)
            return fail(outcome, "cannot read %s: %s", from->place.path, status_message());
        return STATUS_OK;
    }
    const box tiles = box_tiles(part, from->chunk);
    if (from->direct_chunks && raw_reads_are_shared())
        TRY(from->kind->request_chunks(from, &tiles, &space->front));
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
