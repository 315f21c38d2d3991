/* The questions that rowsort asks about a file's format. Each format answers those that it can, in a file of
 * its own with a row in kinds.c. A file may follow several formats at once, as a pandas table follows
 * PyTables, so all are asked, and each recognises its own objects. */
#ifndef FORMATS_FORMAT_H
#define FORMATS_FORMAT_H

#include "formats/meaning.h"
#include "formats/node.h"

/* Which values of this key are gaps, and what do the others stand for? */
typedef struct value_query {
    const char *path; /* of the key */
    node *dataset;
    const array *data;  /* the same dataset, open */
    const char *member; /* the compound's outermost member that holds the key, or NULL */
    size_t offset;      /* of the key in an element */
    number_format stored;

    number_format read; /* differs from `stored` in its sign, at most */
    value_meaning meaning;
    size_t implied_gaps; /* how many of the gaps no attribute or option lists */
    text_list *warnings;
} value_query;

/* What is this object for? A group's role holds for all that is below it. */
typedef enum object_role {
    ROLE_DATA,
    ROLE_PRIVATE,    /* an index, a list of categories or other bookkeeping, whatever its shape */
    ROLE_COORDINATE, /* it describes the places of other datasets */
    ROLE_BLOCK,      /* each row is a record, whose columns mean different things */
    ROLE_VECTORS     /* the last axis holds a vector's components */
} object_role;

/* An integer attribute that the output gets with another value. */
typedef struct attribute_edit {
    const char *path, *name;
    int64_t value;
} attribute_edit;

typedef struct edit_list {
    attribute_edit *items;
    size_t count;
} edit_list;

/* What goes stale when these datasets move? */
typedef struct stale_query {
    node *key;
    node_list moved; /* without soft links in their paths */
    int key_dims, axis;
    bool uneven;
    uint64_t length, new_length; /* of the sorted axis */
    bool only;                   /* the output holds nothing but what moves */

    node_list positions; /* the answer: datasets or groups that hold positions along the sorted axis */
    edit_list *edits;
    text_list *warnings;
} stale_query;

/* Any member may be NULL. */
typedef struct format_rules {
    status (*read_values)(value_query *query);
    object_role (*role)(node *item);
    /* Whether the group is one column of the table around it. */
    bool (*is_column)(node *group);
    /* A name for what an axis of a dataset counts, such as "observations", or NULL. Axes with one name run
     * over the same things. */
    const char *(*dimension)(node *dataset, int axis);
    /* Adds the datasets and groups outside this dataset's group that describe the same records. */
    void (*add_relatives)(node *dataset, node_list *relatives);
    status (*find_stale)(stale_query *query);
} format_rules;

extern const format_rules netcdf_format, anndata_format, pandas_format, odim_format;

/* These ask every format. */
status formats_read_values(value_query *query);
object_role formats_role(node *item);
bool formats_is_column(node *group);
const char *formats_dimension(node *dataset, int axis);
node_list formats_relatives(node *dataset);
status formats_find_stale(stale_query *query);

/* For the formats' answers. A value in the stored format becomes one in the read format, if there is one. */
bool values_convert(const value_query *query, long double *value);
bool values_parse(const value_query *query, const char *text, long double *value);
bool values_is_gap(const value_query *query, long double value);
/* A gap that an attribute or an option lists, and one that follows from the format. */
status values_list_gap(value_query *query, long double value);
void values_imply_gap(value_query *query, long double value);
/* NumPy's NaT is the least int64. */
void values_imply_not_a_time(value_query *query);
void values_set_packing(value_query *query, const node *holder, const char *scale, const char *offset);

/* Warns of attributes that look like gap markers, but that no format or option has made a gap. */
status values_warn_of_markers(const value_query *query, bool takes_missing);

#define format_warn(query, item, ...)                                                                        \
    text_list_add_once((item)->tree->file.owner, (query)->warnings, tree_format((item)->tree, __VA_ARGS__))

#endif
