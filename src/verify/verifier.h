/* What the files of this folder share.
 *
 * A row that fits a thread's memory is checked whole, in a batch with its neighbours. A longer one is
 * streamed in blocks (stream.h). Both read through row_array, so no check knows the sorted axis or how data
 * is stored. */
#ifndef VERIFY_VERIFIER_H
#define VERIFY_VERIFIER_H

#include <inttypes.h>

#include "base/stage.h"
#include "hdf5/virtual.h"
#include "runtime/threads.h"
#include "verify/rows/codes.h"
#include "verify/verification.h"

#define NO_ROW UINT64_MAX

/* A dataset with an item for each place of the rows: one of the plan's columns, or a target as the sorted
 * file has it. */
typedef struct row_array {
    array data;
    int dims, axis; /* of its places */
    size_t item_size;
    size_t target;       /* SIZE_MAX for a column */
    bool is_joined;      /* it is a virtual dataset, whose sources we read ourselves */
    bool has_group_axis; /* `axis` is that of the groups, and its rows go on along the next */
} row_array;

/* One thread's buffers. */
typedef struct check_buffers {
    buffer *spaces; /* for each row_array */
    char **items;   /* in each space, the first item that is yet to be checked */
    buffer spare, codes, table, sources;
    chunk_space chunks;
} check_buffers;

/* What a check of streamed rows may leave unproved. */
typedef enum doubt { DOUBT_STABILITY, DOUBT_ORDER, DOUBT_RANKS, DOUBT_COUNT } doubt;

typedef struct verifier {
    const verification *job;
    const sort_plan *plan;
    bool against;
    input sorted;
    array *targets; /* as the sorted file has them */
    const struct row_check *rows;

    row_array *arrays; /* the columns, and then the targets that `rows` checks */
    size_t array_count;
    virtual_sources in_sources, out_sources;
    key_coder in_keys, out_keys; /* out_keys is empty unless the sorted file holds every key */
    number_format index_format;  /* as the sorted file has it */

    int threads;
    check_buffers *buffers;
    uint64_t share;          /* each thread's memory for rows */
    uint64_t tile[MAX_DIMS]; /* for even rows: those of a batch, with 1 along the axis */
    uint64_t block;          /* the places in a batch of uneven rows, or in a block of a streamed row */

    _Atomic uint64_t bad_row, doubts[DOUBT_COUNT]; /* each doubt counts rows */
    pthread_mutex_t lock;
    saved_message fault;
} verifier;

/* Some whole rows that follow one another in buffers->items. */
typedef struct row_group {
    check_buffers *buffers;
    const uint64_t *lengths; /* in the input */
    uint64_t count;
    uint64_t in_places, out_places; /* of all */
    uint64_t current;               /* the row that a fault is in */
} row_group;

struct long_row;

/* The check of one kind of result. A fault is STATUS_WRONG_RESULT, with a message that can follow "row N ".
 */
typedef struct row_check {
    status (*whole)(verifier *check, row_group *group);
    status (*streamed)(struct long_row *row);
} row_check;

extern const row_check read_check, order_check, sort_check, quantile_check, quantile_order_check,
    ranking_check;

/* How to check one kind of target. It has one of the two ways. */
typedef struct target_check {
    const struct target_kind *kind;
    const row_check *rows;                           /* together with the rows that it is made from */
    status (*alone)(verifier *check, size_t target); /* collective */
} target_check;

/* NULL for a kind that has no check. */
const target_check *target_check_for(const struct target_kind *kind);

/* The checks in offsets.c and lists.c. */
status check_offsets(verifier *check, size_t target);
status check_new_offsets(verifier *check, size_t target);
status check_rank_scale(verifier *check, size_t target);
status check_row_scale(verifier *check, size_t target);
status check_quantile_scale(verifier *check, size_t target);

/* How many of a row's elements the output keeps, and how many places it has there. */
static inline uint64_t row_kept(const sort_plan *plan, uint64_t length) {
    return min_u64(length, plan->top);
}

static inline uint64_t row_places(const verifier *check, uint64_t length) {
    return !check->against          ? 0
           : check->plan->row_width ? check->plan->row_width
                                    : row_kept(check->plan, length);
}

static inline bool is_in_output(const verifier *check, size_t a) {
    return a >= check->plan->column_count;
}

/* batch_size.c. The first chooses the verifier's threads and share. The second sets its tile and block, and
 * needs its arrays. */
status choose_threads(const verification *job, int *threads, uint64_t *share);
void choose_batches(verifier *check);
bool row_is_whole(const verifier *check, uint64_t length);
/* Whether all ranks and threads stream a row together. */
bool row_is_shared(const verifier *check, uint64_t length);
/* The smallest box of places that can be read without decoding more than it holds. */
void storage_unit(const row_array *from, uint64_t *unit);

/* Has check->rows check each group along the axis of some whole rows. */
status check_groups(verifier *check, row_group *rows);
/* computed_keys.c. The first gives the verifier a plan with a last target for each such key. */
status add_computed_targets(verifier *check);
status open_computed_target(verifier *check, size_t target);

/* Collective. */
status check_rows(verifier *check);
/* Collective. Copies the arrays that batches could read only slowly to a file, which goes with the pool. */
status copy_to_scratch(verifier *check, pool *owner);

/* Reads a box of places into buffers->items[a], with each row's items together. */
status read_rows(const verifier *check, size_t a, const box *places, check_buffers *buffers);
void check_buffers_empty(const verifier *check, check_buffers *buffers);

#endif
