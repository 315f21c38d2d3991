/* What describes a dataset's values, and what is only about the file that holds them. Values of two files mix
 * only if the former agree. */
#ifndef FORMATS_DESCRIBING_H
#define FORMATS_DESCRIBING_H

#include "formats/format.h"

typedef enum attribute_use {
    USE_OF_FILE,   /* provenance, ranges, storage hints, and HDF5's own bookkeeping */
    USE_DESCRIBES, /* whatever is not known to be harmless */
    USE_DECODES    /* units, calendars, packing, gaps and categories: what a stored number stands for */
} attribute_use;

attribute_use describing_use(node *holder, const char *attribute);
/* Whether a number in the attribute may be the length of an axis. */
bool describing_may_count(const char *attribute);
/* Whether it only repeats the type of a member of a pandas table, as "int32" and "bytes24" do. */
bool describing_names_width(const node *table, const char *attribute);
/* Whether a dataset is a note about its file, or bookkeeping, and no data. */
bool describing_is_note(node *dataset);
/* Whether it is a scalar whose name says that it holds the units of other datasets. */
bool describing_gives_units(const node *dataset);
/* Whether only float32's rounding tells them apart. Whole numbers may be ids, so those never are. */
bool describing_are_close(long double a, long double b);

/* The groups whose attributes, and the datasets whose values, describe all the data of a file. */
node_list describing_header(node *root);
/* The groups whose attributes all describe a dataset: its column's, its table's and their constants'. */
node_list describing_groups(node *dataset);
/* The groups of which only the attributes that decode apply to it. */
node_list describing_surroundings(node *dataset);
/* Whether a dataset says which thing each place along this dimension is, or where. */
bool describing_labels(node *dataset, dimension along);
/* A list that a dataset's codes count through. */
typedef struct category_list {
    node *list;                /* NULL if it is no such list, as the names of a block's columns are not */
    const type_member *member; /* of a compound, that holds the codes */
    bool is_ordered;
} category_list;
/* `list` is one of formats_labels. */
category_list describing_categories(node *dataset, node *list);
/* The encoding-type that a dataset of AnnData needs once it has this type, or NULL if its own will do. An
 * empty list of categories holds numbers, and strings in its place would be read as bytes. */
const char *describing_encoding(const node *dataset, const datatype *type);
/* Whether a reader assumes as much without the attribute, which AnnData did not write before 0.8. */
bool describing_goes_without_saying(const node *holder, const char *attribute);
/* Whether CF's flag_values and flag_meanings list its categories. */
bool describing_has_flags(const node *variable);
/* Whether they are the indices of a sparse matrix whose shape says that an int32 holds them. */
bool describing_has_narrow_positions(const node *dataset);
/* How well a list tells the places of a dimension apart. Data may be reordered only by one that names them:
 * any other may differ between files whose places are the same. */
typedef enum naming_rank {
    NAMES_NOTHING,
    NAMES_AS_TEXT,
    NAMES_AS_NAME,
    NAMES_AS_ID,
    NAMES_BY_FORMAT
} naming_rank;
naming_rank describing_rank_as_names(node *dataset, dimension along);
/* Whether it is a matrix in AnnData's obsm, whose columns are known by their numbers. */
bool describing_has_numbered_columns(node *item);
/* The column of AnnData's tables and matrices for one axis that a dataset is or is part of, unless that is
 * the index; else NULL. A file is whole without it. */
node *describing_optional_column(node *dataset);

/* Whether the dataset only numbers the places of this dimension from 1, as MuData's map of a modality that
 * has them all in order does. */
bool describing_numbers_places(node *dataset, dimension along);

#endif
