/* Orders the words whose leading bits are equal, by packing them again and sorting them again.
 *
 * A run of ties spans a far smaller range of codes, so each round settles more of a key's bits, and a key
 * that is used up gives way to the next. What is equal in every key is in order already, by its index. */
#include "packing.h"

typedef struct word_run {
    word *words;
    size_t length;
    size_t row_start; /* the element that its indices count from */
    size_t key;       /* the first that may tell its ties apart */
    bool is_coarse;   /* its words hold only the leading bits of that key */
} word_run;

/* Runs are sorted many at a time, to fill the networks' lanes. */
enum { ROUND_CAPACITY = 64 };

typedef struct tie_round {
    const sort_task *task;
    segment_queue *queue;
    unsigned index_bits;
    size_t count;
    word_run *runs;
} tie_round;

/* Packs the run by its next key and moves on from that. Returns false if that key is the same throughout. */
ALWAYS_INLINE bool repack_by_width(const tie_round *round, word_run *run, size_t width) {
    const sort_key *key = &round->task->keys[run->key];
    const word mask = index_mask(round->index_bits);
    const uint64_t last_code = last_code_of(key);
    uint64_t lowest = UINT64_MAX, highest = 0, ceiling = 0;
    for (size_t i = 0; i < run->length; i++) {
        const uint64_t code = code_at(key, width, run->row_start + (size_t)(run->words[i] & mask));
        lowest = code < lowest ? code : lowest;
        highest = code > highest ? code : highest;
        ceiling = ((code + 1) & last_code) > ceiling ? code + 1 : ceiling;
    }
    if (lowest == highest) {
        run->key++;
        return false;
    }
    const packing plan = plan_packing(lowest, ceiling, round->index_bits);
    for (size_t i = 0; i < run->length; i++) {
        const size_t index = (size_t)(run->words[i] & mask);
        run->words[i] = pack_word64(plan, code_at(key, width, run->row_start + index), (unsigned_word)index);
    }
    run->key = unsettled_key(plan, run->key);
    run->is_coarse = plan.dropped_bits != 0;
    return true;
}

static bool repack(const tie_round *round, word_run *run) {
    switch (round->task->keys[run->key].width) {
    case 1:
        return repack_by_width(round, run, 1);
    case 2:
        return repack_by_width(round, run, 2);
    case 4:
        return repack_by_width(round, run, 4);
    default:
        return repack_by_width(round, run, 8);
    }
}

static void finish_round(tie_round *round);

static void add_tie(tie_round *round, word_run tie) {
    while (!repack(round, &tie))
        if (tie.key == round->task->job.key_count)
            return;
    queue_segment(round->queue, tie.words, tie.length);
    if (tie.key == round->task->job.key_count)
        return;
    round->runs[round->count++] = tie;
    if (round->count == ROUND_CAPACITY)
        finish_round(round);
}

/* From `first` on, the first word whose leading bits equal (or differ from) those of the word after it.
 * If there is none, the last word. */
ALWAYS_INLINE size_t find_neighbours(const word_run *run, size_t first, word mask, bool equal) {
    const size_t last = run->length - 1;
    for (size_t i = first; i < last; i += LANES) {
        const size_t count = smaller(last - i, LANES);
        const vector ours = count == LANES ? load(run->words + i) : load_first(run->words + i, count);
        const vector next = count == LANES ? load(run->words + i + 1) : load_first(run->words + i + 1, count);
        const unsigned differing = greater_lanes(next | mask, ours | mask);
        const unsigned found = (equal ? ~differing : differing) & ((1u << count) - 1);
        if (found != 0)
            return i + (size_t)__builtin_ctz(found);
    }
    return last;
}

static unsigned_word leading_bits(const tie_round *round, word packed) {
    return code_of_word(packed) >> round->index_bits;
}

