#include "hdf5/datatype.h"

#include <search.h>

typedef struct known_type {
    datatype plain;
    hid_t id;
    /* HDF5 reorders the members of a type that it converts, so new ones are made from these bytes. */
    char *encoded;
    size_t encoded_size;
} known_type;

/* HDF5's lock guards these. Nothing is ever freed. */
static pool owner;
static void *known_types;

static const char *const standard_names[] = {"int64",   "int32",    "float64", "float32",     "uint64",
                                             "uint32",  "int16",    "uint16",  "int8",        "uint8",
                                             "float16", "bfloat16", "bool",    "long double", "text"};
enum { STANDARD_COUNT = sizeof standard_names / sizeof *standard_names };
static const datatype *standard_types[STANDARD_COUNT];

static type_class class_of(hid_t id) {
    static const type_class classes[H5T_NCLASSES] = {
        [H5T_INTEGER] = TYPE_INTEGER, [H5T_BITFIELD] = TYPE_BITFIELD, [H5T_FLOAT] = TYPE_FLOAT,
        [H5T_ENUM] = TYPE_ENUM,       [H5T_STRING] = TYPE_STRING,     [H5T_COMPOUND] = TYPE_COMPOUND,
        [H5T_ARRAY] = TYPE_ARRAY,     [H5T_VLEN] = TYPE_SEQUENCE,     [H5T_REFERENCE] = TYPE_REFERENCE};
    const H5T_class_t class = H5Tget_class(id);
    return class >= 0 && class < H5T_NCLASSES ? classes[class] : TYPE_OPAQUE;
}

static const char *describe_float(hid_t id, number_format *format) {
    format->kind = NUMBER_FLOAT;
    H5Tget_fields(id, &format->sign_bit, &format->exponent_bit, &format->exponent_bits, &format->mantissa_bit,
                  &format->mantissa_bits);
    const size_t bits = 8 * format->size, bias = H5Tget_ebias(id);
    format->bias = (int)bias;
    const bool inside = format->sign_bit < bits && format->exponent_bit + format->exponent_bits <= bits &&
                        format->mantissa_bit + format->mantissa_bits <= bits;
    const bool fits_double = format->mantissa_bits <= 52 && format->exponent_bits <= 11 && bias <= 1023 &&
                             (1U << format->exponent_bits) <= bias + 1025;
    return inside && fits_double && H5Tget_norm(id) == H5T_NORM_IMPLIED ? NULL : "an unusual kind of float";
}

/* Gives NULL, or what the type is instead of a number. */
static const char *describe_number(hid_t id, datatype *type) {
    static const char *const others[] = {
        [TYPE_OPAQUE] = "an opaque value", [TYPE_STRING] = "a string",
        [TYPE_COMPOUND] = "a compound",    [TYPE_SEQUENCE] = "a variable-length sequence",
        [TYPE_ARRAY] = "an array",         [TYPE_REFERENCE] = "a reference"};
    number_format *format = &type->number;
    *format = type->class == TYPE_ENUM ? type->item->number : (number_format){.size = type->size};
    if (type->class == TYPE_ENUM)
        return type->item->other;
    if (others[type->class])
        return type_is_variable_string(type) ? "a variable-length string" : others[type->class];
    if (format->size > 8)
        return type->class == TYPE_FLOAT ? "a long double" : "an integer of more than 64 bits";
    const H5T_order_t order = H5Tget_order(id);
    if (order == H5T_ORDER_VAX)
        return "a VAX float";
    format->big_endian = order == H5T_ORDER_BE;
    if (type->class == TYPE_FLOAT)
        return describe_float(id, format);
    format->kind =
        type->class == TYPE_INTEGER && H5Tget_sign(id) == H5T_SGN_2 ? NUMBER_SIGNED : NUMBER_UNSIGNED;
    format->first_bit = (size_t)H5Tget_offset(id);
    format->bit_count = H5Tget_precision(id);
    const bool inside = format->bit_count > 0 && format->first_bit + format->bit_count <= 8 * format->size;
    return inside ? NULL : "an integer with bits outside its bytes";
}

