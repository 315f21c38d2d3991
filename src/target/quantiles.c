/* --quantiles: they replace the key's dataset. With --to-soa, a compound becomes a group that holds them. */
#include <float.h>
#include <math.h>

#include "batch/keys.h"
#include "hdf5/attribute.h"
#include "target/axis_labels.h"
#include "target/frame_summary.h"

static bool is_compound(const array *data) {
    return data->type->class == TYPE_COMPOUND;
}

/* These describe the stored numbers, which the quantiles no longer are. With --raw they stay packed. */
static status drop_attributes(sort_plan *plan, text_list *dropped) {
    static const char *const names[] = {"_Unsigned",     "missing_value",    "valid_min",   "valid_max",
                                        "valid_range",   "_FillValue",       "flag_values", "flag_masks",
                                        "flag_meanings", "MATLAB_int_decode"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        TRY(text_list_add(plan->owner, dropped, names[i]));
    /* xarray would turn them back into bools. */
    if (node_says(tree_find(plan->tree, plan->keys[0].value.data.place.path), "dtype", "bool"))
        TRY(text_list_add(plan->owner, dropped, "dtype"));
    if (plan->spec.raw)
        return STATUS_OK;
    TRY(text_list_add(plan->owner, dropped, "scale_factor"));
    return text_list_add(plan->owner, dropped, "add_offset");
}

static status warn_of_lost_members(sort_plan *plan) {
    const selection *value = &plan->keys[0].value;
    if (plan->spec.only || plan->columns[0].item_size == value->format.size)
        return STATUS_OK;
    return plan_warn(plan, "the quantiles of %s replace all of %s", value->path, value->data.place.path);
}

/* A float64 would round these, as it does in what an older release stored. */
static bool are_exact(const sort_plan *plan) {
    const key *wanted = &plan->keys[0];
    const number_format *format = &wanted->value.format;
    return spec_picks_quantiles(&plan->spec) && !plan->spec.older && !wanted->unpacked &&
           format->kind != NUMBER_FLOAT && format->bit_count > DBL_MANT_DIG;
}

/* Exact quantiles are stored numbers of the key, so its attributes still describe them. */
static bool keeps_attributes(const sort_plan *plan) {
    return plan_has_exact_quantiles(plan) && !is_compound(&plan->keys[0].value.data);
}

/* The fill value is also the result of a row without values. */
static status choose_type(sort_plan *plan, array *layout) {
    const key *wanted = &plan->keys[0];
    const number_format *format = &wanted->value.format;
    uint64_t *fill = pool_alloc(plan->owner, ROWSORT_MAX_GAPS, sizeof *fill);
    TRY_ALLOC(fill);
    if (are_exact(plan)) {
        number_named(format->kind == NUMBER_SIGNED ? "int64" : "uint64", &plan->result_format);
        /* _Unsigned may have the key read with another sign than it is stored with. */
        const number_format *stored = keeps_attributes(plan) ? &wanted->value.type->number : format;
        layout->type = standard_type(stored->kind == NUMBER_SIGNED ? "int64" : "uint64");
        if (key_has_gap_value(wanted))
            key_describe(wanted, fill);
    } else {
        const bool narrow = format->kind == NUMBER_FLOAT && format->size <= sizeof(float);
        layout->type = standard_type(narrow ? "float32" : "float64");
        plan->result_format = layout->type->number;
        number_store(&plan->result_format, NAN, fill);
    }
    layout->element_size = plan->result_format.size;
    layout->fill = (const char *)fill;
    return STATUS_OK;
}

static status add(sort_plan *plan) {
    if (!plan->spec.quantiles.count)
        return STATUS_OK;
    TRY(window_check_steps(plan));
    const selection *value = &plan->keys[0].value;
    const array *origin = &plan->columns[plan->keys[0].column].data;
    if (plan->keys[0].meaning.packing_holder && !plan->spec.only && !plan->spec.describes_result)
        return fail(STATUS_BAD_INPUT,
                    "--quantiles unpacks %s, but %s would have its readers unpack it again; add --only",
                    value->path, plan->keys[0].meaning.packing_holder);
    output_target target = {plan_output_like(plan, origin), TARGET_RECREATED, origin, false};
    target.layout.extent.dims = plan->out_shape.dims;
    TRY(choose_type(plan, &target.layout));
    if (frame_summary_takes(plan, value))
        TRY(frame_summary_place(plan, value, value, &target));
    else if (plan->spec.to_soa && is_compound(origin))
        TRY(target_name_member(plan, value, &target));
    else if (plan->spec.to_soa)
        TRY(plan_warn(plan, "--to-soa has nothing to do: the key is no member of a compound"));
    TRY(warn_of_lost_members(plan));
    const size_t t = plan->stamped_target = plan->target_count;
    TRY(plan_add_target(plan, &target, (target_source){.kind = &quantile_targets, .timing = FROM_BATCHES},
                        true));
    return keeps_attributes(plan) ? STATUS_OK : drop_attributes(plan, &plan->edits[t].dropped_attributes);
}

static status produce(const sorted_batch *batch, const task_sink *to, const char **data) {
    (void)to;
    *data = batch_results(batch);
    return batch_check_quantiles(batch);
}

/* netCDF's readers mask a NaN only if _FillValue names it, and MATLAB reads the type from an attribute. */
static status finish_layout(const sort_plan *plan, output *file) {
    if (!plan->spec.quantiles.count || keeps_attributes(plan) ||
        (plan_has_exact_quantiles(plan) && !key_has_gap_value(&plan->keys[0])))
        return STATUS_OK;
    const array *layout = &plan->targets[plan->stamped_target].layout;
    const hid_t old = plan->keys[0].value.data.dataset, made = file->arrays[plan->stamped_target].dataset;
    if (H5Aexists(old, "_FillValue") > 0 || H5Aexists(old, "missing_value") > 0 ||
        H5Aexists(old, "DIMENSION_LIST") > 0) {
        H5_SCOPED space = H5Screate_simple(1, &(hsize_t){1}, NULL);
        H5_SCOPED fill =
            H5Acreate2(made, "_FillValue", h5_type(layout->type), space, H5P_DEFAULT, H5P_DEFAULT);
        H5_WRITE(fill, "_FillValue");
        H5_WRITE(H5Awrite(fill, h5_type(layout->type), layout->fill), "_FillValue");
    }
    if (H5Aexists(made, "MATLAB_class") <= 0)
        return STATUS_OK;
    return attribute_set_text(made, "MATLAB_class",
                              layout->element_size == sizeof(float) ? "single" : "double");
}

const target_kind quantile_targets = {.add = add, .produce = produce, .finish_layout = finish_layout};
