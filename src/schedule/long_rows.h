/* How rows that are too long for one batch are cut up. src/table does the work; this is its arithmetic.
 *
 * A long row is cut by position into runs, which are sorted one by one. Those are level 0. A run of the next
 * level is the merge of `fan_in` runs, and is made in slabs: equal stretches of its sorted order, each of
 * which one thread can make alone. The last merge has one run, the sorted row, and its slabs are the sort
 * pass's batches. A segment is what one unit stores: a whole run of level 0, or a slab of a later level.
 *
 * Example: 1,000 records, with runs of 100, a fan-in of 4 and slabs of 80. Level 0 has 10 runs in 10
 * segments. Level 1 has runs of 400, 400 and 200 records, in 5 + 5 + 3 segments. The sort pass merges those
 * three runs into 13 slabs. With a fan-in of 10 or more, it would merge level 0 directly.
 *
 * Neighbouring rows of a middle axis lie side by side in the file, so they go through all this together, as a
 * bundle. Under --top, every run keeps only its first k records. */
#ifndef SCHEDULE_LONG_ROWS_H
#define SCHEDULE_LONG_ROWS_H

#include "task/task.h"

#define MAX_LEVELS 20
#define SMALLEST_FAN_IN 8

/* The choices, which plan.json stores. Lengths count the records of one row. */
typedef struct run_geometry {
    uint64_t run; /* 0 when the job has no long rows. Of uneven rows, those longer than this are long. */
    bool on_gpu;  /* each run of level 0 is a resident batch there */
    uint64_t slab, fan_in;
    uint64_t block; /* the records under one checksum, and for one sample; with several levels, it divides a
                       slab */
    uint64_t share; /* the slabs whose cuts one unit finds, or 0 for all those of a merge */
    uint64_t files; /* that a pass's segments are spread over */
    uint64_t sides[MAX_DIMS]; /* of a bundle, with 1 along the sorted axis */
} run_geometry;

/* What the table's passes store, with one item for each unit. */
typedef enum spill_kind {
    SPILL_SEGMENTS, /* the sorted records of a level */
    SPILL_CUTS,     /* for one row and one share of a merge: where each slab begins and ends in each run */
    SPILL_KINDS
} spill_kind;

/* Bundles of one length: all even rows, or one uneven row. */
typedef struct row_class {
    uint64_t length, bundles;
    uint64_t first_element, first_kept; /* of an uneven row, in the key before and after --top */
    uint64_t first_item[SPILL_KINDS][MAX_LEVELS];
} row_class;

typedef struct long_row_set {
    run_geometry geometry;
    int levels;
    uint64_t width;      /* the rows in a full bundle */
    uint64_t last_reach; /* the most records of a row in a batch of the sort pass, with its last chunks */
    row_class *classes;
    size_t class_count;
    uint64_t item_count[SPILL_KINDS][MAX_LEVELS];
} long_row_set;

typedef struct row_bundle {
    const row_class *rows;
    uint64_t number;       /* in its class */
    box area;              /* in the key, with the whole of each row */
    uint64_t outer, inner; /* its rows, before and after the sorted axis */
} row_bundle;

/* How many levels of runs a row of this length needs. It may be more than MAX_LEVELS. */
int long_rows_levels(const run_geometry *geometry, uint64_t length);
/* Numbers the items of the classes, which the caller has listed. */
void long_rows_number_items(const sort_task *task, long_row_set *set);
row_bundle long_rows_bundle(const sort_task *task, const long_row_set *set, const row_class *rows,
                            uint64_t number);

/* The runs of a row at a level. Past the last level, there is one. */
uint64_t run_count(const long_row_set *set, const row_class *rows, int level);
/* The records that a run keeps. */
uint64_t run_length(const sort_task *task, const long_row_set *set, const row_class *rows, int level,
                    uint64_t run);
/* The most records in a segment of this level. */
uint64_t segment_length(const long_row_set *set, int level);

/* The slabs in which a run is made from those of the level before. */
uint64_t run_slabs(const sort_task *task, const long_row_set *set, const row_class *rows, int level,
                   uint64_t run);
/* The most slabs whose cuts are one item. */
static inline uint64_t slabs_in_share(const long_row_set *set) {
    return set->geometry.share ? set->geometry.share : UINT64_MAX;
}

/* A segment of a run, or some cuts of one row for a run of the next level. */
typedef struct spill_place {
    row_bundle bundle;
    uint64_t run;
    uint64_t number; /* the segment's number in its run; for cuts, share x width + the row's in its bundle */
} spill_place;

uint64_t spill_item(const sort_task *task, const long_row_set *set, spill_kind kind, int level,
                    const spill_place *place);
spill_place spill_place_of(const sort_task *task, const long_row_set *set, spill_kind kind, int level,
                           uint64_t item);
/* How much of a row a thread is known to have memory for. */
uint64_t long_rows_held_records(const long_row_set *set);

#endif
