/* For the files that ask what the plan's datasets are to the rest of the file. */
#ifndef PLAN_NEIGHBOURS_H
#define PLAN_NEIGHBOURS_H

#include "formats/belongings.h"
#include "plan/plan.h"

/* NULL for a computed array. */
node *plan_find(const sort_plan *plan, const location *place);
key_places plan_places(const sort_plan *plan);
/* Whether --offsets or --counts names this dataset, or a member of it. */
bool plan_cuts_by(const sort_plan *plan, const node *dataset);
/* The dataset, group or unreadable object that an option names. */
status plan_find_named(sort_plan *plan, const char *path, node **named);

/* Whether --leave names the item, or a group that it is in. `mover` is NULL, or a group that an option moves:
 * then only a deeper --leave counts. */
bool plan_leaves(const sort_plan *plan, const node *item, const node *mover);
/* Whether the format's positions in this dataset point into a table that is left, though it might have moved.
 */
bool plan_leaves_target(const sort_plan *plan, node *dataset, const node *mover);
/* Whether the file has the object that this value of --leave names. */
bool plan_finds_left(const sort_plan *plan, const char *given);
/* Whether the item is left because the job of another match of --key writes it. */
bool plan_leaves_to_match(const sort_plan *plan, const node *item);
/* --leave / */
bool plan_leaves_all(const sort_plan *plan);
/* Whether the attribute is left, by --leave PATH@NAME or with its holder; and whether by the former. */
bool plan_leaves_attribute(const sort_plan *plan, const node *holder, const char *name);
bool plan_names_attribute(const sort_plan *plan, const node *holder, const char *name);

/* Refuses a mask that is not one bool for each of the values. */
status plan_check_mask(const array *mask, const selection *values);
/* What the values mean as CF's or pandas' times; or STATUS_BAD_INPUT, and why they are none. */
struct cf_time;
status plan_read_time(sort_plan *plan, const selection *values, struct cf_time *time);

typedef enum advised_option {
    ADVISE_CARRY,
    ADVISE_CARRY_ALL,
    ADVISE_CARRY_UNEVEN,
    ADVISE_REMAP,
    ADVISE_ONLY
} advised_option;

/* An option with its path, quoted for a shell if need be. */
const char *plan_option(const sort_plan *plan, const char *option, const char *path);
/* Whether the job would be accepted with this option given once for each value. */
bool plan_would_take(const sort_plan *plan, advised_option option, const text_list *values);
/* The option that takes this item along, such as "--carry-all /units"; or NULL. */
const char *plan_advise_carry_all(const sort_plan *plan, const node *item);
/* ", or add --only" where that is sure to be accepted; else "". */
const char *plan_advise_only(const sort_plan *plan);

#define plan_warn_of_breaking(plan, ...) ((plan)->breaks_records = true, plan_warn(plan, __VA_ARGS__))

/* The key, and a carried dataset for each other dimension that a format gives the sorted axis. */
node_list plan_anchors(const sort_plan *plan);
/* For a dataset that does not fit the key: refuses it with the cause, if one of the two is partly written. */
status plan_check_written(const sort_plan *plan, node *dataset);
/* Refuses to sort within vectors or records, unless the user has named the axis. */
status plan_check_vectors(sort_plan *plan);
/* Refuses to leave behind what may belong to the key's places. */
status plan_check_left_behind(sort_plan *plan);
/* Needs out_shape. A query about the key's own axis, with no dataset. */
stale_query plan_stale_query(sort_plan *plan);
/* Refuses to give each row its own order along an axis whose labels the format cannot drop, and to
 * resize an axis but for some of the datasets that the format ties to it. */
status plan_check_labels(sort_plan *plan);
/* Needs the survey. Checks the other offsets of what moves, and lists those that --top must rewrite. */
status plan_check_other_offsets(sort_plan *plan);

#endif
