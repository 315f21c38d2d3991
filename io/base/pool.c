#include "base/pool.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct pool_item {
    struct pool_item *earlier;
    void (*release)(int64_t);
    int64_t handle;
    max_align_t memory[];
};

void pool_free(pool *owner) {
    while (owner->latest) {
        struct pool_item *item = owner->latest;
        owner->latest = item->earlier;
        if (item->release)
            item->release(item->handle);
        free(item);
    }
}

void *pool_alloc(pool *owner, size_t count, size_t size) {
    if (size != 0 && count > SIZE_MAX / 2 / size)
        return NULL;
    struct pool_item *item = calloc(1, sizeof *item + count * size);
    if (!item)
        return NULL;
    item->earlier = owner->latest;
    owner->latest = item;
    return item->memory;
}

char *pool_format(pool *owner, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : pool_alloc(owner, (size_t)length + 1, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

status pool_extend(pool *owner, void *items_pointer, size_t count, size_t size) {
    /* Capacities are powers of eight, since the old blocks stay: others may point into them. */
    const bool full = (count & (count - 1)) == 0 && (count == 0 || __builtin_ctzll(count) % 3 == 0);
    if (!full)
        return STATUS_OK;
    void *items, *larger = pool_alloc(owner, count ? 8 * count : 1, size);
    TRY_ALLOC(larger);
    memcpy(&items, items_pointer, sizeof items);
    if (count)
        memcpy(larger, items, count * size);
    memcpy(items_pointer, &larger, sizeof larger);
    return STATUS_OK;
}

status pool_adopt(pool *owner, void (*release)(int64_t), int64_t handle) {
    if (!pool_alloc(owner, 0, 0)) {
        release(handle);
        return fail(STATUS_FAILED, "out of memory");
    }
    owner->latest->release = release;
    owner->latest->handle = handle;
    return STATUS_OK;
}

void pool_release(pool *owner, int64_t handle) {
    for (struct pool_item *item = owner->latest; item; item = item->earlier) {
        if (item->release && item->handle == handle) {
            item->release(handle);
            item->release = NULL;
            return;
        }
    }
}

status text_list_add(pool *owner, text_list *list, const char *text) {
    TRY_ALLOC(text);
    TRY(POOL_EXTEND(owner, list->items, list->count));
    list->items[list->count++] = text;
    return STATUS_OK;
}

status text_list_add_once(pool *owner, text_list *list, const char *text) {
    return text_list_has(list, text) ? STATUS_OK : text_list_add(owner, list, pool_format(owner, "%s", text));
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void text_list_sort(text_list *list) {
    if (list->count > 1)
        qsort((void *)list->items, list->count, sizeof *list->items, compare_texts);
}

bool text_list_has(const text_list *list, const char *text) {
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

status buffer_reserve(buffer *space, size_t size) {
    if (space->data && size <= space->capacity)
        return STATUS_OK;
    char *data = realloc(space->data, size ? size : 1);
    if (!data)
        return fail(STATUS_FAILED, "out of memory for a buffer of %zu bytes; try a smaller --memory", size);
    *space = (buffer){data, size};
    if (size >= 2 * HUGE_PAGE) /* sorting reaches all over a buffer, which small pages make slow */
        madvise(data - (uintptr_t)data % (size_t)getpagesize(), size, MADV_HUGEPAGE);
    return STATUS_OK;
}

void buffer_free(buffer *space) {
    free(space->data);
    *space = (buffer){0};
}
