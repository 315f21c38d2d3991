/* One result in several files: those of --split, or one for each input of --concat.
 *
 * The job has one plan, of the whole result. Each of its targets that runs along the records is cut into a
 * stretch for each part. A part also has a plan of its own, which only lays out its file: under --split a
 * copy of the whole's, and otherwise that of its input.
 *
 * Example: 5 records own 9 elements by the offsets 0 2 3 3 7 9, and are cut at 2. The elements' bounds are
 * 0 3 9. The offsets are written as 0 2 3 | 3 3 7 9, less the origins 0 and 3. */
#ifndef TARGET_DIVISION_H
#define TARGET_DIVISION_H

#include "collection/concat.h"
#include "plan/moves/pruning.h"

/* What a target's length counts. */
typedef struct target_division {
    bool is_divided; /* otherwise every part has all of it */
    int axis;
    const uneven_level *level; /* whose elements it has, or whose offsets it is; NULL for the records */
    const pruned_list *pruned; /* it counts only the elements that this keeps */
    const pruned_list *sorted; /* instead of a level: it is of this list, whose entries are sorted by parts */
    bool is_offsets;
    bool numbers_places; /* its values count the records of all parts, and must count those of each */
} target_division;

target_division division_of(const sort_plan *plan, size_t target);

typedef struct divided_target {
    target_division how;
    const uint64_t *bounds;  /* where each part begins in `joined`, and where the last ends */
    const uint64_t *origins; /* what each part's values count from, or NULL */
    array joined;            /* all parts, one after the other; it can be read if the target is copied */
} divided_target;

typedef struct output_division {
    const sort_plan *whole;
    size_t count;
    divided_target *targets; /* set by division_measure */
    struct part_claims *claims;
    struct output_division *of_matches; /* if the whole is a merged plan */
} output_division;

/* Needs a complete plan with its cuts. */
output_division division_begin(const sort_plan *whole);
/* The plan of one part of a --split, whose uneven rows do not have their lengths yet. */
status division_cut_plan(output_division *division, size_t number, pool *owner, sort_plan *part);

/* The rest need the results of the steps. */

status division_measure(output_division *division);
/* Gives a part's plan its lengths. Its layout then writes all but what the whole's passes do. For each of the
 * whole's data targets, `own` gets the number of the part's, or SIZE_MAX. */
status division_fit_plan(const output_division *division, size_t number, sort_plan *part, size_t *own);

#endif
