/* Reads the elements of a target of variable-length data in their new order, once the steps have run. */
#ifndef TARGET_VARIABLE_H
#define TARGET_VARIABLE_H

#include "target/cells.h"
#include "target/target.h"

/* What one output gets of such a target: all of it, or some places along an axis from `start` on. */
typedef struct variable_slice {
    const sort_plan *plan;
    size_t target;
    int axis;
    uint64_t start;
} variable_slice;

/* For one of several outputs. Its context is a slice of the plan of them all. */
extern const target_kind variable_slice_targets;

/* A target that the root rank leaves empty, for all ranks to write; see route/heaps.h. */
typedef struct left_target {
    const char *path;
    int axis; /* as in its slice */
    uint64_t start;
    uint64_t bytes, longest; /* about what it will take, and at most what one packed element does */
} left_target;

typedef struct left_targets {
    pool *owner;
    left_target *items;
    size_t count;
    uint64_t base; /* of the file's addresses */
} left_targets;

/* One thread uses it. */
typedef struct sorted_elements {
    const sort_plan *plan;
    size_t target;
    uint64_t first, run,
        whole_run; /* the slice is runs of the target's elements, which begin at equal steps */
    uint64_t item_elements, first_label, end_label;
    item_reader items;
    bool has_begun;
    uint64_t next; /* the element that the next item is */
    buffer padding;
} sorted_elements;

sorted_elements sorted_elements_begin(const variable_slice *slice, const box *extent);
void sorted_elements_free(sorted_elements *elements);
/* Gives a packed element of the slice, which the caller may change. Their numbers must rise from call to
 * call. */
status sorted_element(sorted_elements *elements, uint64_t element, char **packed, size_t *size);

#endif
