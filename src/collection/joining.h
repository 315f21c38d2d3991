/* For the files behind concat.h. The first input that has the key is the model. Each other one is opened,
 * planned as if it were sorted alone, compared with the model, and closed. */
#ifndef COLLECTION_JOINING_H
#define COLLECTION_JOINING_H

#include "collection/concat.h"
#include "formats/cf_time.h"
#include "plan/moves/neighbours.h"

/* A dataset of one file that is joined. */
typedef struct concat_member {
    array data;
    int axis;
    const uneven_level *level; /* whose offsets it is, or NULL */
    bool stays;                /* it is joined in the order of the files, and not sorted */
} concat_member;

typedef struct concat_members {
    concat_member *items; /* the first is the key's */
    size_t count;
} concat_members;

/* What becomes of a fact that differs. Where an object gives two, the later kind stands. */
typedef enum fact_kind {
    FACT_OPTIONAL,  /* the column is omitted */
    FACT_CONTENTS,  /* it is refused, since one output has room for one */
    FACT_DESCRIBES, /* it is refused */
    FACT_DECODES    /* it is reconciled, or else refused; and only --leave PATH@NAME accepts it */
} fact_kind;

/* An attribute, or a dataset's values, that must be the same in every file. */
typedef struct concat_fact {
    node *holder;
    const char *attribute; /* NULL for the values */
    fact_kind kind;
    bool of_file; /* even a file without the key has it */
    node *member; /* that it decodes, or NULL */
    uint64_t digest;
    bool has_digest; /* that of values is made when it is first needed */
} concat_fact;

typedef struct concat_file {
    const alignment *aligned;
    size_t number;
    sort_plan plan; /* without the key, it has no more than the tree and what is left */
    uint64_t length;
    concat_members members;
    concat_fact *facts; /* sorted by path and attribute */
    size_t fact_count;
} concat_file;

/* How one file stores a member's values. */
typedef struct stored_form {
    const char *file;
    const datatype *type;
    bool is_number, is_time;
    number_format format; /* as it is read, which allows for _Unsigned */
    value_meaning meaning;
    bool has_own_packing;    /* if it is packed, then by CF's attributes */
    bool unpacks_to_float32; /* in the format's readers */
    cf_time time;
    struct code_table *codes; /* what they become, for each list of categories; or NULL */

    /* Set once all files are known. */
    array_view view;
    const struct joined_dataset *dataset;
} stored_form;

typedef enum difference {
    DIFFERS_IN_TYPE = 1,
    DIFFERS_IN_PACKING = 2, /* or in gaps */
    DIFFERS_IN_TIME = 4,
    DIFFERS_IN_CATEGORIES = 8,
    DIFFERS_IN_CALENDAR = 16 /* always with DIFFERS_IN_TIME */
} difference;

/* One member in all the files. */
typedef struct joined_dataset {
    const concat_member *member; /* the model's */
    array *joined;
    unsigned differences, in_this_file;
    stored_form *own;    /* the model's, once a file differs */
    stored_form **forms; /* from then on, for each file; NULL for one that is like the model */
    const array_view **views;
    struct category_union *categories; /* a compound may have several */
    size_t category_count;
    const datatype *index_type; /* that a sparse matrix's indices and indptr both get, or NULL */

    shown_values shown;
    long double gap; /* in the joined array */
    int64_t step;    /* of its times */
} joined_dataset;

/* The least and the greatest coordinate of a file along the joined axis. */
typedef struct coordinate_range {
    long double least, greatest;
    size_t number;
} coordinate_range;

typedef struct joining {
    sort_spec spec;
    concat_inputs *inputs;
    pool *owner;
    input *whole; /* the model's file */
    concat_file model;
    const char *named_group, *group; /* the key's, by the option and by the model's dataset */
    array *joined;                   /* for each of the model's members */
    uint64_t length;

    text_list guessed; /* the model's datasets that only their shapes put along the joined axis */
    node *coordinate;  /* of the joined axis, unless it may repeat */
    coordinate_range *ranges;
    size_t range_count;

    /* What a later file has shown, so that all must be looked at again. */
    bool again;
    text_list off_axis; /* wrong guesses */
    bool cuts_nothing;  /* --top is no less than the joined length */
} joining;

static inline const char *concat_path(const concat_file *file) {
    return file->plan.input->path;
}
/* The node under its path with no soft link in it. */
static inline node *concat_node(const concat_file *file, const concat_member *member) {
    return node_resolved(plan_find(&file->plan, &member->data.place));
}
/* No name if the format gives none, or the file lacks the key. */
static inline dimension concat_dimension(const concat_file *file) {
    return file->plan.key_count ? formats_dimension(plan_places(&file->plan).key, file->plan.axis)
                                : (dimension){0};
}

/* open.c: opens one of the files in `scope`, with the structure that they all get. */
status concat_open_file(const concat_inputs *inputs, size_t number, pool *scope, input *file);

/* members.c */

