/* --write-ranks for rows that are too long for a batch, in three steps (see plan/steps.h):
 *
 * 1. Sort the keys with their positions.
 * 2. Give each sorted place its rank. The root rank does this alone, in two scans.
 * 3. Sort the ranks by those positions. The output is a copy of the result.
 *
 * The forward scan cannot know where a run of equal keys will end. So it gives each place the rank that it
 * would have if the run ended there, negated if it ties with the place before. The backward scan hands each
 * run's last rank on to the others. For the keys 5 7 7 7 9 and average ranks, the forward scan gives
 * 1 2 -2.5 -3 5, and the backward scan 1 3 3 3 5. */

/* First, since its parameters have the name of one of the plan's types. */
#include "statistics.h"

#include <math.h>

#include "batch/keys.h"
#include "plan/offsets.h"
#include "plan/steps.h"
#include "target/target.h"

enum { BLOCK_BYTES = 1 << 20, WIDEST_BUNDLE = 1024, ENDS_AT_ONCE = 1 << 14 };

typedef struct sorted_keys {
    array handle; /* its compute_context leads the step's target to this */
    sort_plan plan;
    array *columns;
} sorted_keys;

/* How far a scan has come in one row. */
typedef struct row_state {
    uint64_t codes[ROWSORT_MAX_KEYS]; /* at the place before */
    uint64_t first, distinct;         /* where the present run began, and how many came before it */
    double handed_on;                 /* in the backward scan; 0 between runs */
} row_state;

/* It scans a bundle of neighbouring rows in blocks. Uneven rows are scanned as one. */
typedef struct scanner {
    const sorted_keys *sorted;
    const sort_plan *plan;
    const array *to;
    uint64_t width, block_length;
    row_state *rows;
    char *items, *values, *ranks;
    uint64_t *codes; /* for each place of a block, one for each key */
    bool *gaps;

    offsets_reader *reader;
    int64_t *ends;
    uint64_t next_row, row_start, row_end;
} scanner;

static uint64_t code_of(const key_rule *rule, size_t size, const char *value, bool *is_gap) {
#define CODE_OF(bits)                                                                                        \
    do {                                                                                                     \
        const uint##bits##_t code = key_stable_code##bits(rule, *(const uint##bits##_t *)value);             \
        *is_gap = key_is_gap##bits(rule, code);                                                              \
        return code;                                                                                         \
    } while (0)
    if (size == 1)
        CODE_OF(8);
    if (size == 2)
        CODE_OF(16);
    if (size == 4)
        CODE_OF(32);
    CODE_OF(64);
#undef CODE_OF
}

static column_items items_of(const scanner *state, uint64_t count, size_t c) {
    const column *read = &state->plan->columns[c];
    return (column_items){state->items + count * read->bytes_before, read->item_size};
}

/* The codes are the library's own, so the same keys tie here as in a batch. The first key goes last, since it
 * alone says what is a gap. */
static status read_codes(scanner *state, const box *block) {
    const sort_plan *plan = state->plan;
    const uint64_t count = box_volume(block);
    for (size_t c = 0; c < plan->column_count; c++) {
        const array *from = &state->sorted->columns[c];
        const box part = box_complete(block, &from->extent);
        TRY(array_read(from, &part, state->items + count * plan->columns[c].bytes_before,
                       &state->reader->chunks));
    }
    for (size_t k = plan->key_count; k-- > 0;) {
        const key *read = &plan->keys[k];
        uint64_t gaps[ROWSORT_MAX_GAPS];
        const rowsort_key described = key_describe(read, gaps);
        const key_rule rule = rowsort_key_rule(&described);
        const size_t size = key_library_size(read);
        TRY(key_extract(read, state->values, items_of(state, count, read->column),
                        items_of(state, count, read->mask_column), count));
        for (uint64_t i = 0; i < count; i++)
            state->codes[i * plan->key_count + k] =
                code_of(&rule, size, state->values + i * size, &state->gaps[i]);
    }
    return STATUS_OK;
}

