/* The ranks of keys that a step has sorted, in that order. */
#ifndef TARGET_SORTED_RANKING_H
#define TARGET_SORTED_RANKING_H

#include "plan/steps.h"

/* Adds the steps that make them. `columns` has the plan's columns, sorted. Both must stay as they are. */
status sorted_ranks_add_steps(sort_plan *parent, const sort_plan *plan, const array *columns, array *ranks);

#endif
