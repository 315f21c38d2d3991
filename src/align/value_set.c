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

static set_value value_load(const datatype *type, const char *element) {
    set_value value = {0};
    if (type->is_number)
        value.number = number_load(&type->number, element);
    else
        value.text = string_load(type, false, element, &value.length);
    return value;
}

void value_store(const datatype *type, set_value value, char *element) {
    memset(element, 0, type->size);
    if (type->is_number)
        number_store(&type->number, value.number, element);
    else
        string_store(type, value.text, value.length, element);
}

typedef struct list_reader {
    value_set *set;
    const type_member *member;
    uint32_t *codes;
} list_reader;

static status take_value(void *context, uint64_t element, const char *value) {
    const list_reader *reader = context;
    const set_value wanted = value_load(reader->member->type, value + reader->member->offset);
    uint32_t *code = &reader->codes[element];
    /* Files mostly list their labels in one order. */
    *code = element > 0 ? code[-1] + 1 : 0;
    return *code < reader->set->count && are_equal(&reader->set->items[*code], &wanted)
               ? STATUS_OK
               : value_set_add(reader->set, wanted, code);
}

status value_set_read(value_set *set, const array *list, uint32_t *codes) {
    return value_set_read_member(set, list, &(type_member){.type = list->type}, codes);
}

status value_set_read_member(value_set *set, const array *list, const type_member *member, uint32_t *codes) {
    list_reader reader = {.set = set, .member = member};
    reader.codes = codes;
    if (!type_has_values(member->type))
        return fail(STATUS_BAD_INPUT, "%s holds neither texts nor numbers", list->place.path);
    return variable_scan(list, take_value, &reader);
}

status value_set_read_rows(value_set *set, const array *list, uint32_t *codes) {
    SCOPED_BUFFER(rows);
    __attribute__((cleanup(chunk_space_free))) chunk_space space = {0};
    TRY(buffer_reserve(&rows, array_bytes(list) + 1));
    TRY(array_bytes(list) ? array_read(list, &list->extent, rows.data, &space) : STATUS_OK);
    for (uint64_t i = 0; i < list->extent.count[0]; i++) {
        set_value row = {.text = rows.data + i * list->extent.count[1], .length = list->extent.count[1]};
        while (row.length > 0 && !row.text[row.length - 1])
            row.length--;
        TRY(value_set_add(set, row, &codes[i]));
    }
    return STATUS_OK;
}
