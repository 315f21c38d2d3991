/* Merges the samples of some runs, and stores where each slab of a share begins and ends in each run.
 *
 * A share skips the samples before its own by merging only every s-th one, and then halving s down to 1. The
 * bound is that of table.h, with samples for records and s for a block.
 *
 * Example: 4 runs, and 1,000 samples to skip. With s = 128, the smallest head has at most 128 + 3 x 127
 * samples up to it, so its 128 can be taken. That holds 4 times, up to 512. With s = 64 it holds up to 768,
 * with 32 up to 896, and so on: about one step for each run and halving. */
#include "base/stage.h"
#include "table/table.h"

/* A run takes about one step at each stride, so with this many heads it seldom asks another rank again. */
enum { HEADS_AHEAD = 4 };

/* One run's samples, of which a window is in memory. Its head is the last of its next `stride` samples. */
typedef struct sample_cursor {
    const uint64_t *head; /* NULL if the run has none, or until the window has it */
    uint64_t taken, count;
    uint64_t first, held; /* the window has `held` samples, from that one on */
    int spacing;          /* they are 2 to this power apart */
} sample_cursor;

/* An entry of a tournament tree. The code is the first key's, or the largest for a run that has no more. */
typedef struct contender {
    uint64_t code, run;
} contender;

typedef struct splitter {
    run_store *store;
    int level;
    spill_place cuts;
    uint64_t row, runs, window_blocks, stride;
    uint64_t per_segment; /* samples */
    size_t key_count, window_size;

    char *windows;
    sample_cursor *cursors;
    contender *losers;    /* of each match; entry 0 is the overall winner */
    uint64_t total;       /* of the samples that were taken */
    uint64_t refilled_at; /* the total when all windows were last read together */
    block_range *ranges;  /* that are being read */
    uint64_t *picks;      /* where a far head is in each */
    uint64_t *entry;      /* a cut on its way to the store */
} splitter;

static size_t stored_block_size(const sort_task *task) {
    return SAMPLES_PER_BLOCK * task->key_count * sizeof(uint64_t) + CHECKSUM_SIZE;
}

static uint64_t window_blocks(const sort_task *task, const long_row_set *set) {
    const uint64_t bytes = split_window_bytes(long_rows_held_records(set) * set->width * record_size(task));
    return max_u64(1, bytes / set->geometry.fan_in / stored_block_size(task));
}

void table_cuts_memory(const sort_task *task, const long_row_set *set, memory_needs *needs) {
    needs->arena =
        max_u64(needs->arena, set->geometry.fan_in * window_blocks(task, set) * stored_block_size(task));
}

static char *window_of(const splitter *state, uint64_t run) {
    return state->windows + run * state->window_size;
}

/* Returns false if the run has a head that its window lacks. */
static bool find_head(splitter *state, uint64_t run) {
    sample_cursor *cursor = &state->cursors[run];
    const uint64_t head = cursor->taken + state->stride - 1;
    const uint64_t place = (head - cursor->first) >> cursor->spacing;
    const bool is_here = place < cursor->held && cursor->first + (place << cursor->spacing) == head;
    cursor->head = is_here ? (const uint64_t *)window_of(state, run) + place * state->key_count : NULL;
    return is_here || head >= cursor->count;
}

/* Whether a window can hold all of a run's next stride. */
static bool heads_are_near(const splitter *state) {
    return state->stride + SAMPLES_PER_BLOCK - 1 <= state->window_blocks * SAMPLES_PER_BLOCK;
}

/* Up to this many blocks of one segment, from the one with a run's `sample` on. It is their entry `*pick`. */
static block_range blocks_from(const splitter *state, uint64_t run, uint64_t sample, uint64_t blocks,
                               uint64_t *pick) {
    const long_row_set *set = state->store->set;
    const spill_place segment = {state->cuts.bundle, state->cuts.run * set->geometry.fan_in + run,
                                 sample / state->per_segment};
    const block_list samples =
        segment_layout(state->store->task, set, state->level, &segment, state->row).samples;
    const uint64_t first = sample % state->per_segment / SAMPLES_PER_BLOCK;
    *pick = sample % state->per_segment % SAMPLES_PER_BLOCK;
    return (block_range){samples, first, min_u64(block_count(&samples), first + blocks)};
}

static uint64_t entries_in(const block_range *range) {
    return min_u64(range->end * SAMPLES_PER_BLOCK, range->list.entries) - range->first * SAMPLES_PER_BLOCK;
}

/* Moves a run's window to its head, and adds what that must read to the `*count` ranges. A window of near
 * heads has those of smaller strides too, and one of far heads has nothing between them. */
