/* Owners of memory: a pool releases many small things at once, a buffer is one that is reused. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

typedef struct pool {
    struct pool_item *latest;
} pool;

/* Releases in reverse order. */
void pool_free(pool *owner);
#define SCOPED_POOL(name) __attribute__((cleanup(pool_free))) pool name = {0}

/* These return NULL when memory runs out. New memory is zeroed. */
void *pool_alloc(pool *owner, size_t count, size_t size);
char *pool_format(pool *owner, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Makes room for one more in a list of `count` items that only this has grown. A failure leaves it as it was.
 */
#define POOL_EXTEND(owner, items, count) pool_extend(owner, &(items), count, sizeof(__typeof__(*(items))))
status pool_extend(pool *owner, void *items_pointer, size_t count, size_t size);

/* Has pool_free call release(handle). On failure the handle is released at once. */
status pool_adopt(pool *owner, void (*release)(int64_t), int64_t handle);
/* Releases an adopted handle now. */
void pool_release(pool *owner, int64_t handle);

typedef struct text_list {
    const char **items;
    size_t count;
} text_list;

/* Keeps the pointer. NULL stands for an allocation that failed. */
status text_list_add(pool *owner, text_list *list, const char *text);
/* Adds a copy, unless the list has that text. */
status text_list_add_once(pool *owner, text_list *list, const char *text);
void text_list_sort(text_list *list);
bool text_list_has(const text_list *list, const char *text);

#define HUGE_PAGE ((size_t)2 << 20)

typedef struct buffer {
    char *data;
    size_t capacity;
} buffer;

/* Keeps the contents. */
status buffer_reserve(buffer *space, size_t size);
void buffer_free(buffer *space);
#define SCOPED_BUFFER(name) __attribute__((cleanup(buffer_free))) buffer name = {0}

#endif
