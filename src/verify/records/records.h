/* What the checks of whole records share.
 *
 * The steps that find each element's new position are sorts, and are checked as any sort is. Every part of a
 * record is then hashed together with that position, in the input, and with its own position, in the output.
 * The two sums are equal only if every record has arrived whole. */
#ifndef VERIFY_RECORDS_H
#define VERIFY_RECORDS_H

#include "plan/moves/records.h"
#include "plan/rows/offsets.h"
#include "verify/verifier.h"

/* A sum for each stretch of the output, so that a fault can be located. */
enum { DIGEST_STRETCHES = 256 };

typedef struct record_digest {
    uint64_t places; /* in the output */
    uint64_t sums[DIGEST_STRETCHES];
} record_digest;

static inline void digest_add(record_digest *digest, uint64_t place, uint64_t term) {
    digest->sums[min_u64(place / divide_up(max_u64(1, digest->places), DIGEST_STRETCHES),
                         DIGEST_STRETCHES - 1)] += term;
}

status digests_compare(const record_digest *wanted, const record_digest *found, const char *path);

/* One file's offsets of a level and of those around it, outermost first. */
typedef struct offsets_chain {
    struct chain_link {
        selection offsets;
        bool leading_zero;
    } * links;
    size_t depth;
} offsets_chain;

/* `sorted` is NULL for the input. A NULL level gives a chain in which each record owns one element. */
status chain_open(pool *owner, const uneven_level *level, const input *sorted, offsets_chain *chain);

/* Reads a chain's offsets in blocks. One thread uses it. Set `chain` and zero the rest. */
typedef struct chain_reader {
    const offsets_chain *chain;
    struct chain_block *blocks;
} chain_reader;

void chain_reader_free(chain_reader *reader);
#define SCOPED_CHAIN_READER(name, of)                                                                        \
    __attribute__((cleanup(chain_reader_free))) chain_reader name = {.chain = (of)}
/* The first of a record's elements in the innermost level. That of the record after the last is the end. */
status chain_start(chain_reader *reader, uint64_t record, uint64_t *element);

/* These are collective. The first checks the steps, and does nothing for a plan without whole records. */
status check_record_steps(const verification *job,
                          status (*check_sort)(const verification *, const input *, bool));
status check_record_target(verifier *check, size_t target);
status check_level_offsets(verifier *check, size_t target);
status check_pruned_target(verifier *check, size_t target);
status check_variable_target(verifier *check, size_t target);
/* For a dataset of a number or two, which may have no axis. */
status compare_small(const array *wanted, const array *found);
status check_small_target(verifier *check, size_t target);
/* Where the check of a streamed table has left doubts, its known positions settle them. */
status settle_doubts(verifier *check);

#endif
