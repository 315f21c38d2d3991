/* Cuts a long segment, in place, into pieces that the sorting networks can take. */
#include "parallel.h"
#include "runs.h"

enum { STRIDE = PARTITION_UNROLL * LANES };
_Static_assert(2 * STRIDE <= NETWORK_LIMIT && 2 * LANES <= FINE_PIECE,
               "a partition first sets aside a stride at each end");

enum { WORDS_FETCHED_AHEAD = PARTITION_LOOKAHEAD_BYTES / sizeof(word) };

ALWAYS_INLINE void fetch_stride(const word *words) {
    UNROLLED for (size_t i = 0; i < STRIDE; i += CACHE_LINE / sizeof(word)) {
        __builtin_prefetch(words + i);
    }
}

/* Moves the words above the pivot to the end, and returns how many others there are. */
ALWAYS_INLINE size_t partition(word *words, size_t length, word pivot_word, size_t unroll) {
    const size_t stride = unroll * LANES;
    const vector pivot = broadcast(pivot_word);
    free_space ends = {words, words + length};
    const word *unread = words + stride, *unread_end = words + length - stride;
    vector set_aside[2 * PARTITION_UNROLL];
    UNROLLED for (size_t i = 0; i < unroll; i++) {
        set_aside[i] = load(words + i * LANES);
        set_aside[unroll + i] = load(unread_end + i * LANES);
    }

    /* Less than a stride, which fits the room at either end. */
    split_first(load(unread), length % LANES, pivot, &ends);
    for (unread += length % LANES; (size_t)(unread_end - unread) % stride != 0; unread += LANES)
        split_first(load(unread), LANES, pivot, &ends);

    /* The two ends have two strides of room together, so reading at the tighter one leaves each a stride. */
    while (unread != unread_end) {
        const size_t left_step = (size_t)(unread - ends.left) <= stride ? stride : 0;
        const word *next = left_step != 0 ? unread : unread_end - stride;
        unread += left_step;
        unread_end -= stride - left_step;
        if (unroll > 1 && unread_end - unread > WORDS_FETCHED_AHEAD)
            fetch_stride(left_step != 0 ? next + WORDS_FETCHED_AHEAD : next - WORDS_FETCHED_AHEAD);
        vector v[PARTITION_UNROLL];
        UNROLLED for (size_t i = 0; i < unroll; i++) {
            v[i] = load(next + i * LANES);
        }
        UNROLLED for (size_t i = 0; i < unroll; i++) {
            split_first(v[i], LANES, pivot, &ends);
        }
    }
    for (size_t i = 0; i < 2 * unroll; i++)
        split_first(set_aside[i], LANES, pivot, &ends);
    return (size_t)(ends.left - words);
}

static word median_of_3(word a, word b, word c) {
    const word low = a < b ? a : b, high = a < b ? b : a;
    const word capped = c < high ? c : high;
    return capped > low ? capped : low;
}

static word median_of_9(const word *samples, size_t step) {
    word medians[3];
    for (size_t i = 0; i < 3; i++)
        medians[i] = median_of_3(samples[i * step], samples[(i + 3) * step], samples[(i + 6) * step]);
    return median_of_3(medians[0], medians[1], medians[2]);
}

static word sample_median(const word *words, size_t length) {
    if (length < LENGTH_FOR_CAREFUL_PIVOT)
        return median_of_9(words + length / 18, length / 9);
    word medians[9];
    for (size_t i = 0; i < 9; i++)
        medians[i] = median_of_9(words + length / 162 + i * (length / 81), length / 9);
    return median_of_9(medians, 1);
}

/* Words that are known to lie in lowest..highest. */
typedef struct piece {
    word *start;
    size_t length;
    word lowest, highest;
    int lopsided_cuts; /* since the range of values was last halved */
    const wanted_places *wanted;
} piece;

static bool is_wanted(const piece *part) {
    if (part->wanted == NULL)
        return true;
    bool found = false;
    for (size_t i = 0; i < part->wanted->count; i++)
        found |= (size_t)(part->wanted->places[i] - part->start) < part->length;
    return found;
}

/* Catches sorted rows and runs of one value. On other words the first vector nearly always settles it. */
static bool needs_sorting(const piece *whole) {
    return whole->lowest != whole->highest && rising_length(whole->start, whole->length) != whole->length;
}

/* Halving the range can happen only once for each bit of a word, which bounds the time on any input. */
static word choose_pivot(const piece *whole) {
    if (whole->lopsided_cuts == LOPSIDED_CUTS_BEFORE_HALVING)
        return whole->lowest + (word)((code_of_word(whole->highest) - code_of_word(whole->lowest)) / 2);
    /* The highest as a pivot would cut off nothing. One below it sets apart every copy of the highest. */
    const word median = sample_median(whole->start, whole->length);
    return median == whole->highest ? median - 1 : median;
}

