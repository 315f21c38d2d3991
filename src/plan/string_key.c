/* Keys that are not plain numbers: strings, and the groups in which AnnData keeps one column. */
#include "plan/records.h"
#include "plan/steps.h"

status plan_resolve_key(sort_plan *plan, const char *path, const char **resolved) {
    node *group = tree_find(plan->tree, path);
    const node *codes = node_child(group, "codes"), *values = codes ? codes : node_child(group, "values");
    const bool holds_quantiles = plan->spec.describes_result && plan->spec.quantiles.count;
    *resolved = values && (holds_quantiles || formats_is_column(group)) ? values->place.path : path;
    return tree_status(plan->tree);
}

const char *plan_string_mask(const sort_plan *plan, const selection *text) {
    node *values = node_resolved(tree_find(plan->tree, text->data.place.path));
    const node *mask = node_sibling(values, "mask");
    const bool nullable = mask && node_is_named(values, "values") && formats_is_column(values->parent);
    return nullable && !plan->spec.raw ? mask->place.path : NULL;
}

/* The column has two numbers for each record: its position, and then its string's rank. */
status plan_add_string_key(sort_plan *plan, key *added) {
    selection *value = &added->value;
    if (value->dims != 1 || plan->uneven)
        return fail(STATUS_BAD_INPUT, "%s holds strings, which can be the key only of a table: %s",
                    value->path, plan->uneven ? "one row, not uneven ones" : "a dataset with one axis");
    if (plan->spec.quantiles.count)
        return fail(STATUS_BAD_INPUT, "--quantiles needs a key of numbers, but %s holds strings",
                    value->path);
    record_parts *records = plan->records;
    for (const string_key *other = records->strings; other < records->strings + records->string_count;
         other++)
        if (location_same(&other->text.data.place, &value->data.place) && other->text.offset == value->offset)
            return fail(STATUS_BAD_INPUT, "%s is a key twice", value->path);
    TRY(array_check_readable(plan->input, &value->data));
    if (plan_sorts(plan))
        TRY(plan_add_carried(plan, &value->data));
    string_key *strings = &records->strings[records->string_count++];
    *strings = (string_key){.key = plan->key_count, .text = *value};
    TRY(plan_read_text_meaning(plan, &strings->text, &strings->gaps));
    for (size_t i = 0; plan->key_count == 0 && i < plan->spec.missing.count; i++)
        TRY(text_list_add(plan->owner, &strings->gaps, plan->spec.missing.items[i]));
    number_named("int64", &value->format);
    value->type = H5T_NATIVE_INT64;
    value->offset = sizeof(int64_t);
    added->meaning = (value_meaning){
        .gaps = {-1}, .gap_count = strings->gaps.count > 0, .mask = plan_string_mask(plan, &strings->text)};
    array ranks;
    TRY(computed_numbers(plan->owner, value->path, "int64", &(box){2, {0}, {plan->shape.count[0], 2}},
                         array_forward, &strings->ranks, &ranks));
    TRY(plan_add_internal_column(plan, &ranks, &added->column));
    return tree_status(plan->tree);
}
