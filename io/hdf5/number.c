#include "hdf5/number.h"

#include <float.h>
#include <stdio.h>

static const char *describe_other(hid_t type) {
    switch (H5Tget_class(type)) {
    case H5T_STRING:
        return H5Tis_variable_str(type) > 0 ? "a variable-length string" : "a string";
    case H5T_VLEN:
        return "a variable-length sequence";
    case H5T_COMPOUND:
        return "a compound";
    case H5T_ARRAY:
        return "an array";
    case H5T_REFERENCE:
        return "a reference";
    default:
        return "an opaque value";
    }
}

static const char *describe_float(hid_t type, number_format *format) {
    format->kind = NUMBER_FLOAT;
    H5Tget_fields(type, &format->sign_bit, &format->exponent_bit, &format->exponent_bits,
                  &format->mantissa_bit, &format->mantissa_bits);
    const size_t bits = 8 * format->size, bias = H5Tget_ebias(type);
    format->bias = (int)bias;
    const bool inside = format->sign_bit < bits && format->exponent_bit + format->exponent_bits <= bits &&
                        format->mantissa_bit + format->mantissa_bits <= bits;
    const bool fits_double = format->mantissa_bits <= 52 && format->exponent_bits <= 11 && bias <= 1023 &&
                             (1U << format->exponent_bits) <= bias + 1025;
    return inside && fits_double && H5Tget_norm(type) == H5T_NORM_IMPLIED ? NULL : "an unusual kind of float";
}

const char *number_describe(hid_t type, number_format *format) {
    H5_LOCKED;
    const H5T_class_t class = H5Tget_class(type);
    *format = (number_format){.size = H5Tget_size(type)};
    if (class == H5T_ENUM) {
        H5_SCOPED base = H5Tget_super(type);
        return number_describe(base, format);
    }
    if (class != H5T_INTEGER && class != H5T_BITFIELD && class != H5T_FLOAT)
        return describe_other(type);
    if (format->size > 8)
        return class == H5T_FLOAT ? "a long double" : "an integer of more than 64 bits";
    const H5T_order_t order = H5Tget_order(type);
    if (order == H5T_ORDER_VAX)
        return "a VAX float";
    format->big_endian = order == H5T_ORDER_BE;
    if (class == H5T_FLOAT)
        return describe_float(type, format);
    format->kind = class == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_2 ? NUMBER_SIGNED : NUMBER_UNSIGNED;
    format->first_bit = (size_t)H5Tget_offset(type);
    format->bit_count = H5Tget_precision(type);
    const bool inside = format->bit_count > 0 && format->first_bit + format->bit_count <= 8 * format->size;
    return inside ? NULL : "an integer with bits outside its bytes";
}

hid_t number_create_type(const number_format *format) {
    H5_LOCKED;
    const hid_t integer = format->kind == NUMBER_SIGNED ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
    const hid_t type = H5Tcopy(format->kind == NUMBER_FLOAT ? H5T_NATIVE_DOUBLE : integer);
    if (format->kind == NUMBER_FLOAT) {
        H5Tset_fields(type, format->sign_bit, format->exponent_bit, format->exponent_bits,
                      format->mantissa_bit, format->mantissa_bits);
        H5Tset_ebias(type, (size_t)format->bias);
    }
    H5Tset_size(type, format->size);
    return type;
}

type_text format_type(hid_t type) {
    H5_LOCKED;
    type_text result;
    number_format format;
    const char *other = number_describe(type, &format);
    const char *order = !other && format.size > 1 && format.big_endian ? " big-endian" : "";
    if (H5Tget_class(type) == H5T_COMPOUND)
        snprintf(result.text, sizeof result.text, "compound of %d", H5Tget_nmembers(type));
    else if (other)
        snprintf(result.text, sizeof result.text, "%s", strchr(other, ' ') + 1);
    else if (number_name(&format))
        snprintf(result.text, sizeof result.text, "%s%s%s", H5Tget_class(type) == H5T_ENUM ? "enum " : "",
                 number_name(&format), order);
    else
        snprintf(result.text, sizeof result.text, "%zu-bit %s%s", H5Tget_precision(type),
                 format.kind == NUMBER_FLOAT ? "float" : "integer", order);
    return result;
}
