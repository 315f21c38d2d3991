/* The options and a file's description, checked and reduced to what moves and how it will be stored.
 * sort, verify and --dry-run share it, and it does not change once it is complete. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "formats/format.h"
#include "hdf5/output.h"
#include "plan/spec.h"
#include "task/task.h"

#define MAX_CARRIED 4096

/* When a target gets its data. */
typedef enum target_timing {
    FROM_BATCHES, /* in the sort pass */
    COPIED,       /* in a pack pass of its own, from the array `from` */
    AT_LAYOUT     /* while the root rank lays out the output */
} target_timing;

/* Where a target's elements come from. */
typedef struct target_source {
    const struct target_kind *kind; /* see target/target.h */
    target_timing timing;
    bool is_column;        /* they are a column's elements, or a member of each */
    size_t column, offset; /* of that member */
    const array *from;
    const void *context;              /* for the kind's own use */
    bool follows_key;                 /* it has the key's places, though no batch writes it */
    bool may_resize;                  /* plan_resize_target may be called for it */
    const struct uneven_level *level; /* whose elements or offsets it holds, or NULL */
    bool is_offsets;
    bool is_split; /* it does not move, but --split cuts it as it does the records */
} target_source;

/* What only a pass over the offsets can tell; for even rows, what the shape says. */
typedef struct row_survey {
    uint64_t rows, longest, kept_elements;
    uint64_t leading_zero; /* 1 if the offsets have one; we read it as the end of an empty row */
    uint64_t index_stride; /* see row_index.c; 0 if the offsets are stored */
} row_survey;

/* Offsets that no option names, but that cut a moved dataset between its sorted rows. */
typedef struct other_offsets {
    selection list;
    bool are_counts;
    /* For counts: the sum of those before each multiple of `stride`. */
    int64_t *sums;
    uint64_t stride;
} other_offsets;

typedef struct left_attribute {
    const node *holder;
    const char *name;
} left_attribute;

/* Where the sorted records are cut into several outputs. */
typedef struct table_cuts {
    size_t count;     /* of outputs, or 0 */
    uint64_t *bounds; /* where each begins, and where the last ends */
    text_list names;  /* under --split, without their extension */
} table_cuts;

typedef struct sort_plan {
    pool *owner;
    sort_spec spec;
    input *input;    /* NULL when generating */
    node_tree *tree; /* the same file, as the formats see it */

    key keys[ROWSORT_MAX_KEYS];
    size_t key_count;
    column *columns;
    size_t column_count, carried_count;
    box shape, out_shape; /* of a key */
    int axis;
    uint64_t top; /* UINT64_MAX keeps whole rows */
    /* The places in every output row under --pad or --quantiles, else 0. Uneven rows then have an out_shape
     * of (rows, row_width). */
    uint64_t row_width;

    bool uneven;
    selection offsets; /* with --counts or --group-by, a computed array of int64 with a leading 0 */
    selection counts;
    gap_test missing_counts; /* they count as 0 */
    key *group_by;           /* only their values and meanings are set; they may be strings */
    size_t group_by_count;
    axis_groups groups;         /* along an axis, once they are found; see plan/rows/axis_groups.h */
    struct axis_label **labels; /* one for each of those */
    uint64_t *row_index;
    row_marks marks; /* of the offsets, once all ranks have surveyed them */
    row_survey survey;
    other_offsets *other_offsets; /* that --top rewrites */
    size_t other_offsets_count;
    node_list left; /* what --leave names */
    left_attribute *left_attributes;
    size_t left_attribute_count;
    edit_list attribute_edits;
    node_list removed; /* what would be false in the output */
    node_list unkept;  /* the same under --only, which never copies it */
    /* Why the output is plain HDF5, though its input is of a format; else NULL. */
    const char *format_lost;
    bool is_divided; /* the joined result is cut into an output for each input, which has a plan of its own */
    table_cuts cuts;
    const struct divided_output *parts; /* see route/divided.h; set once the steps have run */

    /* The first data_target_count are written by passes, and the others AT_LAYOUT. */
    output_target *targets;
    target_source *sources;
    target_edits *edits;
    kept_dataset *kept;
    size_t kept_count;
    const char *new_dimension; /* the path of the scale that the sorted axis gets, or NULL */
    node_list kept_groups;     /* under --only: those whose attributes the output has, parents first */
    size_t data_target_count, target_count;
    size_t stamped_target;
    number_format index_format; /* of size 0 without indices */
    char index_padding[sizeof(int64_t)];
    number_format result_format; /* of quantiles or ranks; else of size 0 */

    bool file_is_table;          /* no key and no format says what the records are, so all datasets move */
    bool moves_unnamed;          /* something moves, or is remapped, only because its format says so */
    struct record_plan *records; /* see plan/moves/records.h; NULL in a step and when generating */
    struct plan_step **steps;    /* see plan/steps.h */
    size_t step_count;
    /* When steps do all the work, this plan only copies their result, and this points to the original. */
    const struct sort_plan *described;
    /* Under a --key with `*`: the plans that this one unites, or in one of those the one before. */
    struct merged_plans *merged;
    const struct sort_plan *earlier_match;
    const char *steps_folder; /* once they run */

    text_list warnings;
    bool breaks_records; /* one of them says that what belongs together will come apart */
} sort_plan;

