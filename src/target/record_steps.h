/* The steps from whose results the parts of records are made. In the order in which they run:
 *
 * - `strings` and `string-ranks` turn each key of strings into numbers.
 * - `groups` sorts the records by --group-by's columns, if those are out of order. Only then are the rows
 *   known, so it runs before the later steps and the targets are added.
 * - `bounds` copies all offsets into one plain form.
 * - `order` sorts the keys alone, and `inverse` turns that order into each element's new position.
 *   Where positions span groups, `group-order` and `places` come before `inverse`, and `order` after it.
 * - `axis` puts another axis of one dataset in order.
 * - For each level of uneven rows, `ends` adds up the lengths in their new order. Then `rows` sorts the
 *   level's elements by their owners' new positions, unless the rows are long enough to be read one by one.
 * - `unpack` copies the datasets that are read in that way out of their chunks.
 * - `prune` counts the entries that --top keeps of one sparse matrix or graph.
 * - `group-columns` is like `groups`, for the columns that those steps have changed.
 * - `variable` sorts the elements of variable length by their destinations. */
#ifndef TARGET_RECORD_STEPS_H
#define TARGET_RECORD_STEPS_H

#include "plan/moves/records.h"
#include "plan/steps.h"
#include "target/target.h"

/* Comes before any target is added, since it gives columns their contents. */
status records_add_steps(sort_plan *plan);

/* For a plan whose groups lie apart. The first comes before the function above, and the second after all
 * targets are added: from then on, the columns read their items in the order of the groups. */
status groups_add_steps(sort_plan *plan);
status groups_redirect_columns(sort_plan *plan);
/* Adds a step that puts the columns which it is given in that order too. */
status groups_add_sort(sort_plan *plan, const char *name, plan_step **step);

/* Comes after all targets are added. */
status variable_add_steps(sort_plan *plan);

/* For those functions. */
status string_ranking_add_steps(sort_plan *plan, const char *name, string_key *strings);
status string_keys_add_steps(sort_plan *plan);
/* Sets new_positions where they span groups, as a result of the step `inverse`. */
status groups_add_positions(sort_plan *plan, plan_step **inverse);
status levels_add_bounds(sort_plan *plan);
status levels_add_steps(sort_plan *plan, plan_step *order);

/* Whether reading so many items one by one, at random, beats sorting their bytes. */
bool worth_a_read_each(double reads, double bytes);

/* The length of a level's new offsets. */
uint64_t level_offsets_length(const sort_plan *plan, const uneven_level *level);

#endif
