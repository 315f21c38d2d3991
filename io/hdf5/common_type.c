#include "hdf5/common_type.h"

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

static const datatype *common_number(const datatype *a, const datatype *b) {
    static const char *const names[] = {"int16", "int32", "int64", "float32", "float64"};
    if (!a->is_number || !b->is_number)
        return NULL;
    if (holds(&a->number, &b->number) || holds(&b->number, &a->number))
        return holds(&a->number, &b->number) ? a : b;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const datatype *wide = standard_type(names[i]);
        if (holds(&wide->number, &a->number) && holds(&wide->number, &b->number))
            return wide;
    }
    return NULL;
}

/* A string that must end with a NUL has room for one character less. */
static status common_string(const datatype *a, const datatype *b, const datatype **common) {
    const hid_t id = h5_new_type(a->size >= b->size ? a : b);
    if (a->padding != b->padding || a->padding == ENDS_WITH_NUL)
        H5Tset_strpad(id, H5T_STR_NULLPAD);
    if (a->is_utf8 != b->is_utf8)
        H5Tset_cset(id, H5T_CSET_UTF8);
    return type_adopt(id, "a type", common);
}

static bool has_value(hid_t id, const char *value, size_t size) {
    char other[sizeof(uint64_t)];
    for (int m = H5Tget_nmembers(id); m-- > 0;)
        if (H5Tget_member_value(id, (unsigned)m, other) >= 0 && memcmp(value, other, size) == 0)
            return true;
    return false;
}

/* A name keeps its own number if that is free, and else takes the next one that is. */
static bool add_names(hid_t id, const number_format *format, const datatype *from) {
    char stored[sizeof(uint64_t)];
    bool fits = true;
    for (const type_member *member = from->members; fits && member < from->members + from->member_count;
         member++) {
        if (H5Tget_member_index(id, member->name) >= 0)
            continue;
        long double number = member->value;
        for (bool is_taken = true; is_taken && (fits = number_fit(format, &number)); number++) {
            number_store(format, number, stored);
            is_taken = has_value(id, stored, format->size);
        }
        fits = fits && H5Tenum_insert(id, member->name, stored) >= 0;
    }
    return fits;
}

static status common_enum(const datatype *a, const datatype *b, const datatype **common) {
    const datatype *base = common_number(a->item, b->item);
    if (!base || !base->is_integer || type_is_boolean(a) || type_is_boolean(b))
        return STATUS_OK;
    H5_SCOPED id = H5Tenum_create(h5_type(base));
    return add_names(id, &base->number, a) && add_names(id, &base->number, b)
               ? type_adopt(H5Tcopy(id), "a type", common)
               : STATUS_OK;
}

static status array_of(const datatype *item, const box *sides, const datatype **made) {
    hsize_t counts[MAX_DIMS];
    for (int d = 0; d < sides->dims; d++)
        counts[d] = sides->count[d];
    H5_SCOPED id = h5_new_type(item);
    return type_adopt(H5Tarray_create2(id, (unsigned)sides->dims, counts), "a type", made);
}

/* NOLINTBEGIN(misc-no-recursion) */
static status common_part(const datatype *a, const datatype *b, bool is_member, const datatype **common);

static status common_array(const datatype *a, const datatype *b, const datatype **common) {
    const datatype *item;
    TRY(common_part(a->item, b->item, true, &item));
    const bool fits = item && a->sides.dims == b->sides.dims &&
                      memcmp(a->sides.count, b->sides.count, sizeof a->sides.count) == 0;
    return fits ? array_of(item, &a->sides, common) : STATUS_OK;
}

/* The members are matched by name, and keep the first type's order. */
static status common_compound(const datatype *a, const datatype *b, const datatype **common) {
    SCOPED_POOL(scope);
    type_member *members = pool_alloc(&scope, a->member_count, sizeof *members);
    TRY_ALLOC(members);
    for (size_t m = 0; m < a->member_count; m++) {
        const type_member *other = type_find_member(b, members[m].name = a->members[m].name);
        if (other && a->member_count == b->member_count)
            TRY(common_part(a->members[m].type, other->type, true, &members[m].type));
        if (!members[m].type)
            return STATUS_OK;
    }
    return packed_compound_type(members, a->member_count, common);
}

static bool is_plain_number(const datatype *type) {
    return type->class == TYPE_INTEGER || type->class == TYPE_FLOAT;
}

static status common_part(const datatype *a, const datatype *b, bool is_member, const datatype **common) {
    const type_class class = a->class == b->class ? a->class : TYPE_OPAQUE;
    *common = NULL;
    if (same_type(a, b))
        *common = a;
    else if (type_is_variable(a) || type_is_variable(b))
        *common = class == TYPE_STRING && !is_member ? standard_type("text") : NULL;
    else if (is_plain_number(a) && is_plain_number(b))
        *common = common_number(a, b);
    else if (class == TYPE_STRING && (!is_member || a->is_utf8 == b->is_utf8))
        return common_string(a, b, common);
    else if (class == TYPE_ENUM)
        return common_enum(a, b, common);
    else if (class == TYPE_ARRAY)
        return common_array(a, b, common);
    else if (class == TYPE_COMPOUND)
        return common_compound(a, b, common);
    return STATUS_OK;
}

status common_type(const datatype *a, const datatype *b, const datatype **common) {
    H5_LOCKED;
    return common_part(a, b, false, common);
}

status type_widened(const datatype *type, const char *member, const datatype *numbers,
                    const datatype **wider) {
    H5_LOCKED;
    SCOPED_POOL(scope);
    const type_member *codes = member ? type_find_member(type, member) : NULL;
    const datatype *other = member ? type : numbers;
    if (type->class == TYPE_ARRAY) {
        TRY(array_of(numbers, &type->sides, &other));
    } else if (codes) {
        type_member *members = pool_alloc(&scope, type->member_count, sizeof *members);
        TRY_ALLOC(members);
        memcpy(members, type->members, type->member_count * sizeof *members);
        TRY(type_widened(codes->type, NULL, numbers, wider));
        if (!(members[codes - type->members].type = *wider))
            return STATUS_OK;
        TRY(packed_compound_type(members, type->member_count, &other));
    }
    return common_type(type, other, wider);
}
/* NOLINTEND(misc-no-recursion) */

const datatype *codes_type(uint64_t categories) {
    return standard_type(categories <= INT8_MAX ? "int8" : categories <= INT16_MAX ? "int16" : "int32");
}
