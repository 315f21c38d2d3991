/* Describes a job: its keys, their rows, and all that moves. */
#include "plan/keys/computed.h"
#include "plan/moves/neighbours.h"

static status add_key(sort_plan *plan, const char *path, bool descending) {
    key *added = &plan->keys[plan->key_count];
    const selection *value = &added->value;
    computed *call;
    TRY(plan_select_computed(plan, path, plan->key_count == 0, &call));
    if (call)
        *added = call->result;
    else
        TRY(select_value(plan->input, path, &added->value));
    TRY(plan_join_characters(plan, &added->value));
    const bool is_string = value->type->class == TYPE_STRING;
    if (!is_string)
        TRY(select_as_number(plan->owner, &added->value));
    box shape = value->data.extent;
    shape.dims = value->dims;
    if (plan->key_count == 0)
        plan->shape = shape;
    const bool fits = shape.dims == plan->shape.dims &&
                      memcmp(shape.count, plan->shape.count, (size_t)shape.dims * sizeof *shape.count) == 0;
    TRY(fits ? STATUS_OK : plan_check_written(plan, plan_find(plan, &value->data.place)));
    if (!fits)
        return fail(STATUS_BAD_INPUT, "the keys differ in shape: %s is %s, but %s is %s",
                    plan->keys[0].value.path, format_shape(plan->shape.dims, plan->shape.count, " x ").text,
                    value->path, format_shape(shape.dims, shape.count, " x ").text);
    added->descending = descending;
    if (call || is_string) {
        TRY(call ? plan_add_computed_key(plan, call, added) : plan_add_string_key(plan, added));
        plan->key_count++;
        return STATUS_OK;
    }
    TRY(plan_read_meaning(plan, added, plan->key_count == 0));
    added->unpacked = plan->spec.quantiles.count && added->meaning.packed;
    added->descending &= !added->unpacked;
    if (plan->spec.quantiles.count && added->descending)
        return fail(STATUS_BAD_INPUT,
                    "%s has a negative conversion, so its reader would show the quantiles reversed; --raw "
                    "takes those of the stored numbers",
                    value->path);
    TRY(plan_add_column(plan, &value->data, &added->column));
    if (!plan->columns[added->column].internal)
        added->value.data = plan->columns[added->column].data;
    for (size_t k = 0; k < plan->key_count; k++)
        if (plan->keys[k].column == added->column && plan->keys[k].value.offset == value->offset)
            return fail(STATUS_BAD_INPUT, "%s is a key twice", value->path);
    plan->key_count++;
    return STATUS_OK;
}

static status note_named_offsets(sort_plan *plan) {
    const sort_spec *spec = &plan->spec;
    text_list *named = &plan->tree->named_offsets;
    if (spec->offsets)
        TRY(text_list_add(plan->owner, named, normal_path(plan->owner, spec->offsets)));
    for (size_t i = 0; i < spec->carry_uneven.count; i++) {
        const char *sign = strrchr(spec->carry_uneven.items[i], '=');
        if (sign)
            TRY(text_list_add(plan->owner, named, normal_path(plan->owner, sign + 1)));
    }
    return STATUS_OK;
}

static status describe_parts(const sort_spec *spec, input *file, sort_plan *plan) {
    H5_LOCKED;
    *plan = (sort_plan){
        .owner = file->owner, .spec = *spec, .input = file, .top = spec->top ? spec->top : UINT64_MAX};
    plan->tree = spec->tree;
    TRY(plan->tree ? STATUS_OK : tree_open(file, &plan->tree));
    plan->tree->older_rules = spec->older;
    TRY(note_named_offsets(plan));
    TRY(records_begin(plan));
    TRY(plan_find_left(plan));
    plan->row_width = spec->pad.count ? spec->top : spec->quantiles.count;
    TRY(plan_select_rows(plan));
    key_list keys = spec->keys;
    if (keys.count == 0)
        TRY(plan_find_default_key(plan, &keys.paths[keys.count++]));
    for (size_t k = 0; k < keys.count; k++)
        TRY(plan_resolve_key(plan, keys.paths[k], &keys.paths[k]));
    for (size_t k = 0; k < keys.count; k++)
        TRY(spec->shuffle.given ? plan_add_shuffle_key(plan, keys.paths[k])
                                : add_key(plan, keys.paths[k], keys.descending[k]));
    for (size_t k = 0; k < keys.count; k++)
        TRY(plan_add_mask(plan, &plan->keys[k]));
    TRY(plan_describe_rows(plan));
    TRY(plan_carry(plan));
    TRY(plan_carry_companions(plan));
    return records_finish(plan);
}

status plan_describe(const sort_spec *spec, input *file, sort_plan *plan) {
    const status outcome = describe_parts(spec, file, plan);
    return tree_settle(plan->tree, outcome);
}
