/* A task sorts arrays into arrays. It is all that the engine knows of a job, and it never changes: no option,
 * format or file is in it.
 *
 * Its columns have one shape, and their rows run along `axis`. Keys are numbers within the columns. Each sink
 * gets a sorted column or a result, or is a plain copy of another array. */
#ifndef TASK_TASK_H
#define TASK_TASK_H

#include "array/array.h"
#include "task/meaning.h"

#define MAX_ELEMENTS ((uint64_t)1 << 48)

/* An array that moves. Its shape is the key's, perhaps with more axes after; an item is all that
 * belongs to one place in the key. */
typedef struct column {
    array data;
    size_t item_size;
    size_t bytes_before; /* the sum of the earlier columns' item sizes */
    bool internal;       /* it only serves as a key, and is not written */
    const char *padding; /* with --pad, the element that fills the added places */
} column;

/* A number in each item of a dataset: the item itself, a compound's member or a vector's component. */
typedef struct selection {
    const char *path;
    array data;
    int dims;      /* how many of the dataset's axes are the selection's */
    size_t offset; /* in an item */
    const datatype *type;
    number_format format;
    bool has_inner_nuls; /* a string that goes on after a NUL, whatever its type says */
} selection;

typedef struct key {
    selection value;
    size_t column;
    /* The direction of the stored numbers: the opposite of the spec's if meaning.scale is negative. */
    bool descending;
    value_meaning meaning;
    bool unpacked;      /* the library gets the values that the stored numbers stand for, as float64 */
    size_t mask_column; /* of meaning.mask, one byte for each place; equal to `column` when there is none */
} key;

/* Parts the places of every row into the same groups. rowsort.h says what the members mean. */
typedef struct axis_groups {
    uint64_t count, longest, window;
    const int64_t *offsets, *places; /* the places follow the offsets in one array */
} axis_groups;

static inline uint64_t axis_groups_bytes(const axis_groups *groups) {
    return groups->count ? (groups->count + 1 + (uint64_t)groups->offsets[groups->count]) * sizeof(int64_t)
                         : 0;
}

/* Where uneven rows have come to, in the input and in the output. */
typedef struct row_mark {
    uint64_t end, kept_end;
} row_mark;

/* A mark before the first row, after every `stride` rows, and after the last. */
typedef struct row_marks {
    row_mark *items;
    uint64_t count, stride;
    uint64_t top, longest; /* the elements that a row keeps, and the most that one has */
} row_marks;

struct sorted_batch;

typedef struct task_sink {
    const array *layout; /* how its route stores it */
    const array *from;   /* what it is a copy of; NULL if batches make it, as the rest describes */
    bool is_column;      /* it holds a column's elements, or the member at `offset` of each */
    size_t column, offset;
    /* Gives its elements for all of batch->rows.out. It may use the spare buffer. */
    status (*produce)(const struct sorted_batch *batch, const struct task_sink *self, const char **data);
    uint64_t spare_bytes; /* that this uses for each place in the key */
} task_sink;

typedef struct sort_task {
    pool *owner;
    rowsort_operation operation; /* ROWSORT_SORT, also under `top`; ROWSORT_QUANTILES; or ROWSORT_RANKS */
    const key *keys;
    const column *columns;
    const task_sink *sinks;
    size_t key_count, column_count, sink_count; /* without keys, all sinks are copies */
    const struct route_kind *route;             /* see pass/route.h */

    box shape, out_shape; /* of a key, before and after */
    int axis, out_axis;   /* that run along a row */
    uint64_t longest;     /* row */
    uint64_t top;         /* UINT64_MAX keeps whole rows */
    uint64_t row_width;   /* the places in every output row if they are padded or quantiles, else 0 */
    bool pads;
    const selection *offsets; /* of uneven rows, else NULL; entry r is the end of row r */
    row_marks marks;          /* of those offsets; optional */
    uint64_t leading_zero;    /* 1 if their first row is empty, and gets no place in the output */

    number_format index_format, result_format; /* of size 0 if there are no indices, or no results */
    const char *index_padding, *no_quantile;   /* one element each */
    const double *quantiles;
    size_t quantile_count;
    rowsort_quantile_method quantile_method;
    rowsort_ties ties;
    /* Optional, for quantiles or ranks of even rows. For quantiles, out_shape has two axes in place of
     * `axis`: the groups, and then out_axis. */
    axis_groups groups;

    size_t item_bytes;      /* of all columns, for one place in the key */
    uint64_t bytes;         /* of all data that it moves */
    uint64_t largest_chunk; /* that it reads or writes, uncompressed */
    uint64_t held_bytes;    /* of a rank's memory, by its views and its caller */
} sort_task;

static inline bool task_sorts(const sort_task *task) {
    return task->operation == ROWSORT_SORT;
}

/* The same rows, whole, in an array of another shape. In either, the rows may run along two axes from `axis`
 * on. */
static inline box same_rows_in(const box *shape, const box *rows, int axis) {
    box same = *shape;
    for (int d = 0; d < shape->dims; d++) {
        const int from = d < axis ? d : d + rows->dims - shape->dims;
        if (d < axis || (d > axis && from > axis)) {
            same.start[d] = rows->start[from];
            same.count[d] = rows->count[from];
        }
    }
    return same;
}

/* The axis of out_shape that an axis of even rows becomes. */
static inline int task_out_dim(const sort_task *task, int d) {
    return d > task->axis ? d + task->out_shape.dims - task->shape.dims : d;
}

/* The most places in the output that rows with this many elements in all can take. */
static inline uint64_t kept_places(uint64_t row_width, uint64_t top, uint64_t elements, uint64_t rows) {
    const uint64_t full = product((uint64_t[]){rows, row_width ? row_width : top}, 0, 2);
    return row_width ? full : min_u64(elements, full);
}

#endif