/* Moves on to the uneven row that holds an element. */
static status find_row(scanner *state, uint64_t element) {
    const selection *offsets = &state->plan->offsets;
    for (; state->row_end <= element; state->next_row++) {
        const uint64_t left = offsets->data.extent.count[0] - state->next_row;
        if (left == 0)
            return fail(STATUS_BAD_INPUT, "the offsets %s changed while they were being read", offsets->path);
        if (state->next_row % ENDS_AT_ONCE == 0)
            TRY(offsets_read(offsets, state->next_row, min_u64(left, ENDS_AT_ONCE), state->ends,
                             &state->reader->stored, &state->reader->chunks));
        state->row_start = element;
        state->row_end = (uint64_t)state->ends[state->next_row % ENDS_AT_ONCE];
    }
    return STATUS_OK;
}

static rowsort_type result_type(const scanner *state) {
    return state->to->element_size == sizeof(float) ? ROWSORT_FLOAT32 : ROWSORT_FLOAT64;
}

static status scan_forward(scanner *state, const box *block) {
    const sort_plan *plan = state->plan;
    const rowsort_ties ties = spec_ties(&plan->spec);
    const bool needs_end = ties == ROWSORT_TIES_AVERAGE || ties == ROWSORT_TIES_MAX;
    TRY(read_codes(state, block));
    for (uint64_t step = 0, i = 0; step < block->count[plan->axis]; step++) {
        if (plan->uneven)
            TRY(find_row(state, block->start[0] + step));
        const uint64_t place = block->start[plan->axis] + step - state->row_start;
        for (row_state *row = state->rows; row < state->rows + state->width; row++, i++) {
            bool tied = place > 0;
            for (size_t k = 0; k < plan->key_count; k++) {
                tied &= row->codes[k] == state->codes[i * plan->key_count + k];
                row->codes[k] = state->codes[i * plan->key_count + k];
            }
            row->first = tied ? row->first : place;
            row->distinct = place == 0 ? 0 : row->distinct + !tied;
            const double rank = rank_value(ties, place, row->first, place + 1, row->distinct);
            store_result(state->ranks, result_type(state), i,
                         state->gaps[i]      ? NAN
                         : tied && needs_end ? -rank
                                             : rank);
        }
    }
    return array_write(state->to, block, block, state->ranks, &state->reader->chunks);
}

static status scan_backward(scanner *state, const box *block) {
    TRY(array_read(state->to, block, state->ranks, &state->reader->chunks));
    const rowsort_type type = result_type(state);
    for (uint64_t i = box_volume(block); i > 0;) {
        for (row_state *row = state->rows + state->width; row-- > state->rows;) {
            const double own =
                type == ROWSORT_FLOAT32 ? ((float *)state->ranks)[--i] : ((double *)state->ranks)[--i];
            const double rank = row->handed_on != 0 ? row->handed_on : fabs(own);
            row->handed_on = own < 0 ? rank : 0;
            store_result(state->ranks, type, i, rank);
        }
    }
    return array_write(state->to, block, block, state->ranks, &state->reader->chunks);
}

static status scan_bundle(scanner *state, box block) {
    const int axis = state->plan->axis;
    const uint64_t length = block.count[axis], blocks = divide_up(length, state->block_length);
    const rowsort_ties ties = spec_ties(&state->plan->spec);
    const uint64_t scans = ties == ROWSORT_TIES_AVERAGE || ties == ROWSORT_TIES_MAX ? 2 : 1;
    state->width = box_volume(&block) / length;
    for (uint64_t n = 0; n < scans * blocks; n++) {
        block.start[axis] = (n < blocks ? n : 2 * blocks - 1 - n) * state->block_length;
        block.count[axis] = min_u64(state->block_length, length - block.start[axis]);
        TRY(stop_check());
        TRY(n < blocks ? scan_forward(state, &block) : scan_backward(state, &block));
    }
    return STATUS_OK;
}

