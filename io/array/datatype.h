/* What an array's elements are. A datatype never changes, and lasts as long as the process, so it has no
 * owner. */
#ifndef ARRAY_DATATYPE_H
#define ARRAY_DATATYPE_H

#include "array/number.h"

typedef enum type_class {
    TYPE_OPAQUE,
    TYPE_INTEGER,
    TYPE_BITFIELD,
    TYPE_FLOAT,
    TYPE_ENUM,
    TYPE_STRING,
    TYPE_COMPOUND,
    TYPE_ARRAY,
    TYPE_SEQUENCE, /* of variable length */
    TYPE_REFERENCE
} type_class;

/* What follows a string that is shorter than its type. */
typedef enum string_padding { ENDS_WITH_NUL, PADDED_WITH_NULS, PADDED_WITH_SPACES } string_padding;

typedef enum reference_kind { REFERS_TO_OTHER, REFERS_TO_OBJECT, REFERS_TO_REGION } reference_kind;

/* Of a compound, which gives it an offset and a type, or of an enum, which gives it a value. */
typedef struct type_member {
    const char *name;
    size_t offset;
    const struct datatype *type;
    long double value;
} type_member;

typedef struct datatype {
    type_class class;
    size_t size; /* in memory, where a string of variable length is a pointer */

    bool is_number, is_integer; /* an enum or a bitfield is a number, but no integer */
    number_format number;
    const char *other; /* what it is if it is no number: a phrase like "a string" */

    string_padding padding;
    bool is_utf8;
    reference_kind reference;

    const struct datatype *item; /* of an array or a sequence; an enum's integer */
    box sides;                   /* of an array */
    const type_member *members;
    size_t member_count;

    bool has_pointers;   /* at any depth: to strings or sequences of variable length */
    unsigned class_bits; /* its own class, and those of all that it holds */
} datatype;

static inline bool type_holds(const datatype *type, type_class class) {
    return type->class_bits >> class & 1;
}
/* Whether its values are more than their bytes: of variable length, or references. */
static inline bool type_is_variable(const datatype *type) {
    return type->has_pointers || type_holds(type, TYPE_REFERENCE);
}
static inline bool type_is_variable_string(const datatype *type) {
    return type->class == TYPE_STRING && type->has_pointers;
}
/* As h5py stores NumPy's bool. */
bool type_is_boolean(const datatype *type);

/* NULL if it has none of that name. */
const type_member *type_find_member(const datatype *type, const char *name);

/* The text of a string, without its padding. With `has_inner_nuls`, a NUL does not end it. */
const char *string_load(const datatype *type, bool has_inner_nuls, const char *element, size_t *length);
/* The text must fit. A string of variable length gets the pointer, so its text must end with a NUL. */
void string_store(const datatype *type, const char *text, size_t length, char *element);

/* A few words for any type, such as "float32" or "compound of 12". */
typedef struct type_text {
    char text[64];
} type_text;
type_text format_type(const datatype *type);

#endif
