/* An array whose chunks cross many batches would be decoded again for each, and one whose rows run along an
 * early axis may need a read for every few bytes. So it is first copied to a scratch file, in cells. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "pass/scratch.h"
#include "verify/verifier.h"

enum {
    NARROW_READ = 1 << 10,
    GOOD_READ = 4 << 10,
    LEAST_WRITE = 8 << 10, /* it is worth fewer threads to reach this */
    GOOD_WRITE = 128 << 10
};

typedef struct scratch_copy {
    row_array from;
    box shape;
    scratch_array cells; /* its sort tile is a batch */

    verifier *check;
    _Atomic uint64_t next_turn;
    progress meter;
} scratch_copy;

static box shape_of(const row_array *from) {
    box shape = from->data.extent;
    shape.dims = from->dims;
    return shape;
}

/* The sides of what the checks read of this array at once. */
static void batch_sides(const verifier *check, const row_array *from, uint64_t *sides) {
    const sort_plan *plan = check->plan;
    const uint64_t length = from->data.extent.count[from->axis];
    box tile = plan->shape;
    memcpy(tile.count, check->tile, sizeof check->tile);
    if (from->has_group_axis)
        tile = same_rows_in(&plan->out_shape, &tile, from->axis);
    memcpy(sides, tile.count, sizeof tile.count);
    const bool whole = !plan->uneven && row_is_whole(check, plan->shape.count[plan->axis]);
    sides[from->axis] = whole ? length : min_u64(length, check->block);
    if (plan->uneven && from->dims == 2)
        sides[0] = max_u64(1, check->block / length);
}

static bool reads_slowly(const verifier *check, const row_array *from) {
    if (array_bytes(&from->data) == 0)
        return false;
    uint64_t sides[MAX_DIMS], unit[MAX_DIMS], decoded = 1, run = from->item_size;
    batch_sides(check, from, sides);
    storage_unit(from, unit);
    for (int d = 0; d < from->dims; d++)
        decoded *= divide_up(unit[d], sides[d]);
    if (decoded > 2 || from->data.storage == STORAGE_CHUNKED)
        return decoded > 2;
    for (int d = from->dims - 1; d > from->axis; d--) {
        run *= sides[d];
        if (sides[d] < from->data.extent.count[d])
            return run < NARROW_READ;
    }
    return false;
}

/* Chooses both tiles, and returns how many threads have room for a tile. */
static int design_copy(scratch_copy *copy) {
    const verifier *check = copy->check;
    const row_array *from = &copy->from;
    const int axis = from->axis;
    const uint64_t room = check->share * (uint64_t)check->threads / 2 / from->item_size;
    box starts = copy->shape = shape_of(from);
    starts.count[axis] = 1;
    uint64_t *batch = copy->cells.sort_tile, *tile = copy->cells.copy_tile;
    batch_sides(check, from, batch);
    storage_unit(from, tile);
    const uint64_t unit = tile[axis];
    batch[axis] = tile[axis] = 1;
    const uint64_t batch_rows = product(batch, 0, from->dims);
    const uint64_t inner = product(starts.count, axis + 1, from->dims);
    const uint64_t read_rows = from->data.storage == STORAGE_CHUNKED ? 1 : GOOD_READ / from->item_size;
    tile_grow(tile, &starts, min_u64(room / unit, max_u64(batch_rows, min_u64(inner, read_rows))));

    const uint64_t rows = product(tile, 0, from->dims), length = copy->shape.count[axis];
    const uint64_t step_bytes = max_u64(1, min_u64(rows, batch_rows) * from->item_size);
    const uint64_t least = min_u64(length, round_up(divide_up(LEAST_WRITE, step_bytes), unit));
    const uint64_t threads = max_u64(1, min_u64((uint64_t)check->threads, room / rows / least));
    /* A chunk that is no larger than the plan's largest is taken whole. The memory model allows for that. */
    const uint64_t most = max_u64(room / threads, array_chunk_bytes(&from->data) / from->item_size) / rows;
    const uint64_t steps = min_u64(most, round_up(divide_up(GOOD_WRITE, step_bytes), unit));
    tile[axis] = max_u64(1, min_u64(length, steps - (steps > unit ? steps % unit : 0)));
    batch[axis] = length;
    for (int d = from->dims; d < from->data.extent.dims; d++)
        batch[d] = tile[d] = from->data.extent.count[d];
    return (int)threads;
}

static status copy_tile(const scratch_copy *copy, const box *places, check_buffers *buffers) {
    const array *from = &copy->from.data;
    const box frame = box_complete(places, &from->extent);
    TRY(stop_check());
    TRY(buffer_reserve(&buffers->spare, box_volume(&frame) * from->element_size));
    const status outcome = array_read(from, &frame, buffers->spare.data, &buffers->chunks);
    TRY(copy->from.target != SIZE_MAX || !copy->check->against ? as_fault(outcome) : outcome);
    return scratch_write(NULL, &copy->cells, &frame, &frame, buffers->spare.data);
}

