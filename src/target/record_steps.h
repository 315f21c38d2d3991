/* The steps from whose results the parts of records are made. In the order in which they run:
 *
 * - `strings` and `string-ranks` turn each key of strings into numbers.
 * - `bounds` copies all offsets into one plain form.
 * - `order` sorts the keys alone, and `inverse` turns that order into each element's new position.
 * - `axis` puts another axis of one dataset in order.
 * - For each level of uneven rows, `ends` adds up the lengths in their new order. Then `rows` sorts the
 *   level's elements by their owners' new positions, unless the rows are long enough to be read one by one.
 * - `unpack` copies the datasets that are read in that way out of their chunks.
 * - `prune` counts the entries that --top keeps of one sparse matrix or graph. */
#ifndef TARGET_RECORD_STEPS_H
#define TARGET_RECORD_STEPS_H

#include "plan/records.h"
#include "plan/steps.h"
#include "target/target.h"

/* Comes before any target is added, since it gives columns their contents. */
status records_add_steps(sort_plan *plan);

/* For that function. */
status string_ranks_add_steps(sort_plan *plan, string_key *strings);
status levels_add_bounds(sort_plan *plan);
status levels_add_steps(sort_plan *plan, plan_step *order);

/* The length of a level's new offsets. */
uint64_t level_offsets_length(const sort_plan *plan, const uneven_level *level);

#endif
