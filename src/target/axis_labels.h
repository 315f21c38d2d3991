/* The coordinate of the axis of groups, which --quantiles gives a key that is grouped along an axis. */
#ifndef TARGET_AXIS_LABELS_H
#define TARGET_AXIS_LABELS_H

#include "target/target.h"

typedef struct axis_labels {
    array values;   /* in memory */
    char *elements; /* the same, as HDF5 takes them */
    bool in_place;  /* they replace the column, and keep its type and attributes */
} axis_labels;

extern const target_kind axis_label_targets;

/* That of the function or the column. */
const char *axis_labels_name(const sort_plan *plan);
status axis_labels_make(sort_plan *plan, axis_labels **labels);
/* Adds them as a dimension scale. */
status axis_labels_add(sort_plan *plan, const axis_labels *labels, const char *path);
/* The column that the labels have replaced, or NULL. */
node *axis_labels_replaced(const sort_plan *plan);

/* In window.c: refuses --window along an axis whose neighbouring places are not equally far apart. */
status window_check_steps(sort_plan *plan);

#endif
