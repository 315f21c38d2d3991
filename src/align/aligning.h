/* For the files behind align.h. */
#ifndef ALIGN_ALIGNING_H
#define ALIGN_ALIGNING_H

#include "align/align.h"
#include "align/value_set.h"
#include "formats/cf_time.h"
#include "plan/moves/neighbours.h"

/* The labels of one file, or of several that have the same. */
typedef struct label_list {
    place_map map; /* to places in the union, and once the survey has ended to those in the result */
    uint64_t digest;
    size_t first_file, files;
    bool is_result; /* it changes nothing */
} label_list;

/* One dimension in all the files. */
typedef struct shared_axis {
    const char *names; /* the path of its labels; NULL if it has none */
    value_set labels;
    value_set roundings;           /* of float labels, to float32 */
    struct rounded_label *rounded; /* for each of those */
    label_list **of_file, **lists;
    size_t list_count, files;
    bool is_used; /* by something that is joined */
    bool is_left, has_repeats, is_coordinate;
    instant epoch;        /* of its first labels, if they are times */
    instant time_divisor; /* of all the times that are merged along it, each counted from its epoch */
    const char *obstacle; /* why it cannot be aligned, or NULL */

    /* Set once all files are known. */
    bool is_aligned, has_gaps;
    uint64_t length;
    const uint32_t *kept; /* for each place, that of its label in the union; NULL if they are the same */
} shared_axis;

typedef enum entry_form {
    FORM_DATASET = 1,
    FORM_NULLABLE = 2,
    FORM_CATEGORICAL = 4,
    FORM_MATRIX = 8,
    FORM_OPAQUE = 16,         /* such as an awkward array */
    FORM_GROUP = 32,          /* it only holds other entries */
    FORM_OLD_CATEGORICAL = 64 /* a dataset of codes in AnnData 0.7; only the survey tells it from others */
} entry_form;

typedef enum entry_fate { ENTRY_KEPT, ENTRY_REMOVED, ENTRY_FILLED } entry_fate;

/* What a reader takes for one thing, in all the files: a dataset, a column's or a matrix's group, or a group
 * of such things. */
typedef struct shared_entry {
    const char *path; /* with the first file's name for a frame's index */
    struct shared_entry *parent;
    size_t first_file, files, first_lacking;
    unsigned forms;
    shared_axis **axes; /* in its first file; NULL for one that no format names */
    int dims;
    /* Each of these holds in every file that has it. */
    bool is_column, can_fill, is_text, is_integer, is_boolean, is_number;
    /* A bit for each file in which this column of AnnData's is nothing but NaN, which says nothing of its
     * kind. NULL if there is none, or the other files have plain numbers too. */
    uint8_t *blank_in;
    bool is_left, is_index;
    size_t narrowest_index; /* the bytes of a matrix's indices */
    const char *kind;       /* a group's encoding-type */
    const char *na_value;   /* a nullable column's attribute */
    const char *index;      /* of a frame; else NULL */
    const char *list_name;  /* of the attribute that lists a table's columns, or NULL */
    text_list columns;
    /* Of netCDF's strings of characters. */
    bool has_string_axis, is_padded; /* the latter if the files differ in that axis */
    uint64_t longest_string;
    place_map *paddings;            /* for each length up to that */
    value_set contents, orders;     /* digests of the files' lists of names; see stack_check_order */
    struct shared_members *members; /* of a compound, or NULL */
    struct merged_values *merged;   /* NULL unless it runs along labels alone, and the files agree */

    /* Set once all files are known. */
    entry_fate fate;
    bool has_gaps, becomes_nullable, becomes_float;
} shared_entry;

/* What the views of one file keep while it is closed. */
typedef struct file_views {
    struct named_view *items;
    size_t count;
    text_list omitted;
    bool has_key;
} file_views;

struct alignment {
    pool *owner;
    sort_spec spec;
    const text_list *paths;
    joined_files *files;
    file_views *views;
    size_t file_count; /* of those with the key */
    bool is_inner, is_outer, changes_anything;

    value_set axis_ids, entry_paths;
    shared_axis **axes, *joined; /* the latter is NULL if no format names it */
    shared_entry **entries;      /* parents first */
    const char *key;             /* NULL under --stack */
    int key_dims, key_axis;
    bool is_exhaustive; /* see `dimension` */
    uint64_t merged_cells;
    uint64_t room_for_offsets; /* see entry_map_count */
};

/* A dataset whose elements are not those that the file stores under its path. */
typedef struct relocation {
    const char *path, *from; /* the latter is NULL if it has none */
    bool is_absent;          /* the file lacks the column, so it has another file's shape and only gaps */
    const char *categories;  /* `from` holds codes, which stand for these */
    const char *mask;        /* which is true where `from` has a gap */
} relocation;

typedef struct known_axis {
    dimension along;
    shared_axis *axis;
} known_axis;

