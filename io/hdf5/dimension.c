#include "hdf5/dimension.h"

#include <hdf5_hl.h>

#include "hdf5/attribute.h"
#include "hdf5/repack_dataset.h"

#define NUMBER_ATTRIBUTE "_Netcdf4Dimid"
#define AXIS_NUMBERS_ATTRIBUTE "_Netcdf4Coordinates"

/* H5DSget_label trusts the attribute's form, so this reads it directly. */
status dimension_label(pool *owner, const array *data, int axis, const char **label) {
    text_list labels;
    TRY(attribute_texts(owner, data->dataset, "DIMENSION_LABELS", &labels));
    *label = labels.count == (size_t)data->extent.dims ? labels.items[axis] : "";
    return STATUS_OK;
}

status dimension_set_label(hid_t dataset, int axis, const char *label) {
    H5_LOCKED;
    H5_TRY(H5_WRITING, H5DSset_label(dataset, (unsigned)axis, label), "write the label", label);
    return STATUS_OK;
}

static status add_scale_names(pool *owner, hid_t scale, const char *path, text_list *names) {
    const char *name;
    TRY(attribute_text(owner, scale, "NAME", &name));
    if (*path) {
        TRY(text_list_add(owner, names, path_name(path)));
        TRY(text_list_add(owner, names, path));
    }
    return name && *name ? text_list_add(owner, names, name) : STATUS_OK;
}

status dimension_names(pool *owner, const array *data, int axis, text_list *names) {
    H5_LOCKED;
    *names = (text_list){0};
    scale_list scales;
    const char *label;
    TRY(array_scales(owner, data, axis, &scales));
    if (axis == 0 && array_is_scale(data))
        TRY(add_scale_names(owner, data->dataset, data->place.link, names));
    for (size_t i = 0; i < scales.count; i++) {
        H5_SCOPED scale = H5Oopen_by_addr(data->dataset, scales.addresses[i]);
        H5_READ(scale, scales.names[i]);
        TRY(add_scale_names(owner, scale, scales.names[i], names));
    }
    TRY(dimension_label(owner, data, axis, &label));
    return *label ? text_list_add(owner, names, label) : STATUS_OK;
}

status dimension_create(hid_t dataset, const char *name) {
    H5_LOCKED;
    H5_TRY(H5_WRITING, H5DSset_scale(dataset, name), "make the dimension scale", name);
    return STATUS_OK;
}

status dimension_make_bare(hid_t scale) {
    return attribute_set_text(scale, "NAME", "This is a netCDF dimension but not a netCDF variable.");
}

/* For a scale whose values lie in other files, which a copy of the object would only point at. */
static status copy_values(const array *scale, hid_t file, const char *path, hid_t naming) {
    SCOPED_ATTRIBUTE(values); /* frees variable-length values too */
    values.type = scale->type;
    H5_READ(values.space = h5_select(&scale->extent, &scale->extent), path);
    TRY(buffer_reserve(&values.values, array_bytes(scale)));
    memset(values.values.data, 0, array_bytes(scale));
    values.count = box_volume(&scale->extent);
    H5_READ(H5Dread(scale->dataset, h5_type(values.type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values.values.data),
            path);
    H5_SCOPED type = h5_new_type(scale->type);
    H5_SCOPED copy = H5Dcreate2(file, path, type, values.space, naming, H5P_DEFAULT, H5P_DEFAULT);
    H5_WRITE(copy, path);
    H5_WRITE(H5Dwrite(copy, h5_type(values.type), H5S_ALL, H5S_ALL, H5P_DEFAULT, values.values.data), path);
    return STATUS_OK;
}

status dimension_copy(const array *scale, hid_t file, const char *path) {
    H5_LOCKED;
    H5_SCOPED naming = h5_link_creation(path);
    if (scale->storage == STORAGE_VIRTUAL || scale->storage == STORAGE_EXTERNAL) {
        TRY(copy_values(scale, file, path, naming));
    } else if (type_is_variable(scale->type) && !type_holds(scale->type, TYPE_REFERENCE)) {
        H5_SCOPED type = h5_new_type(scale->type);
        H5_SCOPED made = H5I_INVALID_HID;
        TRY(repack_create_dataset(scale, file, type, &made));
        H5_WRITE(H5Olink(made, file, path, naming, H5P_DEFAULT), path);
        TRY(repack_copy_elements(scale, made, NULL));
    } else {
        H5_SCOPED copying = H5Pcreate(H5P_OBJECT_COPY);
        H5_WRITE(H5Pset_copy_object(copying, H5O_COPY_WITHOUT_ATTR_FLAG), path);
        H5_WRITE(H5Ocopy(scale->dataset, ".", file, path, copying, naming), path);
    }
    H5_SCOPED copy = H5Oopen(file, path, H5P_DEFAULT);
    H5_WRITE(copy, path);
    return attributes_copy(scale->dataset, copy, false,
                           (const char *[]){NUMBER_ATTRIBUTE, AXIS_NUMBERS_ATTRIBUTE, NULL});
}

status dimension_attach(hid_t dataset, int axis, const char *scale_path) {
    H5_LOCKED;
    H5_SCOPED scale = H5Dopen2(dataset, scale_path, H5P_DEFAULT);
    H5_WRITE(scale, scale_path);
    H5_TRY(H5_WRITING, H5DSattach_scale(dataset, scale, (unsigned)axis), "attach", scale_path);
    return STATUS_OK;
}

static status read_numbers(hid_t scale, const char *name, int *numbers, int count) {
    H5_LOCKED;
    SCOPED_ATTRIBUTE(stored);
    for (int i = 0; i < count; i++)
        numbers[i] = -1;
    TRY(attribute_open(scale, name, &stored));
    if (stored.count == (size_t)count && stored.type->class == TYPE_INTEGER)
        H5_READ(H5Aread(stored.id, H5T_NATIVE_INT, numbers), name);
    return STATUS_OK;
}

status dimension_number(hid_t scale, int *number) {
    return read_numbers(scale, NUMBER_ATTRIBUTE, number, 1);
}

status dimension_axis_numbers(const array *scale, int *numbers) {
    return read_numbers(scale->dataset, AXIS_NUMBERS_ATTRIBUTE, numbers, scale->extent.dims);
}

static status write_numbers(hid_t scale, const char *name, hid_t space, const int *numbers) {
    H5_SCOPED id = H5Acreate2(scale, name, H5T_NATIVE_INT, space, H5P_DEFAULT, H5P_DEFAULT);
    H5_WRITE(id, name);
    H5_WRITE(H5Awrite(id, H5T_NATIVE_INT, numbers), name);
    return STATUS_OK;
}

status dimension_set_number(hid_t scale, int number) {
    H5_LOCKED;
    H5_SCOPED space = H5Screate(H5S_SCALAR);
    return write_numbers(scale, NUMBER_ATTRIBUTE, space, &number);
}

status dimension_set_axis_numbers(hid_t scale, const int *numbers, int count) {
    H5_LOCKED;
    H5_SCOPED space = H5Screate_simple(1, &(hsize_t){(hsize_t)count}, NULL);
    return write_numbers(scale, AXIS_NUMBERS_ATTRIBUTE, space, numbers);
}
