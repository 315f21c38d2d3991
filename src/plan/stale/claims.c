/* Asks the formats what goes stale around each dataset that moves. */
#include "plan/moves/neighbours.h"
#include "plan/moves/records.h"

static bool is_left(const stale_query *query, const node *holder, const char *name) {
    const sort_plan *plan = query->context;
    if (query->as_named)
        return name && plan_names_attribute(plan, holder, name);
    return name ? plan_leaves_attribute(plan, holder, name) : plan_leaves(plan, holder, NULL);
}

stale_query plan_stale_query(sort_plan *plan) {
    const input *file = plan->input;
    return (stale_query){.key_dims = plan->shape.dims,
                         .axis = plan->axis,
                         .sorted = formats_dimension(plan_places(plan).key, plan->axis),
                         .length = file->substitutes ? file->stored_length : plan->shape.count[plan->axis],
                         .new_length = plan->out_shape.count[plan->uneven ? 0 : plan->axis],
                         .only = plan->spec.only,
                         .as_named = plan_leaves_all(plan),
                         .is_summary = plan->spec.quantiles.count,
                         .is_joined = plan->spec.concat || plan->spec.split,
                         .is_all_joined = plan->spec.split || file->joins_several ||
                                          (plan->spec.top && plan->spec.other_matches.count),
                         .other_matches = &plan->spec.other_matches,
                         .is_left = is_left,
                         .context = plan,
                         .edits = &plan->attribute_edits,
                         .removed = &plan->removed,
                         .warnings = &plan->warnings};
}

static status ask(const sort_plan *plan, stale_query query, const array *data) {
    query.dataset = node_resolved(plan_find(plan, &data->place));
    return query.dataset ? formats_find_stale(&query) : STATUS_OK;
}

static status ask_about_part(const sort_plan *plan, stale_query query, const record_dataset *moved) {
    node *dataset = node_resolved(plan_find(plan, &moved->data.place));
    if (moved->remapped_count > 0 && node_is_named(dataset, "indices") && sparse_is_matrix(dataset->parent)) {
        stale_query minor = query;
        minor.dataset = node_sibling(dataset, "indptr");
        minor.axis = 1;
        TRY(formats_find_stale(&minor));
    }
    if (moved->level) {
        query.length = moved->level->length;
        query.new_length = records_may_resize(plan) ? UNKNOWN_LENGTH : query.length;
        return query.as_named ? STATUS_OK : ask(plan, query, &moved->data);
    }
    if (moved->is_variable)
        return ask(plan, query, &moved->data);
    for (query.axis = 1; !query.as_named && query.axis < moved->data.extent.dims; query.axis++)
        if (moved->other_axes >> query.axis & 1)
            TRY(ask(plan, query, &moved->data));
    return STATUS_OK;
}

status plan_find_stale_attributes(sort_plan *plan) {
    const stale_query query = plan_stale_query(plan);
    const record_plan *records = plan->records;
    for (const column *moved = plan->columns; moved < plan->columns + plan->column_count; moved++)
        if (!moved->internal)
            TRY(ask(plan, query, &moved->data));
    for (size_t l = 0; records && l < records->level_count; l++)
        if (!records->levels[l]->parent)
            TRY(ask(plan, query, &records->levels[l]->offsets.data));
    for (size_t d = 0; records && d < records->dataset_count; d++)
        TRY(ask_about_part(plan, query, records->datasets[d]));
    return tree_status(plan->tree);
}
