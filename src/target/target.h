/* The kinds of dataset that a job writes. A new kind is a file in this folder and a row in kinds.c. */
#ifndef TARGET_TARGET_H
#define TARGET_TARGET_H

#include "batch/batch.h"
#include "plan/plan.h"

typedef struct target_kind {
    /* Calls plan_add_target for each dataset of this kind that the spec asks for. That gives its shape, and
     * its timing, which says which operation below makes its data. A COPIED target needs none. */
    status (*add)(sort_plan *plan);
    /* FROM_BATCHES: see task_sink. */
    status (*produce)(const sorted_batch *batch, const task_sink *to, const char **data);
    /* Optional: how much of the spare buffer `produce` uses for each place in the key. */
    uint64_t (*spare_bytes)(const sort_plan *plan, size_t target);
    /* AT_LAYOUT: writes all of the target. */
    status (*write_whole)(const sort_plan *plan, size_t target, const array *to);
    /* AT_LAYOUT, instead of that: for a target that may refer to other objects of the file. */
    status (*write_in_file)(const sort_plan *plan, size_t target, output *file);
    /* AT_LAYOUT, instead of those, for a result of a step: each rank writes its own share. */
    status (*write_share)(const sort_plan *plan, size_t target, const array *to);
    /* Optional: the kind's last changes to an output that has all its targets. */
    status (*finish_layout)(const sort_plan *plan, output *file);
} target_kind;

extern const target_kind column_targets, index_targets, offsets_targets;
extern const target_kind mask_targets, quantile_targets, ranking_targets;
extern const target_kind group_value_targets, variable_group_value_targets;
extern const target_kind record_targets, level_offsets_targets, pruned_targets, variable_targets,
    small_targets;
extern const target_kind count_targets, new_offsets_targets, kept_targets, attribute_targets;
extern const target_kind level_dimension_targets, split_list_targets;
extern const target_kind source_targets, source_name_targets;
extern const target_kind rewritten_targets, joined_attribute_targets, removed_targets;
extern const target_kind scale_targets, rank_scale_targets, row_scale_targets, quantile_scale_targets;

/* Completes a plan whose survey is set with all the datasets that get written. */
status targets_add(sort_plan *plan);
/* Writes what the root rank writes of the targets, once the output has been created. */
status targets_lay_out(const sort_plan *plan, output *file);
static inline bool target_is_written_in_shares(const sort_plan *plan, size_t target) {
    return plan->sources[target].timing == AT_LAYOUT && plan->sources[target].kind->write_share;
}
/* Turns a complete plan of --write-ranks into one for long rows, or for groups that lie apart. */
status ranking_use_steps(sort_plan *plan, bool rows_are_long);
/* A `write_whole` that copies the source's `from`. */
status target_write_copy(const sort_plan *plan, size_t target, const array *to);
/* Adds a list with an entry for each of the key's uneven rows, which a view computes. The view's context is
 * the plan. */
status rows_add_list(sort_plan *plan, const output_target *target, const target_kind *kind,
                     status (*compute)(const array *, const box *, char *, chunk_space *));
/* For the kinds: makes a target a dataset in the group that replaces its compound origin. */
status target_name_member(sort_plan *plan, const selection *member, output_target *target);
/* The same for a member by its number. The target comes with the whole compound's layout. */
status target_describe_member(sort_plan *plan, const type_member *member, output_target *target);
/* Whether labels that are strings of variable length will replace this dataset. */
bool group_labels_are_variable(const sort_plan *plan, const array *data);
/* Whether it has the labels of a table's groups. */
bool target_holds_labels(const sort_plan *plan, size_t target);
/* A name that is taken gains a number. */
status scales_find_free_path(sort_plan *plan, const char *wanted, const char **path);
/* For kept.c: has the output keep a copy of a dataset, with its scales. */
status scales_keep_dataset(sort_plan *plan, const char *path);
/* For attributes.c: makes the new datasets known to the format of their group, or refuses them. */
status register_new_datasets(sort_plan *plan);
/* For the kinds: the result does not fit the input's format. That is refused, unless --only extracts it. */
status plan_lose_format(sort_plan *plan, const char *reason, const char *advice);
/* For division.c: makes a matrix's shape that of one part of a split. */
status small_cut_shape(sort_plan *part, size_t target);
/* Needs the records' new positions. Takes out the optional positions whose records this output lacks. */
status small_omit_cut_positions(sort_plan *plan);
/* For the target of --write-source, its place and shape in its format's table; else NULL. */
const array *source_as_listed(const sort_plan *plan, size_t target);
/* Makes the whole plan of `rowsort generate`. Of the spec, only `compress` applies. */
status plan_generation(const sort_spec *spec, const generate_spec *generate, pool *owner, sort_plan *plan);

#endif
