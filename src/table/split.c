/* Merges the samples of some runs, and stores where each slab of the runs' merge begins and ends in each. */
#include "base/stage.h"
#include "table/table.h"

/* Reading this many samples of all runs at once takes one exchange between ranks, not one for each run. */
enum { WINDOW_BYTES = 4 << 20 };

/* One run's samples, of which a window is in memory. */
typedef struct sample_cursor {
    const uint64_t *next, *end; /* in the window; `next` is NULL once the run has no more */
    uint64_t segment, block;    /* where the next window begins */
} sample_cursor;

/* An entry of a tournament tree. The code is the first key's, or the largest for a run that has no more. */
typedef struct contender {
    uint64_t code, run;
} contender;

typedef struct splitter {
    run_store *store;
    int level;
    spill_place cuts;
    uint64_t runs, window_blocks;
    size_t key_count, window_size;

    char *windows;
    sample_cursor *cursors;
    contender *losers; /* of each match; entry 0 is the overall winner */
    uint64_t *taken;   /* each run's samples so far */
    uint64_t total;
    uint64_t *entry; /* a cut on its way to the store */
} splitter;

static size_t stored_block_size(const sort_task *task) {
    return SAMPLES_PER_BLOCK * task->key_count * sizeof(uint64_t) + CHECKSUM_SIZE;
}

/* As much as a run's own sorting takes, so that a small budget is not spent on this. */
static uint64_t window_blocks(const sort_task *task, const long_row_set *set) {
    const uint64_t bytes =
        min_u64(WINDOW_BYTES, long_rows_held_records(set) * set->width * record_size(task));
    return max_u64(1, bytes / set->geometry.fan_in / stored_block_size(task));
}

void table_cuts_memory(const sort_task *task, const long_row_set *set, memory_needs *needs) {
    needs->arena =
        max_u64(needs->arena, set->geometry.fan_in * window_blocks(task, set) * stored_block_size(task));
}

/* The next window of a run's samples, which is empty after the last. */
static block_range next_window(splitter *state, uint64_t run) {
    const run_store *store = state->store;
    const long_row_set *set = store->set;
    sample_cursor *cursor = &state->cursors[run];
    const spill_place segment = {state->cuts.bundle, state->cuts.run * set->geometry.fan_in + run,
                                 cursor->segment};
    if (cursor->segment * segment_length(set, state->level) >=
        run_length(store->task, set, segment.bundle.rows, state->level, segment.run))
        return (block_range){0};
    const block_list samples =
        segment_layout(store->task, set, state->level, &segment, state->cuts.number).samples;
    const block_range range = {samples, cursor->block,
                               min_u64(block_count(&samples), cursor->block + state->window_blocks)};
    cursor->block = range.end < block_count(&samples) ? range.end : 0;
    cursor->segment += cursor->block == 0;
    return range;
}

static uint64_t entries_in(const block_range *range) {
    return min_u64(range->end * SAMPLES_PER_BLOCK, range->list.entries) - range->first * SAMPLES_PER_BLOCK;
}

/* Reads the next windows of some runs. They arrive packed together, and are then spread to their own places.
 */
static status refill(splitter *state, uint64_t first_run, uint64_t count, block_range *ranges) {
    size_t range_count = 0;
    for (uint64_t run = first_run; run < first_run + count; run++) {
        const block_range range = next_window(state, run);
        const uint64_t *window = (const uint64_t *)(state->windows + run * state->window_size);
        state->cursors[run].next = range.end > range.first ? window : NULL;
        state->cursors[run].end = window + entries_in(&range) * state->key_count;
        if (range.end > range.first)
            ranges[range_count++] = range;
    }
    char *packed = state->windows + first_run * state->window_size;
    uint64_t entries;
    TRY(store_read(state->store, spill_area_of(SPILL_SEGMENTS, state->level), ranges, range_count, packed,
                   &entries));
    const uint64_t *end = (const uint64_t *)packed + entries * state->key_count;
    for (uint64_t run = first_run + count; run-- > first_run;) {
        const sample_cursor *cursor = &state->cursors[run];
        if (!cursor->next)
            continue;
        end -= cursor->end - cursor->next;
        memmove(state->windows + run * state->window_size, end,
                (size_t)(cursor->end - cursor->next) * sizeof *end);
    }
    return stop_check();
}

static bool wins_tie(const splitter *state, uint64_t a, uint64_t b) {
    const uint64_t *first = state->cursors[a].next, *second = state->cursors[b].next;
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
    const uint64_t *next = state->cursors[run].next;
    return (contender){next ? *next : UINT64_MAX, run};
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

/* Takes the smallest samples until there are `wanted` in all, or no more. */
static status take_until(splitter *state, uint64_t wanted) {
    contender winner = state->losers[0];
    for (; state->total < wanted && state->cursors[winner.run].next; state->total++) {
        sample_cursor *cursor = &state->cursors[winner.run];
        state->taken[winner.run]++;
        cursor->next += state->key_count;
        if (cursor->next == cursor->end)
            TRY(refill(state, winner.run, 1, &(block_range){0}));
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

/* An end takes in each run's next block too, which may hold records before the last sample that was taken. */
static status store_cut(splitter *state, const block_list *list, uint64_t slab, bool is_end) {
    const bool with_next = is_end && state->store->set->geometry.block > 1;
    for (uint64_t run = 0; run < state->runs; run++)
        state->entry[run] = state->taken[run] + with_next;
    const block_range range = {*list, 2 * slab + is_end, 2 * slab + is_end + 1};
    return store_write(state->store, spill_area_of(SPILL_CUTS, state->level), &range, (char *)state->entry);
}

/* table.h explains both counts of samples. Each rises with the slab, so one pass over the samples meets them
 * all. */
static status find_cuts(splitter *state) {
    const sort_task *task = state->store->task;
    const long_row_set *set = state->store->set;
    const block_list list = cuts_layout(task, set, state->level, &state->cuts);
    const uint64_t slabs = list.entries / 2, slab = set->geometry.slab, block = set->geometry.block;
    const uint64_t length = run_length(task, set, state->cuts.bundle.rows, state->level + 1, state->cuts.run);
    for (uint64_t begun = 0, ended = 0; ended < slabs;) {
        const uint64_t before = (begun * slab - min_u64(begun * slab, state->runs * (block - 1))) / block;
        const uint64_t through =
            divide_up(min_u64(length, ended * slab + slab_reach(set, state->level)), block);
        const bool is_end = begun == slabs || through < before;
        TRY(take_until(state, is_end ? through : before));
        TRY(store_cut(state, &list, is_end ? ended++ : begun++, is_end));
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
    if (state.cuts.number >= bundle->outer * bundle->inner)
        return STATUS_OK; /* a bundle at the edge has fewer rows */
    state.runs = merged_run_count(store->set, bundle->rows, level, state.cuts.run);
    state.window_size = state.window_blocks * stored_block_size(task);
    block_range *ranges;
    TRY_ALLOC(ranges = pool_alloc(&scope, state.runs, sizeof *ranges));
    TRY_ALLOC(state.cursors = pool_alloc(&scope, state.runs, sizeof *state.cursors));
    TRY_ALLOC(state.losers = pool_alloc(&scope, state.runs, sizeof *state.losers));
    TRY_ALLOC(state.taken = pool_alloc(&scope, state.runs, sizeof *state.taken));
    TRY_ALLOC(state.entry = pool_alloc(&scope, state.runs + 1, sizeof *state.entry));
    TRY(refill(&state, 0, state.runs, ranges));
    state.losers[0] = play_all(&state, 1);
    return find_cuts(&state);
}
