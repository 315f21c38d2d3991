/* What --concat writes beside the sorted data: datasets that are joined as they are, united lists of
 * categories, and labels in another order. It also makes the attributes fit what the views show. */
#include "collection/concat.h"
#include "formats/describing.h"
#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"
#include "plan/rows/axis_groups.h"
#include "target/concat_outputs.h"
#include "target/target.h"

static bool applies(const sort_plan *plan) {
    return plan->input && plan->input->joined && !plan->spec.describes_result && !plan->is_divided;
}

static status add_target(sort_plan *plan, const rewritten_dataset *dataset) {
    const array *from = &dataset->from;
    const bool is_split = plan->spec.split && dataset->has_records;
    if (is_split) { /* the shares may not take all */
        array *kept = pool_alloc(plan->owner, 1, sizeof *kept);
        TRY_ALLOC(kept);
        TRY(array_slice(plan->owner, from, 0, 0, plan->out_shape.count[0], kept));
        from = kept;
    }
    output_target target = {dataset->origin, TARGET_RECREATED, &dataset->origin, false};
    const bool new_type = !same_type(from->type, dataset->origin.type);
    array_resize(&target.layout, 0, from->extent.count[0]);
    if (new_type)
        TRY(array_retype(plan->owner, from->type, &target.layout));
    const target_source source = {.kind = &rewritten_targets,
                                  .timing = type_is_variable(from->type) ? AT_LAYOUT : COPIED,
                                  .from = from,
                                  .is_split = is_split};
    return plan_add_target(plan, &target, source, new_type);
}

static bool is_replaced(const sort_plan *plan, const location *place) {
    for (size_t t = 0; t < plan->target_count; t++)
        if (plan->targets[t].fate != TARGET_ADDED && location_same(&plan->targets[t].origin->place, place))
            return true;
    return false;
}

/* What the groups are made from has the joined axis, which the quantiles leave no room for. Labels that are
 * strings replace their column only later. */
static void remove_unless_replaced(sort_plan *plan, const selection *by) {
    size_t count;
    for (const selection *read = computed_reads(by, &count); count > 0; count--, read++)
        if (!is_replaced(plan, &read->data.place) && !group_labels_are_variable(plan, &read->data))
            node_list_add(&plan->removed, plan_find(plan, &read->data.place));
}

static status add(sort_plan *plan) {
    concat_changes changes;
    if (!applies(plan) && !plan->spec.split)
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
        remove_unless_replaced(plan, &plan->group_by[g].value);
    node *coordinate; /* it was joined only to be checked */
    TRY(axis_groups_window_coordinate(plan, &coordinate));
    if (coordinate && !plan->spec.only && !is_replaced(plan, &coordinate->place) &&
        !node_list_has(&plan->removed, coordinate))
        node_list_add(&plan->removed, coordinate);
    return STATUS_OK;
}

const target_kind rewritten_targets = {.add = add, .write_in_file = concat_copy_variable};

static status edit_member_types(const array *joined, stale_query *query) {
    node *table = query->dataset;
    for (unsigned m = 0; m < table->member_count; m++) {
        const char *name = tree_format(table->tree, "%s_dtype", table->members[m].name);
        const type_member *member = type_find_member(joined->type, table->members[m].name);
        if (!member)
            continue;
        const datatype *element = member->type->class == TYPE_ARRAY ? member->type->item : member->type;
        const char *wanted = element->is_number ? number_name(&element->number)
                                                : tree_format(table->tree, "bytes%zu", 8 * element->size);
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
        TRY(stale_edit(query, dataset,
                       (attribute_edit){EDIT_TEXT, .name = shown->units_name, .text = shown->units_text}));
    if (plan->sources[target].kind == &quantile_targets) /* they have their own gaps */
        return STATUS_OK;
    if (shown->flag_values) {
        TRY(stale_edit(query, dataset,
                       (attribute_edit){EDIT_ELEMENT, .name = "flag_values", .text = shown->flag_values,
                                        .count = shown->flag_count}));
        TRY(stale_edit(query, dataset,
                       (attribute_edit){EDIT_TEXT, .name = "flag_meanings", .text = shown->flag_meanings}));
    }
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

/* pandas' table of categories. No query uses its index, so that goes stale without a word. */
static status mend_category_table(const output_target *target, stale_query query) {
    query.key_dims = 1;
    query.length = target->origin->extent.count[0];
    query.new_length = target->layout.extent.count[0];
    query.warnings = &(text_list){0};
    TRY(edit_member_types(&target->layout, &query));
    return pytables_format.find_stale(&query);
}

/* An aligned dataset is empty in the file that the output starts from. */
static status check_aligned_are_written(const sort_plan *plan) {
    for (size_t s = 0; !plan->spec.only && s < plan->input->substitute_count; s++) {
        const array *shown = &plan->input->substitutes[s];
        bool is_settled = !aligned_view_of(shown) || is_replaced(plan, &shown->place) ||
                          plan_leaves_to_match(plan, plan_find(plan, &shown->place));
        for (const node *item = plan_find(plan, &shown->place); item; item = item->parent)
            is_settled |= node_list_has(&plan->removed, item);
        if (!is_settled)
            return fail(STATUS_BAD_INPUT,
                        "these options cannot write %s in the shape that all inputs get; add --only",
                        shown->place.path);
    }
    return STATUS_OK;
}

static status add_edits(sort_plan *plan) {
    TRY(applies(plan) ? check_aligned_are_written(plan) : STATUS_OK);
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
        const char *encoding = describing_encoding(query.dataset, target->layout.type);
        if (encoding && plan->sources[t].kind == &rewritten_targets)
            TRY(stale_edit(&query, query.dataset,
                           (attribute_edit){EDIT_TEXT, .name = "encoding-type", .text = encoding}));
        if (plan->sources[t].kind == &rewritten_targets && target->origin->compute && !plan->spec.split)
            TRY(mend_counts(plan, t, query.dataset));
        else if (plan->sources[t].kind == &rewritten_targets && formats_role(query.dataset) == ROLE_PRIVATE &&
                 query.dataset->member_count > 0)
            TRY(mend_category_table(target, query));
    }
    return STATUS_OK;
}

const target_kind joined_attribute_targets = {.add = add_edits};
