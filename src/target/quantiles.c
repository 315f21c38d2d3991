/* --quantiles: they replace the key's dataset. With --to-soa, a compound becomes a group that holds them. */
#include <math.h>

#include "hdf5/attribute.h"
#include "target/target.h"

static const float narrow_nan = NAN;
static const double wide_nan = NAN;

static bool is_compound(const array *data) {
    return H5Tget_class(data->type) == H5T_COMPOUND;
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

static status add(sort_plan *plan) {
    if (!plan->spec.quantiles.count)
        return STATUS_OK;
    const selection *value = &plan->keys[0].value;
    const array *origin = &plan->columns[plan->keys[0].column].data;
    if (plan->keys[0].meaning.packing_holder && !plan->spec.only && !plan->spec.describes_result)
        return fail(STATUS_BAD_INPUT,
                    "--quantiles unpacks %s, but %s would have its readers unpack it again; add --only",
                    value->path, plan->keys[0].meaning.packing_holder);
    const bool narrow = value->format.kind == NUMBER_FLOAT && value->format.size <= sizeof(float);
    number_named(narrow ? "float32" : "float64", &plan->result_format);
    output_target target = {plan_output_like(plan, origin), TARGET_RECREATED, origin, false};
    array *layout = &target.layout;
    layout->extent.dims = plan->out_shape.dims;
    layout->type = narrow ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    layout->element_size = plan->result_format.size;
    layout->fill = narrow ? (const char *)&narrow_nan : (const char *)&wide_nan;
    if (plan->spec.to_soa && is_compound(origin))
        TRY(target_name_member(plan, value, &target));
    else if (plan->spec.to_soa)
        TRY(plan_warn(plan, "--to-soa has nothing to do: the key is no member of a compound"));
    TRY(warn_of_lost_members(plan));
    const size_t t = plan->stamped_target = plan->target_count;
    TRY(plan_add_target(plan, &target, (target_source){.kind = &quantile_targets, .timing = FROM_BATCHES},
                        true));
    return drop_attributes(plan, &plan->edits[t].dropped_attributes);
}

static status produce(const sorted_batch *batch, size_t target, const char **data) {
    (void)target;
    *data = batch_results(batch);
    return STATUS_OK;
}

/* netCDF's readers mask a NaN only if _FillValue names it, and MATLAB reads the type from an attribute. */
static status finish_layout(const sort_plan *plan, output *file) {
    if (!plan->spec.quantiles.count)
        return STATUS_OK;
    const array *layout = &plan->targets[plan->stamped_target].layout;
    const hid_t old = plan->keys[0].value.data.dataset, made = file->arrays[plan->stamped_target].dataset;
    if (H5Aexists(old, "_FillValue") > 0 || H5Aexists(old, "missing_value") > 0 ||
        H5Aexists(old, "DIMENSION_LIST") > 0) {
        H5_SCOPED space = H5Screate_simple(1, &(hsize_t){1}, NULL);
        H5_SCOPED fill = H5Acreate2(made, "_FillValue", layout->type, space, H5P_DEFAULT, H5P_DEFAULT);
        H5_WRITE(fill, "_FillValue");
        H5_WRITE(H5Awrite(fill, layout->type, layout->fill), "_FillValue");
    }
    if (H5Aexists(made, "MATLAB_class") <= 0)
        return STATUS_OK;
    return attribute_set_text(made, "MATLAB_class",
                              layout->element_size == sizeof(float) ? "single" : "double");
}

const target_kind quantile_targets = {.add = add, .produce = produce, .finish_layout = finish_layout};
