/* What belongs to a key's places: by the rules of the file's format where it has any, and else by shape.
 * Ask tree_status before acting on an answer. */
#ifndef FORMATS_BELONGINGS_H
#define FORMATS_BELONGINGS_H

#include "formats/offsets.h"

/* The first `dims` axes of the key's dataset, of which `axis` is sorted. */
typedef struct key_places {
    node *key;
    int dims, axis;
} key_places;

/* A dataset that must change when the places move. For a key of AnnData's obs:
 *
 * | dataset                     | axes | offsets | holds_positions |
 * | a column, dense X, obsm     | 1    |         |                 |
 * | dense obsp                  | 3    |         |                 |
 * | a CSR matrix's data         | 0    | indptr  |                 |
 * | a CSR matrix's indices      | 0    | indptr  | only in obsp    |
 * | a CSC matrix's indices      | 0    |         | yes             |
 *
 * A CSC matrix in obsp is like a CSR one. For a key of var, dense X has axes 2. Offsets are no parts of their
 * own. */
typedef struct belonging {
    node *dataset;
    uint32_t axes;        /* a bit for each of its axes that runs along the sorted one */
    node_list offsets;    /* if each place owns one uneven row of it: the offsets, outermost first */
    bool by_counts;       /* the first of those has the rows' lengths instead, and is a column too */
    bool is_declared;     /* a format says all this, and not just a shape or some values */
    bool holds_positions; /* its values are positions along the sorted axis */
    bool may_be_column;   /* it has the key's shape, and its offsets may fit by chance */
    const char *obstacle; /* why it cannot move, such as "it cannot be opened: ..."; else NULL */
} belonging;

typedef struct belonging_list {
    belonging *items;
    size_t count;
} belonging_list;

/* Whether it moves as --carry moves a dataset. */
static inline bool belonging_is_column(const key_places *places, const belonging *part) {
    return part->axes == 1U << places->axis && !part->obstacle;
}

/* The axes of a dataset that run along the sorted one, as bits; 0 if it does not belong to the places in that
 * way. This reads no data. */
uint32_t belonging_axes(const key_places *places, node *dataset);
/* For a table: a dataset's axes that have the table's length, and that no format assigns to anything. */
uint32_t belonging_likely_axes(const key_places *places, node *dataset);
/* Whether a dataset has the sorted dimension, but cannot follow because it lacks the key's other axes. */
bool belonging_labels_axis(const key_places *places, node *dataset);
/* For a dataset with no such axes: why it cannot move, if it belongs all the same; else NULL. */
const char *belonging_obstacle(const key_places *places, node *dataset);
/* All that belongs, at any depth below a group. That includes the key and any coordinates. A dataset with
 * several links is listed under each. */
belonging_list belongings_below(const key_places *places, node *group);
/* The group that holds the whole of the key's records, as far as its format tells. Otherwise it is the key's
 * own group, or the one around that if the key is part of a column. */
node *belongings_home(const key_places *places);

#endif
