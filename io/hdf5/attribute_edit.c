#include "hdf5/attribute_edit.h"

#include "hdf5/attribute.h"

static status set_integer(hid_t object, const attribute_edit *edit) {
    SCOPED_POOL(scope);
    SCOPED_ATTRIBUTE(stored);
    TRY(attribute_open(object, edit->name, &stored));
    if (edit->element >= stored.count)
        return fail(STATUS_BAD_INPUT, "the attribute %s has too few numbers", edit->name);
    int64_t *numbers = pool_alloc(&scope, stored.count, sizeof *numbers);
    TRY_ALLOC(numbers);
    H5_READ(H5Aread(stored.id, H5T_NATIVE_INT64, numbers), edit->name);
    numbers[edit->element] = edit->value;
    H5_WRITE(H5Awrite(stored.id, H5T_NATIVE_INT64, numbers), edit->name);
    H5_READ(H5Aread(stored.id, H5T_NATIVE_INT64, numbers), edit->name);
    if (numbers[edit->element] != edit->value)
        return fail(STATUS_BAD_INPUT, "the type of the attribute %s of %s cannot hold its new value, %lld",
                    edit->name, edit->output_path, (long long)edit->value);
    return STATUS_OK;
}

/* `count` is NULL for a scalar. */
static status replace(hid_t object, const char *name, hid_t type, const size_t *count, const void *values) {
    TRY(attribute_set_text(object, name, NULL));
    H5_SCOPED space = count ? H5Screate_simple(1, &(hsize_t){*count}, NULL) : H5Screate(H5S_SCALAR);
    H5_SCOPED made = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    H5_WRITE(made, name);
    if (!count || *count > 0)
        H5_WRITE(H5Awrite(made, type, values), name);
    return STATUS_OK;
}

static status set_floats(hid_t object, const attribute_edit *edit) {
    SCOPED_POOL(scope);
    double *values = pool_alloc(&scope, edit->count + 1, sizeof *values);
    TRY_ALLOC(values);
    for (size_t i = 0; i <= edit->count; i++)
        values[i] = (double)edit->value;
    return replace(object, edit->name, H5T_NATIVE_DOUBLE, edit->count ? &edit->count : NULL, values);
}

static status set_element(hid_t dataset, const attribute_edit *edit) {
    H5_SCOPED type = H5Dget_type(dataset);
    H5_WRITE(type, edit->name);
    return replace(dataset, edit->name, type, &(size_t){max_u64(1, edit->count)}, edit->text);
}

/* Without a NUL at its end, which PyTables would take for a character. */
static status set_text(hid_t object, const attribute_edit *edit) {
    H5_SCOPED type = H5Tcopy(H5T_C_S1);
    H5_WRITE(H5Tset_size(type, max_u64(1, strlen(edit->text))), edit->name);
    H5_WRITE(H5Tset_cset(type, H5T_CSET_UTF8), edit->name);
    return replace(object, edit->name, type, NULL, edit->text);
}

static status set_list(hid_t object, const attribute_edit *edit) {
    H5_SCOPED type = H5Tcopy(H5T_C_S1);
    H5_WRITE(H5Tset_size(type, H5T_VARIABLE), edit->name);
    H5_WRITE(H5Tset_cset(type, H5T_CSET_UTF8), edit->name);
    return replace(object, edit->name, type, &edit->texts.count, edit->texts.items);
}

status attribute_edit_apply(hid_t file, const attribute_edit *edit) {
    H5_LOCKED;
    H5_SCOPED object = H5Oopen(file, edit->output_path, H5P_DEFAULT);
    H5_WRITE(object, edit->output_path);
    hobj_ref_t target;
    switch (edit->kind) {
    case EDIT_INTEGER:
        return H5Aexists(object, edit->name) > 0
                   ? set_integer(object, edit)
                   : replace(object, edit->name, H5T_NATIVE_INT64, NULL, &edit->value);
    case EDIT_FLOATS:
        return set_floats(object, edit);
    case EDIT_ELEMENT:
        return set_element(object, edit);
    case EDIT_LIST:
        return set_list(object, edit);
    case EDIT_REFERENCE:
        H5_WRITE(H5Rcreate(&target, file, edit->text, H5R_OBJECT, -1), edit->text);
        return replace(object, edit->name, H5T_STD_REF_OBJ, NULL, &target);
    case EDIT_TEXT:
        return set_text(object, edit);
    default:
        return attribute_set_text(object, edit->name, NULL);
    }
}
