#include "target/strips.h"

#include "plan/steps.h"
#include "target/target.h"

enum { GOOD_WRITE = 4 << 10, LARGEST_BAND = 4 << 20, BANDS_IN_MEMORY = 64 };

typedef struct strip_copy {
    array source, strips, stored;
    uint64_t sides[MAX_DIMS]; /* of a strip */
    box tiles;
} strip_copy;

/* A pass that copies takes a small band of chunks whole. */
bool has_tall_chunks(const sort_plan *plan, const array *data) {
    const box *extent = &data->extent;
    if (data->storage != STORAGE_CHUNKED || array_bytes(data) == 0)
        return false;
    const uint64_t row = array_bytes(data) / extent->count[0];
    box chunk = *extent;
    for (int d = 0; d < chunk.dims; d++)
        chunk.count[d] = min_u64(chunk.count[d], data->chunk[d]);
    line_walk walk;
    line_walk_start(&walk, &chunk, extent, &chunk);
    return walk.length * data->element_size < min_u64(row, GOOD_WRITE) &&
           chunk.count[0] * row > min_u64(LARGEST_BAND, plan->records->memory / BANDS_IN_MEMORY);
}

static box strip_rows(const strip_copy *copy, const box *tiles, uint64_t n, uint64_t first, uint64_t count) {
    box strip = box_tile(tiles, copy->sides, n);
    strip.start[0] = first;
    strip.count[0] = count;
    return strip;
}

/* A source in chunks is read strip by strip, and any other in whole rows. */
static status compute_strips(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(read);
    const strip_copy *copy = self->compute_context;
    const array *source = &copy->source;
    const bool by_strips = source->storage == STORAGE_CHUNKED;
    const size_t size = part->count[1] * self->element_size;
    box held = box_complete(&(box){1, {part->start[1]}, {part->count[1]}}, &source->extent);
    memset(data, 0, part->count[0] * size);
    for (uint64_t n = 0; n < part->count[0]; n++) {
        const box strip = strip_rows(copy, &copy->tiles, part->start[0] + n, part->start[1], part->count[1]);
        const box inside = box_intersect(&strip, &source->extent);
        held = by_strips ? inside : held;
        if (by_strips || n == 0) {
            TRY(buffer_reserve(&read, box_volume(&held) * source->element_size));
            memset(read.data, 0, box_volume(&held) * source->element_size); /* what --top cuts is not read */
            TRY(array_read(source, &held, read.data, space));
        }
        box_copy(&inside, source->element_size, data + n * size, &strip, read.data, &held);
    }
    return STATUS_OK;
}

static status read_strips(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(read);
    const strip_copy *copy = self->compute_context;
    const box near = box_tiles(part, copy->sides);
    TRY(buffer_reserve(&read, part->count[0] * copy->stored.element_size));
    for (uint64_t n = 0; n < box_volume(&near); n++) {
        const box strip = strip_rows(copy, &near, n, part->start[0], part->count[0]);
        const box inside = box_intersect(&strip, part);
        uint64_t number = 0;
        for (int d = 1; d < strip.dims; d++)
            number = number * copy->tiles.count[d] + strip.start[d] / copy->sides[d];
        TRY(array_read(&copy->stored, &(box){2, {number, part->start[0]}, {1, part->count[0]}}, read.data,
                       space));
        box_copy(&inside, self->element_size, data, part, read.data, &strip);
    }
    return STATUS_OK;
}

status strips_add_step(sort_plan *plan, const char *name, const array *like, array *contents) {
    strip_copy *copy = pool_alloc(plan->owner, 1, sizeof *copy);
    TRY_ALLOC(copy);
    const box *extent = &like->extent;
    copy->source = *contents;
    for (int d = 0; d < extent->dims; d++)
        copy->sides[d] = d == 0 ? extent->count[0] : min_u64(like->chunk[d], extent->count[d]);
    copy->tiles = box_tiles(extent, copy->sides);
    const uint64_t count = box_volume(&copy->tiles);
    const uint64_t width = product(copy->sides, 1, extent->dims) * like->element_size;
    const uint64_t rows = max_u64(1, min_u64(GOOD_WRITE, LARGEST_BAND / count) / width);
    const bool by_strips = contents->storage == STORAGE_CHUNKED;

    /* The chunks that these arrays claim to have tell a pass which parts to take at once. */
    copy->strips = (array){.place = like->place,
                           .element_size = width,
                           .extent = {2, {0}, {count, extent->count[0]}},
                           .storage = STORAGE_CHUNKED,
                           .chunk = {by_strips ? 1 : count, by_strips ? like->chunk[0] : rows},
                           .compute = compute_strips,
                           .compute_context = copy};
    *contents = array_as_bytes(like, NULL, NO_ADDRESS);
    contents->storage = STORAGE_CHUNKED;
    memcpy(contents->chunk, extent->count, sizeof contents->chunk);
    contents->chunk[0] = rows;
    contents->compute = read_strips;
    contents->compute_context = copy;
    plan_step *step;
    TRY(step_add_table(plan, name, 0, NULL, &step));
    step->only_for_writing = step->is_read_at_random = true;
    return step_add_result(step, &copy->strips,
                           (target_source){.kind = &record_targets, .timing = COPIED, .from = &copy->strips},
                           &copy->stored);
}
