/* What --concat writes beside the sorted data: datasets that are joined as they are, united lists of
 * categories, and labels in another order. It also makes the attributes fit what the views show. */
#include "formats/describing.h"
#include "plan/concat.h"
#include "plan/neighbours.h"
#include "target/concat_outputs.h"
#include "target/target.h"

static bool applies(const sort_plan *plan) {
    return plan->input && plan->input->joined && !plan->spec.intermediate && !plan->spec.describes_result &&
           !plan->is_divided;
}

static status add_target(sort_plan *plan, const rewritten_dataset *dataset) {
    const array *from = &dataset->from;
    output_target target = {dataset->origin, TARGET_RECREATED, &dataset->origin, false};
    const bool new_type = H5Tequal(from->type, dataset->origin.type) <= 0;
    array_resize(&target.layout, 0, from->extent.count[0]);
    if (new_type)
        TRY(array_retype(plan->owner, from->type, &target.layout));
    const target_source source = {.kind = &rewritten_targets,
                                  .timing = type_is_variable(from->type) ? AT_LAYOUT : COPIED,
                                  .from = from};
    return plan_add_target(plan, &target, source, new_type);
}

static bool is_replaced(const sort_plan *plan, const location *place) {
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->targets[t].fate != TARGET_ADDED && location_same(&plan->targets[t].origin->place, place))
            return true;
    return false;
}

static status add(sort_plan *plan) {
    concat_changes changes;
    if (!applies(plan))
        return STATUS_OK;
    TRY(concat_list_changes(plan, &changes));
    for (int variable = 0; variable < 2; variable++) /* those that passes write come first */
        for (size_t i = 0; i < changes.rewritten_count; i++)
            if (type_is_variable(changes.rewritten[i].from.type) == variable)
                TRY(add_target(plan, &changes.rewritten[i]));
    for (size_t i = 0; i < changes.omitted.count; i++)
        node_list_add(plan->spec.only ? &plan->unkept : &plan->removed,
                      tree_find(plan->tree, changes.omitted.items[i]));
    for (size_t g = 0; plan->spec.quantiles.count && !plan->spec.only && g < plan->group_by_count; g++)
        if (!is_replaced(plan, &plan->group_by[g].value.data.place))
            node_list_add(&plan->removed, plan_find(plan, &plan->group_by[g].value.data.place));
    return STATUS_OK;
}

const target_kind rewritten_targets = {.add = add, .write_in_file = concat_copy_variable};

static status edit_member_types(const array *joined, stale_query *query) {
    node *table = query->dataset;
    for (unsigned m = 0; m < table->member_count; m++) {
        const char *name = tree_format(table->tree, "%s_dtype", table->members[m].name);
        H5_SCOPED type = H5Tget_member_type(joined->type, m);
        H5_SCOPED element = H5Tget_class(type) == H5T_ARRAY ? H5Tget_super(type) : H5Tcopy(type);
        number_format format;
        const char *wanted = number_describe(element, &format)
                                 ? tree_format(table->tree, "bytes%zu", 8 * H5Tget_size(element))
                                 : number_name(&format);
        if (wanted && describing_names_width(table, name) && !node_says(table, name, wanted))
            TRY(stale_edit(query, table, (attribute_edit){EDIT_TEXT, .name = name, .text = wanted}));
    }
    return STATUS_OK;
}

static status edit_values(const sort_plan *plan, size_t target, stale_query *query) {
    static const char *const packing[] = {"scale_factor", "add_offset", "_Unsigned",  "missing_value",
                                          "valid_min",    "valid_max",  "valid_range"};
    node *dataset = query->dataset;
    const shown_values *shown = concat_shown_values(plan->input->joined, dataset->place.path);
    if (!shown || plan->targets[target].fate == TARGET_MEMBER)
        return STATUS_OK;
    if (shown->is_retyped && plan->sources[target].kind != &quantile_targets)
        TRY(edit_member_types(&plan->targets[target].layout, query));
    if (shown->units && (shown->holds_units || node_find_attribute(dataset, "units")))
        TRY(stale_edit(query, dataset, (attribute_edit){EDIT_TEXT, .name = "units", .text = shown->units}));
    if (plan->sources[target].kind == &quantile_targets) /* they have their own gaps */
        return STATUS_OK;
    for (size_t i = 0; shown->is_decoded && i < sizeof packing / sizeof *packing; i++)
        TRY(stale_remove(query, dataset, packing[i], ""));
    if (shown->gap)
        return stale_edit(query, dataset,
                          (attribute_edit){EDIT_ELEMENT, .name = "_FillValue", .text = shown->gap});
    return shown->is_decoded ? stale_remove(query, dataset, "_FillValue", "") : STATUS_OK;
}

static bool leaves_nothing(const stale_query *query, const node *holder, const char *name) {
    (void)query;
    (void)holder;
    (void)name;
    return false;
}

/* Such as the shape of a sparse matrix. */
static status mend_counts(sort_plan *plan, size_t target, node *dataset) {
    SCOPED_POOL(scope);
    const array *joined = plan->targets[target].origin;
    input stored_file = input_view(plan->input, &scope);
    array stored;
    stored_file.substitute_count = 0;
    TRY(array_open(&stored_file, &joined->place, &stored));
    stale_query query = plan_stale_query(plan);
    query.dataset = dataset;
    query.is_summary = false;
    query.key_dims = 1;
    for (query.axis = 0; query.axis < joined->extent.dims; query.axis++) {
        const uint64_t leading =
            formats_offsets(dataset).dataset && stored.extent.count[0] == query.length + 1;
        if (stored.extent.count[query.axis] - leading == query.length &&
            joined->extent.count[query.axis] - leading == query.new_length)
            return formats_find_stale(&query);
    }
    return STATUS_OK;
}

static status add_edits(sort_plan *plan) {
    for (size_t t = 0; applies(plan) && t < plan->target_count; t++) {
        const output_target *target = &plan->targets[t];
        /* No --leave can keep an attribute that would have the reader show other values. */
        stale_query query = plan_stale_query(plan);
        query.is_left = leaves_nothing;
        query.as_named = false;
        query.dataset =
            target->fate == TARGET_ADDED ? NULL : node_resolved(plan_find(plan, &target->origin->place));
        if (!query.dataset)
            continue;
        TRY(edit_values(plan, t, &query));
        if (plan->sources[t].kind == &rewritten_targets && target->origin->compute)
            TRY(mend_counts(plan, t, query.dataset));
    }
    return STATUS_OK;
}

const target_kind joined_attribute_targets = {.add = add_edits};