static status copy_tiles(void *context, int thread) {
    scratch_copy *copy = context;
    const rank_group *ranks = copy->check->job->resources.ranks;
    check_buffers *buffers = &copy->check->buffers[thread];
    const box tiles = box_tiles(&copy->shape, copy->cells.copy_tile);
    status outcome = STATUS_OK;
    for (; outcome == STATUS_OK; copy->meter.done++) {
        const uint64_t n = copy->next_turn++ * (uint64_t)ranks->size + (uint64_t)ranks->rank;
        if (n >= box_volume(&tiles))
            break;
        const box tile = box_tile(&tiles, copy->cells.copy_tile, n),
                  places = box_intersect(&tile, &copy->shape);
        outcome = copy_tile(copy, &places, buffers);
    }
    check_buffers_empty(copy->check, buffers);
    return outcome;
}

static status copy_array(verifier *check, row_array *from, raw_file *file, uint64_t *end, pool *owner) {
    const rank_group *ranks = check->job->resources.ranks;
    scratch_copy *copy = pool_alloc(owner, 1, sizeof *copy);
    TOGETHER(ranks, copy ? STATUS_OK : fail(STATUS_FAILED, "out of memory"));
    TRY_ALLOC(copy);
    *copy =
        (scratch_copy){.from = *from, .cells.whole = array_as_bytes(&from->data, file, *end), .check = check};
    const int threads = design_copy(copy);
    const box tiles = box_tiles(&copy->shape, copy->cells.copy_tile);
    *end += array_bytes(&from->data);
    copy->meter = progress_begin("unpacking", box_volume(&tiles), 0, array_bytes(&from->data));
    TRY(threads_run(ranks, &(thread_task){copy_tiles, NULL, copy, threads, &copy->meter}));
    from->data = scratch_reader(&copy->cells);
    return STATUS_OK;
}

static void remove_file(int64_t path) {
    unlink(
        (const char *)(intptr_t)path); /* NOLINT(performance-no-int-to-ptr): a pool's handles are integers */
}

static status create_file(const char *folder, char *path, pool *owner) {
    snprintf(path, PATH_MAX, "%s/rowsort-verify-XXXXXX", folder);
    const int descriptor = mkstemp(path);
    if (descriptor < 0)
        return fail(status_of_errno(),
                    "cannot create a scratch file in %s: %s; --scratch names another folder", folder,
                    strerror(errno));
    close(descriptor);
    return pool_adopt(owner, remove_file, (intptr_t)path);
}

static status copy_arrays(verifier *check, raw_file *file, pool *owner) {
    const rank_group *ranks = check->job->resources.ranks;
    uint64_t end = 0;
    for (row_array *from = check->arrays; from < check->arrays + check->array_count; from++)
        if (reads_slowly(check, from))
            TRY(copy_array(check, from, file, &end, owner));
    return ranks_agree(ranks, ranks->spans_nodes ? raw_sync(file) : STATUS_OK);
}

static status allocate(pool *owner, char **path, raw_file **file) {
    TRY_ALLOC(*path = pool_alloc(owner, PATH_MAX, 1));
    TRY_ALLOC(*file = pool_alloc(owner, 1, sizeof **file));
    return STATUS_OK;
}

status copy_to_scratch(verifier *check, pool *owner) {
    const rank_group *ranks = check->job->resources.ranks;
    bool needed = false;
    for (size_t a = 0; a < check->array_count; a++)
        needed |= reads_slowly(check, &check->arrays[a]);
    if (!needed)
        return STATUS_OK;
    char *path = NULL;
    raw_file *file = NULL;
    TOGETHER(ranks, allocate(owner, &path, &file));
    ON_ROOT(ranks, create_file(check->job->scratch, path, owner));
    ranks_broadcast(ranks, path, PATH_MAX);
    TOGETHER(ranks, shared_file_open(ranks, owner, path, file));
    /* Without a name, not even a kill leaves the file behind. But other nodes would lose it on NFS. */
    if (is_root(ranks) && !ranks->spans_nodes)
        pool_release(owner, (intptr_t)path);
    const status outcome = copy_arrays(check, file, owner);
    if (outcome != STATUS_OK) {
        KEEPING_MESSAGE;
        shared_file_close(file);
        return outcome;
    }
    TOGETHER(ranks, shared_file_close(file));
    /* Opening it again makes a node see what the others wrote. */
    return ranks_agree(ranks, ranks->spans_nodes ? raw_open(owner, path, O_RDONLY, file) : STATUS_OK);
}