/* Finds what moves. Once plan->survey is set, targets_add completes the plan with what gets written. */
status plan_describe(const sort_spec *spec, input *file, sort_plan *plan);
/* Of what a described plan moves, and in what order. Work is shared only between equal plans. */
uint64_t plan_digest(const sort_plan *plan);
/* For the root rank alone: it opens every dataset of the file. */
status plan_check_outside(sort_plan *plan, const char *output_path);
/* Warns of, or refuses, what the sort would leave stale in the rest of the file. */
status plan_check_stale(sort_plan *plan);

/* Needs the targets. Refuses an output whose name promises a format that it will not have. */
status plan_check_output_name(const sort_plan *plan, const char *output_path);

/* The plan as the options describe it. */
static inline const sort_plan *plan_as_described(const sort_plan *plan) {
    return plan->described ? plan->described : plan;
}
/* Whether the quantiles are elements of a 64-bit integer key, and have its type. */
static inline bool plan_has_exact_quantiles(const sort_plan *plan) {
    return plan->result_format.size != 0 && plan->result_format.kind != NUMBER_FLOAT;
}

/* False for --quantiles and --write-ranks, which read the columns but write none of them. */
static inline bool plan_sorts(const sort_plan *plan) {
    return !plan->spec.quantiles.count && !plan->spec.write_ranks;
}
/* Whether --group-by groups the places of the sorted axis, and not the records of a table. */
static inline bool plan_groups_axis(const sort_plan *plan) {
    return plan->group_by_count > 0 && !plan->uneven;
}
/* Whether those groups become an axis of the output, before that of the quantiles. */
static inline bool plan_adds_group_axis(const sort_plan *plan) {
    return plan_groups_axis(plan) && plan->spec.quantiles.count;
}
/* The axis of out_shape that runs along a row, or along its quantiles. */
static inline int plan_out_axis(const sort_plan *plan) {
    return plan->uneven && plan->row_width ? 1 : plan->axis + plan_adds_group_axis(plan);
}
/* Whether the sorted axis may change its length or its meaning, so that its scales no longer fit. */
bool plan_resizes_axis(const sort_plan *plan);
/* Whether each row gets its own order along an axis whose scale would then be false, and so gets `rank`. */
bool plan_relabels_axis(const sort_plan *plan);
/* The option that made the rows uneven. */
const char *plan_rows_option(const sort_plan *plan);

/* The bytes of all columns for one place in the key, and the bytes of all data that the job moves. */
size_t plan_item_bytes(const sort_plan *plan);
uint64_t plan_bytes(const sort_plan *plan);
/* The largest chunk that the plan reads or writes, uncompressed. */
uint64_t plan_largest_chunk(const sort_plan *plan);
/* The target that holds a key, and the key's offset in that target's items. */
size_t plan_key_target(const sort_plan *plan, const key *wanted, size_t *offset);
/* The target that holds a key's mask, if it has one. */
size_t plan_mask_target(const sort_plan *plan, const key *wanted);
size_t plan_target_item_size(const sort_plan *plan, size_t target);

