/* The parts of a record that no batch can move: variable-length data, uneven rows, stored positions, and axes
 * other than the sorted one. The plan lists them here. src/records computes their new contents from each
 * element's new position, which the job's steps find first. */
#ifndef PLAN_RECORDS_H
#define PLAN_RECORDS_H

#include "hdf5/variable.h"
#include "plan/offsets.h"

/* One dataset of offsets, which gives each record of the table one uneven row. If it is nested, it gives one
 * to each element of its parent's rows.
 *
 * Example: 2 events own 3 tracks by the offsets 0 1 3, and those own 9 hits by 0 4 6 9. The second level has
 * 3 rows and a length of 9. If the events change places, its new bounds are 0 2 5 9. */
typedef struct uneven_level {
    struct uneven_level *parent; /* NULL below the table */
    selection offsets;
    bool leading_zero;
    bool are_counts; /* `offsets` is a column with the rows' lengths instead, which moves as any other */
    gap_test gaps;   /* among those, which count as 0 */
    bool needs_new_bounds; /* a column is computed from them, so a check needs them too */
    bool is_pruned;        /* see plan/pruning.h */
    uint64_t rows, length;

    /* The rest is set with the steps. Bounds are int64, with a leading 0. */
    uint64_t kept_rows, kept_length; /* under --top, these shrink once the steps have run */
    array bounds, new_bounds;
    array spans;  /* each row's old start and end, in the new order */
    array owners; /* for each element, the new position of the record that owns it */
} uneven_level;

typedef struct record_dataset {
    array data;
    uneven_level *level; /* whose rows it is cut into, or NULL */
    bool moves;          /* along its first axes, with the key or with its level */
    bool is_variable;    /* it holds variable-length data or references */
    uint32_t other_axes; /* a bit for each later axis that runs along the table too */
    key *remapped;       /* the dataset, or those of its members, that hold positions */
    size_t remapped_count;
    bool is_named;                    /* by --remap */
    const struct pruned_list *pruned; /* that it is a part of, or NULL */
    const uneven_level *starts_of;    /* it is a column that says where each of that level's rows starts */
    int64_t first_position;           /* 0 or 1: where its positions or starts count from */
    const char *padding;              /* as in a column */

    /* Set with the steps: its contents with new positions and with its other axes in order, and then those
     * with its uneven rows moved as well. */
    array changed, result;
} record_dataset;

/* A key of strings sorts by a computed column of their ranks. Those are even, but odd for the text that
 * --pad adds, which is how `verify` knows it. A gap has -1. */
typedef struct string_key {
    size_t key;
    selection text;
    text_list gaps;
    array ranks; /* set with the steps */
} string_key;

typedef struct record_parts {
    record_dataset **datasets;
    size_t dataset_count;
    uneven_level **levels; /* parents first */
    size_t level_count;
    struct pruned_list **pruned;
    size_t pruned_count;
    string_key strings[ROWSORT_MAX_KEYS];
    size_t string_count;

    /* The rest is set with the steps. Positions count from the start of a row. */
    uint64_t memory; /* of one rank */
    array old_positions, new_positions;
    array row_bounds;           /* of the key's own uneven rows */
    const char *held_positions; /* all of new_positions, if a table has something to remap */
} record_parts;

/* Whether it is also one of the plan's columns, and so is written by the sort pass. */
static inline bool record_is_column(const record_dataset *dataset) {
    return dataset->moves && !dataset->level && !dataset->is_variable;
}
/* Whether --to-soa makes a dataset of each of its members. */
static inline bool record_is_split(const sort_plan *plan, const record_dataset *dataset) {
    return plan->spec.to_soa && dataset->moves && H5Tget_class(dataset->data.type) == H5T_COMPOUND;
}
static inline bool plan_has_records(const sort_plan *plan) {
    return plan->records && plan->records->dataset_count + plan->records->string_count > 0;
}
/* Whether the lengths of the levels in the output are known only after the sort. */
static inline bool records_may_resize(const sort_plan *plan) {
    return plan->top < plan->survey.longest || plan->spec.concat;
}
static inline bool plan_is_table(const sort_plan *plan) {
    return plan->shape.dims == 1 && !plan->uneven;
}
/* One record must fit this part of the memory. */
enum { MEMORY_PER_RECORD = 6 };

/* For the root rank alone: checks the offsets of all levels, and the limits. */
status records_survey(const sort_plan *plan);
bool records_hold_positions(const sort_plan *plan);
/* What every rank holds beside its batches. */
uint64_t records_held_bytes(const sort_plan *plan);
/* The memory in which the root rank sorts variable-length data. */
uint64_t records_sorter_bytes(const sort_plan *plan);

/* Visits the ends of a level's rows, as offsets_scan does. */
status level_scan_ends(const uneven_level *level, offsets_visitor visit, void *context);

/* For the files that build the plan. */
record_dataset *records_find(const sort_plan *plan, const location *place);
/* Finds the dataset, or adds it as one that stays as it is. */
status records_add(sort_plan *plan, const array *data, record_dataset **added);
bool records_move(const sort_plan *plan, const location *place);
/* Finds a dataset or a group that an option names, or says what is there instead. */
status records_locate(sort_plan *plan, const char *path, node **found);

status plan_carry_uneven(sort_plan *plan);
/* Finds or adds the level of these offsets. */
status plan_add_level(sort_plan *plan, const char *offsets, uneven_level *parent, uneven_level **level);
/* The same for a column of counts, which must add up to `length`. */
status plan_add_counted_level(sort_plan *plan, const node *counts, uint64_t length, uneven_level **level);
/* Whether a column holds the lengths of the level's rows. */
bool level_has_lengths(const uneven_level *level, const node *list);
/* Finds the columns that hold the starts of a level's rows, so that they are rewritten. */
status plan_find_starts(sort_plan *plan);
status plan_add_uneven(sort_plan *plan, const node *dataset, uneven_level *level);
status plan_check_uneven_neighbours(sort_plan *plan);
status plan_add_other_axes(sort_plan *plan, const node *dataset, uint32_t axes);
status plan_carry_all(sort_plan *plan);
status plan_carry_declared(sort_plan *plan);
/* Finds the lists of plan/pruning.h, once all that moves is known. */
status plan_find_pruned(sort_plan *plan);
status plan_remap(sort_plan *plan);
status plan_add_remapped(sort_plan *plan, const char *path);
/* Checks the shape of a dataset that holds positions, once the survey is set. */
status plan_check_remapped(const sort_plan *plan, const record_dataset *dataset);

#endif
