/* Hashes the entries that a pruned matrix or graph keeps, each with its row and its place in that row. The
 * root rank reads the input in its own order, so the check owes nothing to the steps that move and count
 * them. */
#include "base/xxh3.h"
#include "plan/moves/pruning.h"
#include "records/integers.h"
#include "verify/records/records.h"

typedef struct entry_side {
    const pruned_list *list;
    bool is_input;
    const array *values; /* NULL to hash only how many entries each row has */
    uint64_t length, rows;
    struct chain_link offsets;
    record_digest digest;
} entry_side;

typedef struct row_walk {
    chain_reader *bounds;
    integer_cache *positions;
    uint64_t rows_read, end;  /* of the row in hand */
    uint64_t position, count; /* its place in the output, and the entries that it has kept so far */
} row_walk;

static status reach_row(const entry_side *side, row_walk *row, uint64_t entry) {
    while (side->offsets.offsets.path && entry >= row->end && row->rows_read < side->rows) {
        const uint64_t start = row->end;
        row->position = row->rows_read++;
        row->count = 0;
        TRY(chain_start(row->bounds, row->rows_read, &row->end));
        if (row->end < start || row->end > side->length ||
            (row->rows_read == side->rows && row->end != side->length))
            return fail(STATUS_WRONG_RESULT, "the offsets %s do not fit at row %" PRIu64,
                        side->offsets.offsets.path, row->position);
        if (side->is_input && side->list->level)
            TRY(integer_cache_get(row->positions, row->position, &row->position));
    }
    return STATUS_OK;
}

static status hash_side(entry_side *side) {
    const pruned_list *list = side->list;
    const offsets_chain chain = {&side->offsets, 1};
    const size_t size = side->values ? side->values->element_size : 0;
    SCOPED_CHAIN_READER(bounds, &chain);
    SCOPED_INTEGER_CACHE(positions, &list->plan->records->new_positions);
    SCOPED_ENTRY_BLOCK(block);
    __attribute__((cleanup(chunk_space_free))) chunk_space chunks = {0};
    row_walk row = {.bounds = &bounds, .positions = &positions};
    if (side->offsets.offsets.path)
        TRY(chain_start(&bounds, 0, &row.end));
    for (uint64_t first = 0; first < side->length; first += list->block) {
        const box entries = {1, {first}, {min_u64(list->block, side->length - first)}};
        TRY(side->is_input ? entry_block_read(list, &entries, false, &block, &chunks) : stop_check());
        TRY(buffer_reserve(&block.values, entries.count[0] * size + 1));
        if (side->values)
            TRY(array_read(side->values, &entries, block.values.data, &chunks));
        for (uint64_t i = 0; i < entries.count[0]; i++) {
            TRY(reach_row(side, &row, first + i));
            if (side->is_input &&
                (!block.stays.data[i] || (list->level && row.position >= records_kept(list->plan))))
                continue;
            digest_add(
                &side->digest, row.position,
                mix(mix(mix(row.position) + row.count++) + XXH3_64bits(block.values.data + i * size, size)));
        }
    }
    return reach_row(side, &row, side->length); /* the empty rows at the end */
}

typedef struct pruned_check {
    const verifier *check;
    size_t target;
} pruned_check;

static status compare_entries(void *context, int thread) {
    (void)thread;
    IN_STAGE(STAGE_VERIFY);
    const pruned_check *task = context;
    const target_source *source = &task->check->plan->sources[task->target];
    const pruned_list *list = source->context;
    /* The list's targets stand together, with the offsets last. */
    const array *found = &task->check->targets[task->target - source->column];
    const bool is_offsets = source->column == list->count;
    entry_side before = {list,
                         true,
                         is_offsets ? NULL : &list->datasets[source->column]->changed,
                         list->length,
                         list->level ? list->level->rows : pruned_rows(list),
                         {list->offsets, true},
                         {.places = pruned_rows(list)}};
    entry_side after = before;
    after.is_input = false;
    after.values = is_offsets ? NULL : &found[source->column];
    after.length = (is_offsets ? found : after.values)->extent.count[0];
    after.rows = pruned_rows(list);
    if (list->offsets.path)
        after.offsets.offsets.data = found[list->count];
    TRY(hash_side(&before));
    TRY(as_fault(hash_side(&after)));
    return digests_compare(&before.digest, &after.digest, found[source->column].place.path);
}

status check_pruned_target(verifier *check, size_t target) {
    return threads_run_on_root(check->job->resources.ranks, compare_entries, &(pruned_check){check, target});
}