static void describe_string(hid_t id, datatype *type) {
    const H5T_str_t padding = H5Tget_strpad(id);
    type->padding = padding == H5T_STR_NULLTERM   ? ENDS_WITH_NUL
                    : padding == H5T_STR_SPACEPAD ? PADDED_WITH_SPACES
                                                  : PADDED_WITH_NULS;
    type->is_utf8 = H5Tget_cset(id) == H5T_CSET_UTF8;
    type->has_pointers = H5Tis_variable_str(id) > 0;
}

/* NOLINTBEGIN(misc-no-recursion) */
static status add_part(hid_t id, const char *name, datatype *whole, const datatype **part) {
    TRY(type_adopt(id, name, part));
    whole->has_pointers |= (*part)->has_pointers;
    whole->class_bits |= (*part)->class_bits;
    return STATUS_OK;
}

static status describe_members(hid_t id, const char *name, datatype *type) {
    const int count = H5Tget_nmembers(id);
    H5_READ(count, name);
    type_member *members = pool_alloc(&owner, (size_t)count + 1, sizeof *members);
    TRY_ALLOC(type->members = members);
    type->member_count = (size_t)count;
    for (unsigned m = 0; m < type->member_count; m++) {
        char *own = H5Tget_member_name(id, m), value[sizeof(uint64_t)];
        members[m].name = own ? pool_format(&owner, "%s", own) : NULL;
        H5free_memory(own);
        TRY_ALLOC(members[m].name);
        if (type->class == TYPE_COMPOUND) {
            members[m].offset = H5Tget_member_offset(id, m);
            TRY(add_part(H5Tget_member_type(id, m), name, type, &members[m].type));
            if (members[m].offset + members[m].type->size > type->size)
                return fail(STATUS_DAMAGED, "%s is damaged: a member lies outside its type", name);
        } else if (type->item->is_number) {
            H5_READ(H5Tget_member_value(id, m, value), name);
            members[m].value = number_load(&type->item->number, value);
        }
    }
    return STATUS_OK;
}

static status describe(hid_t id, const char *name, datatype *type) {
    const type_class class = class_of(id);
    *type =
        (datatype){class, H5Tget_size(id), .has_pointers = class == TYPE_SEQUENCE, .class_bits = 1U << class};
    if (class == TYPE_ENUM || class == TYPE_ARRAY || class == TYPE_SEQUENCE)
        TRY(add_part(H5Tget_super(id), name, type, &type->item));
    if (class == TYPE_ARRAY) {
        hsize_t sides[MAX_DIMS];
        H5_READ(type->sides.dims = H5Tget_array_dims2(id, sides), name);
        for (int d = 0; d < type->sides.dims; d++)
            type->sides.count[d] = sides[d];
    }
    if (type->size == 0 || (class == TYPE_ENUM && type->size != type->item->size) ||
        (class == TYPE_ARRAY && type->size % type->item->size != 0))
        return fail(STATUS_DAMAGED, "%s is damaged: its type has an impossible size", name);
    if (class == TYPE_ENUM || class == TYPE_COMPOUND)
        TRY(describe_members(id, name, type));
    if (class == TYPE_STRING)
        describe_string(id, type);
    if (class == TYPE_REFERENCE)
        type->reference = H5Tequal(id, H5T_STD_REF_OBJ) > 0       ? REFERS_TO_OBJECT
                          : H5Tequal(id, H5T_STD_REF_DSETREG) > 0 ? REFERS_TO_REGION
                                                                  : REFERS_TO_OTHER;
    type->other = describe_number(id, type);
    type->is_number = !type->other;
    type->is_integer = type->is_number && class == TYPE_INTEGER;
    return STATUS_OK;
}

static int compare_encodings(const void *left, const void *right) {
    const known_type *a = left, *b = right;
    if (a->encoded_size != b->encoded_size)
        return a->encoded_size < b->encoded_size ? -1 : 1;
    return memcmp(a->encoded, b->encoded, a->encoded_size);
}

