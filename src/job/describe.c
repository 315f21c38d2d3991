#include "job/describe.h"

const char *describe_storage(pool *owner, const array *data) {
    const char *text = storage_name(data->storage);
    if (data->storage == STORAGE_CHUNKED)
        text = pool_format(owner, "chunks of %s", format_shape(data->extent.dims, data->chunk, " x ").text);
    for (size_t i = 0; text && i < data->filters.count; i++)
        text = pool_format(owner, "%s%s%s", text, i ? " + " : ", ", data->filters.items[i].name);
    return text;
}