/* The shorter side comes first. */
static void cut(const piece *whole, piece sides[2]) {
    const word pivot = choose_pivot(whole);
    const size_t left = whole->length > NETWORK_LIMIT
                            ? partition(whole->start, whole->length, pivot, PARTITION_UNROLL)
                            : partition(whole->start, whole->length, pivot, 1);
    const size_t right = whole->length - left;
    const bool lopsided = smaller(left, right) < whole->length / LOPSIDED_RATIO;
    const int cuts =
        whole->lopsided_cuts == LOPSIDED_CUTS_BEFORE_HALVING ? 0 : whole->lopsided_cuts + lopsided;
    const bool left_is_longer = left > right;
    sides[left_is_longer] = (piece){whole->start, left, whole->lowest, pivot, cuts, whole->wanted};
    sides[!left_is_longer] =
        (piece){whole->start + left, right, pivot + 1, whole->highest, cuts, whole->wanted};
    sides[0].lopsided_cuts = 0;
}

/* Counting pays for many copies of many close values. Neighbours that are often equal show that few of the
 * range's values occur, and then a few more cuts are quicker. */
static bool is_worth_counting(const piece *whole) {
    const uint64_t span = code_of_word(whole->highest) - code_of_word(whole->lowest);
    if (span >= WIDEST_COUNTED_RANGE || whole->length < COPIES_PER_COUNTED_VALUE * span ||
        whole->wanted != NULL)
        return false;
    word equal = 0;
    for (size_t i = 0; i < FINE_PIECE; i++)
        equal += whole->start[i] == whole->start[i + 1];
    return equal <= 1;
}

static void sort_by_counting(const piece *whole) {
    const word lowest = whole->lowest;
    const size_t value_count = (size_t)(whole->highest - lowest) + 1;
    size_t counts[WIDEST_COUNTED_RANGE];
    memset(counts, 0, value_count * sizeof *counts);
    word *words = whole->start, *const end = words + whole->length;
    for (const word *next = words; next < end; next++)
        counts[*next - lowest]++;
    for (size_t value = 0; value < value_count; value++) {
        word *const stop = words + counts[value];
        /* Whole vectors run into the next value, which then overwrites them. */
        for (; words < stop && end - words >= LANES; words += LANES)
            store(words, broadcast(lowest + (word)value));
        for (; words < stop; words++)
            *words = lowest + (word)value;
        words = stop;
    }
}

typedef struct shared_piece {
    piece words;
    size_t threads;
} shared_piece;

static void sort_shared_piece(void *pieces, size_t index);

/* Recursing only into the shorter side keeps the stack shallow. */
static void queue_piece(segment_queue *queue, piece rest, size_t limit, size_t threads) {
    while (needs_sorting(&rest)) {
        if (rest.length <= limit) {
            queue_segment(queue, rest.start, rest.length);
            return;
        }
        if (threads == 1 && is_worth_counting(&rest)) {
            sort_by_counting(&rest);
            return;
        }
        piece sides[2];
        cut(&rest, sides);
        if (!is_wanted(&sides[0]) || !is_wanted(&sides[1])) {
            rest = sides[is_wanted(&sides[1])];
            continue;
        }
        threads = threads_for(rest.length, threads);
        const size_t spared = threads == 1 ? 0 : (2 * sides[0].length / (rest.length / threads) + 1) / 2;
        if (spared != 0) {
            shared_piece shares[2] = {{sides[0], spared}, {sides[1], threads - spared}};
            rowsort_cpu_run_parts(2, sort_shared_piece, shares);
            return;
        }
        queue_piece(queue, sides[0], limit, 1);
        rest = sides[1];
    }
}

static void sort_shared_piece(void *pieces, size_t index) {
    const shared_piece *share = (const shared_piece *)pieces + index;
    segment_queue queue;
    start_queue(&queue, 1);
    queue_piece(&queue, share->words, NETWORK_LIMIT, share->threads);
    finish_queue(&queue);
}

/* A network takes as long for one piece as for one in each lane, so a few long pieces are better cut again.
 */
static size_t piece_limit(const segment_queue *queue, size_t length, const wanted_places *wanted) {
    if (!queue->has_one_row)
        return NETWORK_LIMIT;
    if (wanted != NULL)
        return wanted->count <= LANES ? FINE_PIECE : NETWORK_LIMIT;
    /* A piece has over half its limit on average, so these give most lanes one. */
    const size_t limit = 2 * length / LANES;
    return limit <= FINE_PIECE ? FINE_PIECE : limit <= NETWORK_LIMIT / 2 ? NETWORK_LIMIT / 2 : NETWORK_LIMIT;
}

void queue_long_segment(segment_queue *queue, word *start, size_t length, const wanted_places *wanted) {
    const bool is_short = length <= NETWORK_LIMIT;
    if (queue->longest_unchecked < NETWORK_LIMIT) {
        const bool is_sorted =
            is_short ? sort_if_monotone(start, length) : wanted == NULL && sort_by_runs(queue, start, length);
        expect_runs(queue, is_sorted);
        if (is_sorted)
            return;
    }
    queue_piece(queue, (piece){start, length, SMALLEST_WORD, queue->highest, 0, wanted},
                piece_limit(queue, length, wanted), queue->threads);
}