static void move_window(splitter *state, uint64_t run, size_t *count) {
    sample_cursor *cursor = &state->cursors[run];
    uint64_t head = cursor->taken + state->stride - 1, pick;
    if (heads_are_near(state)) {
        const uint64_t from = max_u64(cursor->taken, head - head % state->per_segment);
        state->ranges[*count] = blocks_from(state, run, from, state->window_blocks, &pick);
        *cursor = (sample_cursor){
            NULL, cursor->taken, cursor->count, from - pick, entries_in(&state->ranges[(*count)++]), 0};
        return;
    }
    const uint64_t ahead = store_is_held(state->store) ? min_u64(HEADS_AHEAD, state->window_blocks) : 1;
    *cursor = (sample_cursor){NULL, cursor->taken, cursor->count, head, 0, __builtin_ctzll(state->stride)};
    for (; cursor->held < ahead && head < cursor->count; cursor->held++, ++*count, head += state->stride)
        state->ranges[*count] = blocks_from(state, run, head, 1, &state->picks[*count]);
}

/* Reads the heads of some runs, in one exchange between ranks. The windows arrive packed together, and are
 * then spread to their own places. */
static status refill(splitter *state, uint64_t first_run, uint64_t end_run) {
    const size_t size = state->key_count * sizeof(uint64_t);
    size_t count = 0;
    for (uint64_t run = first_run; run < end_run; run++)
        move_window(state, run, &count);
    char *packed = window_of(state, first_run);
    uint64_t entries;
    TRY(store_read(state->store, spill_area_of(SPILL_SEGMENTS, state->level), state->ranges, count, packed,
                   &entries));
    if (!heads_are_near(state)) {
        for (uint64_t i = 0, block = 0; i < count; block += entries_in(&state->ranges[i++]))
            memmove(packed + i * size, packed + (block + state->picks[i]) * size, size);
        entries = count;
    }
    for (uint64_t run = end_run; run-- > first_run;) {
        entries -= state->cursors[run].held;
        memmove(window_of(state, run), packed + entries * size, state->cursors[run].held * size);
        find_head(state, run);
    }
    return stop_check();
}

static status find_all_heads(splitter *state) {
    for (uint64_t first = 0, end = 0; first < state->runs; first = ++end) {
        while (end < state->runs && !find_head(state, end))
            end++;
        if (first < end)
            TRY(refill(state, first, end));
    }
    return STATUS_OK;
}

/* Once the windows are half used, the others will soon end too. Ranks then send them all in one exchange. */
static status refill_after(splitter *state, uint64_t run) {
    const uint64_t half = state->runs * state->window_blocks * SAMPLES_PER_BLOCK / 2;
    if (!store_is_held(state->store) || !heads_are_near(state) || state->total < state->refilled_at + half)
        return refill(state, run, run + 1);
    state->refilled_at = state->total;
    for (run = 0; run < state->runs; run++)
        state->cursors[run].held = 0;
    return find_all_heads(state);
}

static bool wins_tie(const splitter *state, uint64_t a, uint64_t b) {
    const uint64_t *first = state->cursors[a].head, *second = state->cursors[b].head;
    if (!first || !second)
        return first != NULL;
    for (size_t k = 1; k < state->key_count; k++)
        if (first[k] != second[k])
            return first[k] < second[k];
    return a < b;
}

static bool wins(const splitter *state, contender a, contender b) {
    return a.code == b.code ? wins_tie(state, a.run, b.run) : a.code < b.code;
}

static contender head_of(const splitter *state, uint64_t run) {
    const uint64_t *head = state->cursors[run].head;
    return (contender){head ? *head : UINT64_MAX, run};
}

/* Match n's children are 2n and 2n + 1, and run r is the leaf `runs + r`. Returns the match's winner. */
static contender play_all(splitter *state, uint64_t match) { /* NOLINT(misc-no-recursion) */
    if (match >= state->runs)
        return head_of(state, match - state->runs);
    const contender left = play_all(state, 2 * match), right = play_all(state, 2 * match + 1);
    const bool left_wins = wins(state, left, right);
    state->losers[match] = left_wins ? right : left;
    return left_wins ? left : right;
}

