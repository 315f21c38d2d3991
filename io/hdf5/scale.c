#include "hdf5/scale.h"

#include <hdf5_hl.h>
#include <limits.h>

#include "hdf5/attribute.h"

bool array_is_scale(const array *data) {
    SCOPED_POOL(scope);
    const char *class = NULL;
    return attribute_text(&scope, data->dataset, "CLASS", &class) == STATUS_OK && class &&
           strcmp(class, "DIMENSION_SCALE") == 0;
}

typedef struct scale_listing {
    pool *owner;
    scale_list *scales;
    status outcome;
} scale_listing;

static status add_scale(pool *owner, scale_list *list, hid_t scale) {
    char name[PATH_MAX] = "";
    H5Iget_name(scale, name, sizeof name);
    TRY(POOL_EXTEND(owner, list->addresses, list->count));
    TRY(POOL_EXTEND(owner, list->names, list->count));
    TRY_ALLOC(list->names[list->count] = pool_format(owner, "%s", name));
    list->addresses[list->count++] = h5_address(scale);
    return STATUS_OK;
}

static herr_t list_scale(hid_t dataset, unsigned axis, hid_t scale, void *context) {
    (void)dataset;
    (void)axis;
    scale_listing *list = context;
    list->outcome = add_scale(list->owner, list->scales, scale);
    return list->outcome != STATUS_OK;
}

/* The scale functions of HDF5 overrun their buffers on an attribute of any other form. */
static status has_dimension_list(const array *data, bool *found) {
    SCOPED_ATTRIBUTE(list);
    TRY(attribute_open(data->dataset, "DIMENSION_LIST", &list));
    *found = list.count == (size_t)data->extent.dims && list.count > 0 && list.type->class == TYPE_SEQUENCE &&
             type_holds(list.type, TYPE_REFERENCE);
    return STATUS_OK;
}

status array_scales(pool *owner, const array *data, int axis, scale_list *scales) {
    H5_LOCKED;
    *scales = (scale_list){0};
    scale_listing list = {owner, scales, STATUS_OK};
    bool found;
    TRY(has_dimension_list(data, &found));
    /* A reference to a deleted scale ends the listing, and is no reason to refuse the file. */
    errno = 0; /* the scale functions leave no error stack */
    const int count = found ? H5DSget_num_scales(data->dataset, (unsigned)axis) : 0;
    const herr_t listed =
        count > 0 ? H5DSiterate_scales(data->dataset, (unsigned)axis, NULL, list_scale, &list) : count;
    if (listed < 0 && errno_is_machines(errno))
        return fail_errno(STATUS_FAILED, "read the scales of", data->place.path);
    return list.outcome;
}

status scale_attach(hid_t dataset, haddr_t scale, int axis) {
    H5_LOCKED;
    H5_SCOPED opened = H5Oopen_by_addr(dataset, scale);
    H5_TRY(H5_WRITING, H5DSattach_scale(dataset, opened, (unsigned)axis), "attach", "a dimension scale");
    return STATUS_OK;
}

status scale_detach(hid_t dataset, haddr_t scale, int axis) {
    H5_LOCKED;
    H5_SCOPED opened = H5Oopen_by_addr(dataset, scale);
    H5_TRY(H5_WRITING, H5DSdetach_scale(dataset, opened, (unsigned)axis), "detach", "a dimension scale");
    return STATUS_OK;
}
