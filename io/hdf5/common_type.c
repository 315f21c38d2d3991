#include "hdf5/common_type.h"

#include "hdf5/number.h"
#include "hdf5/view.h"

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

static bool has_value(hid_t type, const char *value) {
    char other[sizeof(long double)];
    for (unsigned m = 0; m < (unsigned)H5Tget_nmembers(type); m++)
        if (H5Tget_member_value(type, m, other) >= 0 && memcmp(value, other, H5Tget_size(type)) == 0)
            return true;
    return false;
}

/* A name keeps its own number if that is free, and else takes the next one that is. */
static bool add_names(hid_t type, hid_t from) {
    number_format format, own;
    char stored[sizeof(long double)];
    bool fits = !number_describe(type, &format) && !number_describe(from, &own);
    for (unsigned m = 0; fits && m < (unsigned)H5Tget_nmembers(from); m++) {
        char *name = H5Tget_member_name(from, m);
        fits = name && H5Tget_member_value(from, m, stored) >= 0;
        if (fits && H5Tget_member_index(type, name) < 0) {
            long double number = number_load(&own, stored);
            for (bool is_taken = true; is_taken && (fits = number_fit(&format, &number)); number++) {
                number_store(&format, number, stored);
                is_taken = has_value(type, stored);
            }
            fits = fits && H5Tenum_insert(type, name, stored) >= 0;
        }
        H5free_memory(name);
    }
    return fits;
}

static hid_t common_enum(hid_t a, hid_t b) {
    H5_SCOPED first = H5Tget_super(a);
    H5_SCOPED second = H5Tget_super(b);
    H5_SCOPED base = common_number(first, second);
    if (base <= 0 || H5Tget_class(base) != H5T_INTEGER)
        return 0;
    const hid_t type = H5Tenum_create(base);
    if (add_names(type, a) && add_names(type, b))
        return type;
    h5_release(type);
    return 0;
}

static hid_t common_part(hid_t a, hid_t b, bool is_member);

static hid_t common_array(hid_t a, hid_t b) { /* NOLINT(misc-no-recursion) */
    hsize_t sides[2][MAX_DIMS] = {{0}};
    const int dims = H5Tget_array_dims2(a, sides[0]);
    H5_SCOPED first = H5Tget_super(a);
    H5_SCOPED second = H5Tget_super(b);
    H5_SCOPED element = common_part(first, second, true);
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
        H5_SCOPED member = other < 0 ? 0 : common_part(first, second, true);
        fits = member > 0 && H5Tset_size(type, size + H5Tget_size(member)) >= 0 &&
               H5Tinsert(type, name, size, member) >= 0;
        size += fits ? H5Tget_size(member) : 0;
        H5free_memory(name);
    }
    if (!fits)
        h5_release(type);
    return fits ? type : 0;
}

static hid_t common_part(hid_t a, hid_t b, bool is_member) { /* NOLINT(misc-no-recursion) */
    const H5T_class_t first = H5Tget_class(a), second = H5Tget_class(b);
    if (H5Tequal(a, b) > 0)
        return h5_copy_type(a);
    if (type_is_variable(a) || type_is_variable(b))
        return first == H5T_STRING && second == H5T_STRING && !is_member ? h5_text_type() : 0;
    if ((first == H5T_INTEGER || first == H5T_FLOAT) && (second == H5T_INTEGER || second == H5T_FLOAT))
        return common_number(a, b);
    if (first != second)
        return 0;
    if (first == H5T_STRING)
        return is_member && H5Tget_cset(a) != H5Tget_cset(b) ? 0 : common_string(a, b);
    if (first == H5T_ENUM)
        return type_is_boolean(a) || type_is_boolean(b) ? 0 : common_enum(a, b);
    return first == H5T_ARRAY ? common_array(a, b) : first == H5T_COMPOUND ? common_compound(a, b) : 0;
}

hid_t common_type(hid_t a, hid_t b) {
    H5_LOCKED;
    return common_part(a, b, false);
}

hid_t type_widened(hid_t type, const char *member, hid_t numbers) { /* NOLINT(misc-no-recursion) */
    H5_LOCKED;
    if (H5Tget_class(type) == H5T_ARRAY) {
        hsize_t sides[MAX_DIMS];
        H5_SCOPED other = H5Tarray_create2(numbers, (unsigned)H5Tget_array_dims2(type, sides), sides);
        return common_type(type, other);
    }
    if (!member)
        return common_type(type, numbers);
    H5_SCOPED other = H5Tcreate(H5T_COMPOUND, 1);
    size_t size = 0;
    for (unsigned m = 0; m < (unsigned)H5Tget_nmembers(type); m++) {
        char *name = H5Tget_member_name(type, m);
        H5_SCOPED own = H5Tget_member_type(type, m);
        H5_SCOPED wider = name && strcmp(name, member) == 0 ? type_widened(own, NULL, numbers) : H5Tcopy(own);
        if (wider > 0 && H5Tset_size(other, size + H5Tget_size(wider)) >= 0 &&
            H5Tinsert(other, name, size, wider) >= 0)
            size += H5Tget_size(wider);
        H5free_memory(name);
    }
    return common_type(type, other);
}

hid_t codes_type(uint64_t categories) {
    return categories <= INT8_MAX    ? H5T_NATIVE_INT8
           : categories <= INT16_MAX ? H5T_NATIVE_INT16
                                     : H5T_NATIVE_INT32;
}

hid_t boolean_type(void) {
    H5_LOCKED;
    const hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

bool type_is_boolean(hid_t type) {
    H5_LOCKED;
    return H5Tget_class(type) == H5T_ENUM && H5Tget_nmembers(type) == 2 &&
           H5Tget_member_index(type, "FALSE") >= 0 && H5Tget_member_index(type, "TRUE") >= 0;
}
