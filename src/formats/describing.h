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

/* The groups whose attributes, and the datasets whose values, describe all the data of a file. */
node_list describing_header(node *root);
/* The groups whose attributes all describe a dataset: its column's, its table's and their constants'. */
node_list describing_groups(node *dataset);
/* The groups of which only the attributes that decode apply to it. */
node_list describing_surroundings(node *dataset);
/* Whether a dataset says which thing each place along this dimension is, or where. */
bool describing_labels(node *dataset, dimension along);
/* The column of AnnData's tables and matrices for one axis that a dataset is or is part of, unless that is
 * the index; else NULL. A file is whole without it. */
node *describing_optional_column(node *dataset);

/* Whether the dataset only numbers the places of this dimension from 1, as MuData's map of a modality that
 * has them all in order does. */
bool describing_numbers_places(node *dataset, dimension along);

#endif
