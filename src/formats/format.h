/* The questions that rowsort asks about a file's format. Each format answers those that it can, in a file of
 * its own with a row in kinds.c. A file may follow several formats at once, as a pandas table follows
 * PyTables, so all are asked, and each recognises its own objects. */
#ifndef FORMATS_FORMAT_H
#define FORMATS_FORMAT_H

#include "formats/node.h"
#include "hdf5/attribute_edit.h"
#include "task/meaning.h"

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
    text_list *warnings;
} value_query;

/* What is this object for? It has its group's role, unless it has one of its own. */
typedef enum object_role {
    ROLE_DATA,
    ROLE_PRIVATE,    /* an index, a list of categories or other bookkeeping, whatever its shape */
    ROLE_FIXED,      /* data whose order is part of its meaning, such as an image, or notes about the file */
    ROLE_COORDINATE, /* it describes the places of other datasets */
    ROLE_BLOCK,      /* each row is a record, whose columns mean different things */
    ROLE_VECTORS,    /* the last axis holds a vector's components */
    ROLE_OPAQUE      /* it has an entry for each record, in a form that rowsort cannot take apart */
} object_role;

/* What an axis runs over. Axes with equal dimensions have an entry for each of the same things. */
typedef struct dimension {
    const char *name; /* in the plural, such as "observations"; NULL when the format does not say */
    haddr_t id;       /* tells apart those of one name */
    node *home;       /* the group that holds all such axes, or NULL */
    bool exhaustive;  /* the format names every such axis, so that a like shape proves nothing */
    bool is_guess;    /* axes with this dimension may still run over different things */
    int64_t first;    /* for positions along it: 0 or 1, where they count from */
} dimension;

static inline dimension dimension_in(node *home, const char *name) {
    return home ? (dimension){name, home->place.address, home, .exhaustive = true} : (dimension){0};
}
static inline bool dimension_same(dimension a, dimension b) {
    return a.name && b.name && a.id == b.id && strcmp(a.name, b.name) == 0;
}

/* Integers that cut other datasets into uneven rows. */
typedef struct row_offsets {
    node *dataset;
    const type_member *member; /* or NULL */
    node *target;              /* the dataset or group that it cuts, or NULL for any of the right length */
    node *home; /* the group near which lie the datasets that it cuts, unless the format names a target */
    dimension elements; /* the dimension that it cuts, for a format that names that instead */
    bool are_counts;    /* it holds the rows' lengths instead of their ends */
    bool declared;      /* the format says all this; otherwise the values suggest it */
    bool needs_zero;    /* but for a leading 0 it would pass for a sorted column of labels */
    uint64_t end;       /* if not declared, the last value */
} row_offsets;

#define UNKNOWN_LENGTH UINT64_MAX

/* What goes stale when this dataset moves? */
typedef struct stale_query {
    node *dataset;
    int key_dims, axis;
    dimension sorted;
    uint64_t length, new_length;    /* of that axis; only the sort finds the new one of uneven rows */
    bool only;                      /* the output holds just the nodes that have a `copy` */
    bool as_named;                  /* --leave /: only what a reader cannot do without is mended */
    bool is_summary;                /* the dataset gets quantiles, and all else keeps its order and length */
    bool is_joined;                 /* it gets values from other files */
    bool is_all_joined;             /* and the output is the only one for them all */
    const text_list *other_matches; /* of --key, whose own jobs mend what is said of them */
    /* Whether the user leaves an attribute as it is; or the object, if `name` is NULL. */
    bool (*is_left)(const struct stale_query *query, const node *holder, const char *name);
    const void *context;

    edit_list *edits;
    node_list *removed; /* groups */
    text_list *warnings;
} stale_query;

/* Any member may be NULL. Each is given a node whose path has no soft link in it. */
typedef struct format_rules {
    status (*read_values)(value_query *query);
    object_role (*role)(node *item);
    /* Whether the group is one column of the table around it. */
    bool (*is_column)(node *group);
    /* The item is a dataset, the group of a sparse matrix, or something that cannot be opened. For offsets,
     * axis 0 runs over their rows. */
    dimension (*dimension)(node *item, int axis);
    /* The dimension along which a dataset's values are positions. */
    dimension (*positions)(node *dataset);
    /* Why a dataset or a group needs this dimension in its present order, if no option can mend it; or NULL.
     */
    const char *(*depends_on)(node *item, dimension along);
    /* The dataset that says which of a dataset's values are gaps, or NULL. */
    node *(*mask)(const node *dataset);
    /* Adds the datasets that say what a dataset's values stand for: categories, or the names of columns. */
    void (*find_labels)(const node *dataset, node_list *labels);
    /* Whether a dataset's or a group's attribute does so, beyond those for units, packing and gaps. */
    bool (*explains_values)(const node *holder, const char *attribute);
    /* Fills in what a dataset of offsets or counts cuts. False for any other dataset. */
    bool (*describe_offsets)(row_offsets *found);
    status (*find_stale)(stale_query *query);
} format_rules;

