/* Sorts keys that are in a thread's arena, and moves items into the order that results. The library gets only
 * the keys, so the other columns are moved once, and never travel to the GPU. */
#ifndef TABLE_ORDER_H
#define TABLE_ORDER_H

#include "batch/library.h"

/* Keys of shape (outer, length, inner), sorted along the middle axis. Offsets are in the arena. */
typedef struct key_order {
    uint64_t outer, length, inner;
    uint64_t kept; /* of each row */
    size_t keys[ROWSORT_MAX_KEYS];
    size_t order; /* for each sorted place, the int32 position in its row; for a lone key, the value itself */
    size_t end;
} key_order;

/* Whether nothing moves but one plain key. The library then orders its zeros and NaNs by their bits. */
bool key_is_lone(const sort_task *task);

/* Lays the keys and the order out from the start of the arena. */
key_order order_lay_out(const sort_task *task, uint64_t outer, uint64_t length, uint64_t inner,
                        uint64_t kept);
status order_sort(const sort_task *task, const key_order *order, thread_buffers *buffers);
status order_cpu_workspace(const sort_task *task, const key_order *order, int threads, size_t *size);

/* One sorted row: from some place on, where each of its items is in an array of the keys' shape. */
typedef struct sorted_row {
    const char *order;
    uint64_t spacing;  /* between its places, in the order and in the keys */
    uint64_t places;   /* that `order` has */
    uint64_t start;    /* of the row in the keys */
    size_t value_size; /* not 0 for a lone key, whose order holds the values */
} sorted_row;

sorted_row order_row(const sort_task *task, const key_order *order, const char *arena, uint64_t row,
                     uint64_t first_place);

/* Items of `size` bytes that are `stride` apart. */
typedef struct strided_items {
    char *data;
    size_t stride, size;
} strided_items;

/* Copies the items of `count` sorted places, from the row's place `first` on. */
void order_gather(const sorted_row *row, uint64_t first, uint64_t count, const strided_items *from, char *to,
                  size_t to_stride);
/* Writes those places' positions in the row, plus `base`, as integers of `size` bytes. */
void order_positions(const sorted_row *row, uint64_t first, uint64_t count, uint64_t base,
                     const strided_items *to);

#endif
