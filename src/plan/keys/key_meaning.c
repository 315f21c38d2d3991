/* Gives each key the meaning that its format and the options give it. */
#include "formats/pandas_time.h"
#include "plan/moves/neighbours.h"

/* The name of the compound's outermost member that holds the key, or NULL. */
static const char *find_member(const selection *value) {
    const datatype *type = value->data.type;
    const size_t offset = value->offset % type->size;
    for (size_t m = 0; type->class == TYPE_COMPOUND && m < type->member_count; m++)
        if (offset >= type->members[m].offset &&
            offset < type->members[m].offset + type->members[m].type->size)
            return type->members[m].name;
    return NULL;
}

static status ask_formats(sort_plan *plan, const selection *value, value_query *query) {
    query->member = find_member(value);
    query->dataset = node_resolved(tree_find(plan->tree, value->data.place.path));
    TRY(tree_status(plan->tree));
    if (query->dataset->unreadable_attributes)
        return fail(STATUS_DAMAGED, "%s", query->dataset->unreadable_attributes);
    if (value->data.is_decoded)
        values_imply_not_a_time(query);
    return value->data.is_decoded ? STATUS_OK : formats_read_values(query);
}

static status add_missing_values(const sort_plan *plan, const key *chosen, value_query *query) {
    const text_list *missing = &plan->spec.missing;
    for (size_t i = 0; i < missing->count; i++) {
        long double value;
        if (!values_parse(query, missing->items[i], &value))
            return fail(STATUS_BAD_INPUT, "--missing %s is not a value of %s, whose type is %s",
                        missing->items[i], chosen->value.path, format_type(chosen->value.type).text);
        TRY(values_list_gap(query, value));
    }
    return STATUS_OK;
}

typedef struct marked_key {
    sort_plan *plan;
    const char *path;
    bool is_first;
} marked_key;

/* A sort keeps such a value for what it is, but a quantile or a rank would hide it among the real ones. */
static status check_marker(void *context, const node *holder, const char *name, const char *value) {
    const marked_key *marked = context;
    sort_plan *plan = marked->plan;
    if (plan_names_attribute(plan, holder, name))
        return STATUS_OK;
    const char *message = tree_format(
        plan->tree, "the attribute %s of %s looks like a gap marker, but %s sorts as a value of %s; %s", name,
        holder->place.path, value, marked->path,
        marked->is_first ? tree_format(plan->tree, "--missing=%s puts it last", value)
                         : "--missing serves only the first key");
    if (plan_sorts(plan) || !marked->is_first || plan->spec.describes_result ||
        plan_leaves(plan, holder, NULL))
        return text_list_add_once(plan->owner, &plan->warnings, message);
    return fail(STATUS_BAD_INPUT, "%s, or add %s if it is a real value", message,
                plan_option(plan, "--leave", tree_format(plan->tree, "%s@%s", holder->place.path, name)));
}

status plan_read_meaning(sort_plan *plan, key *chosen, bool first) {
    selection *value = &chosen->value;
    value_query query = {.path = value->path,
                         .data = &value->data,
                         .offset = value->offset % value->data.element_size,
                         .stored = value->format,
                         .read = value->format,
                         .warnings = &plan->warnings};
    if (!plan->spec.raw)
        TRY(ask_formats(plan, value, &query));
    if (first)
        TRY(add_missing_values(plan, chosen, &query));
    if (!plan->spec.raw && !value->data.is_decoded)
        TRY(values_visit_markers(&query, check_marker, &(marked_key){plan, value->path, first}));
    value->format = query.read;
    chosen->meaning = query.meaning;
    chosen->descending ^= query.meaning.scale < 0;
    return STATUS_OK;
}

status plan_read_text_meaning(sort_plan *plan, selection *text, text_list *gaps) {
    const node *dataset = node_resolved(tree_find(plan->tree, text->data.place.path));
    TRY(tree_status(plan->tree));
    text->has_inner_nuls = pytables_wrote(dataset);
    const char *gap = plan->spec.raw ? NULL : pandas_missing_text(dataset, find_member(text));
    return gap ? text_list_add(plan->owner, gaps, gap) : STATUS_OK;
}

status plan_read_time(sort_plan *plan, const selection *values, cf_time *time) {
    node *dataset = node_resolved(plan_find(plan, &values->data.place));
    bool is_pandas;
    TRY(pandas_time_read(dataset, find_member(values), values->path, time, &is_pandas));
    return is_pandas ? STATUS_OK : cf_time_require(dataset, values->path, time);
}

status plan_check_mask(const array *mask, const selection *values) {
    const box *shape = &values->data.extent;
    if (mask->element_size != 1 || mask->extent.dims != values->dims || mask->extent.dims != shape->dims ||
        memcmp(mask->extent.count, shape->count, (size_t)shape->dims * sizeof *shape->count) != 0)
        return fail(STATUS_BAD_INPUT, "the mask %s is not one bool for each value of %s; --raw ignores it",
                    mask->place.path, values->path);
    return STATUS_OK;
}

status plan_add_mask(sort_plan *plan, key *chosen) {
    chosen->mask_column = chosen->column;
    if (!chosen->meaning.mask)
        return STATUS_OK;
    array mask;
    TRY(array_open_path(plan->input, chosen->meaning.mask, &mask));
    TRY(plan_check_mask(&mask, &chosen->value));
    return plan_add_column(plan, &mask, &chosen->mask_column);
}
