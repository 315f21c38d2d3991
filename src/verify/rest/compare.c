/* Comparing arrays of plain bytes, on all threads. */
#include "verify/rest/compare.h"

#include "hdf5/digest.h"

#include "base/stage.h"
#include "runtime/threads.h"
#include "schedule/memory.h"

enum {
    TILE_BYTES = 1 << 20,
    SAMPLE_BYTES = 64 << 10,
    MOST_SAMPLES = 16,
    TILES_PER_SAMPLE = 256,
    MOST_UNWRITTEN_CHUNKS = 1 << 24
};

status open_dataset(pool *scope, const input *file, const char *path, array *data) {
    input *view = pool_alloc(scope, 1, sizeof *view); /* the array points into it */
    TRY_ALLOC(view);
    *view = input_view(file, scope);
    return array_open_path(view, path, data);
}

status compare_shapes(const array *wanted, const array *found) {
    const box *a = &found->extent, *b = &wanted->extent;
    if (a->dims == b->dims && memcmp(a->count, b->count, (size_t)a->dims * sizeof *a->count) == 0)
        return STATUS_OK;
    return fail(STATUS_WRONG_RESULT, "%s is %s, but should be %s", found->place.path,
                format_shape(a->dims, a->count, " x ").text, format_shape(b->dims, b->count, " x ").text);
}

status compare_types(const array *wanted, const array *found) {
    if (same_type(found->type, wanted->type))
        return STATUS_OK;
    return fail(STATUS_WRONG_RESULT, "%s is of %s, but should be of %s", found->place.path,
                format_type(found->type).text, format_type(wanted->type).text);
}

typedef struct comparison {
    const array *sides[2]; /* the wanted one and the found one */
    const rank_group *ranks;
    bool same_chunks; /* they are encoded alike, so equal bytes need no decoding */
    bool by_number;   /* the units are the written chunks, and not all tiles */
    uint64_t tile[MAX_DIMS];
    box tiles;
    uint64_t unit_count;
    _Atomic uint64_t next_turn;
    progress meter;
} comparison;

typedef struct compare_buffers {
    buffer sides[2];
    chunk_space chunks;
} compare_buffers;

static void free_buffers(compare_buffers *buffers) {
    buffer_free(&buffers->sides[0]);
    buffer_free(&buffers->sides[1]);
    chunk_space_free(&buffers->chunks);
}
#define SCOPED_BUFFERS(name) __attribute__((cleanup(free_buffers))) compare_buffers name = {0}

static bool same_fill(const array *a, const array *b) {
    return a->fill && b->fill ? memcmp(a->fill, b->fill, a->element_size) == 0 : a->fill == b->fill;
}

static bool encoded_alike(const array *a, const array *b) {
    bool alike = !a->compute && !b->compute && a->storage == STORAGE_CHUNKED &&
                 b->storage == STORAGE_CHUNKED && memcmp(a->chunk, b->chunk, sizeof a->chunk) == 0 &&
                 a->filters.count == b->filters.count && same_fill(a, b);
    for (size_t i = 0; alike && i < a->filters.count; i++)
        alike = a->filters.items[i].id == b->filters.items[i].id;
    return alike;
}

/* Says nothing but false when a chunk cannot be read, since decoding it then names the cause. */
static status stored_alike(const comparison *state, const box *chunk, compare_buffers *buffers, bool *alike) {
    hsize_t corner[MAX_DIMS], sizes[2] = {0};
    uint32_t skipped[2] = {0};
    for (int d = 0; d < chunk->dims; d++)
        corner[d] = chunk->start[d];
    *alike = true;
    for (int side = 0; side < 2; side++) {
        H5_LOCKED;
        IN_STAGE(STAGE_READ);
        const array *data = state->sides[side];
        if (H5Dget_chunk_storage_size(data->dataset, corner, &sizes[side]) < 0)
            sizes[side] = 0; /* HDF5 fails for a chunk that was never written */
        if (sizes[side] == 0 || sizes[side] > (uint64_t)2 * codec_bound(array_chunk_bytes(data))) {
            *alike &= sizes[side] == 0;
            continue;
        }
        TRY(buffer_reserve(&buffers->sides[side], sizes[side]));
        *alike &=
            H5Dread_chunk(data->dataset, H5P_DEFAULT, corner, &skipped[side], buffers->sides[side].data) >= 0;
    }
    *alike = *alike && sizes[0] == sizes[1] && skipped[0] == skipped[1] &&
             (sizes[0] == 0 || memcmp(buffers->sides[0].data, buffers->sides[1].data, sizes[0]) == 0);
    return STATUS_OK;
}

