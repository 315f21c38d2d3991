/* stretch(x): how often the value has changed. "a a c a" gives 0 0 1 2. The survey keeps the result at the
 * start of each block, and a read counts on from there. */
#include "plan/keys/functions.h"

enum { SHORTEST_BLOCK = 1 << 13, MOST_BLOCKS = 1 << 17, BLOCKS_IN_UNIT = 16 };

static uint64_t length_of(const computed *call) {
    return call->result.value.data.extent.count[0];
}

status stretch_prepare(sort_plan *plan, computed *call, const char *number, number_kind *result) {
    (void)number;
    const array *values = &call->result.value.data;
    if (values->extent.dims != 1)
        return fail(STATUS_BAD_INPUT, "stretch needs a column with one axis, but %s is %s",
                    call->operands->source.value.path,
                    format_shape(values->extent.dims, values->extent.count, " x ").text);
    call->block =
        round_up(max_u64(SHORTEST_BLOCK, length_of(call) / MOST_BLOCKS), max_u64(1, values->chunk[0]));
    TRY_ALLOC(call->starts =
                  pool_alloc(plan->owner, length_of(call) / call->block + 1, sizeof *call->starts));
    *result = NUMBER_SIGNED;
    return array_keep_last_chunk(plan->owner, &call->operands->source.value.data);
}

typedef struct counter {
    const computed *call;
    uint64_t begin, changes; /* where the scan began, and those so far */
    uint64_t last;
    bool last_is_gap;
    uint64_t first_wanted;
    char *wanted; /* NULL in the survey, which notes each block's changes in the next one's start */
} counter;

static status count_changes(void *context, const value_strip *x, const box *tile, uint64_t first,
                            size_t count) {
    counter *state = context;
    const uint64_t block = state->call->block;
    const bool is_real = state->call->operands->kind == NUMBER_FLOAT; /* and so has two zeros */
    uint64_t place = tile->start[0] + first, boundary = round_up(max_u64(place, state->begin + 1), block);
    for (size_t i = 0; i < count; i++, place++) {
        const uint64_t word = x->gaps[i] || (is_real && x->reals[i] == 0) ? 0 : x->words[i];
        state->changes += place > state->begin && (x->gaps[i] != state->last_is_gap || word != state->last);
        state->last = word;
        state->last_is_gap = x->gaps[i];
        if (state->wanted && place >= state->first_wanted)
            memcpy(state->wanted + (place - state->first_wanted) * sizeof state->changes, &state->changes,
                   sizeof state->changes);
        if (!state->wanted && place == boundary) {
            state->call->starts[place / block] = state->changes;
            state->changes = 0;
        }
    }
    return STATUS_OK;
}

status stretch_read(const computed *call, const box *part, char *data, chunk_space *space) {
    const uint64_t first = part->start[0], begin = first - first % call->block;
    counter state = {call, begin, call->starts[first / call->block], .first_wanted = first};
    state.wanted = data;
    return operands_scan(call, &(box){1, {begin}, {first - begin + part->count[0]}}, space, count_changes,
                         &state);
}

static status survey_blocks(void *context, uint64_t unit, chunk_space *space) {
    const computed *call = context;
    const uint64_t span = call->block * BLOCKS_IN_UNIT, begin = unit * span;
    return operands_scan(call, &(box){1, {begin}, {min_u64(span + 1, length_of(call) - begin)}}, space,
                         count_changes, &(counter){.call = call, .begin = begin});
}

status stretch_survey(computed *call, const survey_crew *crew) {
    const uint64_t blocks = divide_up(length_of(call), call->block);
    if (blocks <= 1)
        return STATUS_OK;
    TRY(operands_survey(call, crew, divide_up(blocks - 1, BLOCKS_IN_UNIT), survey_blocks, call));
    ranks_sum(crew->ranks, call->starts, (int)blocks);
    for (uint64_t b = 1; b < blocks; b++)
        call->starts[b] += call->starts[b - 1];
    return STATUS_OK;
}