/* For the files that build the plan. */
status select_number(input *file, const char *path, selection *found);
/* The same for a value of any type, whose format is left unset. */
status select_value(input *file, const char *path, selection *found);
/* The name of the compound's outermost member that holds the value, or NULL. */
const char *selection_member(const selection *value);
/* Sets that format, or refuses a value that is no number. */
status select_as_number(pool *owner, selection *found);
status select_dataset(input *file, const char *path, array *data, const char **rest);
status plan_read_meaning(sort_plan *plan, key *chosen, bool first);
status plan_add_shuffle_key(sort_plan *plan, const char *path);
status plan_add_mask(sort_plan *plan, key *chosen);
/* Refuses a dataset of over MAX_ELEMENTS. */
status plan_check_size(const array *data);
/* Has a dataset move with the key. If it holds variable-length data, the column is the rest of it. */
status plan_add_column(sort_plan *plan, const array *data, size_t *index);
/* The same, for a dataset that needs no column if it holds variable-length data. */
status plan_add_carried(sort_plan *plan, const array *data);
status plan_add_internal_column(sort_plan *plan, const array *data, size_t *index);
/* Checks a dataset's shape and the limit, and carries it unless it moves already. */
status plan_carry_dataset(sort_plan *plan, const node *dataset);
bool plan_moves(const sort_plan *plan, const location *place);
status plan_find_default_key(sort_plan *plan, const char **path);
status plan_find_left(sort_plan *plan);
status plan_carry(sort_plan *plan);
status plan_carry_companions(sort_plan *plan);
/* Where the values of a format's column are stored, or else the path itself. */
status plan_resolve_key(sort_plan *plan, const char *path, const char **resolved);
/* The name that a pandas frame has for these values, if a dataset can have it too; else the end of their
 * path. */
const char *plan_column_name(const sort_plan *plan, const selection *value);
/* The path of a nullable column's mask, or NULL. */
const char *plan_string_mask(const sort_plan *plan, const selection *text);
/* Reads how a string's format ends it, and adds the text that the format takes for a gap. */
status plan_read_text_meaning(sort_plan *plan, selection *text, text_list *gaps);
/* Whether it is a netCDF variable with a string in each row, as single characters. */
bool characters_form_strings(const array *data);
/* Turns such a matrix into a view with a string for each row. Leaves any other value. */
status plan_join_characters(sort_plan *plan, selection *value);
/* The matrix that such a view shows, or else the array itself. */
const array *characters_behind(const array *strings);
/* Completes a key whose value is a string. */
status plan_add_string_key(sort_plan *plan, key *added);
/* Call records_begin before the keys are added, and records_finish once all that moves is known. */
status records_begin(sort_plan *plan);
status records_finish(sort_plan *plan);
/* Has a dataset move with a level of uneven rows, or a variable one with the key if that is NULL. */
struct uneven_level;
status records_add_moving(sort_plan *plan, const array *data, struct uneven_level *level);
/* Needs out_shape. Lists what must be mended or removed, and refuses what else would go stale. */
status plan_find_stale_attributes(sort_plan *plan);
/* Call plan_select_rows before the keys are added, and plan_describe_rows after. */
status plan_select_rows(sort_plan *plan);
status plan_describe_rows(sort_plan *plan);
/* Sets each column's padding, and that of the indices once their format is known. */
status plan_choose_padding(sort_plan *plan);
/* Sets out_shape from the survey. */
status plan_shape_output(sort_plan *plan);
/* Adds a target, and decides how it is stored. `new_type` says that its type is not its origin's. */
status plan_add_target(sort_plan *plan, const output_target *target, target_source source, bool new_type);
/* Gives a target's first axis another length. */
status plan_resize_target(sort_plan *plan, size_t target, uint64_t length);
status plan_resize_along(sort_plan *plan, size_t target, int axis, uint64_t length);
/* A column's description with the output's shape. */
array plan_output_like(const sort_plan *plan, const array *origin);
/* Adds the new dataset that an option names, with one element of this type for each place in the output. It
 * is stored like the first key, and gets its scales. */
status plan_add_like_key(sort_plan *plan, const char *option, const char *path, const datatype *type,
                         target_source source);
/* Whether the output has something else at this path, or above or below it. */
bool plan_name_is_taken(sort_plan *plan, const char *path);
/* Finds the place for a new dataset that an option names, or says why it cannot go there. */
status plan_place_new(sort_plan *plan, const char *option, const char *path, location *place);
#define plan_warn(plan, ...)                                                                                 \
    text_list_add((plan)->owner, &(plan)->warnings, pool_format((plan)->owner, __VA_ARGS__))
/* Joins the first few with commas, and counts the others. */
const char *join_names(pool *owner, const text_list *names);

#endif
