/* Checks ranks. Those of a whole row say in which order its keys should be, which is then checked. A streamed
 * row's are checked against the buckets of a sample of its keys. */
#include <math.h>

#include "verify/rows/sorted.h"

static double rank_at(const verifier *check, char *const *items, uint64_t place) {
    const size_t a = check->plan->column_count;
    return check->arrays[a].item_size == sizeof(float) ? ((const float *)items[a])[place]
                                                       : ((const double *)items[a])[place];
}

/* For the element at `place` of the sorted row, among equal ones from `first` up to `end`. */
static double wanted_rank(rowsort_ties ties, uint64_t place, uint64_t first, uint64_t end, uint64_t dense) {
    const uint64_t lowest = ties == ROWSORT_TIES_ORDINAL ? place + 1
                            : ties == ROWSORT_TIES_DENSE ? dense
                            : ties == ROWSORT_TIES_MAX   ? end
                                                         : first + 1;
    return ties == ROWSORT_TIES_AVERAGE ? (double)(lowest + end) / 2 : (double)lowest;
}

static status wrong_rank(const verifier *check, uint64_t place, double claimed) {
    return fail(STATUS_WRONG_RESULT, "is wrong at or near position %" PRIu64 ", where %s has the rank %.17g",
                place, check->arrays[check->plan->column_count].data.place.path, claimed);
}

static status check_row(const verifier *check, check_buffers *buffers, uint64_t first, uint64_t length,
                        rowsort_ties ties) {
    const size_t width = check->in_keys.width;
    const uint64_t *codes = (const uint64_t *)buffers->codes.data + first * width;
    uint32_t *slots = (uint32_t *)buffers->table.data, *order = (uint32_t *)buffers->sources.data;
    uint64_t ranked = 0;
    for (uint64_t i = 0; i < length; i++) {
        const double claimed = rank_at(check, buffers->items, first + i);
        const bool gap = first_key_is_gap(&check->in_keys, codes + i * width);
        if (gap ? !isnan(claimed) : !(claimed >= 1 && claimed <= (double)length))
            return wrong_rank(check, i, claimed);
        slots[i] = (uint32_t)(gap ? length : (uint64_t)claimed) - 1;
        ranked += !gap;
    }
    order_by_slots(slots, length, slots + length, order);
    for (uint64_t begin = 0, end, dense = 1; begin < ranked; begin = end, dense++) {
        const uint64_t *code = codes + order[begin] * width;
        int next = 0;
        for (end = begin + 1; end < ranked; end++)
            if ((next = codes_compare(code, codes + order[end] * width, width)) != 0)
                break;
        for (uint64_t place = begin; place < end; place++) {
            const double claimed = rank_at(check, buffers->items, first + order[place]);
            if (next > 0 || (place > begin && order[place] < order[place - 1]) ||
                claimed != wanted_rank(ties, place, begin, end, dense))
                return wrong_rank(check, order[place], claimed);
        }
    }
    return STATUS_OK;
}

static status check_whole_ranks(verifier *check, row_group *group) {
    check_buffers *buffers = group->buffers;
    const rowsort_ties ties = spec_ties(&check->plan->spec);
    TRY(buffer_reserve(&buffers->codes, group->in_places * check->in_keys.width * sizeof(uint64_t)));
    TRY(buffer_reserve(&buffers->table, (2 * group->in_places + 1) * sizeof(uint32_t)));
    TRY(buffer_reserve(&buffers->sources, group->in_places * sizeof(uint32_t)));
    codes_load(&check->in_keys, buffers->items, 0, group->in_places, (uint64_t *)buffers->codes.data);
    uint64_t first = 0;
    for (group->current = 0; group->current < group->count; first += group->lengths[group->current++])
        TRY(check_row(check, buffers, first, group->lengths[group->current], ties));
    return STATUS_OK;
}

enum { RANKED, DOUBLED_SUM, TOTALS };

typedef struct streamed_ranks {
    const verifier *check;
    rowsort_ties ties;
    pivot_set pivots;
    _Atomic uint64_t
        *dense; /* 0, then the dense rank that the output gives each pivot, then one past the last */
    _Atomic uint64_t totals[TOTALS];
} streamed_ranks;

static bool is_gap(const streamed_ranks *state, const row_block *block, uint64_t i) {
    return first_key_is_gap(&state->check->in_keys, block->codes + i * state->pivots.width);
}

/* Any of a pivot's elements will do, since all are then compared with it. */
static status note_dense_ranks(void *context, const row_block *block) {
    streamed_ranks *state = context;
    find_buckets(&state->pivots, block);
    for (uint64_t i = 0; i < block->count; i++) {
        const uint64_t bucket = block->spare[i];
        const double claimed = rank_at(state->check, block->items, i);
        if (bucket_is_tie(bucket) && !state->dense[bucket / 2 + 1] && claimed >= 1 &&
            claimed <= (double)MAX_ELEMENTS)
            state->dense[bucket / 2 + 1] = (uint64_t)claimed;
    }
    return STATUS_OK;
}