extern const format_rules netcdf_format, ugrid_format, sparse_format, awkward_format, anndata_format,
    mudata_format, nwb_format, pandas_format, pytables_format, loom_format, tenx_format, openpmd_format,
    gadget_format, physics_format, matlab_format, odim_format;

/* These ask every format. */
status formats_read_values(value_query *query);
object_role formats_role(node *item);
bool formats_is_column(node *group);
dimension formats_dimension(node *item, int axis);
dimension formats_positions(node *dataset);
const char *formats_depends_on(node *item, dimension along);
node *formats_mask(node *dataset);
node_list formats_labels(node *dataset);
bool formats_explains_values(node *holder, const char *attribute);
/* Whether the last axis holds a vector's components, by the format or by the look of it. */
bool formats_holds_vectors(node *dataset);
/* The same, but not by its shape alone. */
bool formats_is_named_vectors(node *dataset);
/* Of offsets that a format declares; `dataset` is NULL for anything else. offsets.h finds the others. */
row_offsets formats_offsets(node *dataset);
status formats_find_stale(stale_query *query);

/* Whether a group holds a compressed sparse matrix, and the axis that its indptr runs along. */
bool sparse_is_matrix(const node *group);
int sparse_major_axis(const node *group);
/* The variable of this name or path, as seen from another; or NULL. */
node *netcdf_find_variable(const node *from, const char *name);
/* Adds the variables that one of CF's attributes names, such as `coordinates`. */
void netcdf_find_named(const node *variable, const char *attribute, node_list *named);
/* The dataset that names AnnData's variables; NULL for any other dimension. */
node *anndata_names(dimension variables);
/* The dataset that names the observations of an AnnData or MuData group; NULL for any other group. */
node *anndata_names_of_cells(node *group);
/* An AnnData's observations or variables, which may be those of the MuData around it. */
dimension mudata_dimension(node *anndata, const char *name);
/* The text that stands for a missing string in this member of a pandas table, or NULL. */
const char *pandas_missing_text(const node *table, const char *member);
/* The type of a pandas time or duration, such as "datetime64[ns]"; "" for any other values. */
const char *pandas_time_type(const node *dataset, const char *member);
/* The columns of a pandas frame or series, and then its index under each of its names. Each has the path of a
 * key that selects its values. Other groups have none. */
typedef struct frame_columns {
    text_list names, paths;
} frame_columns;
status pandas_list_columns(node *frame, frame_columns *found);
/* PyTables, like NumPy, ends a string only at its trailing NULs. */
bool pytables_wrote(const node *dataset);
/* Whether one of a dataset's region references may select in a wanted dataset. */
bool regions_select_in(const node *dataset, bool (*is_wanted)(const void *context, haddr_t address),
                       const void *context);
/* Whether any element of a compound dataset has a reference to this object in that member. */
bool references_lead_to(const node *dataset, const char *member, haddr_t address);
/* How many files the snapshot has that these particles are part of; 0 for other data. */
uint64_t gadget_file_count(const node *dataset);
/* MATLAB shows a dataset's axes in reverse. */
bool matlab_wrote(const node *dataset);

/* Whether the output lacks the holder, the user leaves its attribute, or that is edited already. The
 * functions below then do nothing. */
bool stale_is_settled(const stale_query *query, const node *holder, const char *name);
status stale_edit(stale_query *query, const node *holder, attribute_edit edit);
status stale_set_integer(stale_query *query, const node *holder, const char *name, size_t element,
                         uint64_t value);
/* If the attribute holds the sorted axis's old length, the output's copy of it will get the new one. */
status stale_mend_length(stale_query *query, const node *holder, const char *name);
/* For an attribute that will be false, if it is there, or with no `name` for a group. The first is for what
 * is optional. `claim` says what it holds, as in "claims an order". */
status stale_remove(stale_query *query, node *holder, const char *name, const char *claim);
status stale_refuse(stale_query *query, const node *holder, const char *name, const char *claim);
static inline bool stale_in_output(const stale_query *query, const node *item) {
    return item && (!query->only || item->copy);
}
/* Whether the dataset will hold other values, and not just the same ones in another order. */
static inline bool stale_values_change(const stale_query *query) {
    return query->new_length != query->length || query->is_summary || query->is_joined;
}
/* Settles the attributes that by their names claim an order, a count or a range, and that no format has. */
status stale_settle_claims(stale_query *query);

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

/* Visits the attributes that look like gap markers, each with a value that is no gap yet. */
typedef status (*marker_visitor)(void *context, const node *holder, const char *name, const char *value);
status values_visit_markers(const value_query *query, marker_visitor visit, void *context);

#define format_warn(query, item, ...)                                                                        \
    text_list_add_once((item)->tree->file.owner, (query)->warnings, tree_format((item)->tree, __VA_ARGS__))

#endif
