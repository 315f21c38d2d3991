/* Distinct texts or numbers, each with a code in order of first appearance: the union of several files'
 * labels, or of their categories. */
#ifndef ALIGN_VALUE_SET_H
#define ALIGN_VALUE_SET_H

#include "hdf5/aligned.h"

typedef struct set_value {
    const char *text; /* NULL for a number; in a set it ends with a NUL */
    size_t length;
    long double number;
} set_value;

/* Set its owner, and zero the rest. */
typedef struct value_set {
    pool *owner;
    set_value *items;
    uint32_t count;
    uint32_t *slots; /* of a hash table: each is a code plus 1, or 0 */
    size_t slot_count;
} value_set;

static inline set_value text_value(const char *text) {
    return (set_value){text, strlen(text), 0};
}

status value_set_add(value_set *set, set_value value, uint32_t *code);
/* NOWHERE if it is not there. */
uint32_t value_set_find(const value_set *set, set_value value);
/* Adds all of a dataset of texts or numbers. `codes` has room for one for each element. */
status value_set_read(value_set *set, const array *list, uint32_t *codes);
/* The same for a matrix of characters, each of whose rows is a text. */
status value_set_read_rows(value_set *set, const array *list, uint32_t *codes);
/* The same for one member of a compound. */
status value_set_read_member(value_set *set, const array *list, const type_member *member, uint32_t *codes);

static inline bool type_has_values(const datatype *type) {
    return type->is_number || type->class == TYPE_STRING;
}
/* A text of variable length is stored as the pointer that the value has. */
void value_store(const datatype *type, set_value value, char *element);

#endif
