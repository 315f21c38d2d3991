/* Reads the elements of a target of variable-length data in their new order, once the steps have run. */
#ifndef TARGET_VARIABLE_H
#define TARGET_VARIABLE_H

#include "target/cells.h"

/* One thread uses it. */
typedef struct sorted_elements {
    const sort_plan *plan;
    size_t target;
    uint64_t item_elements, first_label, end_label;
    item_reader items;
    bool has_begun;
    uint64_t next; /* the element that the next item is */
    buffer padding;
} sorted_elements;

sorted_elements sorted_elements_begin(const sort_plan *plan, size_t target);
void sorted_elements_free(sorted_elements *elements);
/* Gives a packed element, which the caller may change. Their numbers must rise from call to call. */
status sorted_element(sorted_elements *elements, uint64_t element, char **packed, size_t *size);

#endif
