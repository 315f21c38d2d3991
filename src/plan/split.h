/* --split: where a sorted table is cut, and what each part is called. */
#ifndef PLAN_SPLIT_H
#define PLAN_SPLIT_H

#include "plan/plan.h"

/* Says what is wrong with the option's value. */
status split_check(const char *value);
/* Whether it is a number of files. */
bool split_is_even(const char *value);
/* Sets plan->cuts, once the survey is set. Records past the last cut go as under --top. */
status plan_split(sort_plan *plan);
/* The name of a part of --split N, without its extension. */
const char *split_numbered_name(pool *owner, size_t number);

#endif
