/* The parts of records that are copied from computed arrays: uneven rows with their offsets, and datasets
 * that do not move with the key but hold its positions or have them along a later axis. */
#include "records/arrays.h"
#include "target/record_steps.h"

static bool cuts_records(const sort_plan *plan) {
    return plan->top < plan->survey.longest;
}

static status add_member(sort_plan *plan, output_target target, target_source source,
                         const type_member *member) {
    array *from = pool_alloc(plan->owner, 1, sizeof *from);
    TRY_ALLOC(from);
    TRY(target_describe_member(plan, member, &target));
    source.offset = member->offset;
    TRY(member_array(plan->owner, source.from, &target.layout, source.offset, from));
    source.from = from;
    return plan_add_target(plan, &target, source, true);
}

static status add_dataset(sort_plan *plan, const record_dataset *dataset) {
    output_target target = {dataset->data, TARGET_RECREATED, &dataset->data, false};
    for (int axis = 1; cuts_records(plan) && axis < target.layout.extent.dims; axis++)
        if (dataset->other_axes >> axis & 1)
            array_resize(&target.layout, axis, records_kept(plan));
    const target_source source = {.kind = &record_targets,
                                  .timing = COPIED,
                                  .from = &dataset->result,
                                  .context = dataset,
                                  .level = dataset->level,
                                  .may_resize = dataset->level && records_may_resize(plan)};
    if (!record_is_split(plan, dataset))
        return plan_add_target(plan, &target, source, false);
    for (size_t m = 0; m < dataset->data.type->member_count; m++)
        TRY(add_member(plan, target, source, &dataset->data.type->members[m]));
    return STATUS_OK;
}

static status add_datasets(sort_plan *plan) {
    const record_plan *records = plan->records;
    for (size_t d = 0; records && !plan->spec.describes_result && d < records->dataset_count; d++)
        if ((!record_is_column(records->datasets[d]) ||
             (plan->spec.split && records->datasets[d]->other_axes)) &&
            !records->datasets[d]->pruned && !records->datasets[d]->is_variable &&
            records->datasets[d]->data.extent.dims > 0)
            TRY(add_dataset(plan, records->datasets[d]));
    return STATUS_OK;
}

static status add_offsets(sort_plan *plan) {
    const record_plan *records = plan->records;
    for (size_t l = 0; records && !plan->spec.describes_result && l < records->level_count; l++) {
        const uneven_level *level = records->levels[l];
        if (level->are_counts || level->is_pruned)
            continue;
        const array *origin = &level->offsets.data;
        output_target target = {*origin, TARGET_RECREATED, origin, false};
        array *offsets = pool_alloc(plan->owner, 1, sizeof *offsets);
        TRY_ALLOC(offsets);
        *offsets = level_new_offsets(level);
        array_resize(&target.layout, 0, level_offsets_length(plan, level));
        const target_source source = {.kind = &level_offsets_targets,
                                      .timing = COPIED,
                                      .from = offsets,
                                      .level = level,
                                      .is_offsets = true,
                                      .may_resize = records_may_resize(plan)};
        TRY(plan_add_target(plan, &target, source, false));
    }
    return STATUS_OK;
}

const target_kind record_targets = {.add = add_datasets};
const target_kind level_offsets_targets = {.add = add_offsets};
