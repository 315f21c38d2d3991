/* Turns a plan into a task, whose sinks are its targets and whose route suits their storage. */
#include "plan/moves/records.h"
#include "route/divided.h"
#include "target/target.h"

enum { OPEN_DATASET_BYTES = 12 << 10 }; /* what HDF5 holds for one */

static const route_kind *route_for(const sort_plan *plan) {
    const route_kind *route = &direct_route;
    if (plan->cuts.count > 0)
        return &divided_route;
    for (size_t t = 0; t < plan->data_target_count; t++) {
        const output_target *target = &plan->targets[t];
        if (target->sharded)
            return &sharded_route;
        if (target->layout.storage != STORAGE_CONTIGUOUS && box_volume(&target->layout.extent) > 0)
            route = &chunked_route;
    }
    return route;
}

static task_sink sink_for(const sort_plan *plan, size_t target) {
    const target_source *source = &plan->sources[target];
    if (source->timing == COPIED)
        return (task_sink){.layout = &plan->targets[target].layout, .from = source->from};
    const target_kind *kind = source->kind;
    return (task_sink){.layout = &plan->targets[target].layout,
                       .is_column = source->is_column,
                       .column = source->column,
                       .offset = source->offset,
                       .produce = kind->produce,
                       .spare_bytes = kind->spare_bytes ? kind->spare_bytes(plan, target) : 0};
}

status plan_task(const sort_plan *plan, sort_task *task) {
    const sort_spec *spec = &plan->spec;
    task_sink *sinks = pool_alloc(plan->owner, plan->data_target_count, sizeof *sinks);
    TRY_ALLOC(sinks);
    for (size_t t = 0; t < plan->data_target_count; t++)
        sinks[t] = sink_for(plan, t);
    uint64_t largest_chunk = plan_largest_chunk(plan);
    for (size_t t = 0; plan->parts && t < plan->data_target_count; t++) {
        const divided_sink *divided = &plan->parts->sinks[t];
        sinks[t].layout = &divided->layout;
        sinks[t].from = sinks[t].from ? &divided->target->joined : NULL;
        largest_chunk = max_u64(largest_chunk, divided->largest_chunk);
    }
    *task = (sort_task){.owner = plan->owner,
                        .operation = spec->write_ranks       ? ROWSORT_RANKS
                                     : spec->quantiles.count ? ROWSORT_QUANTILES
                                                             : ROWSORT_SORT,
                        .keys = plan->keys,
                        .columns = plan->columns,
                        .sinks = sinks,
                        .key_count = plan->key_count,
                        .column_count = plan->column_count,
                        .sink_count = plan->data_target_count,
                        .route = route_for(plan),
                        .shape = plan->shape,
                        .out_shape = plan->out_shape,
                        .axis = plan->axis,
                        .out_axis = plan_out_axis(plan),
                        .longest = plan->survey.longest,
                        .top = plan->top,
                        .row_width = plan->row_width,
                        .pads = spec->pad.count > 0,
                        .offsets = plan->uneven ? &plan->offsets : NULL,
                        .marks = plan->marks,
                        .leading_zero = plan->survey.leading_zero,
                        .index_format = plan->index_format,
                        .result_format = plan->result_format,
                        .index_padding = plan->index_padding,
                        .no_quantile = spec->quantiles.count && plan->target_count
                                           ? plan->targets[plan->stamped_target].layout.fill
                                           : NULL,
                        .quantiles = spec->quantiles.values,
                        .quantile_count = spec->quantiles.count,
                        .quantile_method = spec_quantile_method(spec),
                        .ties = spec_ties(spec),
                        .groups = plan->groups,
                        .item_bytes = plan_item_bytes(plan),
                        .bytes = plan_bytes(plan),
                        .largest_chunk = largest_chunk,
                        .held_bytes = plan->column_count * OPEN_DATASET_BYTES + records_held_bytes(plan) +
                                      axis_groups_bytes(&plan->groups)};
    return STATUS_OK;
}
