/* Hashes each record's part of a dataset whose elements have a fixed size. All ranks and threads share the
 * records. */
#include "base/xxh3.h"
#include "records/arrays.h"
#include "records/integers.h"
#include "target/target.h"
#include "verify/records/records.h"
#include "verify/rest/compare.h"

enum { BLOCK_BYTES = 1 << 20 };

/* A dataset as one of the two files has it. */
typedef struct record_side {
    const verifier *check;
    array data;
    offsets_chain chain;
    uint64_t records;
    const array *positions; /* NULL in the output */

    uint64_t block; /* the elements that are read at once */
    int shares;     /* of the records, on each rank; a thread takes one at a time */
    atomic_int next_share;
    record_digest *digests; /* for each share */
} record_side;

typedef struct element_reader {
    const record_side *side;
    uint64_t first, end; /* the elements in hand */
    buffer items;
    chunk_space chunks;
} element_reader;

static void element_reader_free(element_reader *reader) {
    buffer_free(&reader->items);
    chunk_space_free(&reader->chunks);
}

static uint64_t item_size(const array *data) {
    return product(data->extent.count, 1, data->extent.dims) * data->element_size;
}

static status reach(element_reader *reader, uint64_t element) {
    const record_side *side = reader->side;
    if (element >= reader->first && element < reader->end)
        return STATUS_OK;
    box part = side->data.extent;
    reader->first = part.start[0] = element / side->block * side->block;
    part.count[0] = min_u64(side->block, part.count[0] - reader->first);
    reader->end = reader->first + part.count[0];
    TRY(stop_check());
    TRY(buffer_reserve(&reader->items, part.count[0] * item_size(&side->data)));
    return array_read(&side->data, &part, reader->items.data, &reader->chunks);
}

/* XXH3 gives the same hash whether it takes the bytes at once or in pieces. */
static status hash_elements(element_reader *reader, uint64_t first, uint64_t end, uint64_t *hash) {
    const size_t size = item_size(&reader->side->data);
    TRY(reach(reader, first));
    if (end <= reader->end) {
        *hash = XXH3_64bits(reader->items.data + (first - reader->first) * size, (end - first) * size);
        return STATUS_OK;
    }
    SCOPED_POOL(scope);
    checksum_state *state;
    TRY(checksum_start(&scope, &state));
    for (uint64_t at = first; at < end; at = reader->end) {
        TRY(reach(reader, at));
        checksum_add(state, reader->items.data + (at - reader->first) * size,
                     (min_u64(end, reader->end) - at) * size);
    }
    *hash = checksum_value(state);
    return STATUS_OK;
}

static status hash_share(const record_side *side, int number) {
    const rank_group *ranks = side->check->job->resources.ranks;
    const uint64_t share = divide_up(side->records, (uint64_t)ranks->size * (uint64_t)side->shares);
    const uint64_t first = min_u64(side->records, share * (uint64_t)(ranks->rank * side->shares + number));
    const uint64_t length = side->data.extent.count[0], kept = side->check->plan->survey.kept_elements;
    __attribute__((cleanup(element_reader_free))) element_reader reader = {.side = side};
    SCOPED_CHAIN_READER(bounds, &side->chain);
    SCOPED_INTEGER_CACHE(positions, side->positions);
    uint64_t start, end;
    TRY(chain_start(&bounds, first, &start));
    for (uint64_t record = first; record < min_u64(side->records, first + share); record++, start = end) {
        uint64_t position = record, hash;
        TRY(chain_start(&bounds, record + 1, &end));
        if (end < start || end > length || (record + 1 == side->records && end != length))
            return fail(STATUS_WRONG_RESULT, "the offsets of %s do not fit it at record %" PRIu64,
                        side->data.place.path, record);
        if (side->positions)
            TRY(integer_cache_get(&positions, record, &position));
        /* A record that --pad adds may have padding, but no uneven row. */
        if (start == end || (position >= kept && (side->positions || side->chain.depth == 0)))
            continue;
        TRY(hash_elements(&reader, start, end, &hash));
        digest_add(&side->digests[number], position, mix(hash + mix(position)));
    }
    return STATUS_OK;
}

static status hash_shares(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    record_side *side = context;
    for (int number; (number = side->next_share++) < side->shares;)
        TRY(hash_share(side, number));
    return STATUS_OK;
}

static status describe_side(pool *owner, record_side *side, const uneven_level *level) {
    const job_resources *resources = &side->check->job->resources;
    const uint64_t size = max_u64(1, item_size(&side->data));
    const uint64_t chunk = side->data.storage == STORAGE_CHUNKED ? side->data.chunk[0] : 1;
    side->block = min_u64(round_up(divide_up(BLOCK_BYTES, size), chunk),
                          max_u64(divide_up(BLOCK_BYTES, size), resources->memory / 2 / size));
    const uint64_t each = side->block * size + 2 * array_chunk_bytes(&side->data) + BLOCK_BYTES;
    side->shares = (int)max_u64(1, min_u64((uint64_t)side->shares, resources->memory / 2 / each));
    TRY_ALLOC(side->digests = pool_alloc(owner, (size_t)side->shares, sizeof *side->digests));
    for (int number = 0; number < side->shares; number++)
        side->digests[number].places = side->check->plan->out_shape.count[0];
    return chain_open(owner, level, side->positions ? NULL : &side->check->sorted, &side->chain);
}

