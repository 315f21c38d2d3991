/* A row that is too long for a thread's memory, read a block at a time.
 *
 * Each pass cuts the row into as many parts as there are threads on all ranks, in the order of rank and then
 * thread. Passes over the same places cut them alike. Every function here is collective over row->ranks. */
#ifndef VERIFY_STREAM_H
#define VERIFY_STREAM_H

#include "verify/verifier.h"

typedef struct long_row {
    verifier *check;
    pool *owner;
    const rank_group *ranks;
    int parts;              /* on each rank */
    check_buffers *buffers; /* for each of them */
    box in, out;
    uint64_t length, kept;
} long_row;

typedef struct row_block {
    int part;
    uint64_t first, count; /* its places in the row */
    char *const *items;
    const uint64_t *codes; /* if the pass reads keys */
    uint64_t *spare;       /* a word for each place */
} row_block;

typedef enum pass_reads {
    READ_IN_KEYS = 1,
    READ_OUT_KEYS = 2, /* with the indices */
    READ_INPUT = 4,
    READ_OUTPUT = 8
} pass_reads;

typedef struct stream_pass {
    uint64_t first, end;
    unsigned reads;
    bool overlaps; /* each part begins with a block of the one place before it */
    status (*visit)(void *context, const row_block *block);
    void *context;
    const struct pivot_set *only_up_to; /* optional: it skips blocks whose keys all lie beyond these pivots */
} stream_pass;

status stream_row(const long_row *row, const stream_pass *pass);
/* Zeroed memory that lasts as long as the row. `pointer` is the address of a pointer. */
status row_alloc(const long_row *row, uint64_t count, size_t size, void *pointer);
void row_doubt(const long_row *row, doubt kind);

/* Some of the keys that a pass meets. When there are too many, it keeps every second, then every fourth. */
typedef struct key_sample {
    uint64_t *codes;
    uint64_t count, room, stride, skipped;
    size_t width;
    uint64_t apart[8]; /* keeps the threads' samples off one cache line */
} key_sample;

/* Distinct keys in order, which cut the sorted row into buckets. Bucket 2p + 1 holds the elements that equal
 * pivot p, and bucket 2p those between it and the pivot before. */
typedef struct pivot_set {
    uint64_t *codes;
    uint64_t count;
    size_t width;
    bool thinned; /* a sample has left keys out */

    /* pivots_count sets these. */
    uint64_t *starts; /* the first place of each bucket in the sorted row, and then the row's length */
    uint64_t *next;   /* for each part and bucket: the place of that part's next element in the bucket */
    uint32_t *guide;  /* for each range of first words, the first pivot in or after it */
    uint64_t guide_count;
    int guide_shift;
    atomic_bool *reached; /* for each stretch of the input: a key in it is not beyond the last pivot */
    uint64_t stretch;
} pivot_set;

/* One sample for each part. */
status samples_begin(const long_row *row, key_sample **samples);
/* Not collective. */
void sample_add(key_sample *sample, const uint64_t *code);
/* Adds the samples of all ranks to the pivots, and also `extra` unless that is NULL on this rank. */
status pivots_add(const long_row *row, const key_sample *samples, const uint64_t *extra, pivot_set *pivots);
/* Adds a sample of the input's keys in one bucket. */
status pivots_sample_input(const long_row *row, uint64_t bucket, pivot_set *pivots);
/* Counts the input's keys into the buckets. */
status pivots_count(const long_row *row, pivot_set *pivots);

/* The others are not collective. */
static inline uint64_t bucket_count(const pivot_set *pivots) {
    return 2 * pivots->count + 1;
}

/* A cache line lies between the parts, so that their threads do not slow one another. */
static inline uint64_t part_stride(const pivot_set *pivots) {
    return bucket_count(pivots) + 8;
}

static inline uint64_t *belonging_places(const pivot_set *pivots, int part) {
    return pivots->next + (uint64_t)part * part_stride(pivots);
}

static inline bool bucket_is_tie(uint64_t bucket) {
    return bucket % 2 == 1;
}

/* Whether any of these places may hold a key that is not beyond the last pivot. */
bool pivots_reach(const pivot_set *pivots, uint64_t first, uint64_t count);
/* Puts the bucket of each of a block's keys in block->spare. */
void find_buckets(const pivot_set *pivots, const row_block *block);
/* The bucket that holds a place of the sorted row. */
uint64_t bucket_at(const pivot_set *pivots, uint64_t place);
/* Whether a bucket that begins before this place holds several elements, of which it knows no order. */
bool pivots_leave_doubt(const pivot_set *pivots, uint64_t end);

#endif
