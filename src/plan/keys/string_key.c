/* Keys that are not plain numbers: strings, and the columns of AnnData and pandas. */
#include "plan/keys/expression.h"
#include "plan/moves/records.h"
#include "plan/steps.h"

/* A frame's column is named FRAME/NAME, or as a member of the frame's table. */
static status resolve_frame_column(sort_plan *plan, const char *path, const char **resolved) {
    node *holder =
        tree_find(plan->tree, tree_format(plan->tree, "%.*s", (int)(strrchr(path, '/') - path), path));
    node *frame = node_is_dataset(holder) ? holder->parent : holder;
    frame_columns columns;
    TRY(pandas_list_columns(frame, &columns));
    for (size_t i = 0; i < columns.names.count; i++)
        if (strcmp(columns.names.items[i], path_name(path)) == 0) {
            *resolved = columns.paths.items[i];
            return STATUS_OK;
        }
    if (columns.names.count == 0)
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT, "the frame %s has no column %s; its columns and its index are %s",
                frame->place.path, path_name(path), join_names(plan->owner, &columns.names));
}

const char *plan_column_name(const sort_plan *plan, const selection *value) {
    const node *dataset = tree_find(plan->tree, value->data.place.path);
    frame_columns columns = {0};
    if (dataset)
        tree_note(plan->tree, pandas_list_columns(dataset->parent, &columns));
    for (size_t i = 0; i < columns.paths.count; i++) {
        const char *name = columns.names.items[i];
        if (strcmp(columns.paths.items[i], value->path) == 0 && name[strspn(name, ".")] && !strchr(name, '/'))
            return name;
    }
    return path_name(value->path);
}

/* The search for a like name that follows knows only datasets, and not the columns that are groups. */
static status refuse_near_column(sort_plan *plan, const char *path) {
    const node_list all = node_descendants(tree_find(plan->tree, "/"));
    text_list names = {0};
    for (size_t i = 0; i < all.count; i++)
        if (node_is_group(all.items[i]) ? formats_is_column(all.items[i])
                                        : !formats_is_column(all.items[i]->parent))
            TRY(text_list_add(plan->owner, &names, all.items[i]->place.path));
    const char *nearest = nearest_name(path, &names);
    if (!nearest || !node_is_group(tree_find(plan->tree, nearest)))
        return STATUS_OK;
    return fail(STATUS_BAD_INPUT, "there is no dataset %s; did you mean %s?", path, nearest);
}

static status resolve_other(sort_plan *plan, const char *path, const char **resolved) {
    expression parsed;
    bool exists;
    TRY(expression_parse(plan->input, path, &parsed));
    TRY(expression_is_path(plan->input, path, &exists));
    if (exists || parsed.function)
        return STATUS_OK;
    const char *whole = normal_path(plan->owner, path);
    TRY_ALLOC(whole);
    TRY(resolve_frame_column(plan, whole, resolved));
    return *resolved == path ? refuse_near_column(plan, whole) : STATUS_OK;
}

status plan_resolve_key(sort_plan *plan, const char *path, const char **resolved) {
    node *group = tree_find(plan->tree, path);
    const node *codes = node_child(group, "codes"), *values = codes ? codes : node_child(group, "values");
    const bool holds_quantiles = plan->spec.describes_result && plan->spec.quantiles.count;
    *resolved = values && (holds_quantiles || formats_is_column(group)) ? values->place.path : path;
    if (!group)
        TRY(resolve_other(plan, path, resolved));
    return tree_status(plan->tree);
}

const char *plan_string_mask(const sort_plan *plan, const selection *text) {
    node *values = node_resolved(tree_find(plan->tree, text->data.place.path));
    const node *mask = node_sibling(values, "mask");
    const bool nullable = mask && node_is_named(values, "values") && formats_is_column(values->parent);
    return nullable && !plan->spec.raw ? mask->place.path : NULL;
}

/* The column has two numbers for each record: its position, and then its string's rank. */
status string_key_describe(sort_plan *plan, string_key *strings, key *added, array *ranks) {
    selection *value = &added->value;
    value->type = standard_type("int64");
    value->format = value->type->number;
    value->offset = sizeof(int64_t);
    added->meaning = (value_meaning){
        .gaps = {-1}, .gap_count = strings->gaps.count > 0, .mask = plan_string_mask(plan, &strings->text)};
    *ranks = computed_numbers(value->path, "int64", &(box){2, {0}, {plan->shape.count[0], 2}}, array_forward,
                              &strings->ranks);
    return tree_status(plan->tree);
}

status plan_add_string_key(sort_plan *plan, key *added) {
    selection *value = &added->value;
    if (value->dims != 1 || !plan_is_table(plan))
        return fail(STATUS_BAD_INPUT, "%s holds strings, which can be the key only of a table: %s",
                    value->path, plan->uneven ? "one row, not uneven ones" : "a dataset with one axis");
    if (plan->spec.quantiles.count)
        return fail(STATUS_BAD_INPUT, "--quantiles needs a key of numbers, but %s holds strings",
                    value->path);
    record_plan *records = plan->records;
    for (const string_key *other = records->strings; other < records->strings + records->string_count;
         other++)
        if (location_same(&other->text.data.place, &value->data.place) && other->text.offset == value->offset)
            return fail(STATUS_BAD_INPUT, "%s is a key twice", value->path);
    TRY(array_check_readable(plan->input, &value->data));
    string_key *strings = &records->strings[records->string_count++];
    *strings = (string_key){.key = plan->key_count, .text = *value};
    value->data = *characters_behind(&value->data);
    if (plan_sorts(plan))
        TRY(plan_add_carried(plan, &value->data));
    TRY(plan_read_text_meaning(plan, &strings->text, &strings->gaps));
    for (size_t i = 0; plan->key_count == 0 && i < plan->spec.missing.count; i++)
        TRY(text_list_add(plan->owner, &strings->gaps, plan->spec.missing.items[i]));
    array ranks;
    TRY(string_key_describe(plan, strings, added, &ranks));
    return plan_add_internal_column(plan, &ranks, &added->column);
}
