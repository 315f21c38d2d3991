#include "hdf5/number.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold every 64-bit integer");

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
#define INTEGER(sign, bytes)                                                                                 \
    { sign, bytes, HOST_IS_BIG_ENDIAN, 0, (size_t)8 * (bytes), 0, 0, 0, 0, 0, 0 }
#define FLOAT(bytes, exponent, mantissa, bias)                                                               \
    {                                                                                                        \
        NUMBER_FLOAT, bytes, HOST_IS_BIG_ENDIAN, 0, 0, (exponent) + (mantissa), mantissa, exponent, 0,       \
            mantissa, bias                                                                                   \
    }

static const struct {
    const char *name;
    number_format format;
} standards[] = {
    {"int8", INTEGER(NUMBER_SIGNED, 1)},  {"uint8", INTEGER(NUMBER_UNSIGNED, 1)},
    {"int16", INTEGER(NUMBER_SIGNED, 2)}, {"uint16", INTEGER(NUMBER_UNSIGNED, 2)},
    {"int32", INTEGER(NUMBER_SIGNED, 4)}, {"uint32", INTEGER(NUMBER_UNSIGNED, 4)},
    {"int64", INTEGER(NUMBER_SIGNED, 8)}, {"uint64", INTEGER(NUMBER_UNSIGNED, 8)},
    {"float16", FLOAT(2, 5, 10, 15)},     {"bfloat16", FLOAT(2, 8, 7, 127)},
    {"float32", FLOAT(4, 8, 23, 127)},    {"float64", FLOAT(8, 11, 52, 1023)},
};
#define STANDARD_COUNT (sizeof standards / sizeof *standards)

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

const char *number_name(const number_format *format) {
    for (size_t i = 0; i < STANDARD_COUNT; i++) {
        const number_format *known = &standards[i].format;
        if (known->kind == format->kind && known->size == format->size &&
            known->bit_count == format->bit_count && known->sign_bit == format->sign_bit &&
            known->exponent_bit == format->exponent_bit && known->exponent_bits == format->exponent_bits &&
            known->mantissa_bits == format->mantissa_bits && known->bias == format->bias)
            return standards[i].name;
    }
    return NULL;
}

bool number_named(const char *name, number_format *format) {
    for (size_t i = 0; i < STANDARD_COUNT; i++) {
        if (strcmp(standards[i].name, name) == 0) {
            *format = standards[i].format;
            return true;
        }
    }
    return false;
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

bool number_is_swapped(const number_format *format) {
    return format->size > 1 && format->big_endian != HOST_IS_BIG_ENDIAN;
}

static uint64_t low_bits(size_t count) {
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

static size_t byte_shift(const number_format *format, size_t byte) {
    return 8 * (format->big_endian ? format->size - 1 - byte : byte);
}

static double float_magnitude(const number_format *format, uint64_t word) {
    const uint64_t exponent = word >> format->exponent_bit & low_bits(format->exponent_bits);
    const uint64_t mantissa = word >> format->mantissa_bit & low_bits(format->mantissa_bits);
    if (exponent == low_bits(format->exponent_bits))
        return mantissa ? NAN : INFINITY;
    if (exponent == 0)
        return ldexp((double)mantissa, 1 - format->bias - (int)format->mantissa_bits);
    /* number_describe has seen to it that a double has room for both fields. */
    const union {
        uint64_t bits;
        double value;
    } wide = {(exponent + 1023 - (uint64_t)format->bias) << 52 | mantissa << (52 - format->mantissa_bits)};
    return wide.value;
}

static uint64_t load_word(const number_format *format, const void *bytes) {
    uint64_t word = 0;
    uint32_t half;
    if (format->size == sizeof half && !number_is_swapped(format))
        return *(uint32_t *)memcpy(&half, bytes, sizeof half);
    if (format->size == sizeof word && !number_is_swapped(format))
        return *(uint64_t *)memcpy(&word, bytes, sizeof word);
    for (size_t i = 0; i < format->size; i++)
        word |= (uint64_t)((const unsigned char *)bytes)[i] << byte_shift(format, i);
    return word;
}

static ordinal integer_value(const number_format *format, uint64_t word) {
    const size_t unused_bits = 64 - format->bit_count;
    word = word >> format->first_bit << unused_bits;
    return format->kind == NUMBER_SIGNED ? (ordinal)((int64_t)word >> unused_bits)
                                         : (ordinal)(word >> unused_bits);
}

long double number_load(const number_format *format, const void *bytes) {
    const uint64_t word = load_word(format, bytes);
    if (format->kind == NUMBER_FLOAT)
        return word >> format->sign_bit & 1 ? -float_magnitude(format, word) : float_magnitude(format, word);
    const ordinal value = integer_value(format, word);
    return value < 0 ? (long double)(int64_t)value : (long double)(uint64_t)value;
}

ordinal number_ordinal(const number_format *format, const void *bytes) {
    const uint64_t word = load_word(format, bytes);
    if (format->kind != NUMBER_FLOAT)
        return integer_value(format, word);
    const uint64_t exponent = word >> format->exponent_bit & low_bits(format->exponent_bits);
    const uint64_t mantissa = word >> format->mantissa_bit & low_bits(format->mantissa_bits);
    if (exponent == low_bits(format->exponent_bits) && mantissa)
        return ORDINAL_OF_NAN;
    const int64_t sign = 1 - 2 * (int64_t)(word >> format->sign_bit & 1);
    const int64_t value = sign * (int64_t)(exponent << format->mantissa_bits | mantissa);
    return value;
}

/* The power of two of a finite value's last mantissa bit. */
static int last_place(const number_format *format, long double value) {
    const int smallest = 1 - format->bias;
    const int power = value == 0 ? smallest : ilogbl(value);
    return (power > smallest ? power : smallest) - (int)format->mantissa_bits;
}

static uint64_t float_word(const number_format *format, long double value) {
    uint64_t exponent = low_bits(format->exponent_bits);
    uint64_t mantissa = isnan(value) ? (uint64_t)1 << format->mantissa_bits >> 1 : 0;
    if (isfinite(value)) {
        const int place = last_place(format, value);
        const int biased = place + (int)format->mantissa_bits + format->bias;
        mantissa = (uint64_t)ldexpl(fabsl(value), -place);
        exponent = mantissa > low_bits(format->mantissa_bits) ? (uint64_t)biased : 0;
    }
    return (uint64_t)(signbit(value) != 0) << format->sign_bit | exponent << format->exponent_bit |
           (mantissa & low_bits(format->mantissa_bits)) << format->mantissa_bit;
}

void number_store(const number_format *format, long double value, void *bytes) {
    uint64_t word;
    if (format->kind == NUMBER_FLOAT)
        word = float_word(format, value);
    else
        word = ((value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value) & low_bits(format->bit_count))
               << format->first_bit;
    for (size_t i = 0; i < format->size; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)(word >> byte_shift(format, i));
}

bool number_fit(const number_format *format, long double *value) {
    if (format->kind == NUMBER_FLOAT) {
        if (!isfinite(*value))
            return true;
        const int place = last_place(format, *value);
        *value = ldexpl(nearbyintl(ldexpl(*value, -place)), place);
        return fabsl(*value) < ldexpl(1, (int)low_bits(format->exponent_bits) - format->bias);
    }
    const bool is_signed = format->kind == NUMBER_SIGNED;
    const long double limit = ldexpl(1, (int)format->bit_count - is_signed);
    return *value == truncl(*value) && *value < limit && *value >= (is_signed ? -limit : 0);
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
