#include "align/value_set.h"

#include <math.h>
#include <xxhash.h>

#include "hdf5/digest.h"
#include "hdf5/variable.h"

static bool are_equal(const set_value *a, const set_value *b) {
    if (a->text && b->text)
        return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
    return a->text == b->text && (a->number == b->number || (isnan(a->number) && isnan(b->number)));
}

/* The value's slot, or the free one that it would take. */
static uint32_t *find_slot(const value_set *set, const set_value *value) {
    uint64_t at = value->text ? XXH3_64bits(value->text, value->length) : digest_number(value->number, 0);
    for (;; at++) {
        uint32_t *slot = &set->slots[at & (set->slot_count - 1)];
        if (!*slot || are_equal(&set->items[*slot - 1], value))
            return slot;
    }
}

uint32_t value_set_find(const value_set *set, set_value value) {
    return set->count ? *find_slot(set, &value) - 1 : NOWHERE;
}

static status grow(value_set *set) {
    set->slot_count = max_u64(16, 2 * set->slot_count);
    TRY_ALLOC(set->slots = pool_alloc(set->owner, set->slot_count, sizeof *set->slots));
    for (uint32_t code = 0; code < set->count; code++)
        *find_slot(set, &set->items[code]) = code + 1;
    return STATUS_OK;
}

status value_set_add(value_set *set, set_value value, uint32_t *code) {
    *code = value_set_find(set, value);
    if (*code != NOWHERE)
        return STATUS_OK;
    if (set->count == INT32_MAX)
        return fail(STATUS_BAD_INPUT, "the limit is 2^31 - 1 different labels or categories");
    if (2 * (size_t)set->count >= set->slot_count)
        TRY(grow(set));
    if (value.text) {
        char *copy = pool_alloc(set->owner, value.length + 1, 1);
        TRY_ALLOC(copy);
        value.text = memcpy(copy, value.text, value.length);
    }
    TRY(POOL_EXTEND(set->owner, set->items, set->count));
    *code = set->count++;
    set->items[*code] = value;
    *find_slot(set, &value) = set->count;
    return STATUS_OK;
}

bool value_type_of(hid_t type, value_type *described) {
    H5_LOCKED;
    const bool is_text = H5Tget_class(type) == H5T_STRING;
    *described = (value_type){.size = H5Tget_size(type),
                              .is_text = is_text,
                              .is_variable = is_text && H5Tis_variable_str(type) > 0,
                              .is_padded_with_spaces = is_text && H5Tget_strpad(type) == H5T_STR_SPACEPAD};
    return is_text || !number_describe(type, &described->format);
}

static set_value value_load(const value_type *type, const char *element) {
    if (!type->is_text)
        return (set_value){.number = number_load(&type->format, element)};
    if (type->is_variable) {
        const char *text;
        memcpy((void *)&text, element, sizeof text);
        return text_value(text ? text : "");
    }
    size_t length = strnlen(element, type->size);
    while (type->is_padded_with_spaces && length > 0 && element[length - 1] == ' ')
        length--;
    return (set_value){element, length, 0};
}

void value_store(const value_type *type, set_value value, char *element) {
    memset(element, type->is_padded_with_spaces ? ' ' : 0, type->size);
    if (type->is_variable)
        memcpy(element, (const void *)&value.text, sizeof value.text);
    else if (type->is_text)
        memcpy(element, value.text, value.length);
    else
        number_store(&type->format, value.number, element);
}

typedef struct list_reader {
    value_set *set;
    value_type type;
    size_t offset;
    uint32_t *codes;
} list_reader;

static status take_value(void *context, uint64_t element, const char *value) {
    const list_reader *reader = context;
    const set_value wanted = value_load(&reader->type, value + reader->offset);
    uint32_t *code = &reader->codes[element];
    /* Files mostly list their labels in one order. */
    *code = element > 0 ? code[-1] + 1 : 0;
    return *code < reader->set->count && are_equal(&reader->set->items[*code], &wanted)
               ? STATUS_OK
               : value_set_add(reader->set, wanted, code);
}

status value_set_read(value_set *set, const array *list, uint32_t *codes) {
    return value_set_read_member(set, list, list->type, 0, codes);
}

status value_set_read_member(value_set *set, const array *list, hid_t type, size_t offset, uint32_t *codes) {
    list_reader reader = {.set = set, .offset = offset};
    reader.codes = codes;
    if (!value_type_of(type, &reader.type))
        return fail(STATUS_BAD_INPUT, "%s holds neither texts nor numbers", list->place.path);
    return variable_scan(list, take_value, &reader);
}
