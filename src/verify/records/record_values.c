/* Hashes variable-length data and references. Each rank takes a stretch, on one thread. */
#include "base/xxh3.h"
#include "records/arrays.h"
#include "records/destinations.h"
#include "verify/records/records.h"

/* A dataset as one of the two files has it. */
typedef struct value_side {
    const sort_plan *plan;
    const record_dataset *dataset;
    const datatype *type;
    bool is_input;
    size_t offset;   /* of the target's member in an element */
    move_list moves; /* from the input's objects to the output's */
    uint64_t item_elements, padding_hash;
    record_digest digest;

    offsets_chain chain;
    chain_reader bounds;
    destination_reader destinations;
    uint64_t records_read, start, end; /* of the last record, in a level */
    buffer packed;
} value_side;

static void value_side_free(value_side *side) {
    chain_reader_free(&side->bounds);
    destinations_free(&side->destinations);
    buffer_free(&side->packed);
}

static status hash_value(value_side *side, const char *value, uint64_t *hash) {
    size_t size = 0;
    TRY(variable_pack(side->type, &side->moves, value, &side->packed, &size));
    *hash = XXH3_64bits(side->packed.data, size);
    return STATUS_OK;
}

static status find_record(value_side *side, uint64_t item) {
    while (item >= side->end) {
        side->start = side->end;
        TRY(chain_start(&side->bounds, ++side->records_read, &side->end));
        if (side->end < side->start)
            return fail(STATUS_WRONG_RESULT, "the offsets of %s decrease at record %" PRIu64,
                        side->dataset->data.place.path, side->records_read - 1);
    }
    return STATUS_OK;
}

/* Padding is taken off every term, so that the places that --pad adds count for nothing if they are right. */
static status add_value(void *context, uint64_t element, const char *value) {
    value_side *side = context;
    uint64_t place = element / side->item_elements, first = place, hash;
    if (side->dataset->level) {
        TRY(find_record(side, place));
        place = side->records_read - 1;
        first = side->start;
    }
    if (side->is_input)
        TRY(destination_of(&side->destinations, place, &place));
    if (place == NO_DESTINATION)
        return STATUS_OK;
    TRY(hash_value(side, value + side->offset, &hash));
    const uint64_t where = mix(mix(place) + element - first * side->item_elements);
    digest_add(&side->digest, place, mix(where + hash) - mix(where + side->padding_hash));
    return STATUS_OK;
}

static status hash_side(pool *owner, value_side *side, const rank_group *ranks, const array *data,
                        const input *sorted) {
    const element_range share = element_share(data, (uint64_t)ranks->rank, (uint64_t)ranks->size);
    const record_dataset *dataset = side->dataset;
    uint64_t end;
    TRY(chain_open(owner, dataset->level, sorted, &side->chain));
    side->bounds.chain = &side->chain;
    side->destinations = destinations_begin(side->plan, NULL);
    TRY(sorted ? record_scan(side->plan, data, side->item_elements, share, add_value, side)
               : remapped_scan(side->plan, dataset, share, add_value, side));
    if (!sorted || !dataset->level)
        return STATUS_OK;
    TRY(chain_start(&side->bounds, side->digest.places, &end));
    return end == data->extent.count[0]
               ? STATUS_OK
               : fail(STATUS_WRONG_RESULT, "the offsets of %s miss its end", data->place.path);
}

typedef struct object_pairing {
    pool *owner;
    hid_t sorted;
    move_list *moves;
    status outcome;
} object_pairing;

static herr_t pair_object(hid_t root, const char *name, const H5O_info_t *info, void *context) {
    (void)root;
    object_pairing *pairing = context;
    move_list *moves = pairing->moves;
    H5O_info_t found;
    if (H5Oget_info_by_name2(pairing->sorted, name, &found, H5O_INFO_BASIC, H5P_DEFAULT) < 0 ||
        found.addr == info->addr)
        return 0;
    pairing->outcome = POOL_EXTEND(pairing->owner, moves->items, moves->count);
    if (pairing->outcome == STATUS_OK)
        moves->items[moves->count++] = (move){info->addr, found.addr, NULL};
    return pairing->outcome != STATUS_OK;
}

/* A reference must lead to the object of the same name. */
static status pair_objects(pool *owner, const verifier *check, const array *data, move_list *moves) {
    H5_LOCKED;
    const input *original = check->plan->input;
    object_pairing pairing = {owner, check->sorted.id, moves, STATUS_OK};
    if (type_holds(data->type, TYPE_REFERENCE))
        H5_READ(H5Ovisit2(original->id, H5_INDEX_NAME, H5_ITER_NATIVE, pair_object, &pairing, H5O_INFO_BASIC),
                original->path);
    return pairing.outcome;
}

typedef struct value_check {
    const verifier *check;
    size_t target;
    record_digest wanted, found;
} value_check;

static status hash_values(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    SCOPED_POOL(scope);
    value_check *state = context;
    const verifier *check = state->check;
    const rank_group *ranks = check->job->resources.ranks;
    const size_t target = state->target;
    const sort_plan *plan = check->plan;
    const record_dataset *dataset = plan->sources[target].context;
    const array *found = &check->targets[target];
    TRY(as_fault(variable_check(found)));
    __attribute__((cleanup(value_side_free)))
    value_side before = {plan, dataset, found->type, .item_elements = record_item_elements(plan, dataset),
                         .digest.places = box_volume(&plan->out_shape)};
    __attribute__((cleanup(value_side_free))) value_side after = before;
    before.is_input = true;
    before.offset = plan->sources[target].offset;
    if (dataset->padding)
        TRY(hash_value(&before, dataset->padding + before.offset, &before.padding_hash));
    after.padding_hash = before.padding_hash;
    TRY(pair_objects(&scope, check, found, &before.moves));
    TRY(hash_side(&scope, &before, ranks, &dataset->data, NULL));
    TRY(as_fault(hash_side(&scope, &after, ranks, found, &check->sorted)));
    state->wanted = before.digest;
    state->found = after.digest;
    return STATUS_OK;
}

status check_variable_target(verifier *check, size_t target) {
    const rank_group *ranks = check->job->resources.ranks;
    value_check state = {.check = check, .target = target};
    TRY(threads_run(ranks, &(thread_task){.run = hash_values, .context = &state, .thread_count = 1}));
    ranks_sum(ranks, state.wanted.sums, DIGEST_STRETCHES);
    ranks_sum(ranks, state.found.sums, DIGEST_STRETCHES);
    return digests_compare(&state.wanted, &state.found, check->targets[target].place.path);
}
