/* For the files that ask what the plan's datasets are to the rest of the file. */
#ifndef PLAN_NEIGHBOURS_H
#define PLAN_NEIGHBOURS_H

#include "formats/parts.h"
#include "plan/plan.h"

/* NULL for a computed array. */
node *plan_find(const sort_plan *plan, const location *place);
key_places plan_places(const sort_plan *plan);
/* Whether --offsets or --counts names this dataset, or a member of it. */
bool plan_cuts_by(const sort_plan *plan, const node *dataset);
/* Whether --leave names the item, or a group that it is in. Groups above `outermost`, unless that is NULL, do
 * not count, so that a group can be carried from within one that is left. */
bool plan_leaves(const sort_plan *plan, const node *item, const node *outermost);

#define plan_warn_of_breaking(plan, ...) ((plan)->breaks_records = true, plan_warn(plan, __VA_ARGS__))

/* Warns of, or refuses, what belongs to the key's places but does not move. */
status plan_check_left_behind(sort_plan *plan);
/* Needs the survey. Checks the other offsets of what moves, and lists those that --top must rewrite. */
status plan_check_other_offsets(sort_plan *plan);

#endif