/* One of the files, while it is open. */
typedef struct open_file {
    alignment *all;
    size_t number;
    input *stored, *file; /* as it is, and as it has been edited so far */
    sort_plan plan;       /* of the latter, with no more than its tree and what is left */
    node_list nodes;
    bool is_netcdf;
    uint64_t length; /* of the joined axis */
    known_axis *axes;
    size_t axis_count;
    relocation *moved;
    size_t moved_count;
    node_list describing; /* see stack.c */
    node *stacked_along;
} open_file;

/* entries.c */

/* Reads the tree of file->file, also after an edit. */
status align_read_tree(open_file *file);
/* The node that stands for the entry that an item is or is part of. */
node *align_entry_node(node *item);
/* The dataset with an entry's values or codes; the entry itself if it has none. */
node *align_values_node(node *entry);
entry_form align_form(node *entry);
const char *align_entry_path(const alignment *all, node *entry);
shared_entry *align_find_entry(const alignment *all, node *item);
/* What an axis of a dataset or a matrix runs along, or NULL. */
shared_axis *align_axis(open_file *file, node *item, int axis);
/* Of a dataset or a matrix. */
int align_count_axes(node *item);
/* Under --stack, that is the one that it will get. */
int align_count_joined_axes(open_file *file, node *item);
/* Of the joined axis, before any edit. */
uint64_t align_length(open_file *file);
/* Follows, for something that this file has, the first file with the key that has it not. */
size_t align_first_lacking(const open_file *file, size_t so_far);
/* --leave / says only that nothing moves unasked, so it does not count. */
bool align_is_left(const open_file *file, const node *item);

/* Refuses a file that an edit would cut off from others. */
status align_check_editable(const open_file *file);

/* labels.c */

status labels_survey(open_file *file);
status labels_settle(alignment *all, shared_axis *axis);
/* NULL if the file has the result's labels along this axis, or the axis is not aligned. */
const place_map *labels_map(const open_file *file, const shared_axis *axis);
/* Whether an item would be false once one of the file's axes has the result's labels. */
bool labels_would_break(open_file *file, node *item);

/* merge.c */

status merge_survey(open_file *file, shared_entry *entry, node *item);
/* Drops entry->merged if the files disagree, or else sets entry->has_gaps. */
void merge_settle(shared_entry *entry);
/* Gives the layout of one of the entry's datasets the type and the length that the merged values need. */
status merge_shape(const shared_entry *entry, node *dataset, pool *owner, array *layout);
bool merge_fits_double(const shared_entry *entry);
/* Whether they are times whose units differ between the files. */
bool merge_changes_units(const shared_entry *entry);
status merge_write(const shared_entry *entry, node *dataset, const char *gap, const array *to);

/* members.c */

status members_survey(const open_file *file, shared_entry *entry, const node *table);
/* Drops entry->members unless the files have different ones, and those can be joined. */
status members_settle(alignment *all, shared_entry *entry);
/* The name of a member that some file has and the result has not, or NULL. */
const char *members_find_dropped(const shared_entry *entry);
/* Also gives an element whose members are gaps. */
const datatype *members_type(const shared_entry *entry, const char **gaps);
/* Refuses 64-bit integers that change when they become floats. */
status members_check_exact(const open_file *file, const shared_entry *entry, const node *table,
                           const array *stored);
status members_mend_attributes(const shared_entry *entry, const node *table, hid_t file);

/* gaps.c: how a dataset shows a gap. */

typedef struct gap_form {
    const char *element;  /* NULL for zeros */
    const datatype *type; /* that the dataset must get first, or NULL */
    bool needs_attribute;
} gap_form;

/* The one that an integer becomes. */
const datatype *gaps_float_type(const number_format *integer);
status gaps_choose(const open_file *file, const shared_entry *entry, node *dataset, const array *layout,
                   gap_form *chosen);
/* Refuses 64-bit integers that change when they become floats. `stored` is NULL for merged ones. */
status gaps_check_exact(const open_file *file, const shared_entry *entry, const array *stored);

/* strings.c: netCDF's arrays of characters get the longest of the files' last axes. */

void strings_survey(open_file *file, shared_entry *entry, node *values);
status strings_settle(alignment *all, shared_entry *entry);
/* Of the dimension that a padded dataset gets. It is named as by xarray, and may have to be added. */
const char *strings_dimension_path(const shared_entry *entry, const node *dataset);
/* Refuses a file in which that path is taken by something else. */
status strings_find_dimension(const shared_entry *entry, const node *dataset, bool *is_there);
/* A coordinate has no scales, but lists the numbers of its dimensions. */
status strings_renumber(const shared_entry *entry, const node *dataset, const array *written, hid_t file);

/* stack.c */

/* Finds the coordinate and what describes the variables, or refuses the file. */
status stack_examine(open_file *file);
bool stack_takes(const open_file *file, node *dataset);
/* Refuses a variable that may name the places of an axis without labels, if the files order those
 * differently. */
status stack_check_order(open_file *file, shared_entry *entry, node *list);
const char *stack_scale_path(const open_file *file);

/* columns.c: removes and adds columns, and gives each one form and one name in all the files. */
status columns_align(open_file *file);
/* shapes.c: gives the datasets their new shapes and their views. */
status shapes_align(open_file *file, bool for_output);

#endif
