#include "array/filter.h"

void chunk_space_free(chunk_space *space) {
    buffer_free(&space->front);
    buffer_free(&space->back);
    codec_state_free(&space->codecs);
}

static status apply(const filter *coder, bool encoding, chunk_space *space, size_t capacity, size_t *size) {
    TRY(buffer_reserve(&space->back, capacity));
    const codec *methods = codec_find(coder->id);
    const codec_call arguments = {&space->codecs,
                                  coder->values,
                                  coder->value_count,
                                  (unsigned char *)space->front.data,
                                  *size,
                                  (unsigned char *)space->back.data,
                                  capacity};
    *size = encoding ? methods->encode(&arguments) : methods->decode(&arguments);
    if (*size == 0 && space->codecs.out_of_memory)
        return fail(STATUS_FAILED, "out of memory for %s", coder->name);
    if (*size == 0)
        return encoding ? fail(STATUS_FAILED, "%s cannot compress it; choose another filter with --compress",
                               coder->name)
                        : fail(STATUS_DAMAGED, "%s rejects it", coder->name);
    const buffer result = space->back;
    space->back = space->front;
    space->front = result;
    return STATUS_OK;
}

status filter_encode(const filter_list *list, chunk_space *space, size_t chunk_bytes, size_t *stored_size) {
    *stored_size = chunk_bytes;
    for (size_t i = 0; i < list->count; i++)
        TRY(apply(&list->items[i], true, space, codec_bound(chunk_bytes), stored_size));
    return STATUS_OK;
}

status filter_decode(const filter_list *list, chunk_space *space, size_t stored_size, uint32_t skipped,
                     size_t chunk_bytes) {
    size_t size = stored_size;
    for (size_t i = list->count; i-- > 0;)
        if (!(skipped >> i & 1))
            TRY(apply(&list->items[i], false, space, codec_bound(chunk_bytes), &size));
    if (size != chunk_bytes)
        return fail(STATUS_DAMAGED, "it holds %zu bytes instead of %zu", size, chunk_bytes);
    return STATUS_OK;
}

status filter_list_copy(pool *owner, const filter_list *from, filter_list *to) {
    TRY_ALLOC(to->items = pool_alloc(owner, from->count, sizeof *to->items));
    to->count = from->count;
    for (size_t i = 0; i < from->count; i++) {
        const filter *methods = &from->items[i];
        unsigned *values = pool_alloc(owner, methods->value_count, sizeof *values);
        TRY_ALLOC(values);
        for (size_t v = 0; v < methods->value_count; v++)
            values[v] = methods->values[v];
        to->items[i] = *methods;
        to->items[i].values = values;
        TRY_ALLOC(to->items[i].name = pool_format(owner, "%s", methods->name));
    }
    return STATUS_OK;
}
