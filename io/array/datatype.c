#include "array/datatype.h"

#include <stdio.h>

bool type_is_boolean(const datatype *type) {
    return type->class == TYPE_ENUM && type->member_count == 2 && type_find_member(type, "FALSE") &&
           type_find_member(type, "TRUE");
}

const type_member *type_find_member(const datatype *type, const char *name) {
    for (size_t m = 0; m < type->member_count; m++)
        if (strcmp(type->members[m].name, name) == 0)
            return &type->members[m];
    return NULL;
}

const char *string_load(const datatype *type, bool has_inner_nuls, const char *element, size_t *length) {
    if (type->has_pointers) {
        const char *text;
        memcpy((void *)&text, element, sizeof text);
        *length = text ? strlen(text) : 0;
        return text ? text : "";
    }
    const string_padding padding = has_inner_nuls ? PADDED_WITH_NULS : type->padding;
    const char pad = padding == PADDED_WITH_SPACES ? ' ' : '\0';
    size_t end = padding == ENDS_WITH_NUL ? strnlen(element, type->size) : type->size;
    while (end > 0 && (element[end - 1] == pad || !element[end - 1]))
        end--;
    *length = end;
    return element;
}

void string_store(const datatype *type, const char *text, size_t length, char *element) {
    if (type->has_pointers) {
        memcpy(element, (const void *)&text, sizeof text);
        return;
    }
    memset(element, type->padding == PADDED_WITH_SPACES ? ' ' : 0, type->size);
    memcpy(element, text, length);
}

type_text format_type(const datatype *type) {
    type_text result;
    const number_format *format = &type->number;
    const char *order = format->size > 1 && format->big_endian ? " big-endian" : "";
    if (type->class == TYPE_COMPOUND)
        snprintf(result.text, sizeof result.text, "compound of %zu", type->member_count);
    else if (!type->is_number)
        snprintf(result.text, sizeof result.text, "%s", strchr(type->other, ' ') + 1);
    else if (number_name(format))
        snprintf(result.text, sizeof result.text, "%s%s%s", type->class == TYPE_ENUM ? "enum " : "",
                 number_name(format), order);
    else if (format->kind == NUMBER_FLOAT)
        snprintf(result.text, sizeof result.text, "%zu-bit float%s",
                 1 + format->exponent_bits + format->mantissa_bits, order);
    else
        snprintf(result.text, sizeof result.text, "%zu-bit integer%s", format->bit_count, order);
    return result;
}
