/* How much a thread takes at once, and which rows are too long to be checked whole. */
#include "schedule/memory.h"
#include "verify/verifier.h"

enum {
    CACHED_BATCH = 1 << 20, /* a batch of this size stays in a core's cache */
    GOOD_READ = 8 << 10,
    SMALLEST_SHARE = 2 << 20,
    /* A row this short takes one thread a fraction of a second, so it is never worth sharing. */
    SHORT_ROW = 1 << 22
};
#define LONGEST_WHOLE_ROW ((uint64_t)1 << 30) /* its tags and places are 32 bits wide */

/* A row with groups is never streamed. It is read, transposed, and copied a group at a time. */
static uint64_t bytes_for_groups(const sort_plan *plan) {
    const axis_groups *groups = &plan->groups;
    const uint64_t length = groups->count ? plan->survey.longest : 0,
                   brought = groups->longest * groups->window;
    const uint64_t results =
        (plan_adds_group_axis(plan) ? plan->row_width : length) * plan->result_format.size;
    const uint64_t for_ranks = plan->spec.write_ranks ? (2 * plan->key_count + 3) * sizeof(uint64_t) : 0;
    return 2 * (length * plan_item_bytes(plan) + results) + brought * (plan_item_bytes(plan) + for_ranks);
}

status choose_threads(const verification *job, int *threads, uint64_t *share) {
    uint64_t data = plan_bytes(job->plan);
    for (size_t t = 0; t < job->plan->target_count; t++)
        data = max_u64(data, array_bytes(&job->plan->targets[t].layout));
    /* A batch holds only the part of a chunk that is within its dataset. */
    const uint64_t budget = job->resources.memory, chunk = min_u64(data, plan_largest_chunk(job->plan));
    memory_needs needs = {.arena = 2 * plan_item_bytes(job->plan)};
    needs.chunk_arena = chunk;
    needs.arena = max_u64(needs.arena, bytes_for_groups(job->plan));
    memory_need_chunks(&needs, plan_largest_chunk(job->plan));
    TRY(memory_check(&needs, budget,
                     job->plan->groups.count ? "to be verified, a row with groups"
                                             : "to be verified, a record"));
    needs.arena =
        max_u64(job->batch_size ? job->batch_size : SMALLEST_SHARE, 2 * max_u64(needs.arena, chunk));
    *threads = (int)max_u64(1, (uint64_t)memory_fitting_threads(&needs, budget, job->resources.threads));
    const uint64_t each = budget / (uint64_t)*threads;
    *share = each - min_u64(needs.chunks, each / 2);
    return STATUS_OK;
}

/* The bytes that a row takes in a batch. Transposing it may take as much again as its largest array. */
static uint64_t row_bytes(const verifier *check, uint64_t length) {
    uint64_t sum = 0, largest = 0;
    for (size_t a = 0; a < check->array_count; a++) {
        const uint64_t places = is_in_output(check, a) ? row_places(check, length) : length;
        const uint64_t bytes =
            min_u64(product((uint64_t[]){places, check->arrays[a].item_size}, 0, 2), MAX_ELEMENTS);
        sum += bytes;
        largest = max_u64(largest, bytes);
    }
    return max_u64(1, sum + (check->plan->axis + 1 < check->plan->shape.dims ? largest : 0));
}

/* What a check needs for each place of the row that it is at: a code, and four numbers of 32 bits. */
static uint64_t work_per_place(const verifier *check) {
    return check->in_keys.width * sizeof(uint64_t) + 4 * sizeof(uint32_t);
}

static uint64_t work_bytes(const verifier *check, uint64_t length) {
    if (check->plan->groups.count)
        return min_u64(check->share, bytes_for_groups(check->plan));
    return work_per_place(check) * max_u64(length, min_u64(row_places(check, length), MAX_ELEMENTS));
}

static uint64_t places_per_thread(const verifier *check) {
    return box_volume(&check->plan->shape) / (uint64_t)check->threads /
           (uint64_t)check->job->resources.ranks->size;
}

bool row_is_whole(const verifier *check, uint64_t length) {
    if (check->plan->groups.count)
        return true;
    return max_u64(length, row_places(check, length)) <=
               min_u64(LONGEST_WHOLE_ROW, max_u64(SHORT_ROW, places_per_thread(check))) &&
           row_bytes(check, length) + work_bytes(check, length) <= check->share / 4 * 3;
}

