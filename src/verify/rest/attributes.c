/* Checks that an object has kept its attributes, but for those that the job changes on purpose. */
#include "hdf5/attribute.h"
#include "hdf5/scale.h"
#include "plan/moves/neighbours.h"
#include "runtime/progress.h"
#include "verify/rest/rest.h"

static bool is_among(const char *name, const char *const *names) {
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

static bool may_change(const changed_object *change, const char *name) {
    static const char *const of_any_target[] = {STAMP_ATTRIBUTE, "DIMENSION_LIST",      "DIMENSION_LABELS",
                                                "_Netcdf4Dimid", "_Netcdf4Coordinates", NULL};
    /* A scale lists the datasets that use it, which may now be others. */
    if (strcmp(name, "REFERENCE_LIST") == 0)
        return true;
    if (!change->plan)
        return change->is_copy && is_among(name, of_any_target);
    const sort_plan *plan = change->plan;
    return is_among(name, of_any_target) ||
           text_list_has(&plan->edits[change->target].dropped_attributes, name) ||
           (plan->targets[change->target].fate == TARGET_MEMBER && strcmp(name, "CLASS") == 0) ||
           (plan->spec.quantiles.count && strcmp(name, "MATLAB_class") == 0) ||
           (plan->spec.counts && strcmp(name, "sample_dimension") == 0);
}

static bool same_extent(hid_t a, hid_t b) {
    hsize_t sides[2][MAX_DIMS] = {{0}};
    return H5Sget_simple_extent_dims(a, sides[0], NULL) == H5Sget_simple_extent_dims(b, sides[1], NULL) &&
           memcmp(sides[0], sides[1], sizeof sides[0]) == 0;
}

static status compare_attribute(const file_pair *files, hid_t original, hid_t sorted, const char *path,
                                const char *name, bool keeps_references) {
    SCOPED_ATTRIBUTE(wanted);
    SCOPED_ATTRIBUTE(found);
    status readable = attribute_open(original, name, &wanted);
    if (readable == STATUS_OK)
        readable = attribute_load(name, &wanted);
    if (readable != STATUS_OK || (!keeps_references && type_holds(wanted.type, TYPE_REFERENCE)))
        return readable == STATUS_DAMAGED ? STATUS_OK : readable;
    TRY(as_fault(attribute_open(sorted, name, &found)));
    if (found.id <= 0)
        return fail(STATUS_WRONG_RESULT, "%s has lost its attribute %s", path, name);
    TRY(as_fault(attribute_load(name, &found)));
    if (!same_type(wanted.type, found.type) || wanted.count != found.count ||
        !same_extent(wanted.space, found.space) ||
        !values_match(wanted.type, wanted.values.data, found.values.data, wanted.count, &files->objects))
        return fail(STATUS_WRONG_RESULT, "the attribute %s of %s differs from the input's", name, path);
    return STATUS_OK;
}

static bool is_edited_by(const sort_plan *plan, const file_pair *files, haddr_t object, const char *name) {
    const edit_list *edits = &plan->attribute_edits;
    for (const attribute_edit *edit = edits->items; edit && edit < edits->items + edits->count; edit++) {
        if (!edit->path || strcmp(edit->name, name) != 0)
            continue;
        H5_SCOPED elsewhere =
            edit->address == HADDR_UNDEF ? h5_open(files->original->id, edit->path) : H5I_INVALID_HID;
        if ((elsewhere < 0 ? edit->address : h5_address(elsewhere)) == object)
            return true;
    }
    return false;
}

/* The elements that no edit names must be the input's. */
static status has_integers(const sort_plan *plan, const attribute_edit *edit, hid_t original,
                           const attribute *found, bool *right) {
    SCOPED_POOL(scope);
    SCOPED_ATTRIBUTE(old);
    TRY(edit->path ? attribute_open(original, edit->name, &old) : STATUS_OK);
    const size_t count = max_u64(1, old.count);
    int64_t *wanted = pool_alloc(&scope, 2 * count, sizeof *wanted);
    TRY_ALLOC(wanted);
    if (old.count > 0)
        H5_READ(H5Aread(old.id, H5T_NATIVE_INT64, wanted), edit->name);
    const edit_list *edits = &plan->attribute_edits;
    for (const attribute_edit *each = edits->items; each < edits->items + edits->count; each++)
        if (each->element < count && strcmp(each->output_path, edit->output_path) == 0 &&
            strcmp(each->name, edit->name) == 0)
            wanted[each->element] = each->value;
    *right = found->count == count && H5Aread(found->id, H5T_NATIVE_INT64, wanted + count) >= 0 &&
             memcmp(wanted, wanted + count, count * sizeof *wanted) == 0;
    return STATUS_OK;
}

static status has_floats(const attribute_edit *edit, const attribute *found, bool *right) {
    SCOPED_POOL(scope);
    double *values = pool_alloc(&scope, found->count + 1, sizeof *values);
    TRY_ALLOC(values);
    *right = found->count == max_u64(1, edit->count) && H5Aread(found->id, H5T_NATIVE_DOUBLE, values) >= 0;
    for (size_t i = 0; i < found->count; i++)
        *right &= values[i] == (double)edit->value;
    return STATUS_OK;
}

static status has_texts(hid_t sorted, const char *name, const text_list *wanted, bool *right) {
    SCOPED_POOL(scope);
    text_list found;
    TRY(as_fault(attribute_texts(&scope, sorted, name, &found)));
    *right = found.count == wanted->count;
    for (size_t i = 0; *right && i < found.count; i++)
        *right = strcmp(found.items[i], wanted->items[i]) == 0;
    return STATUS_OK;
}

static bool refers_to(hid_t sorted, const attribute *found, const char *path) {
    hobj_ref_t target;
    H5_SCOPED wanted = H5Oopen(sorted, path, H5P_DEFAULT);
    return found->count == 1 && H5Aread(found->id, H5T_STD_REF_OBJ, &target) >= 0 &&
           target == h5_address(wanted);
}

static status check_element(const attribute_edit *edit, hid_t dataset, attribute *found) {
    const datatype *type;
    TRY(as_fault(type_adopt(H5Dget_type(dataset), edit->output_path, &type)));
    TRY(as_fault(attribute_load(edit->name, found)));
    if (found->count != max_u64(1, edit->count) || !same_type(type, found->type) ||
        memcmp(found->values.data, edit->text, found->count * type->size) != 0)
        return fail(STATUS_WRONG_RESULT, "the attribute %s of %s should be %s", edit->name, edit->output_path,
                    edit->count ? "those of all the inputs" : "its gap value");
    return STATUS_OK;
}

static status check_edit(const sort_plan *plan, const attribute_edit *edit, hid_t original, hid_t sorted) {
    SCOPED_ATTRIBUTE(found);
    TRY(as_fault(attribute_open(sorted, edit->name, &found)));
    bool right = (found.id > 0) == (edit->kind != EDIT_REMOVAL);
    const char *text = edit->kind == EDIT_ELEMENT ? "the gap value" : edit->text;
    if (right && edit->kind == EDIT_INTEGER)
        TRY(has_integers(plan, edit, original, &found, &right));
    else if (right && edit->kind == EDIT_FLOATS)
        TRY(has_floats(edit, &found, &right));
    else if (right && edit->kind == EDIT_ELEMENT)
        return check_element(edit, sorted, &found);
    else if (right && edit->kind == EDIT_REFERENCE)
        right = refers_to(sorted, &found, text);
    else if (right && edit->kind != EDIT_REMOVAL)
        TRY(has_texts(sorted, edit->name, edit->kind == EDIT_LIST ? &edit->texts : &(text_list){&text, 1},
                      &right));
    if (right)
        return STATUS_OK;
    SCOPED_POOL(scope);
    return fail(STATUS_WRONG_RESULT, "the attribute %s of %s should be %s", edit->name, edit->output_path,
                edit->kind == EDIT_REMOVAL ? "gone"
                : edit->kind == EDIT_LIST  ? join_names(&scope, &edit->texts)
                : text                     ? text
                                           : format_count((uint64_t)edit->value).text);
}

status check_edits(const file_pair *files) {
    H5_LOCKED;
    const sort_plan *plan = files->plans;
    const edit_list *edits = &plan->attribute_edits;
    for (const attribute_edit *edit = edits->items; edit && edit < edits->items + edits->count; edit++) {
        H5_SCOPED original = edit->path ? h5_open(files->original->id, edit->path) : H5I_INVALID_HID;
        /* Release 1.0 added no attributes, and another sort of this file may have had the last word. */
        bool is_open = plan_leaves_all(plan) && (original < 0 || H5Aexists(original, edit->name) <= 0);
        for (size_t p = 1; original >= 0 && p < files->plan_count; p++)
            is_open |= !specs_give_same_data(&files->plans[p].spec, &plan->spec) &&
                       is_edited_by(&files->plans[p], files, h5_address(original), edit->name);
        if (is_open)
            continue;
        H5_SCOPED sorted = H5Oopen(files->sorted->id, edit->output_path, H5P_DEFAULT);
        if (sorted < 0)
            return as_fault(h5_fail(H5_READING, "read", edit->output_path));
        TRY(check_edit(plan, edit, original, sorted));
    }
    return STATUS_OK;
}

status check_axes(const input *sorted, const char *path, const target_axis *axes) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    input view = input_view(sorted, &scope);
    array found;
    TRY(as_fault(array_open_path(&view, path, &found)));
    for (int axis = 0; axis < found.extent.dims; axis++) {
        const text_list *wanted = &axes[axis].scales;
        scale_list scales;
        TRY(array_scales(&scope, &found, axis, &scales));
        bool right = scales.count == wanted->count;
        for (size_t i = 0; right && i < scales.count; i++) {
            H5_SCOPED scale = H5Oopen(sorted->id, wanted->items[i], H5P_DEFAULT);
            right = scale >= 0 && h5_address(scale) == scales.addresses[i];
        }
        if (!right)
            return fail(STATUS_WRONG_RESULT, "axis %d of %s should have the dimension %s", axis, path,
                        wanted->count ? join_names(&scope, wanted) : "of no scale");
    }
    return STATUS_OK;
}

status compare_attributes(const file_pair *files, hid_t original, hid_t sorted, const char *path,
                          const changed_object *change) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    text_list names;
    const status listed = attribute_names(&scope, original, &names);
    if (listed != STATUS_OK)
        return listed == STATUS_DAMAGED ? STATUS_OK : listed;
    const bool keeps_references = files->has_rest && !change->was_external;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        bool changes = may_change(change, name);
        for (size_t p = 0; !changes && p < files->plan_count; p++)
            changes = is_edited_by(&files->plans[p], files, h5_address(original), name);
        if (!changes)
            TRY(compare_attribute(files, original, sorted, path, name, keeps_references));
    }
    return STATUS_OK;
}