static status hash_side(record_side side, const uneven_level *level, record_digest *digest) {
    SCOPED_POOL(scope);
    const job_resources *resources = &side.check->job->resources;
    side.shares = (int)ranks_min(resources->ranks, (uint64_t)resources->threads);
    TOGETHER(resources->ranks, describe_side(&scope, &side, level));
    const status outcome =
        threads_run(resources->ranks, &(thread_task){hash_shares, NULL, &side, side.shares, NULL});
    TRY(side.positions ? outcome : as_fault(outcome));
    *digest = side.digests[0];
    for (int number = 1; number < side.shares; number++)
        for (size_t s = 0; s < DIGEST_STRETCHES; s++)
            digest->sums[s] += side.digests[number].sums[s];
    ranks_sum(resources->ranks, digest->sums, DIGEST_STRETCHES);
    return STATUS_OK;
}

static status compare_records(const verifier *check, const uneven_level *level, const array *wanted,
                              const array *found) {
    const sort_plan *plan = check->plan;
    record_digest before, after;
    TRY(hash_side((record_side){check, *wanted, .records = plan->shape.count[0],
                                .positions = &plan->records->new_positions},
                  level, &before));
    TRY(hash_side((record_side){check, *found, .records = plan->out_shape.count[0]}, level, &after));
    return digests_compare(&before, &after, found->place.path);
}

status check_record_target(verifier *check, size_t target) {
    const record_dataset *dataset = check->plan->sources[target].context;
    const array *found = &check->targets[target];
    SCOPED_POOL(scope);
    array wanted = dataset->changed;
    if (check->plan->targets[target].fate == TARGET_MEMBER)
        TOGETHER(check->job->resources.ranks, member_array(&scope, &dataset->changed, found,
                                                           check->plan->sources[target].offset, &wanted));
    if (dataset->level)
        return compare_records(check, dataset->level, &wanted, found);
    wanted.extent = found->extent; /* --top may have cut it */
    return compare_arrays(&check->job->resources, &wanted, found);
}

static status compute_lengths(const array *self, const box *part, char *data, chunk_space *space) {
    (void)space;
    const offsets_chain alone = {(struct chain_link *)self->compute_context, 1};
    SCOPED_CHAIN_READER(bounds, &alone);
    uint64_t start, end;
    TRY(chain_start(&bounds, part->start[0], &start));
    for (uint64_t row = 0; row < part->count[0]; row++, start = end) {
        TRY(chain_start(&bounds, part->start[0] + row + 1, &end));
        ((uint64_t *)data)[row] = end - start;
    }
    return STATUS_OK;
}

static status describe_lengths(pool *owner, const uneven_level *level, const input *sorted, array *lengths) {
    offsets_chain chain;
    TRY(chain_open(owner, level, sorted, &chain));
    const struct chain_link *link = &chain.links[chain.depth - 1];
    const uint64_t entries = link->offsets.data.extent.count[0];
    *lengths = (array){.place = link->offsets.data.place,
                       .element_size = sizeof(uint64_t),
                       .extent = {1, {0}, {entries - min_u64(entries, link->leading_zero)}},
                       .compute = compute_lengths,
                       .compute_context = link};
    return STATUS_OK;
}

/* The lengths of a level's rows are a part of the records like any other. */
status check_level_offsets(verifier *check, size_t target) {
    SCOPED_POOL(scope);
    const uneven_level *level = check->plan->sources[target].level;
    array wanted = {0}, found = {0};
    TOGETHER(check->job->resources.ranks, describe_lengths(&scope, level, NULL, &wanted));
    TOGETHER(check->job->resources.ranks, describe_lengths(&scope, level, &check->sorted, &found));
    return compare_records(check, level->parent, &wanted, &found);
}

static status widen_integers(const array *self, const box *part, char *data, chunk_space *space) {
    SCOPED_BUFFER(stored);
    return offsets_read(self->compute_context, part->start[0], part->count[0], (int64_t *)data, &stored,
                        space);
}

static status compare_indices(const verifier *check, const array *found) {
    const sort_plan *plan = check->plan;
    selection sides[2] = {{.data = plan->records->old_positions},
                          {.data = *found, .format = check->index_format}};
    number_named(sides[0].data.element_size == sizeof(int32_t) ? "int32" : "int64", &sides[0].format);
    array wide[2];
    for (int side = 0; side < 2; side++)
        wide[side] = (array){.place = found->place,
                             .type = standard_type("int64"),
                             .element_size = sizeof(int64_t),
                             .extent = {1, {0}, {plan->survey.kept_elements}},
                             .address = NO_ADDRESS,
                             .compute = widen_integers,
                             .compute_context = &sides[side]};
    return compare_arrays(&check->job->resources, &wide[0], &wide[1]);
}

status settle_doubts(verifier *check) {
    const sort_plan *plan = check->plan;
    if (!plan->records || !plan->records->new_positions.compute || plan->shape.dims > 1 || plan->uneven ||
        plan->spec.to_soa)
        return STATUS_OK;
    uint64_t doubts = check->doubts[DOUBT_STABILITY] + check->doubts[DOUBT_ORDER];
    ranks_sum(check->job->resources.ranks, &doubts, 1);
    for (size_t t = 0; doubts > 0 && t < plan->target_count; t++) {
        const target_source *source = &plan->sources[t];
        if (source->kind == &column_targets)
            TRY(compare_records(check, NULL, &plan->columns[source->column].data, &check->targets[t]));
        if (source->kind == &index_targets)
            TRY(compare_indices(check, &check->targets[t]));
    }
    check->doubts[DOUBT_STABILITY] = check->doubts[DOUBT_ORDER] = 0;
    return STATUS_OK;
}
