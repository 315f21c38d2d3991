/* Small helpers around Jansson. */
#ifndef RUNTIME_JSON_H
#define RUNTIME_JSON_H

#include <jansson.h>

#include "base/pool.h"

/* Jansson silently leaves out what it has no memory for, so after this call that ends the process, with
 * status 3. What is left on the disk is as after a kill. */
void json_require_memory(void);

/* Null for NULL. JSON must be UTF-8, so other names are read as Latin-1. */
json_t *json_name(const char *text);
json_t *json_names(const text_list *names);
json_t *json_counts(const uint64_t *values, size_t count);
/* False unless the list is `count` integers, none below `least`. */
bool json_read_counts(const json_t *list, uint64_t *values, size_t count, int64_t least);
/* JSON readers lose the low bits of large numbers, so identifiers are hexadecimal text. */
json_t *json_hex(uint64_t value);
uint64_t json_read_hex(const json_t *text);
/* An object's string member, or "". */
const char *json_text(const json_t *object, const char *name);
status json_to_text(pool *owner, const json_t *value, size_t flags, const char **text);

/* Adds the member "checksum": the XXH3-64 of the others, as compact JSON with sorted keys. */
status json_add_checksum(json_t *object);
/* Removes that member, and says whether it was there and right. The object may be NULL. */
status json_take_checksum(json_t *object, bool *intact);

#endif
