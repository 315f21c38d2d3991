#include "runtime/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "runtime/progress.h"

static void *allocate(size_t size) {
    void *memory = malloc(size);
    if (!memory) {
        say("out of memory");
        _exit(STATUS_FAILED);
    }
    return memory;
}

void json_require_memory(void) {
    json_set_alloc_funcs(allocate, free);
}

json_t *json_name(const char *text) {
    if (!text)
        return json_null();
    json_t *name = json_string(text);
    char *converted = name ? NULL : calloc(2 * strlen(text) + 1, 1);
    if (!converted)
        return name;
    char *out = converted;
    for (const unsigned char *in = (const unsigned char *)text; *in; in++) {
        if (*in >= 0x80)
            *out++ = (char)(0xc0 | *in >> 6);
        *out++ = (char)(*in >= 0x80 ? *in & 0xbf : *in);
    }
    name = json_string(converted);
    free(converted);
    return name;
}

json_t *json_names(const text_list *names) {
    json_t *list = json_array();
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(list, json_name(names->items[i]));
    return list;
}

json_t *json_counts(const uint64_t *values, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)values[i]));
    return list;
}

bool json_read_counts(const json_t *list, uint64_t *values, size_t count, int64_t least) {
    for (size_t i = 0; i < count; i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_integer(item) || json_integer_value(item) < least)
            return false;
        values[i] = (uint64_t)json_integer_value(item);
    }
    return json_array_size(list) == count;
}

json_t *json_hex(uint64_t value) {
    return json_sprintf("%016" PRIx64, value);
}

uint64_t json_read_hex(const json_t *text) {
    return json_is_string(text) ? strtoull(json_string_value(text), NULL, 16) : 0;
}

const char *json_text(const json_t *object, const char *name) {
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

status json_to_text(pool *owner, const json_t *value, size_t flags, const char **text) {
    char *dumped = json_dumps(value, flags);
    *text = dumped ? pool_format(owner, "%s", dumped) : NULL;
    free(dumped);
    TRY_ALLOC(*text);
    return STATUS_OK;
}

static status checksum_of(const json_t *object, uint64_t *checksum) {
    SCOPED_POOL(scope);
    const char *text;
    TRY(json_to_text(&scope, object, JSON_COMPACT | JSON_SORT_KEYS, &text));
    *checksum = XXH3_64bits(text, strlen(text));
    return STATUS_OK;
}

status json_add_checksum(json_t *object) {
    uint64_t checksum;
    TRY(checksum_of(object, &checksum));
    return json_object_set_new(object, "checksum", json_hex(checksum)) == 0
               ? STATUS_OK
               : fail(STATUS_FAILED, "out of memory");
}

status json_take_checksum(json_t *object, bool *intact) {
    const uint64_t stored = json_read_hex(json_object_get(object, "checksum"));
    uint64_t checksum;
    *intact = false;
    if (json_object_del(object, "checksum") != 0)
        return STATUS_OK;
    TRY(checksum_of(object, &checksum));
    *intact = checksum == stored;
    return STATUS_OK;
}