static status write_sorted_ranks(const sort_plan *step, size_t target, const array *to) {
    SCOPED_POOL(scope);
    SCOPED_OFFSETS_READER(reader);
    const sorted_keys *sorted = step->sources[target].from->compute_context;
    const sort_plan *plan = &sorted->plan;
    const uint64_t places =
        divide_up(BLOCK_BYTES, plan_item_bytes(plan) + plan->key_count * sizeof(uint64_t));
    uint64_t sides[MAX_DIMS];
    box room = plan->shape;
    for (int d = 0; d < room.dims; d++) {
        sides[d] = 1;
        room.count[d] = d <= plan->axis ? 1 : room.count[d];
    }
    tile_grow(sides, &room, min_u64(places, WIDEST_BUNDLE));
    const uint64_t width = product(sides, 0, room.dims);
    scanner state = {.sorted = sorted,
                     .plan = plan,
                     .to = to,
                     .block_length = divide_up(places, width),
                     .reader = &reader};
    const uint64_t most = state.block_length * width;
    TRY_ALLOC(state.rows = pool_alloc(&scope, width, sizeof *state.rows));
    TRY_ALLOC(state.items = pool_alloc(&scope, most, plan_item_bytes(plan)));
    TRY_ALLOC(state.values = pool_alloc(&scope, most, sizeof(uint64_t)));
    TRY_ALLOC(state.ranks = pool_alloc(&scope, most, to->element_size));
    TRY_ALLOC(state.codes = pool_alloc(&scope, most * plan->key_count, sizeof *state.codes));
    TRY_ALLOC(state.gaps = pool_alloc(&scope, most, sizeof *state.gaps));
    TRY_ALLOC(state.ends = pool_alloc(&scope, ENDS_AT_ONCE, sizeof *state.ends));

    sides[plan->axis] = plan->shape.count[plan->axis];
    const box bundles = box_tiles(&plan->shape, sides);
    for (uint64_t b = 0; b < box_volume(&bundles); b++) {
        const box bundle = box_tile(&bundles, sides, b);
        TRY(scan_bundle(&state, box_intersect(&bundle, &plan->shape)));
    }
    return STATUS_OK;
}

static const target_kind sorted_rank_targets = {.write_whole = write_sorted_ranks};

static status add_key_sort(sort_plan *plan, sorted_keys *sorted, array *positions) {
    plan_step *step;
    TRY(step_add(plan, "keys", &step));
    TRY_ALLOC(sorted->columns = pool_alloc(plan->owner, plan->column_count, sizeof *sorted->columns));
    for (size_t c = 0; c < plan->column_count; c++)
        TRY(step_add_column(step, &plan->columns[c].data, &sorted->columns[c]));
    memcpy(step->plan.keys, plan->keys, sizeof plan->keys);
    step->plan.key_count = plan->key_count;
    return step_indices(step, positions);
}

status ranks_use_steps(sort_plan *plan) {
    sorted_keys *sorted = pool_alloc(plan->owner, 1, sizeof *sorted);
    array *in_input_order = pool_alloc(plan->owner, 1, sizeof *in_input_order), positions, ranks;
    target_source *sources = pool_alloc(plan->owner, plan->target_count, sizeof *sources);
    TRY_ALLOC(sorted);
    TRY_ALLOC(in_input_order);
    TRY_ALLOC(sources);
    *sorted = (sorted_keys){.handle.compute_context = sorted, .plan = *plan};
    TRY(add_key_sort(plan, sorted, &positions));

    plan_step *step;
    const size_t target = plan->stamped_target;
    TRY(step_add_table(plan, "sorted-ranks", 0, NULL, &step));
    const target_source scanned = {
        .kind = &sorted_rank_targets, .timing = AT_LAYOUT, .from = &sorted->handle};
    TRY(step_add_result(step, &plan->targets[target].layout, scanned, &ranks));

    TRY(step_add(plan, "ranks", &step));
    TRY(step_add_key(step, &positions, NULL));
    TRY(step_add_column(step, &ranks, in_input_order));

    plan->sources = memcpy(sources, plan->sources, plan->target_count * sizeof *sources);
    sources[target].timing = COPIED;
    sources[target].from = in_input_order;
    plan->key_count = plan->column_count = 0;
    plan->described = &sorted->plan;
    return STATUS_OK;
}
