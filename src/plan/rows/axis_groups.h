/* --group-by along an axis: one column parts the places of every row into the same groups.
 *
 * Example: the column 2 1 2 1 3 gives three groups with the labels 1 2 3, the offsets 0 2 4 5 and the places
 * 1 3 0 2 4. Under --window 3, the first group holds the values at 0 1 2 and at 2 3 4. */
#ifndef PLAN_AXIS_GROUPS_H
#define PLAN_AXIS_GROUPS_H

#include "plan/plan.h"

/* What the places of one group have in common. */
typedef struct axis_label {
    bool is_gap;
    ordinal order;    /* of a number */
    const char *text; /* of a string, without its padding; else NULL */
    size_t length;
    uint64_t places, next; /* how many it has, and where the next one is listed */
    char stored[];         /* the first of its values, in the column's type */
} axis_label;

/* Needs the keys. Decides which kind of grouping --group-by asks for. Along an axis the rows stay even, and
 * unless --axis is given, `axis` becomes the column's. */
status axis_groups_choose(sort_plan *plan, int *axis);

/* The coordinate of the sorted axis, or NULL. */
status axis_groups_coordinate(const sort_plan *plan, node **coordinate);
/* The same, but only if --window needs it to be even. */
static inline status axis_groups_window_coordinate(const sort_plan *plan, node **coordinate) {
    *coordinate = NULL;
    return plan->spec.window > 1 ? axis_groups_coordinate(plan, coordinate) : STATUS_OK;
}
/* Reads the column, and sets plan->groups and plan->labels. They must fit a rank's memory. */
status axis_groups_find(sort_plan *plan);

/* A nullable column's mask stands before it. */
static inline const key *axis_groups_column(const sort_plan *plan) {
    return &plan->group_by[plan->group_by_count - 1];
}

#endif
