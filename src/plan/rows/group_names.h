/* The label of a group of --group-by as text, as Python prints the value that the format's reader shows. */
#ifndef PLAN_GROUP_NAMES_H
#define PLAN_GROUP_NAMES_H

#include "plan/plan.h"

/* Needs the survey, and a --group-by of one column. Gives NULL for the group of the gaps. */
status group_name(const sort_plan *plan, uint64_t row, const char **name);

#endif
