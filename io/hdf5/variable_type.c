/* Where a type keeps its pointers and references. */
#include "hdf5/variable.h"

typedef struct type_walk {
    pool *owner;
    const char *path;
} type_walk;

static status describe(const type_walk *walk, hid_t type, variable_type *described);

static status add_field(const type_walk *walk, hid_t type, size_t offset, variable_type *whole) {
    variable_field field = {VARIABLE_STRING, offset, NULL};
    if (H5Tget_class(type) == H5T_REFERENCE) {
        field.kind = VARIABLE_REFERENCE;
        if (H5Tequal(type, H5T_STD_REF_OBJ) <= 0)
            return fail(
                STATUS_BAD_INPUT,
                "%s cannot move: it holds references to regions, or of the kind that HDF5 1.12 added; "
                "--leave keeps it as it is",
                walk->path);
    } else if (H5Tget_class(type) == H5T_VLEN) {
        variable_type *items = pool_alloc(walk->owner, 1, sizeof *items);
        TRY_ALLOC(items);
        H5_SCOPED item = H5Tget_super(type);
        H5_READ(item, walk->path);
        TRY(describe(walk, item, items));
        field = (variable_field){VARIABLE_SEQUENCE, offset, items};
    }
    TRY(POOL_EXTEND(walk->owner, whole->fields, whole->field_count));
    whole->fields[whole->field_count++] = field;
    return STATUS_OK;
}

static status add_part(const type_walk *walk, hid_t type, size_t offset, variable_type *whole) {
    const H5T_class_t class = H5Tget_class(type);
    if (class == H5T_COMPOUND) {
        for (unsigned m = 0; m < (unsigned)H5Tget_nmembers(type); m++) {
            H5_SCOPED member = H5Tget_member_type(type, m);
            H5_READ(member, walk->path);
            TRY(add_part(walk, member, offset + H5Tget_member_offset(type, m), whole));
        }
        return STATUS_OK;
    }
    const size_t size = H5Tget_size(type);
    if (offset + size > whole->size)
        return fail(STATUS_DAMAGED, "%s is damaged: a member lies outside its type", walk->path);
    if (class == H5T_ARRAY && type_is_variable(type)) {
        H5_SCOPED item = H5Tget_super(type);
        H5_READ(item, walk->path);
        for (size_t at = 0; at < size; at += H5Tget_size(item))
            TRY(add_part(walk, item, offset + at, whole));
        return STATUS_OK;
    }
    memset(whole->mask + offset, 0xff, size);
    return type_is_variable(type) ? add_field(walk, type, offset, whole) : STATUS_OK;
}

static status describe(const type_walk *walk, hid_t type, variable_type *described) {
    *described = (variable_type){.size = H5Tget_size(type)};
    TRY_ALLOC(described->mask = pool_alloc(walk->owner, described->size, 1));
    return add_part(walk, type, 0, described);
}

status variable_describe(pool *owner, const array *data, variable_type *type) {
    H5_LOCKED;
    return describe(&(type_walk){owner, data->place.path}, data->type, type);
}

/* Gives 0 if nothing is left of the type. */
static status fixed_part(const type_walk *walk, hid_t type, hid_t *fixed) {
    *fixed = type_is_variable(type) ? 0 : type;
    if (*fixed || H5Tget_class(type) != H5T_COMPOUND)
        return STATUS_OK;
    const hid_t compound = H5Tcreate(H5T_COMPOUND, H5Tget_size(type));
    H5_READ(compound, walk->path);
    TRY(pool_adopt(walk->owner, h5_release, compound));
    for (unsigned m = 0; m < (unsigned)H5Tget_nmembers(type); m++) {
        H5_SCOPED member = H5Tget_member_type(type, m);
        hid_t kept;
        TRY(fixed_part(walk, member, &kept));
        if (!kept)
            continue;
        char *name = H5Tget_member_name(type, m);
        const herr_t inserted = H5Tinsert(compound, name, H5Tget_member_offset(type, m), kept);
        H5free_memory(name);
        H5_READ(inserted, walk->path);
        *fixed = compound;
    }
    return STATUS_OK;
}

status variable_leave_out(pool *owner, const array *data, array *fixed) {
    H5_LOCKED;
    const hid_t type = data->type;
    *fixed = *data;
    fixed->address = NO_ADDRESS;
    fixed->direct_chunks = false;
    fixed->fill = NULL;
    return fixed_part(&(type_walk){owner, data->place.path}, type, &fixed->type);
}
