/* One output for the plans of several matches; see plan/matches.h.
 *
 * Each match sorts into a step. The merged plan has no keys: its targets are those of all matches, and it
 * copies them from those steps. What several matches write alike, such as the dimension `quantile`, it has
 * once. */
#ifndef TARGET_MERGED_H
#define TARGET_MERGED_H

#include "plan/plan.h"

typedef struct merged_part {
    sort_plan *plan;
    size_t number; /* of its match; one output of --concat may have only some */
    array *sorted; /* for each of its targets that batches make, the result of its last step */

    /* Set by plans_merge. */
    size_t *places;        /* of its targets, among the merged plan's */
    bool *is_first;        /* no earlier match has that target */
    node_list kept_groups; /* those that it copies */
    bool is_foreign;       /* under --concat, the output's first input lacks its group */
} merged_part;

typedef struct merged_plans {
    merged_part *parts;
    size_t count;
    size_t base; /* the one whose input the output starts from */
} merged_plans;

/* With room for this many, each with a plan. */
status merged_allocate(pool *owner, size_t most, merged_plans **merged);
/* Begins the merged plan, once the matches' are described. */
status merged_begin(merged_plans *merged, const sort_spec *spec, pool *owner, sort_plan *whole);
/* Sets its targets and edits once theirs are complete, or refuses matches that get in each other's way. Call
 * it again when their targets have changed. */
status plans_merge(sort_plan *whole);
/* The part of that which a check without the input needs. */
status merged_collect_warnings(sort_plan *whole);
/* Gives the match a last step, which does its own sort. */
status merged_add_step(merged_part *part);
/* Stands for plan_outline. */
const char *merged_outline(const sort_plan *whole);
/* The merged plan's target at this path, or its number of targets. */
size_t merged_find_target(const sort_plan *whole, const char *path);
/* The plan of the first match that has one of its targets, and that target's number there. */
const sort_plan *merged_find_writer(const sort_plan *whole, size_t target, size_t *own);

/* These stand for targets_add and targets_lay_out. */
status merged_add_targets(sort_plan *whole);
status merged_lay_out(const sort_plan *whole, output *file);
/* For the latter: targets_lay_out, but of the targets that are written there only the wanted ones. */
status targets_lay_out_some(const sort_plan *plan, const bool *wanted, output *file);

#endif
