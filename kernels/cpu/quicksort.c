/* Cuts a long segment, in place, into pieces that the sorting networks can take. */
#include "parallel.h"
#include "word_sort.h"

enum { STRIDE = PARTITION_UNROLL * LANES };
_Static_assert(2 * STRIDE <= NETWORK_LIMIT, "a partition first sets aside a stride at each end");

/* Moves the words above the pivot to the end, and returns how many others there are. */
static size_t partition(word *words, size_t length, word pivot_word) {
    const vector pivot = broadcast(pivot_word);
    free_space ends = {words, words + length};
    const word *unread = words + STRIDE, *unread_end = words + length - STRIDE;
    vector set_aside[2 * PARTITION_UNROLL];
    UNROLLED for (size_t i = 0; i < PARTITION_UNROLL; i++) {
        set_aside[i] = load(words + i * LANES);
        set_aside[PARTITION_UNROLL + i] = load(unread_end + i * LANES);
    }

    /* Less than a stride, which fits the room at either end. */
    split_first(load(unread), length % LANES, pivot, &ends);
    for (unread += length % LANES; (size_t)(unread_end - unread) % STRIDE != 0; unread += LANES)
        split_first(load(unread), LANES, pivot, &ends);

    /* The two ends have two strides of room together, so reading at the tighter one leaves each a stride. */
    while (unread != unread_end) {
        const size_t left_step = unread - ends.left <= STRIDE ? STRIDE : 0;
        const word *next = left_step != 0 ? unread : unread_end - STRIDE;
        unread += left_step;
        unread_end -= STRIDE - left_step;
        vector v[PARTITION_UNROLL];
        UNROLLED for (size_t i = 0; i < PARTITION_UNROLL; i++) {
            v[i] = load(next + i * LANES);
        }
        UNROLLED for (size_t i = 0; i < PARTITION_UNROLL; i++) {
            split_first(v[i], LANES, pivot, &ends);
        }
    }
    for (size_t i = 0; i < sizeof set_aside / sizeof *set_aside; i++)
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

/* A segment whose words are known to lie in lowest..highest. */
typedef struct piece {
    word *start;
    size_t length;
    word lowest, highest;
    int guesses_left; /* after these, pivots halve the range of values, which bounds the depth on any input */
} piece;

static word choose_pivot(const piece *whole) {
    if (whole->guesses_left <= 0)
        return whole->lowest + (word)((code_of_word(whole->highest) - code_of_word(whole->lowest)) / 2);
    /* Just below the highest, a pivot parts all its copies from the rest, and they are done. */
    const word median = sample_median(whole->start, whole->length);
    return median == whole->highest ? median - 1 : median;
}

static void cut(const piece *whole, piece halves[2]) {
    const word pivot = choose_pivot(whole);
    const size_t length = partition(whole->start, whole->length, pivot);
    const int guesses_left = whole->guesses_left - 1;
    halves[0] = (piece){whole->start, length, whole->lowest, pivot, guesses_left};
    halves[1] =
        (piece){whole->start + length, whole->length - length, pivot + 1, whole->highest, guesses_left};
}

static void queue_piece(segment_queue *queue, piece rest) {
    while (rest.lowest != rest.highest && rest.length > NETWORK_LIMIT) {
        piece halves[2];
        cut(&rest, halves);
        queue_piece(queue, halves[0]);
        rest = halves[1];
    }
    if (rest.lowest != rest.highest)
        queue_segment(queue, rest.start, rest.length);
}

typedef struct shared_piece {
    piece words;
    size_t threads;
} shared_piece;

/* Hands each side of a cut its share of the threads. */
static void sort_shared_piece(void *pieces, size_t index) {
    const shared_piece *whole = (const shared_piece *)pieces + index;
    const size_t length = whole->words.length, threads = threads_for(length, whole->threads);
    if (threads == 1 || whole->words.lowest == whole->words.highest) {
        segment_queue queue;
        start_queue(&queue, 1);
        queue_piece(&queue, whole->words);
        finish_queue(&queue);
        return;
    }
    piece halves[2];
    cut(&whole->words, halves);
    const size_t left_threads = (halves[0].length + length / threads / 2) / (length / threads);
    const size_t right_threads = left_threads < threads ? threads - left_threads : 0;
    shared_piece sides[2] = {{halves[0], threads - right_threads}, {halves[1], right_threads}};
    if (left_threads != 0 && right_threads != 0) {
        rowsort_cpu_run_parts(2, sort_shared_piece, sides);
    } else {
        sort_shared_piece(sides, 0);
        sort_shared_piece(sides, 1);
    }
}

void queue_long_segment(segment_queue *queue, word *start, size_t length) {
    const int bits_of_length = 64 - __builtin_clzll(length);
    shared_piece whole = {{start, length, SMALLEST_WORD, LARGEST_WORD, 2 * bits_of_length}, queue->threads};
    if (threads_for(length, queue->threads) == 1)
        queue_piece(queue, whole.words);
    else
        sort_shared_piece(&whole, 0);
}