static status compare_part(const array *const sides[2], const box *part, compare_buffers *buffers,
                           const char *difference) {
    const size_t size = sides[0]->element_size;
    const uint64_t bytes = box_volume(part) * size;
    for (int side = 0; side < 2; side++)
        TRY(buffer_reserve(&buffers->sides[side], bytes));
    const char *wanted = buffers->sides[0].data, *found = buffers->sides[1].data;
    TRY(as_fault(array_read(sides[1], part, buffers->sides[1].data, &buffers->chunks)));
    TRY(array_read(sides[0], part, buffers->sides[0].data, &buffers->chunks));
    if (memcmp(wanted, found, bytes) == 0)
        return STATUS_OK;
    uint64_t byte = 0, point[MAX_DIMS];
    while (wanted[byte] == found[byte])
        byte++;
    box_point(part, byte / size, point);
    return fail(STATUS_WRONG_RESULT, "%s %s at (%s)", sides[1]->place.path, difference,
                format_shape(part->dims, point, ", ").text);
}

static status find_unit(const comparison *state, uint64_t unit, box *tile) {
    *tile = box_tile(&state->tiles, state->tile, state->by_number ? 0 : unit);
    if (!state->by_number)
        return STATUS_OK;
    H5_LOCKED;
    hsize_t corner[MAX_DIMS];
    H5_SCOPED all = H5Dget_space(state->sides[0]->dataset);
    H5_READ(H5Dget_chunk_info(state->sides[0]->dataset, all, unit, corner, NULL, NULL, NULL),
            state->sides[0]->place.path);
    for (int d = 0; d < tile->dims; d++)
        tile->start[d] = corner[d];
    return STATUS_OK;
}

static status compare_units(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    SCOPED_BUFFERS(buffers);
    comparison *state = context;
    for (;; state->meter.done++) {
        const uint64_t unit =
            state->next_turn++ * (uint64_t)state->ranks->size + (uint64_t)state->ranks->rank;
        if (unit >= state->unit_count)
            return STATUS_OK;
        box tile;
        bool alike = false;
        TRY(stop_check());
        TRY(find_unit(state, unit, &tile));
        if (state->same_chunks)
            TRY(stored_alike(state, &tile, &buffers, &alike));
        const box part = box_intersect(&tile, &state->sides[0]->extent);
        if (!alike)
            TRY(compare_part(state->sides, &part, &buffers, "differs from the input's"));
    }
}

/* A dataset may have few chunks written in an immense shape. HDF5 finds the nth by counting up to it. */
static status skip_unwritten_chunks(comparison *state) {
    H5_LOCKED;
    hsize_t written[2];
    for (int side = 0; side < 2; side++) {
        H5_SCOPED all = H5Dget_space(state->sides[side]->dataset);
        if (H5Dget_num_chunks(state->sides[side]->dataset, all, &written[side]) < 0)
            return STATUS_OK;
    }
    if (written[0] != written[1] && state->unit_count > MOST_UNWRITTEN_CHUNKS + written[0])
        return fail(STATUS_WRONG_RESULT, "%s has %llu chunks written, but the input's has %llu",
                    state->sides[1]->place.path, (unsigned long long)written[1],
                    (unsigned long long)written[0]);
    state->by_number =
        written[0] == written[1] && written[0] < state->unit_count / max_u64(16, written[0] / 32);
    state->unit_count = state->by_number ? written[0] : state->unit_count;
    return STATUS_OK;
}

