/* The narrowest type that holds the values of several others exactly. */
#include "plan/concat_joining.h"

static size_t exact_bits(const number_format *format) {
    return format->kind == NUMBER_FLOAT ? format->mantissa_bits + 1
                                        : format->bit_count - (format->kind == NUMBER_SIGNED);
}

static bool holds(const number_format *wide, const number_format *narrow) {
    if (narrow->kind == NUMBER_FLOAT &&
        (wide->kind != NUMBER_FLOAT || wide->exponent_bits < narrow->exponent_bits))
        return false;
    return exact_bits(wide) >= exact_bits(narrow) &&
           (wide->kind != NUMBER_UNSIGNED || narrow->kind == NUMBER_UNSIGNED);
}

/* Each of these gives a new type, or 0 if there is none. */

static hid_t common_number(hid_t a, hid_t b) {
    number_format first, second, wide;
    if (number_describe(a, &first) || number_describe(b, &second))
        return 0;
    if (holds(&first, &second) || holds(&second, &first))
        return h5_copy_type(holds(&first, &second) ? a : b);
    for (const char *const *name = (const char *[]){"int16", "int32", "int64", "float32", "float64", NULL};
         *name; name++)
        if (number_named(*name, &wide) && holds(&wide, &first) && holds(&wide, &second))
            return number_create_type(&wide);
    return 0;
}

/* A string that must end with a NUL has room for one character less. */
static hid_t common_string(hid_t a, hid_t b) {
    const hid_t type = h5_copy_type(H5Tget_size(a) >= H5Tget_size(b) ? a : b);
    if (H5Tget_strpad(a) != H5Tget_strpad(b) || H5Tget_strpad(a) == H5T_STR_NULLTERM)
        H5Tset_strpad(type, H5T_STR_NULLPAD);
    if (H5Tget_cset(a) != H5Tget_cset(b))
        H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

static hid_t common_type(hid_t a, hid_t b, bool is_member);

static hid_t common_array(hid_t a, hid_t b) { /* NOLINT(misc-no-recursion) */
    hsize_t sides[2][MAX_DIMS] = {{0}};
    const int dims = H5Tget_array_dims2(a, sides[0]);
    H5_SCOPED first = H5Tget_super(a);
    H5_SCOPED second = H5Tget_super(b);
    H5_SCOPED element = common_type(first, second, true);
    if (element <= 0 || H5Tget_array_dims2(b, sides[1]) != dims ||
        memcmp(sides[0], sides[1], sizeof sides[0]) != 0)
        return 0;
    return H5Tarray_create2(element, (unsigned)dims, sides[0]);
}

/* The members are matched by name, and keep the first type's order. */
static hid_t common_compound(hid_t a, hid_t b) { /* NOLINT(misc-no-recursion) */
    const int count = H5Tget_nmembers(a);
    const hid_t type = H5Tcreate(H5T_COMPOUND, 1);
    bool fits = count == H5Tget_nmembers(b);
    size_t size = 0;
    for (unsigned m = 0; fits && m < (unsigned)count; m++) {
        char *name = H5Tget_member_name(a, m);
        const int other = name ? H5Tget_member_index(b, name) : -1;
        H5_SCOPED first = H5Tget_member_type(a, m);
        H5_SCOPED second = other < 0 ? H5I_INVALID_HID : H5Tget_member_type(b, (unsigned)other);
        H5_SCOPED member = other < 0 ? 0 : common_type(first, second, true);
        fits = member > 0 && H5Tset_size(type, size + H5Tget_size(member)) >= 0 &&
               H5Tinsert(type, name, size, member) >= 0;
        size += fits ? H5Tget_size(member) : 0;
        H5free_memory(name);
    }
    if (!fits)
        h5_release(type);
    return fits ? type : 0;
}

static hid_t common_type(hid_t a, hid_t b, bool is_member) { /* NOLINT(misc-no-recursion) */
    const H5T_class_t first = H5Tget_class(a), second = H5Tget_class(b);
    if (H5Tequal(a, b) > 0)
        return h5_copy_type(a);
    if (type_is_variable(a) || type_is_variable(b))
        return 0;
    if ((first == H5T_INTEGER || first == H5T_FLOAT) && (second == H5T_INTEGER || second == H5T_FLOAT))
        return common_number(a, b);
    if (first != second)
        return 0;
    if (first == H5T_STRING)
        return is_member && H5Tget_cset(a) != H5Tget_cset(b) ? 0 : common_string(a, b);
    return first == H5T_ARRAY ? common_array(a, b) : first == H5T_COMPOUND ? common_compound(a, b) : 0;
}

status concat_common_type(joining *state, const joined_dataset *dataset, hid_t *type) {
    const uint64_t categories = concat_category_count(dataset);
    const hid_t codes = categories <= INT8_MAX    ? H5T_NATIVE_INT8
                        : categories <= INT16_MAX ? H5T_NATIVE_INT16
                                                  : H5T_NATIVE_INT32;
    *type = common_type(dataset->own->type, categories ? codes : dataset->own->type, false);
    for (size_t i = 0; *type > 0 && i < state->inputs->paths.count; i++) {
        H5_SCOPED so_far = *type;
        *type = common_type(so_far, concat_form(dataset, i)->type, false);
    }
    H5_READ(*type, dataset->joined->place.path);
    return *type ? pool_adopt(state->owner, h5_release, *type) : STATUS_OK;
}
