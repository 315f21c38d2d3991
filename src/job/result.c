/* A packed result is the struct itself and then each thing that it points to. Both ends are this same
 * program. */
#include "job/result.h"

static status put(packed_results *packed, const void *data, size_t size) {
    if (size == 0)
        return STATUS_OK;
    if (packed->size + size > packed->bytes.capacity)
        TRY(buffer_reserve(&packed->bytes, 2 * (packed->size + size)));
    memcpy(packed->bytes.data + packed->size, data, size);
    packed->size += size;
    return STATUS_OK;
}

static status put_text(packed_results *packed, const char *text) {
    return put(packed, text, text ? strlen(text) + 1 : 0);
}

status result_pack(const file_result *result, packed_results *packed) {
    TRY(put(packed, result, sizeof *result));
    TRY(put(packed, result->passes.times, result->passes.time_count * sizeof(pass_time)));
    const char *const texts[] = {result->input, result->output, result->message, result->route,
                                 result->outline};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        TRY(put_text(packed, texts[i]));
    for (size_t i = 0; i < result->warnings.count; i++)
        TRY(put_text(packed, result->warnings.items[i]));
    return STATUS_OK;
}

static status take_text(pool *owner, const char **bytes, const char **text) {
    TRY_ALLOC(*text = pool_format(owner, "%s", *bytes));
    *bytes += strlen(*bytes) + 1;
    return STATUS_OK;
}

static status take_result(pool *owner, const char **bytes, file_result *result) {
    memcpy(result, *bytes, sizeof *result);
    *bytes += sizeof *result;
    const size_t time_count = result->passes.time_count;
    TRY_ALLOC(result->passes.times = pool_alloc(owner, time_count, sizeof(pass_time)));
    memcpy(result->passes.times, *bytes, time_count * sizeof(pass_time));
    *bytes += time_count * sizeof(pass_time);
    /* The sender's pointers still tell which texts there are. */
    const char **const texts[] = {&result->input, &result->output, &result->message, &result->route,
                                  &result->outline};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (*texts[i])
            TRY(take_text(owner, bytes, texts[i]));
    TRY_ALLOC(result->warnings.items = pool_alloc(owner, result->warnings.count, sizeof(const char *)));
    for (size_t i = 0; i < result->warnings.count; i++)
        TRY(take_text(owner, bytes, &result->warnings.items[i]));
    return STATUS_OK;
}

status results_unpack(pool *owner, const char *bytes, size_t size, result_list *results) {
    for (const char *end = bytes + size; bytes < end; results->count++) {
        TRY(POOL_EXTEND(owner, results->items, results->count));
        TRY(take_result(owner, &bytes, &results->items[results->count]));
    }
    return STATUS_OK;
}