bool row_is_shared(const verifier *check, uint64_t length) {
    return length > places_per_thread(check) / 2 && !row_is_whole(check, length);
}

void storage_unit(const row_array *from, uint64_t *unit) {
    const array *data = &from->data;
    box shape = data->extent;
    shape.dims = from->dims;
    for (int d = 0; d < from->dims; d++)
        unit[d] = data->storage == STORAGE_CHUNKED ? max_u64(1, min_u64(data->chunk[d], shape.count[d])) : 1;
    /* The chunks behind a virtual dataset have a size, but no shape that we can see. */
    if (data->storage == STORAGE_VIRTUAL)
        tile_grow(unit, &shape, data->source_chunk_bytes / max_u64(1, from->item_size));
}

static uint64_t wanted_bytes(const verifier *check) {
    return check->job->batch_size ? check->job->batch_size : CACHED_BATCH;
}

/* Blocks are whole chunks of the array with the longest that fit. A batch of uneven rows begins anywhere, so
 * it takes several. */
static uint64_t choose_block(const verifier *check) {
    uint64_t place_bytes = work_per_place(check) + sizeof(uint64_t), longest = 1;
    for (size_t a = 0; a < check->array_count; a++)
        place_bytes += check->arrays[a].item_size;
    const uint64_t most = max_u64(1, check->share / 2 / place_bytes);
    for (const row_array *from = check->arrays; from < check->arrays + check->array_count; from++) {
        uint64_t unit[MAX_DIMS];
        storage_unit(from, unit);
        const uint64_t side = check->plan->uneven ? product(unit, 0, from->dims) : unit[from->axis];
        longest = max_u64(longest, side <= most ? side : 1);
    }
    /* Each array takes a read of its own. */
    const uint64_t bytes = check->job->batch_size
                               ? check->job->batch_size
                               : max_u64(CACHED_BATCH, (uint64_t)8 * GOOD_READ * check->array_count);
    const uint64_t chunks = max_u64(check->plan->uneven ? 4 : 1, bytes / place_bytes / longest);
    return min_u64(chunks, most / longest) * longest;
}

/* Widens the tile to an array's chunks, unless it would then have too many rows. */
static void cover_unit(const sort_plan *plan, const row_array *from, uint64_t most_rows, uint64_t *tile) {
    box unit = {.dims = from->dims};
    storage_unit(from, unit.count);
    box wider = same_rows_in(&plan->shape, &unit, plan->axis);
    for (int d = 0; d < wider.dims; d++)
        wider.count[d] = d == plan->axis ? 1 : max_u64(wider.count[d], tile[d]);
    if (box_volume(&wider) <= most_rows)
        memcpy(tile, wider.count, (size_t)wider.dims * sizeof *tile);
}

static void choose_tile(verifier *check) {
    const sort_plan *plan = check->plan;
    const uint64_t length = plan->shape.count[plan->axis], bytes = row_bytes(check, length);
    if (!row_is_whole(check, length))
        return;
    const uint64_t most_rows = (check->share - work_bytes(check, length)) / bytes;
    uint64_t rows = wanted_bytes(check) / bytes;
    const uint64_t inner = product(plan->shape.count, plan->axis + 1, plan->shape.dims);
    for (const row_array *from = check->arrays; from < check->arrays + check->array_count; from++) {
        cover_unit(plan, from, most_rows, check->tile);
        /* Along any axis but the last, each step of the rows is a read of its own. */
        const uint64_t good = GOOD_READ / max_u64(1, from->item_size);
        if (!check->job->batch_size && from->data.storage != STORAGE_CHUNKED)
            rows = max_u64(rows, max_u64(min_u64(inner, good), good / max_u64(1, length)));
    }
    box starts = plan->shape;
    starts.count[plan->axis] = 1;
    tile_grow(check->tile, &starts, min_u64(rows, most_rows));
}

void choose_batches(verifier *check) {
    for (int d = 0; d < MAX_DIMS; d++)
        check->tile[d] = 1;
    check->block = choose_block(check);
    if (!check->plan->uneven)
        choose_tile(check);
}
