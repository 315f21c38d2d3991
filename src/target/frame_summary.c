/* What --quantiles makes of a pandas frame's columns. pandas has no form for it, and its blocks' names would
 * say nothing or something false. So each result is a plain dataset that is named after its column. */
#include "target/frame_summary.h"

#include "plan/moves/neighbours.h"

static node *find_frame(const sort_plan *plan, const selection *value) {
    const node *dataset = plan_find(plan, &value->data.place);
    return dataset && node_find_attribute(dataset->parent, "pandas_type") ? dataset->parent : NULL;
}

bool frame_summary_takes(const sort_plan *plan, const selection *value) {
    return plan->spec.only && !plan->spec.older && !plan->spec.is_match && !plan->spec.describes_result &&
           value->dims == 1 && find_frame(plan, value);
}

status frame_summary_place(sort_plan *plan, const selection *value, const selection *shown,
                           output_target *target) {
    node *frame = find_frame(plan, value);
    const char *path;
    TRY(scales_find_free_path(plan,
                              normal_path(plan->owner, tree_format(plan->tree, "%s/%s", frame->place.path,
                                                                   plan_column_name(plan, value))),
                              &path));
    TRY(input_locate(plan->input, path, &target->layout.place));
    target->fate = TARGET_ADDED;
    const node_list parts = node_children(frame);
    for (size_t i = 0; i < parts.count; i++)
        node_list_add(&plan->unkept, parts.items[i]);
    const char *time =
        pandas_time_type(tree_find(plan->tree, shown->data.place.path), selection_member(shown));
    edit_list *edits = &plan->attribute_edits;
    if (*time) {
        TRY(POOL_EXTEND(plan->owner, edits->items, edits->count));
        edits->items[edits->count++] =
            (attribute_edit){EDIT_TEXT, .output_path = path, .name = "value_type", .text = time};
    }
    return plan_lose_format(
        plan, tree_format(plan->tree, "pandas has no form for the quantiles of %s", frame->place.path), "");
}