/* Adds what a plan moves or reads, and refuses what it would change but cannot be joined. */
status concat_add_members(const sort_plan *plan, bool stay, concat_members *members);
status concat_add_member(pool *owner, concat_member added, concat_members *members);
/* The search begins at `likely`, so that it is short when the files list their datasets alike. */
const concat_member *concat_find_member(const concat_members *members, const char *path, size_t likely);
bool concat_is_member(const concat_file *file, const node *dataset);

/* rest.c: decides, for one output, what becomes of the datasets that are not members yet. */
status concat_sort_out_rest(joining *state, concat_file *file);
/* The same for a --split of one file, which is cut as the one output of several would be. */
status concat_sort_out_split(sort_plan *plan, concat_inputs *inputs);

/* facts.c */

/* By what its format says. */
bool concat_has_joined_axis(const sort_plan *plan, node *dataset);
status concat_add_fact(concat_file *file, concat_fact added);
status concat_read_facts(const joining *state, concat_file *file);
/* As strcmp orders texts. */
int concat_order_facts(const concat_fact *a, const concat_fact *b);

/* compare.c: notes the differences that a view can reconcile, and refuses the others. */
status concat_compare(joining *state, concat_file *file);

/* refusal.c: says what differs between a file and the model, and what would let them join. */

status concat_refuse_fact(const joining *state, const concat_file *file, const concat_fact *fact);
/* For a member of `file` that `other` lacks. */
status concat_refuse_member(const concat_file *file, const concat_member *member, const concat_file *other);
/* For a member whose other axes are not the model's. */
status concat_refuse_axes(const joining *state, const concat_file *file, const char *path);
/* Replaces the message if the cause lies in a pandas frame's columns, which its datasets do not show. */
void concat_explain_frame(const joining *state, const concat_file *file);

/* axis.c: whether the files are separate stretches of one axis. */

status concat_check_file_count(const joining *state);
status concat_check_positions(const joining *state, const concat_file *file);
status concat_find_coordinate(joining *state);
status concat_note_coordinate(joining *state, const concat_file *file);
status concat_check_repeats(joining *state);

/* forms.c */

/* Keeps what a view will need to know of a file whose member differs from the model's. */
status concat_note_form(joining *state, joined_dataset *dataset, const concat_file *file,
                        const concat_member *member);
/* Gives the joined arrays their types and views. */
status concat_reconcile(joining *state);
static inline stored_form *concat_form(const joined_dataset *dataset, size_t number) {
    return dataset->forms && dataset->forms[number] ? dataset->forms[number] : dataset->own;
}
bool concat_is_gap(const stored_form *form, long double value);
/* Visits the member's numbers in every file, but for gaps. */
typedef void (*number_visitor)(void *context, const stored_form *form, long double value);
status concat_scan_numbers(const joining *state, const joined_dataset *dataset, number_visitor visit,
                           void *context, bool *has_gaps);
/* Reads the model's form, unless that has been done. */
status concat_give_forms(joining *state, joined_dataset *dataset);
/* Gives every file's view this map, whose context is the file's form. */
void concat_map_all(const joining *state, joined_dataset *dataset, const datatype *via,
                    void (*map)(const void *context, void *values, size_t count));
status concat_refuse_form(const joining *state, const joined_dataset *dataset, const char *reason);
/* The narrowest type that holds all values of every form exactly, or NULL. */
status concat_common_type(joining *state, const joined_dataset *dataset, const datatype **type);
/* Gives the joined array this type. */
status concat_set_type(joining *state, joined_dataset *dataset, const datatype *type);
/* Says that its values are decoded, and that gaps have become `gap` if there may be any. */
status concat_set_decoded(joining *state, joined_dataset *dataset, bool has_gaps, long double gap);

/* times.c */

/* Of a CF time, a duration, or a pandas time. It gives the attribute with their unit, or NULL for others. */
const char *concat_read_time(node *dataset, cf_time *time);
/* Reconciles a time together with its bounds. */
status concat_reconcile_times(joining *state, const node *holder);

/* categories.c */

/* Adds a file's categories to the union, and gives its form their codes. */
status concat_add_categories(joining *state, joined_dataset *dataset, const concat_file *file, node *member,
                             stored_form *form);
/* Once all files are known, settles the numbers of flags, or refuses them. */
status concat_settle_flags(joining *state, joined_dataset *dataset);
/* Gives the type room for the codes of the union, or makes it NULL. */
status concat_widen_codes(const joined_dataset *dataset, const datatype **type);
/* The map of a form that has codes. The values have the joined array's type. */
void concat_recode(const void *context, void *values, size_t count);
/* Completes the union. */
status concat_hold_categories(joining *state, joined_dataset *dataset);
status concat_rewrite_categories(sort_plan *plan, const joined_dataset *dataset, concat_changes *changes);

/* changes.c */

/* Puts these before the substitutes that the file has from its alignment. */
status concat_substitute(const array *joined, size_t count, input *file);
/* Tells an input which of the files it is, or that it stands for ALL_PARTS. */
void concat_mark_input(const concat_inputs *inputs, size_t number, input *file);
status concat_add_rewritten(sort_plan *plan, const char *path, const array *from, concat_changes *changes);

#endif
