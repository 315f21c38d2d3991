/* A dataset as it is shown beside those of other files: with their labels along its axes, with a new first
 * axis, or as gaps where its file lacks it.
 *
 * Example: a file has the genes C A X, and the result A B C. The destinations are 2 0 NOWHERE, and a row 7 8
 * 9 is shown as 8 gap 7. */
#ifndef HDF5_ALIGNED_H
#define HDF5_ALIGNED_H

#include "hdf5/array.h"

#define NOWHERE UINT32_MAX

/* Where each stored place of an axis is shown. */
typedef struct place_map {
    uint32_t *destinations;
    uint64_t count;
    bool has_gaps, drops;
} place_map;

/* The entries of a sparse matrix whose columns have other places. Those of a dropped column are not shown. */
typedef struct entry_map {
    const char *indices, *indptr; /* their paths */
    const place_map *columns;
    uint64_t length; /* as it is shown */
    /* If any are dropped: how many are kept before each block of this many stored ones, and in all. */
    uint64_t block, *kept;
    char *row_ends; /* optional: all of indptr as it is shown, which otherwise takes a look at the indices */
} entry_map;

typedef enum matrix_part { MATRIX_DATA, MATRIX_INDICES, MATRIX_INDPTR } matrix_part;

/* It names no open object, so it outlasts its file. */
typedef struct aligned_view {
    const char *path;     /* of the stored dataset; NULL if each stored element is `constant` */
    const datatype *type; /* that is shown; NULL for the stored one */
    /* Elements of that type, or NULL for zeros. The second also has the members that a stored compound lacks.
     */
    const char *constant, *gap;
    const char
        *mask; /* optional: the path of a byte for each stored element, which is 0 unless it is a gap */
    /* Optional: the stored elements are codes from -1 on, and these are shown for them. */
    const char *table;
    uint64_t table_length;
    bool adds_axis;
    const place_map **axes;   /* optional, and optional for each shown axis */
    const entry_map *entries; /* instead of those, for a part of a sparse matrix */
    matrix_part part;
} aligned_view;

/* Has `shown`, whose extent is set, read through the view from the file as it is stored. */
status aligned_open(input *file, const aligned_view *view, array *shown);
/* NULL for any other array. */
const aligned_view *aligned_view_of(const array *data);
/* Of its bytes, if they are contiguous and are shown as they are; else NO_ADDRESS. */
uint64_t aligned_address(const array *data);

/* Reads a dataset that only HDF5 can read. Its `data` holds a frame around the part. */
typedef status (*dataset_reader)(void *context, const array *stored, const box *part, const box *frame,
                                 char *data);
status aligned_read_datasets(const array *from, const box *part, const box *frame, char *data,
                             dataset_reader read, void *context);

/* Completes a map whose paths and columns are set. That takes a look at all indices if any are dropped. It
 * holds row_ends if they fit `room`, which shrinks by their bytes. */
status entry_map_count(pool *owner, input *file, uint64_t *room, entry_map *map);

/* For the two files behind this header. */
typedef struct aligned_array {
    const aligned_view *view;
    array stored, indices, mask;
    const datatype *converted_from; /* or NULL */
    bool is_variable;
} aligned_array;

status entries_read(const array *shown, const box *part, char *data, chunk_space *space);

#endif
