/* What only names and values suggest about a dataset that no format explains. Ask tree_status afterwards. */
#ifndef PLAN_GUESSES_H
#define PLAN_GUESSES_H

#include "plan/moves/neighbours.h"

/* The path of the dataset, or of its member, if that may hold positions along the sorted axis and is not
 * remapped; else NULL. */
const char *guess_positions(const sort_plan *plan, node *dataset);
/* For a column of a table: a dataset that stays, and in which the column may say where each record's row
 * starts; or NULL. */
node *guess_started_rows(const sort_plan *plan, node *starts);
/* Whether a dataset is part of another table of the same layout, as /test/x is to the key /train/x. */
bool guess_other_table(node *key_node, const node *dataset);

#endif
