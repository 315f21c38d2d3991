#include "array/number.h"

#include <float.h>
#include <math.h>
#include <string.h>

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
    /* A datatype is a number only if a double has room for both fields. */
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