/* The run must be sorted. */
ALWAYS_INLINE void add_ties_within(tie_round *round, word_run run) {
    const word mask = index_mask(round->index_bits);
    for (size_t end = 0; end + 1 < run.length;) {
        const size_t first = find_neighbours(&run, end, mask, true);
        end = find_neighbours(&run, first, mask, false) + 1;
        if (end - first < 2)
            continue;
        /* Where ties are dense, as among close keys with an outlier, one run for each would be slow. */
        if (run.is_coarse && end - first < JOINED_TIES) {
            const size_t limit = smaller(first + JOINED_TIES, run.length);
            while (end < limit &&
                   leading_bits(round, run.words[end]) - leading_bits(round, run.words[first]) < JOINED_TIES)
                end++;
            if (end == limit)
                end = find_neighbours(&run, end - 1, mask, false) + 1;
        }
        add_tie(round, (word_run){run.words + first, end - first, run.row_start, run.key, false});
    }
}

/* Recurses once for each round, and a key takes at most a few. */
static void finish_round(tie_round *round) {
    finish_queue(round->queue);
    if (round->count == 0)
        return;
    word_run runs[ROUND_CAPACITY];
    tie_round next = {round->task, round->queue, round->index_bits, 0, runs};
    for (size_t i = 0; i < round->count; i++)
        add_ties_within(&next, round->runs[i]);
    finish_round(&next);
    round->count = 0;
}

static bool has_dense_ties(const word *words, size_t count, word mask) {
    const size_t sample = smaller(count, TIE_SAMPLE);
    word tied = 0;
    for (size_t i = 1; i < sample; i++)
        tied += (words[i] | mask) == (words[i - 1] | mask);
    return (size_t)tied > sample / WORDS_PER_DENSE_TIE;
}

/* Whether all the row's ties are between keys of the same bits. This takes no branch for each run of them. */
ALWAYS_INLINE bool ties_are_repeats(const word_run *row, const sort_key *key, word mask, size_t width) {
    const char *keys = (const char *)key->input + row->row_start * width;
    uint64_t previous = 0;
    for (size_t i = 0; i < row->length; i++) {
        uint64_t bits = 0;
        memcpy(&bits, keys + (size_t)(row->words[i] & mask) * width, width);
        const uint64_t is_tie = i != 0 && (row->words[i] | mask) == (row->words[i - 1] | mask);
        if (((bits ^ previous) & (0 - is_tie)) != 0)
            return false;
        previous = bits;
    }
    return true;
}

void settle_ties(const row_batch *batch, packing plan) {
    const rowsort_job *job = &batch->task->job;
    word_run row_run = {batch->words, 0, batch->first, unsettled_key(plan, 0), plan.dropped_bits != 0};
    if (row_run.key == job->key_count)
        return;
    segment_queue queue;
    start_queue(&queue, batch->threads);
    word_run runs[ROUND_CAPACITY];
    tie_round round = {batch->task, &queue, plan.index_bits, 0, runs};
    /* Only keys of 4 and 8 bytes lose bits in packing. */
    const sort_key *key = &batch->task->keys[0];
    const word mask = index_mask(plan.index_bits);
    bool expects_repeats = job->key_count == 1 && has_dense_ties(batch->words, batch->count, mask);
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        row_run.length = row_length(job, row);
        expects_repeats = expects_repeats && (key->width == 4 ? ties_are_repeats(&row_run, key, mask, 4)
                                                              : ties_are_repeats(&row_run, key, mask, 8));
        if (!expects_repeats)
            add_ties_within(&round, row_run);
        row_run.words += row_run.length;
        row_run.row_start += row_run.length;
    }
    finish_round(&round);
}

void VARIANT(order_candidates)(const row_batch *batch, const size_t *counts) {
    segment_queue queue;
    start_queue(&queue, batch->threads);
    word_run runs[ROUND_CAPACITY];
    tie_round round = {batch->task, &queue, index_bits_of(batch), 0, runs};
    word *words = batch->words;
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t count = counts[row - batch->first_row];
        if (count > 1)
            add_tie(&round, (word_run){words, count, row_start(&batch->task->job, row), 0, false});
        words += count;
    }
    finish_round(&round);
}
