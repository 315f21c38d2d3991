/* What a column's codes stand for, wherever a group's label is shown. */
#ifndef PLAN_CATEGORIES_H
#define PLAN_CATEGORIES_H

#include "plan/plan.h"

/* Opens the list that the codes count through, which under --concat is the union of all inputs'. It holds
 * strings or numbers. Its path is NULL if the column holds no codes. */
status categories_select(const sort_plan *plan, const selection *codes, pool *owner, selection *list);

#endif