static status read_dense_ranks(const long_row *row, streamed_ranks *state) {
    const pivot_set *pivots = &state->pivots;
    uint64_t *sums; /* for each pivot, the sum of what the ranks noted, and how many noted it */
    TRY(row_alloc(row, pivots->count + 2, sizeof *state->dense, &state->dense));
    TRY(row_alloc(row, 2 * pivots->count, sizeof *sums, &sums));
    TRY(stream_row(row, &(stream_pass){0, row->length, READ_IN_KEYS | READ_OUTPUT, false, note_dense_ranks,
                                       state, NULL}));
    for (uint64_t p = 0; p < pivots->count; p++) {
        sums[2 * p] = state->dense[p + 1];
        sums[2 * p + 1] = state->dense[p + 1] != 0;
    }
    ranks_sum(row->ranks, sums, (int)(2 * pivots->count));
    for (uint64_t p = 0; p <= pivots->count; p++) {
        const uint64_t between = pivots->starts[2 * p + 1] - pivots->starts[2 * p];
        const uint64_t most = state->dense[p] + between + 1, least = state->dense[p] + (between > 0) + 1;
        const bool open =
            p == pivots->count || first_key_is_gap(&state->check->in_keys, pivots->codes + p * pivots->width);
        state->dense[p + 1] = open ? most : sums[2 * p] / max_u64(1, sums[2 * p + 1]);
        if (state->dense[p + 1] < least || state->dense[p + 1] > most)
            return fail(STATUS_WRONG_RESULT, "has dense ranks that do not follow its keys after %" PRIu64,
                        (uint64_t)state->dense[p]);
    }
    return STATUS_OK;
}

static bool fits_bucket(const streamed_ranks *state, uint64_t bucket, uint64_t place, double claimed) {
    const uint64_t first = state->pivots.starts[bucket], end = state->pivots.starts[bucket + 1];
    const uint64_t dense_above = state->dense ? state->dense[bucket / 2 + 1] : 0;
    if (bucket_is_tie(bucket))
        return claimed == wanted_rank(state->ties, place, first, end, dense_above);
    const double lowest = (double)(state->dense ? state->dense[bucket / 2] : first) + 1;
    const double highest = (double)(state->dense ? dense_above - 1 : end);
    const double steps = state->ties == ROWSORT_TIES_AVERAGE ? 2 * claimed : claimed;
    return claimed >= lowest && claimed <= highest && steps == (double)(int64_t)steps;
}

static status check_block(void *context, const row_block *block) {
    streamed_ranks *state = context;
    uint64_t *next = belonging_places(&state->pivots, block->part), ranked = 0, doubled_sum = 0;
    find_buckets(&state->pivots, block);
    for (uint64_t i = 0; i < block->count; i++) {
        const uint64_t bucket = block->spare[i], place = next[bucket]++;
        const double claimed = rank_at(state->check, block->items, i);
        const bool gap = is_gap(state, block, i);
        if (gap ? !isnan(claimed) : !fits_bucket(state, bucket, place, claimed))
            return wrong_rank(state->check, block->first + i, claimed);
        ranked += !gap;
        doubled_sum += gap ? 0 : (uint64_t)(2 * claimed);
    }
    state->totals[RANKED] += ranked;
    state->totals[DOUBLED_SUM] += doubled_sum;
    return STATUS_OK;
}

static status check_streamed_ranks(long_row *row) {
    streamed_ranks state = {.check = row->check, .ties = spec_ties(&row->check->plan->spec)};
    TRY(pivots_sample_input(row, 0, &state.pivots));
    TRY(pivots_count(row, &state.pivots));
    if (state.ties == ROWSORT_TIES_DENSE)
        TRY(read_dense_ranks(row, &state));
    TRY(stream_row(
        row, &(stream_pass){0, row->length, READ_IN_KEYS | READ_OUTPUT, false, check_block, &state, NULL}));
    uint64_t totals[TOTALS] = {state.totals[RANKED], state.totals[DOUBLED_SUM]};
    ranks_sum(row->ranks, totals, TOTALS);
    if ((state.ties == ROWSORT_TIES_AVERAGE || state.ties == ROWSORT_TIES_ORDINAL) &&
        totals[DOUBLED_SUM] != totals[RANKED] * (totals[RANKED] + 1))
        return fail(STATUS_WRONG_RESULT, "has ranks whose sum is not that of 1 to %" PRIu64, totals[RANKED]);
    if (pivots_leave_doubt(&state.pivots, totals[RANKED]))
        row_doubt(row, DOUBT_RANKS);
    return STATUS_OK;
}

const row_check ranking_check = {check_whole_ranks, check_streamed_ranks};
