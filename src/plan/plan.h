/* The options and a file's description, checked and reduced to what moves and how it will be stored.
 * sort, verify and --dry-run share it, and it does not change once it is complete. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "hdf5/number.h"
#include "cli/options.h"
#include "hdf5/output.h"

#define MAX_CARRIED 4096
#define MAX_ELEMENTS ((uint64_t)1 << 48)
#define NO_COLUMN SIZE_MAX

/* A dataset that moves. Its shape is the key's, perhaps with more axes after; an item is all that
 * belongs to one place in the key. */
typedef struct column {
    array data;
    size_t item_size;
} column;

/* A number in each item of a dataset: the item itself, a compound's member or a vector's component. */
typedef struct selection {
    const char *path;
    array data;
    int dims;      /* how many of the dataset's axes are the selection's */
    size_t offset; /* in an item */
    hid_t type;
    number_format format;
} selection;

typedef struct key {
    selection value;
    size_t column;
    bool descending;
    long double gaps[ROWSORT_MAX_GAPS]; /* besides NaN */
    size_t gap_count;
} key;

/* Where a target's elements come from: a part of each element of a column, or the indices. */
typedef struct target_source {
    size_t column;
    size_t offset;
} target_source;

/* What only a pass over the offsets can tell; for even rows, what the shape says. */
typedef struct row_survey {
    uint64_t rows, longest, kept_elements;
    uint64_t leading_zero; /* 1 if the offsets have one; we read it as the end of an empty row */
} row_survey;

typedef struct sort_plan {
    pool *owner;
    const command_options *options;
    input *input; /* NULL when generating */

    key keys[ROWSORT_MAX_KEYS];
    size_t key_count;
    column *columns;
    size_t column_count;
    box shape, out_shape; /* of a key */
    int axis;
    uint64_t top; /* UINT64_MAX keeps whole rows */

    bool uneven;
    selection offsets;
    row_survey survey;

    /* The sorted datasets, then the indices, then the offsets if they are written. */
    output_target *targets;
    target_source *sources;
    size_t data_target_count, target_count;
    size_t stamped_target;
    number_format index_format; /* of size 0 without indices */

    text_list warnings;
    text_list linked_files; /* those that the rest of the file refers to */
} sort_plan;

/* The first step: what moves. */
status plan_describe(const command_options *options, input *file, sort_plan *plan);
/* The second, once steps->survey is set: what gets written. */
status plan_complete(sort_plan *plan);
/* For the leader alone: it opens every dataset of the file. */
status plan_check_outside(sort_plan *plan, const char *output_path);
status plan_generation(const command_options *options, pool *owner, sort_plan *plan);

/* The bytes of all columns for one place in the key, and for all places. */
size_t plan_item_bytes(const sort_plan *plan);
uint64_t plan_bytes(const sort_plan *plan);
/* The target that holds a key, and the key's offset in that target's items. */
size_t plan_key_target(const sort_plan *plan, const key *wanted, size_t *offset);
size_t plan_target_item_size(const sort_plan *plan, size_t target);

/* For the files that build the plan. */
status select_number(input *file, const char *path, selection *found);
status select_dataset(input *file, const char *path, array *data, const char **rest);
status plan_read_gaps(sort_plan *plan, key *chosen, bool first);
status plan_add_column(sort_plan *plan, const array *data, size_t *index);
bool plan_moves(const sort_plan *plan, const location *place);
status plan_carry(sort_plan *plan);
status plan_add_target(sort_plan *plan, const output_target *target, target_source source, bool new_type);
#define plan_warn(plan, ...)                                                                                \
    text_list_add((plan)->owner, &(plan)->warnings, pool_format((plan)->owner, __VA_ARGS__))
/* Joins the first few with commas, and counts the others. */
const char *join_names(pool *owner, const text_list *names);

#endif
