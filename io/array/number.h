/* Numbers as files store them: any byte order, padding bits and float layout, up to 64 bits. */
#ifndef ARRAY_NUMBER_H
#define ARRAY_NUMBER_H

#include "base/box.h"

typedef enum number_kind { NUMBER_SIGNED, NUMBER_UNSIGNED, NUMBER_FLOAT } number_kind;

typedef struct number_format {
    number_kind kind;
    size_t size;
    bool big_endian;
    size_t first_bit, bit_count;                                               /* integers */
    size_t sign_bit, exponent_bit, exponent_bits, mantissa_bit, mantissa_bits; /* floats */
    int bias;
} number_format;

/* The name of a standard format, such as "int32" or "bfloat16", in either byte order; else NULL. */
const char *number_name(const number_format *format);
/* The standard format of that name, in this machine's byte order. */
bool number_named(const char *name, number_format *format);
bool number_is_swapped(const number_format *format);

/* A long double holds every such number exactly. */
long double number_load(const number_format *format, const void *bytes);
/* An integer that orders as the number does among those of its format. Both zeros give 0. */
typedef __int128 ordinal;
#define ORDINAL_OF_NAN ((ordinal)1 << 64)
ordinal number_ordinal(const number_format *format, const void *bytes);
/* The value must be one that the format holds. */
void number_store(const number_format *format, long double value, void *bytes);
/* Rounds to the nearest float, or checks an integer. False when the format has no such value. */
bool number_fit(const number_format *format, long double *value);

#endif
