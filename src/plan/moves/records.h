/* The parts of a record that no batch can move: variable-length data, uneven rows, stored positions, and axes
 * other than the sorted one. The plan lists them here. src/records computes their new contents from each
 * element's new position, which the job's steps find first. */
#ifndef PLAN_RECORDS_H
#define PLAN_RECORDS_H

#include "hdf5/variable.h"
#include "plan/rows/offsets.h"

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
    bool is_pruned;        /* see plan/moves/pruning.h */
    uint64_t rows, length;
    bool is_sound;    /* all ranks found that its rows fit its length */
    uint64_t longest; /* of those */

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
    bool is_optional;                 /* a lone position, which an output omits if it lacks the record */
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
    bool is_of_groups; /* a column of --group-by, and not that key */
    selection text;
    text_list gaps;
    array ranks; /* set with the steps */
} string_key;

/* A column that says which group a record is in: one of --group-by, or that of which it takes the stretches.
 */
typedef struct group_label {
    selection value;
    array sorted; /* its dataset by groups, if those lie apart and --quantiles needs it */
} group_label;

/* How the groups of --group-by lie in a table. If they are out of order, a step sorts the records by them,
 * and the plan's rows and columns are then those of its result. */
typedef struct group_order {
    text_list *gap_texts; /* for each of plan->group_by */
    group_label *labels;
    size_t label_count;
    /* The first survey ends at the first group that is out of order, unless this is set. */
    bool counts_stretches;
    bool lie_apart;     /* its answer: the columns neither rise nor fall throughout */
    uint64_t unordered; /* on the root rank, the first record that shows it */

    /* The rest is set with that step, and can be read once `are_sorted`. */
    bool are_sorted;
    key keys[ROWSORT_MAX_KEYS], sorted_keys[ROWSORT_MAX_KEYS]; /* plan->group_by, with strings as numbers */
    array origins;                                             /* each record's position in the input */
    array *columns; /* the plan's, but for those that get their contents from later steps */
    size_t column_count;
    array written_ranking; /* for a check: those in the output, in the same order */
} group_order;

typedef struct record_plan {
    record_dataset **datasets;
    size_t dataset_count;
    uneven_level **levels; /* parents first */
    size_t level_count;
    struct pruned_list **pruned;
    size_t pruned_count;
    string_key strings[ROWSORT_MAX_KEYS];
    size_t string_count;
    group_order groups;
    /* Positions count through all groups of --group-by, as in a table that is one row. */
    bool spans_groups;

    /* The rest is set with the steps. Positions count from the start of a row, unless `spans_groups`. */
    uint64_t memory;   /* of one rank */
    bool sorts_levels; /* every level's elements are sorted, however long its rows are */
    array old_positions, new_positions;
    array row_bounds;               /* of the key's own uneven rows */
    const char *held_positions;     /* all of new_positions, if a table has something to remap */
    struct variable_sort *variable; /* the elements of all datasets of variable-length data */
} record_plan;

/* Whether it is also one of the plan's columns, and so is written by the sort pass. */
static inline bool record_is_column(const record_dataset *dataset) {
    return dataset->moves && !dataset->level && !dataset->is_variable;
}
/* Whether it has the records along several axes. */
static inline bool record_is_square(const record_dataset *dataset) {
    return __builtin_popcount(dataset->other_axes) + dataset->moves > 1;
}
/* Whether --to-soa makes a dataset of each of its members. */
static inline bool record_is_split(const sort_plan *plan, const record_dataset *dataset) {
    return plan->spec.to_soa && dataset->moves && dataset->data.type->class == TYPE_COMPOUND;
}
static inline bool plan_has_records(const sort_plan *plan) {
    return plan->records && plan->records->dataset_count + plan->records->string_count > 0;
}
/* Whether the lengths of the levels in the output are known only after the sort. */
static inline bool records_may_resize(const sort_plan *plan) {
    return plan->top < plan->survey.longest || plan->spec.concat || plan->spec.split;
}
/* Whether the output is one list of records. Release 1.1 took groups for rows like any other. */
static inline bool plan_is_table(const sort_plan *plan) {
    return plan->shape.dims == 1 &&
           (!plan->uneven || (plan->group_by_count > 0 && !plan->row_width && !plan->spec.older));
}
static inline bool groups_lie_apart(const sort_plan *plan) {
    return plan->records && plan->records->groups.lie_apart;
}
/* Whether the check of the output relies on steps. */
static inline bool plan_checks_by_steps(const sort_plan *plan) {
    return plan_has_records(plan) || (plan->records && plan->records->spans_groups);
}
/* Whether each of the key's uneven rows counts its positions by itself. */
static inline bool records_count_by_rows(const sort_plan *plan) {
    return plan->uneven && !plan->records->spans_groups;
}
/* A record whose new position is this or more is cut. Under --quantiles, a group keeps one for its label. */
static inline uint64_t records_kept(const sort_plan *plan) {
    return !plan->records->spans_groups && (!plan->spec.split || plan->uneven) ? plan->top
           : plan->spec.quantiles.count                                        ? plan->survey.rows
                                                                               : box_volume(&plan->out_shape);
}
/* One record must fit this part of the memory. */
enum { MEMORY_PER_RECORD = 6 };

/* Sets spans_groups, once it is known whether the groups lie apart. */
status records_choose_positions(sort_plan *plan);
/* For the root rank alone: checks the offsets of all levels, and the limits. */
status records_survey(const sort_plan *plan);
bool records_hold_positions(const sort_plan *plan);
/* Of the datasets of all levels that are not plain bytes in the input. */
uint64_t levels_encoded_bytes(const sort_plan *plan);
/* What every rank holds beside its batches. */
uint64_t records_held_bytes(const sort_plan *plan);
/* The memory in which the root rank gathers variable-length data for HDF5. */
uint64_t records_writer_bytes(const sort_plan *plan);

/* Collective: sets each level's `is_sound` and `longest`, which spare that function its scans. */
status levels_measure(const sort_plan *plan, const survey_crew *crew);
row_lengths level_lengths(const uneven_level *level);
/* Visits the ends of a level's rows, as offsets_scan does. */
status level_scan_ends(const uneven_level *level, offsets_visitor visit, void *context);

/* For the files that build the plan. */
record_dataset *records_find(const sort_plan *plan, const location *place);
/* Finds the dataset, or adds it as one that stays as it is. */
status records_add(sort_plan *plan, const array *data, record_dataset **added);
bool records_move(const sort_plan *plan, const location *place);
/* Whether it has the offsets of a level. */
bool records_have_offsets(const sort_plan *plan, const location *place);
/* Finds a dataset or a group that an option names, or says what is there instead. */
status records_locate(sort_plan *plan, const char *path, node **found);

/* Makes a key of the strings' ranks, which `ranks` will read. */
status string_key_describe(sort_plan *plan, string_key *strings, key *added, array *ranks);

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
status plan_check_unused_offsets(sort_plan *plan);
status plan_carry_declared(sort_plan *plan);
/* Finds the lists of plan/moves/pruning.h, once all that moves is known. */
status plan_find_pruned(sort_plan *plan);
status plan_remap(sort_plan *plan);
status plan_add_remapped(sort_plan *plan, const char *path);
/* Checks the shape of a dataset that holds positions, once the survey is set. */
status plan_check_remapped(const sort_plan *plan, const record_dataset *dataset);

#endif
