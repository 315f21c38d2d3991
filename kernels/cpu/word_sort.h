/* Sorts many segments of words in place. All else in the CPU back end is built on this.
 *
 * A sorting network takes one segment per vector lane, so short segments wait in a queue until enough
 * of a similar length have come. Quicksort cuts long segments into short ones. */
#ifndef ROWSORT_CPU_WORD_SORT_H
#define ROWSORT_CPU_WORD_SORT_H

#include "tuning.h"
#include "variant.h"

#define sort_group VARIANT(sort_group)
#define queue_long_segment VARIANT(queue_long_segment)
#define finish_queue VARIANT(finish_queue)

/* A network works on blocks of this many words of each segment, or on half of one. */
enum { BLOCK = 16, CLASS_COUNT = NETWORK_LIMIT / BLOCK + 1 };

/* Up to LANES segments of at most NETWORK_LIMIT words. */
typedef struct segment_group {
    word *starts[LANES];
    size_t lengths[LANES];
    uint32_t count;
    uint32_t shortest, longest;
} segment_group;

/* Memory that will soon be read. The networks fetch it bit by bit, while they have no other use for the bus.
 */
typedef struct lookahead {
    const char *next;
    size_t size;
} lookahead;

/* The places of one segment that must get their sorted words. The rest may stay in any order. */
typedef struct wanted_places {
    const word *places[MOST_WANTED_PLACES];
    size_t count;
} wanted_places;

/* Class 0 fits half a block, and class c fits c blocks. */
typedef struct segment_queue {
    segment_group classes[CLASS_COUNT];
    size_t threads;    /* for one long segment */
    word highest;      /* no word is above it */
    bool expects_runs; /* until a long segment has none, which bounds the time lost in looking */
    lookahead upcoming;
} segment_queue;

/* Sorts and empties the group of one class. */
void sort_group(segment_queue *queue, size_t size_class);

/* With no wanted places (NULL), sorts the whole segment. */
void queue_long_segment(segment_queue *queue, word *start, size_t length, const wanted_places *wanted);

/* Sorts the segments that still wait. The queue can then be used again. */
void finish_queue(segment_queue *queue);

static inline void empty_group(segment_group *group) {
    group->count = group->longest = 0;
    group->shortest = NETWORK_LIMIT;
}

static inline void start_queue(segment_queue *queue, size_t threads) {
    queue->threads = threads;
    queue->highest = LARGEST_WORD;
    queue->expects_runs = true;
    queue->upcoming = (lookahead){NULL, 0};
    for (size_t size_class = 0; size_class < CLASS_COUNT; size_class++)
        empty_group(&queue->classes[size_class]);
}

static inline void join_class(segment_queue *queue, size_t size_class, word *start, size_t length) {
    segment_group *group = &queue->classes[size_class];
    const size_t lane = group->count++;
    group->starts[lane] = start;
    group->lengths[lane] = length;
    group->shortest = (uint32_t)smaller(group->shortest, length);
    group->longest = (uint32_t)larger(group->longest, length);
    if (lane == LANES - 1)
        sort_group(queue, size_class);
}

/* The wanted places hold their words by the time that finish_queue returns. */
static inline void queue_selection(segment_queue *queue, word *start, size_t length,
                                   const wanted_places *wanted) {
    if (length > NETWORK_LIMIT)
        queue_long_segment(queue, start, length, wanted);
    else if (length > 1)
        join_class(queue, (length + BLOCK - 1) / BLOCK - (length <= BLOCK / 2), start, length);
}

/* The segment is sorted by the time that finish_queue returns. */
static inline void queue_segment(segment_queue *queue, word *start, size_t length) {
    queue_selection(queue, start, length, NULL);
}

/* Starts a queue whose networks fetch the keys of the next batch. */
static inline void start_batch_queue(segment_queue *queue, const row_batch *batch) {
    start_queue(queue, batch->threads);
    const sort_key *key = &batch->task->keys[0];
    const size_t end = batch->first + batch->count;
    if (batch->count <= BATCH_CAPACITY)
        queue->upcoming =
            (lookahead){(const char *)key->input + end * key->width,
                        smaller(batch->count, batch->task->job.element_count - end) * key->width};
}

/* How many words come before the first that is less than the one before it, or with `falling` greater. */
ALWAYS_INLINE size_t monotone_length(const word *words, size_t length, bool falling) {
    size_t i = 0;
    if (length <= LANES) {
        while (i + 1 < length && words[i + falling] <= words[i + !falling])
            i++;
        return smaller(i + 1, length);
    }
    /* The last vector overlaps the one before it. */
    const size_t last = length - LANES - 1;
    while (i < last && greater_lanes(load(words + i + falling), load(words + i + !falling)) == 0)
        i += LANES;
    i = smaller(i, last);
    const unsigned turns = greater_lanes(load(words + i + falling), load(words + i + !falling));
    return turns != 0 ? i + (size_t)__builtin_ctz(turns) + 1 : length;
}

ALWAYS_INLINE size_t rising_length(const word *words, size_t length) {
    return monotone_length(words, length, false);
}

static inline void reverse_words(word *words, size_t length) {
    ELEMENTWISE for (size_t i = 0; i < length / 2; i++) {
        const word front = words[i];
        words[i] = words[length - 1 - i];
        words[length - 1 - i] = front;
    }
}

/* Returns false, and does nothing, unless the words are sorted or reversed. */
static inline bool sort_if_monotone(word *words, size_t length) {
    if (rising_length(words, length) == length)
        return true;
    if (monotone_length(words, length, true) != length)
        return false;
    reverse_words(words, length);
    return true;
}

/* Sorts each of the batch's rows, given a word for each of its elements and a bound on them. */
static inline void sort_rows(const row_batch *batch, word *words, word highest) {
    const rowsort_job job = batch->task->job;
    segment_queue queue;
    start_batch_queue(&queue, batch);
    queue.highest = highest;
    size_t row = batch->first_row;
    /* Short rows are sorted so quickly that a check of each would show. So the first that fails ends them. */
    if (batch->longest >= SHORTEST_MONOTONE_ROW && batch->longest <= NETWORK_LIMIT)
        for (; row < batch->end_row && sort_if_monotone(words, row_length(&job, row)); row++)
            words += row_length(&job, row);
    for (; row < batch->end_row; row++) {
        const size_t length = row_length(&job, row);
        queue_segment(&queue, words, length);
        words += length;
    }
    finish_queue(&queue);
}

#endif
