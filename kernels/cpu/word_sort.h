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
    size_t threads; /* for one long segment */
    word highest;   /* no word is above it */
    /* Longer segments are checked for runs. The first that has none raises this to NETWORK_LIMIT and ends the
     * checks, which bounds the time that they lose. */
    size_t longest_unchecked;
    bool has_one_row; /* so no other row's pieces will fill the lanes */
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

static inline void expect_runs(segment_queue *queue, bool expects) {
    queue->longest_unchecked = expects ? SHORTEST_MONOTONE_ROW - 1 : NETWORK_LIMIT;
}

static inline void start_queue(segment_queue *queue, size_t threads) {
    queue->threads = threads;
    queue->highest = LARGEST_WORD;
    expect_runs(queue, true);
    queue->has_one_row = false;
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
    if (length > queue->longest_unchecked)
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
    queue->has_one_row = batch->end_row - batch->first_row == 1;
    const sort_key *key = &batch->task->keys[0];
    const size_t end = batch->first + batch->count;
    if (batch->count <= BATCH_CAPACITY)
        queue->upcoming =
            (lookahead){(const char *)key->input + end * key->width,
                        smaller(batch->count, batch->task->job.element_count - end) * key->width};
}

/* Sorts each of the batch's rows, given a word for each of its elements and a bound on them. */
static inline void sort_rows(const row_batch *batch, word *words, word highest) {
    const rowsort_job job = batch->task->job;
    segment_queue queue;
    start_batch_queue(&queue, batch);
    queue.highest = highest;
    for (size_t row = batch->first_row; row < batch->end_row; row++) {
        const size_t length = row_length(&job, row);
        queue_segment(&queue, words, length);
        words += length;
    }
    finish_queue(&queue);
}

#endif
