/* What a plan does, in a few words for people. */
#ifndef PLAN_OUTLINE_H
#define PLAN_OUTLINE_H

#include "plan/plan.h"

/* The datasets that move, the keys' first, and those whose positions are updated. The paths are copies. */
status plan_list_moves(pool *owner, const sort_plan *plan, text_list *moved, text_list *remapped);
/* Joins a few names, and counts the others. */
const char *list_some(pool *owner, const text_list *names);
/* Such as "along axis 0 (time), moved /rain"; NULL if the plan has no keys or memory runs out. */
const char *plan_outline(pool *owner, const sort_plan *plan);

#endif
