/* Checks that an object has kept its attributes, but for those that the job changes on purpose. */
#include "hdf5/attribute.h"
#include "verify/rest.h"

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
        return false;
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
    if (readable != STATUS_OK || (!keeps_references && h5_type_holds(wanted.type, H5T_REFERENCE)))
        return readable == STATUS_DAMAGED ? STATUS_OK : readable;
    TRY(as_fault(attribute_open(sorted, name, &found)));
    if (found.id <= 0)
        return fail(STATUS_WRONG_RESULT, "%s has lost its attribute %s", path, name);
    TRY(as_fault(attribute_load(name, &found)));
    if (H5Tequal(wanted.type, found.type) <= 0 || wanted.count != found.count ||
        !same_extent(wanted.space, found.space) ||
        !values_match(wanted.type, wanted.values.data, found.values.data, wanted.count, &files->objects))
        return fail(STATUS_WRONG_RESULT, "the attribute %s of %s differs from the input's", name, path);
    return STATUS_OK;
}

/* The edit that any of the jobs makes to this attribute of an object, or NULL. */
static const attribute_edit *find_edit(const file_pair *files, hid_t object, const char *name) {
    for (size_t p = 0; p < plan_count(files->check); p++) {
        const edit_list *edits = &plan_at(files->check, p)->attribute_edits;
        for (const attribute_edit *edit = edits->items; edit && edit < edits->items + edits->count; edit++) {
            if (strcmp(edit->name, name) != 0)
                continue;
            H5_SCOPED holder = h5_open(files->original->id, edit->path);
            if (holder >= 0 && h5_address(holder) == h5_address(object))
                return edit;
        }
    }
    return NULL;
}

static status check_edit(const attribute_edit *edit, hid_t sorted, const char *path) {
    SCOPED_ATTRIBUTE(found);
    int64_t values[2];
    TRY(as_fault(attribute_open(sorted, edit->name, &found)));
    if (found.count > 2 || edit->element >= found.count || H5Aread(found.id, H5T_NATIVE_INT64, values) < 0 ||
        values[edit->element] != edit->value)
        return fail(STATUS_WRONG_RESULT, "the attribute %s of %s should be %lld", edit->name, path,
                    (long long)edit->value);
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
        const attribute_edit *edit = find_edit(files, original, name);
        if (may_change(change, name))
            continue;
        if (!edit)
            TRY(compare_attribute(files, original, sorted, path, name, keeps_references));
        else if (!files->is_part) /* the plan's values are those of all the parts as one */
            TRY(check_edit(edit, sorted, path));
    }
    return STATUS_OK;
}