status type_adopt(hid_t id, const char *name, const datatype **type) {
    H5_READ(id, name);
    H5_LOCKED;
    SCOPED_BUFFER(encoded);
    H5_SCOPED adopted = id;
    known_type wanted = {0};
    H5_READ(H5Tencode(adopted, NULL, &wanted.encoded_size), name);
    TRY(buffer_reserve(&encoded, wanted.encoded_size));
    wanted.encoded = memset(encoded.data, 0, wanted.encoded_size);
    H5_READ(H5Tencode(adopted, wanted.encoded, &wanted.encoded_size), name);
    known_type *const *found = (known_type *const *)tfind(&wanted, &known_types, compare_encodings);
    if (!found) {
        known_type *added = pool_alloc(&owner, 1, sizeof *added + wanted.encoded_size);
        TRY_ALLOC(added);
        *added = wanted;
        added->encoded = memcpy(added + 1, wanted.encoded, wanted.encoded_size);
        TRY(describe(adopted, name, &added->plain));
        H5_READ(added->id = H5Tcopy(adopted), name); /* a committed type would keep its file open */
        TRY_ALLOC(found = (known_type *const *)tsearch(added, &known_types, compare_encodings));
    }
    *type = &(*found)->plain;
    return STATUS_OK;
}
/* NOLINTEND(misc-no-recursion) */

hid_t h5_type(const datatype *type) {
    return ((const known_type *)type)->id;
}

hid_t h5_new_type(const datatype *type) {
    H5_LOCKED;
    return H5Tdecode(((const known_type *)type)->encoded);
}

bool same_type(const datatype *a, const datatype *b) {
    if (a == b || a->class != b->class || a->size != b->size)
        return a == b;
    H5_LOCKED;
    return H5Tequal(h5_type(a), h5_type(b)) > 0;
}

static hid_t create_number(const number_format *format) {
    const hid_t integer = format->kind == NUMBER_SIGNED ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
    const hid_t id = H5Tcopy(format->kind == NUMBER_FLOAT ? H5T_NATIVE_DOUBLE : integer);
    if (format->kind == NUMBER_FLOAT) {
        H5Tset_fields(id, format->sign_bit, format->exponent_bit, format->exponent_bits, format->mantissa_bit,
                      format->mantissa_bits);
        H5Tset_ebias(id, (size_t)format->bias);
    }
    H5Tset_size(id, format->size);
    return id;
}

static hid_t create_standard(const char *name) {
    number_format format;
    if (number_named(name, &format))
        return create_number(&format);
    if (strcmp(name, "long double") == 0)
        return H5Tcopy(H5T_NATIVE_LDOUBLE);
    if (strcmp(name, "bool") == 0) {
        const hid_t id = H5Tenum_create(H5T_NATIVE_INT8);
        H5Tenum_insert(id, "FALSE", &(int8_t){0});
        H5Tenum_insert(id, "TRUE", &(int8_t){1});
        return id;
    }
    const hid_t id = H5Tcopy(H5T_C_S1);
    H5Tset_size(id, H5T_VARIABLE);
    H5Tset_cset(id, H5T_CSET_UTF8);
    return id;
}

status types_start(void) {
    for (size_t i = 0; i < STANDARD_COUNT; i++)
        TRY(type_adopt(create_standard(standard_names[i]), standard_names[i], &standard_types[i]));
    return STATUS_OK;
}

const datatype *standard_type(const char *name) {
    for (size_t i = 0; i < STANDARD_COUNT; i++)
        if (strcmp(standard_names[i], name) == 0)
            return standard_types[i];
    return NULL;
}

status compound_type(const type_member *members, size_t count, size_t size, const datatype **made) {
    H5_LOCKED;
    H5_SCOPED id = H5Tcreate(H5T_COMPOUND, size);
    H5_READ(id, "a type");
    for (size_t m = 0; m < count; m++) {
        H5_SCOPED member = h5_new_type(members[m].type);
        H5_READ(H5Tinsert(id, members[m].name, members[m].offset, member), members[m].name);
    }
    return type_adopt(H5Tcopy(id), "a type", made);
}

status packed_compound_type(type_member *members, size_t count, const datatype **made) {
    size_t size = 0;
    for (size_t m = 0; m < count; size += members[m++].type->size)
        members[m].offset = size;
    return compound_type(members, count, size, made);
}