/* Takes the smallest heads, each with its stride, up to `wanted` samples in all. */
static status take_until(splitter *state, uint64_t wanted) {
    contender winner = state->losers[0];
    for (; state->total + state->stride <= wanted && state->cursors[winner.run].head;
         state->total += state->stride) {
        state->cursors[winner.run].taken += state->stride;
        if (!find_head(state, winner.run))
            TRY(refill_after(state, winner.run));
        uint64_t match = (state->runs + winner.run) / 2;
        for (winner = head_of(state, winner.run); match > 0; match /= 2) {
            const contender other = state->losers[match];
            const bool loses = wins(state, other, winner);
            state->losers[match] = loses ? winner : other;
            winner = loses ? other : winner;
        }
    }
    state->losers[0] = winner;
    return STATUS_OK;
}

/* Takes the smallest `wanted` samples without reading them all, and leaves a stride of 1. */
static status skip_to(splitter *state, uint64_t wanted) {
    for (state->stride = 1; 2 * state->stride * state->runs <= wanted;)
        state->stride *= 2;
    for (;; state->stride /= 2) {
        TRY(find_all_heads(state));
        state->losers[0] = play_all(state, 1);
        TRY(take_until(state, wanted - (state->runs - 1) * (state->stride - 1)));
        if (state->stride == 1)
            return STATUS_OK;
    }
}

/* An end takes in each run's next block too, which may hold records before the last sample that was taken. */
static status store_cut(splitter *state, const block_list *list, uint64_t slab, bool is_end) {
    const bool with_next = is_end && state->store->set->geometry.block > 1;
    for (uint64_t run = 0; run < state->runs; run++)
        state->entry[run] = state->cursors[run].taken + with_next;
    const block_range range = {*list, 2 * slab + is_end, 2 * slab + is_end + 1};
    return store_write(state->store, spill_area_of(SPILL_CUTS, state->level), &range, (char *)state->entry);
}

/* table.h explains both counts of samples. Each rises with the slab, so one pass over the samples meets them
 * all. */
static status find_cuts(splitter *state) {
    const sort_task *task = state->store->task;
    const long_row_set *set = state->store->set;
    const block_list list = cuts_layout(task, set, state->level, &state->cuts);
    const uint64_t first = state->cuts.number / set->width * slabs_in_share(set);
    const uint64_t end = first + list.entries / 2, slab = set->geometry.slab, block = set->geometry.block;
    const uint64_t length = run_length(task, set, state->cuts.bundle.rows, state->level + 1, state->cuts.run);
    for (uint64_t begun = first, ended = first; ended < end;) {
        const uint64_t before = (begun * slab - min_u64(begun * slab, state->runs * (block - 1))) / block;
        const uint64_t through =
            divide_up(min_u64(length, ended * slab + slab_reach(set, state->level)), block);
        const bool is_end = begun == end || through < before;
        TRY(begun == first ? skip_to(state, before) : take_until(state, is_end ? through : before));
        TRY(store_cut(state, &list, (is_end ? ended++ : begun++) - first, is_end));
    }
    return STATUS_OK;
}

status table_make_cuts(run_store *store, int level, uint64_t item, thread_buffers *buffers) {
    IN_STAGE(STAGE_SPLIT);
    SCOPED_POOL(scope);
    const sort_task *task = store->task;
    splitter state = {.store = store,
                      .level = level,
                      .cuts = spill_place_of(task, store->set, SPILL_CUTS, level, item),
                      .window_blocks = window_blocks(task, store->set),
                      .key_count = task->key_count,
                      .windows = buffers->arena};
    const row_bundle *bundle = &state.cuts.bundle;
    state.row = state.cuts.number % store->set->width;
    if (state.row >= bundle->outer * bundle->inner)
        return STATUS_OK; /* a bundle at the edge has fewer rows */
    state.runs = merged_run_count(store->set, bundle->rows, level, state.cuts.run);
    state.window_size = state.window_blocks * stored_block_size(task);
    TRY_ALLOC(state.ranges = pool_alloc(&scope, state.runs * HEADS_AHEAD, sizeof *state.ranges));
    TRY_ALLOC(state.picks = pool_alloc(&scope, state.runs * HEADS_AHEAD, sizeof *state.picks));
    TRY_ALLOC(state.cursors = pool_alloc(&scope, state.runs, sizeof *state.cursors));
    TRY_ALLOC(state.losers = pool_alloc(&scope, state.runs, sizeof *state.losers));
    TRY_ALLOC(state.entry = pool_alloc(&scope, state.runs + 1, sizeof *state.entry));
    const run_geometry *geometry = &store->set->geometry;
    state.per_segment = segment_length(store->set, level) / geometry->block;
    for (uint64_t run = 0; run < state.runs; run++)
        state.cursors[run].count =
            run_length(task, store->set, bundle->rows, level, state.cuts.run * geometry->fan_in + run) /
            geometry->block;
    return find_cuts(&state);
}