static void choose_tile(const array *data, const array *other, uint64_t bytes, uint64_t *tile) {
    for (int d = 0; d < data->extent.dims; d++)
        tile[d] = data->storage == STORAGE_CHUNKED    ? data->chunk[d]
                  : other->storage == STORAGE_CHUNKED ? other->chunk[d]
                                                      : 1;
    tile_grow(tile, &data->extent, bytes / data->element_size);
}

static bool is_unwritten(const array *data) {
    H5_LOCKED;
    return !data->compute && data->storage == STORAGE_CONTIGUOUS && data->address == NO_ADDRESS &&
           H5Dget_storage_size(data->dataset) == 0;
}

status compare_arrays(const job_resources *resources, const array *wanted, const array *found) {
    if (array_bytes(wanted) == 0 || (is_unwritten(wanted) && is_unwritten(found) && same_fill(wanted, found)))
        return STATUS_OK;
    comparison state = {{wanted, found}, resources->ranks, .same_chunks = encoded_alike(wanted, found)};
    if (state.same_chunks)
        memcpy(state.tile, wanted->chunk, sizeof state.tile);
    else
        choose_tile(found, wanted, TILE_BYTES, state.tile);
    state.tiles = box_tiles(&wanted->extent, state.tile);
    state.unit_count = box_volume(&state.tiles);
    TOGETHER(resources->ranks, state.same_chunks ? skip_unwritten_chunks(&state) : STATUS_OK);
    const memory_needs needs = {.arena =
                                    2 * product(state.tile, 0, wanted->extent.dims) * wanted->element_size,
                                .chunks = 2 * max_u64(array_chunk_bytes(wanted), array_chunk_bytes(found))};
    const uint64_t threads = (uint64_t)memory_fitting_threads(&needs, resources->memory, resources->threads);
    state.meter = progress_begin("comparing", state.unit_count, 0, array_bytes(wanted));
    return threads_run(resources->ranks,
                       &(thread_task){compare_units, NULL, &state,
                                      (int)max_u64(1, min_u64(threads, state.unit_count)), &state.meter});
}

status compare_with_hdf5(const array *found) {
    SCOPED_BUFFERS(buffers);
    if (array_bytes(found) == 0 || (found->address == NO_ADDRESS && !found->direct_chunks && !found->compute))
        return STATUS_OK;
    array plain = *found;
    plain.address = NO_ADDRESS;
    plain.direct_chunks = false;
    plain.compute = NULL;
    uint64_t sides[MAX_DIMS];
    choose_tile(found, found, SAMPLE_BYTES, sides);
    const box tiles = box_tiles(&found->extent, sides);
    /* From the last, where a file that is too short shows, to the first. */
    const uint64_t last = box_volume(&tiles) - 1;
    const uint64_t steps = min_u64(last, min_u64(MOST_SAMPLES - 1, 1 + last / TILES_PER_SAMPLE));
    for (uint64_t step = 0; step <= steps; step++) {
        const box tile = box_tile(&tiles, sides, step == steps ? 0 : last - last / steps * step);
        const box part = box_intersect(&tile, &found->extent);
        TRY(stop_check());
        TRY(as_fault(compare_part((const array *[]){found, &plain}, &part, &buffers,
                                  "reads differently through HDF5")));
    }
    return STATUS_OK;
}

static status compare_digests(const array *wanted, const array *found) {
    uint64_t digests[2];
    TRY(digest_values(wanted, &digests[0]));
    TRY(as_fault(digest_values(found, &digests[1])));
    return digests[0] == digests[1] ? STATUS_OK
                                    : fail(STATUS_WRONG_RESULT, "%s has wrong values", found->place.path);
}

status compare_contents(const job_resources *resources, const array *wanted, const array *found) {
    if (!type_is_variable(wanted->type))
        return compare_arrays(resources, wanted, found);
    ON_ROOT(resources->ranks, compare_digests(wanted, found));
    return STATUS_OK;
}
